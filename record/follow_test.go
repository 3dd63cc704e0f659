//go:build linux

package record

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/seeded"
)

// fenced returns a page of memory after which nothing may be read.
func fenced(t testing.TB) []byte {
	if !vectors {
		t.Skip("there is only the portable way")
	}
	size := syscall.Getpagesize()
	memory, err := syscall.Mmap(-1, 0, 2*size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err == nil {
		err = syscall.Mprotect(memory[size:], syscall.PROT_NONE)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Munmap(memory) })
	return memory[:size]
}

// describe has all of a value's bits but its address.
func describe(v Value) string {
	text := fmt.Sprintf("%x %x %v(", v.tag, v.num, v)
	for _, inner := range append(v.List(), v.Record().Values()...) {
		text += describe(inner)
	}
	return text + ")"
}

// compareWays has one parser read texts with vectors and one without. Each text is followed by after, and then by the fence.
func compareWays(t rapid.TB, page []byte, texts []string, after string) {
	defer func() { vectors = true }()
	var parsers [2]Parser
	for _, text := range texts {
		if len(text)+len(after) > len(page) {
			continue
		}
		data := page[len(page)-len(text)-len(after):]
		copy(data, text+after)
		var results [2]string
		for way := range parsers {
			vectors = way == 0
			v, n, err := parsers[way].Parse(data[:len(text)])
			results[way] = fmt.Sprint(describe(v), n, err)
		}
		if results[0] != results[1] {
			t.Fatalf("%q before %q gives\n%s with vectors, and\n%s without", text, after, results[0], results[1])
		}
	}
}

func TestVectorsChangeNoResult(t *testing.T) {
	page := fenced(t)
	values := rapid.OneOf(
		rapid.StringMatching(`-?[0-9]{1,20}`), rapid.StringMatching(`-?[0-9]{1,3}\.[0-9]{0,70}([eE]-?1)?`), rapid.StringMatching(`[-+.01eE/:]{1,4}`),
		rapid.StringMatching(`"[a-c ]{0,140}"`), rapid.StringMatching(`"[a-c]{0,70}(é|\\"|\\\\|\t|\x7f)[a-c]{0,5}"`),
		rapid.SampledFrom([]string{`true`, `null`, `[1]`, `{"a":-0,"b":"c"}`, ` 1`}),
	)
	seeded.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfN(rapid.StringMatching(`"[a-c]{0,34}": ?`), 1, 6).Draw(t, "names")
		var texts []string
		for range 12 {
			fields := make([]string, len(names))
			for i, name := range names {
				fields[i] = name + values.Draw(t, "value")
			}
			text := "{" + strings.Join(fields, ",") + "}"
			learned := "{" + strings.Join(names, "1,") + "1}"
			texts = append(texts, learned, text, learned, text[:rapid.IntRange(0, len(text)).Draw(t, "cut")])
		}
		filler := rapid.SampledFrom([]string{`"}`, `1}`, `a`, `9`, `.5,`}).Draw(t, "filler")
		compareWays(t, page, texts, strings.Repeat(filler, rapid.IntRange(0, 200).Draw(t, "fillers")))
	})
}

func FuzzVectors(f *testing.F) {
	page := fenced(f)
	f.Add(`{"a":1,"b":"x","c":-0.5}|{"a":1234567890123456,"b":"é","c":1e5}|{"a":01,"b":"","c":1.}|{"a":-1,"b":"x`, strings.Repeat(`"}`, 60))
	f.Fuzz(func(t *testing.T, joined, after string) {
		texts := strings.Split(joined, "|")
		compareWays(t, page, append(texts, texts...), after)
	})
}
