//go:build integration

// Package examples follows the README of each example, command by command.
package examples

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/test/rig"
	"github.com/weir/weir/test/servers"
)

func TestMain(m *testing.M) { rig.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestExamples(t *testing.T) {
	postgres, err := servers.StartPostgres()
	must(t, err)
	t.Cleanup(postgres.Remove)
	t.Setenv("POSTGRES_URL", postgres.URL)
	t.Setenv("PATH", os.Getenv("PATH")+":"+postgres.Bin)
	readmes, _ := filepath.Glob("../../examples/*/README.md")
	if len(readmes) < 2 {
		t.Fatalf("there are only these examples: %v", readmes)
	}
	for _, readme := range readmes {
		t.Run(filepath.Base(filepath.Dir(readme)), func(t *testing.T) { follow(t, readme) })
	}
}

// follow runs each sh block, and compares a text block with the output before it.
func follow(t *testing.T, readme string) {
	text, err := os.ReadFile(readme)
	must(t, err)
	dir, printed, compared := t.TempDir(), []byte{}, false
	place := func(log string) {
		files, _ := fs.Glob(os.DirFS(filepath.Dir(readme)), "[^.]*.*")
		for _, name := range files {
			content, err := os.ReadFile(filepath.Join(filepath.Dir(readme), name))
			must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, name), bytes.ReplaceAll(content, []byte("127.0.0.1:9092"), []byte(log)), 0o666)))
		}
	}
	place("") // until the README starts a log
	for _, block := range regexp.MustCompile("(?s)```(sh|text)\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		switch kind, body := block[1], block[2]; {
		case body == "weir serve\n": // on a free port, since the usual one may be taken
			place(rig.Start(t, dir, "serve", "--listen", ":0", "--http", "off").Says(`127\.0\.0\.1:\d+`))
		case kind == "sh":
			var said strings.Builder
			cmd := exec.CommandContext(t.Context(), "sh", "-ec", body)
			cmd.Dir, cmd.Stderr = dir, &said
			if printed, err = cmd.Output(); err != nil || strings.Contains(said.String(), "warning") {
				t.Fatalf("%s%v: %s", body, err, &said)
			}
			t.Logf("%s%s%s", body, &said, printed)
		default:
			if compared = true; string(printed) != body {
				t.Errorf("it prints\n%sand not\n%s", printed, body)
			}
		}
	}
	if !compared {
		t.Error("the README shows no result")
	}
}
