package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"os"
	"strings"
	"time"

	"github.com/weir/weir/record"
)

// digest stands for records, whatever their order and however a program spells
// its numbers and times.
type digest struct{ records, sum uint64 }

var seed = maphash.MakeSeed()

func digestOf(paths ...string) (d digest, err error) {
	for _, path := range paths {
		if err := d.add(path); err != nil {
			return d, fmt.Errorf("%s: %w", path, err)
		}
	}
	return d, nil
}

func (d *digest) add(path string) (err error) {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	var parser record.Parser
	var text []byte
	lines := bufio.NewScanner(f)
	for lines.Scan() {
		v, _, err := parser.Parse(lines.Bytes())
		if err != nil {
			return err
		}
		text = text[:0]
		for i, name := range v.Record().Shape().Names() {
			if text, err = appendField(text, name, v.Record().Values()[i]); err != nil {
				return err
			}
		}
		d.records++
		d.sum += maphash.Bytes(seed, text)
	}
	return lines.Err()
}

func appendField(text []byte, name string, v record.Value) ([]byte, error) {
	text = append(append(append(text, ','), name...), ':')
	if strings.HasPrefix(name, "window_") { // Flink's SQL leaves out the zone
		t, err := time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(v.Text(), "Z"))
		return t.AppendFormat(text, time.RFC3339Nano), err
	}
	start := len(text)
	if text = v.AppendJSON(text); name == "price" && bytes.ContainsRune(text[start:], '.') {
		text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	}
	return text, nil
}
