package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/weir/weir/bench/internal/digest"
	"github.com/weir/weir/bench/internal/measure"
)

// weir runs the examples as they are, from a copy beside their input.
type weir struct{ binary, dir, version string }

// newWeir also makes the input, if need be.
func newWeir(w measure.Workspace, events int) (weir, error) {
	p := weir{binary: w.Path("weir"), dir: w.Path(fmt.Sprint("nexmark-", events))}
	examples, _ := filepath.Glob("examples/nexmark/*.yaml")
	if err := os.MkdirAll(p.dir, 0o777); err != nil {
		return p, err
	}
	for _, example := range examples {
		text, err := os.ReadFile(example)
		if err := errors.Join(err, os.WriteFile(filepath.Join(p.dir, filepath.Base(example)), text, 0o666)); err != nil {
			return p, err
		}
	}
	_, err := measure.Run(measure.Command([]string{fmt.Sprint("EVENTS=", events)}, p.binary, "run", filepath.Join(p.dir, "events.yaml")), "")
	if err == nil {
		p.version, err = measure.Fingerprint(append(examples, p.binary)...)
	}
	return p, err
}

func (p weir) data() string               { return filepath.Join(p.dir, "data") }
func (p weir) output(query string) string { return filepath.Join(p.dir, "out", query+".ndjson") }

func (p weir) run(query string) (result measure.Result, d digest.Digest, err error) {
	state, output := filepath.Join(p.dir, "state"), p.output(query)
	if err := errors.Join(os.RemoveAll(state), os.RemoveAll(output), settle(p.data())); err != nil {
		return result, d, err
	}
	cmd := measure.Command(nil, p.binary, "run", filepath.Join(p.dir, query+".yaml"), "--state-dir", state)
	if result, err = measure.Run(cmd, output); err == nil {
		d, err = digest.OfFiles(output)
	}
	return result, d, err
}

func settle(data string) error {
	inputs, _ := filepath.Glob(filepath.Join(data, "*.ndjson"))
	return measure.Settle(inputs...)
}
