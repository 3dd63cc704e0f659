package file

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format/csv"
	"github.com/weir/weir/internal/seeded"
	"github.com/weir/weir/internal/stream"
	"github.com/weir/weir/record"
)

func TestConfigsAreChecked(t *testing.T) {
	for part, config := range map[string]interface{ Check() error }{
		"path is missing":         SourceConfig{},
		`did you mean "latest"`:   SourceConfig{Path: "a", Start: "lastest"},
		"add follow: true":        SourceConfig{Path: "a", Start: "latest"},
		"standard input":          SourceConfig{Path: "-", Start: "latest", Follow: true},
		"unknown encoding":        SourceConfig{Path: "a", Encoding: "klingon"},
		`did you mean "gzip"`:     SourceConfig{Path: "a", Compression: "gzp"},
		"is a folder":             SinkConfig{Path: "out/"},
		"none, gzip or zstd, not": SinkConfig{Path: "a", Compression: "xz"},
	} {
		wantError(t, config.Check(), part)
	}
}

func TestPaths(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd[dir")
	files := newProject(t, dir, SourceConfig{})
	for _, name := range []string{"in/b.txt", "in/a.txt", "in/.hidden.txt", "in/.git/c.txt", "in/sub/d.txt", "in/e.log", "x[1].txt", "x1.txt"} {
		files.write(name, name)
	}
	files.write("in/f.txt.gz", pack(t, stream.Gzip, "packed"))
	must(t, os.Symlink(dir, files.path("in/circle")))
	for path, want := range map[string][]string{
		"in/a.txt":             {"in/a.txt"},
		files.path("in/a.txt"): {"in/a.txt"},
		"./in/*.txt":           {"in/a.txt", "in/b.txt"},
		"in/**/*.txt":          {"in/a.txt", "in/b.txt", "in/sub/d.txt"},
		"in/*/d.txt":           {"in/sub/d.txt"},
		"in/{b,a,a}.txt":       {"in/a.txt", "in/b.txt"},
		"in/":                  {"in/a.txt", "in/b.txt", "in/e.log", "packed", "in/sub/d.txt"},
		"in/.hidden.txt":       {"in/.hidden.txt"},
		"x[1].txt":             {"x[1].txt"},
		"x[12].txt":            {"x1.txt"},
	} {
		t.Run(path, func(t *testing.T) {
			p := newProject(t, dir, SourceConfig{Path: path})
			p.wantRun(want...)
			if p.wantWarnings(); p.metas[0].File != want[0] || p.added[0] != want[0] {
				t.Errorf("the file is called %q, and its lane %q", p.metas[0].File, p.added[0])
			}
		})
	}
}

func TestPathThatMatchesNothing(t *testing.T) {
	p := newProject(t, t.TempDir(), SourceConfig{})
	p.write("data/orders.txt", "a")
	p.write("pictures/cat.png", "a")
	must(t, os.Mkdir(p.path("empty"), 0o777))
	for path, part := range map[string]string{
		"data/order.txt":  `data/order.txt: no such file or folder; did you mean "data/orders.txt"?`,
		"dta/*.txt":       `dta/*.txt: no file matches; did you mean "data/*.txt"?`,
		"data/*.text":     `did you mean "data/*.txt"?`,
		"something/else":  "follow: true",
		"empty":           "no files",
		"pictures":        "set format",
		"pictures/*":      "pictures/cat.png: cannot tell the format",
		"data/[orders.tx": "not closed",
	} {
		p.config.Path = path
		_, err := p.open()
		wantError(t, err, part)
	}
}

func TestFolderSkipsUnknownNamesWithOneWarning(t *testing.T) {
	p := newProject(t, t.TempDir(), SourceConfig{Path: "."})
	p.write("a.txt", "a")
	p.write("a.txt.1", "rotated")
	p.write("README.md", "no")
	p.write("cat.png", "no")
	p.wantRun("a", "rotated")
	p.wantWarnings("README.md: skipping this file and 1 more,")
}

func TestOutputsAreNeverRead(t *testing.T) {
	p := newProject(t, t.TempDir(), SourceConfig{Path: "."})
	for _, name := range []string{"a.txt", "out.txt", "state/deep/b.txt"} {
		p.write(name, name)
	}
	must(t, os.Symlink("out.txt", p.path("link.txt")))
	p.env.Outputs = []string{p.path("out.txt"), p.path("state"), p.path("absent.txt")}
	p.wantRun("a.txt")
	for _, p.config.Path = range []string{"out.txt", "link.txt", "state/deep/b.txt", "absent.txt"} {
		wantError(t, p.run(), p.config.Path, "its own output")
	}
}

func TestSecondRunReadsOnlyWhatIsNew(t *testing.T) {
	for _, compression := range []string{stream.None, stream.Gzip, stream.Zstd} {
		p := newProject(t, t.TempDir(), SourceConfig{Path: "*.txt"})
		p.write("b.txt", pack(t, compression, "head\nb1\n"))
		p.wantRun("head", "b1")
		p.wantRun()

		p.append("b.txt", pack(t, compression, "b2\nb"))
		p.write("a.txt", "a1\n")
		p.wantRun("a1", "b2", "b")
		p.append("b.txt", pack(t, compression, "3\n"))
		p.wantRun("b3")
		p.wantWarnings("b.txt:4: this line was read before")

		p.rename("b.txt", "c.txt")
		p.wantRun()
		p.append("c.txt", pack(t, compression, "b4\n"))
		p.wantRun("b4")
		if m := p.metas[len(p.metas)-1]; m.Position() != "c.txt:5" {
			t.Errorf("the last record is at %+v", m)
		}

		p.remove("a.txt")
		p.wantRun()
		p.wantSaved("b.txt")
		p.wantWarnings()
	}
}

func TestReplacedFileIsReadFromItsStart(t *testing.T) {
	filler := strings.Repeat("x", 5000)
	for _, middle := range []string{"two", "longer", "s"} {
		for _, inPlace := range []bool{true, false} {
			p := newProject(t, t.TempDir(), SourceConfig{Path: "a.txt"})
			p.write("a.txt", filler+"\none\n"+filler+"\n")
			p.wantRun(filler, "one", filler)
			if text := filler + "\n" + middle + "\n" + filler + "\n"; inPlace {
				p.write("a.txt", text)
			} else {
				p.write("new", text)
				p.rename("new", "a.txt")
			}
			p.wantRun(filler, middle, filler)
			p.wantWarnings("replaced")
			p.wantSaved("a.txt")
		}
	}
}

func TestMendingWhatWasNotReadKeepsThePlace(t *testing.T) {
	p := newProject(t, t.TempDir(), SourceConfig{Path: "a.txt"})
	p.env.BatchSize = 6
	p.write("a.txt", "one\nbroken\n")
	p.wantRun("one", "broken")
	p.saved = p.history[0].saved
	p.write("a.txt", "one\nmended\n")
	p.wantRun("mended")
}

func TestEqualContentUnderAnotherNameIsNew(t *testing.T) {
	p := newProject(t, t.TempDir(), SourceConfig{Path: "*.txt"})
	p.write("day-1.txt", "same\n")
	p.wantRun("same")
	p.write("day-2.txt", "same\n")
	must(t, os.Link(p.path("day-2.txt"), p.path("day-3.txt")))
	p.remove("day-1.txt")
	p.wantRun("same", "same")
	p.wantRun()
}

func TestUnchangedFileGetsNoLane(t *testing.T) {
	p := newProject(t, t.TempDir(), SourceConfig{Path: "a.txt"})
	p.write("a.txt", "no newline")
	must(t, os.Chtimes(p.path("a.txt"), time.Time{}, time.Unix(1e9, 0)))
	p.wantRun("no newline")
	if p.wantRun(); len(p.added) > 0 {
		t.Errorf("lanes: %q", p.added)
	}
}

func TestReusedInodeIsNoRename(t *testing.T) {
	p := newProject(t, t.TempDir(), SourceConfig{Path: "*.txt"})
	p.write("a.txt", "a\n")
	must(t, os.Chtimes(p.path("a.txt"), time.Time{}, time.Unix(1e9, 0)))
	p.wantRun("a")
	p.rename("a.txt", "b.txt")
	p.write("b.txt", "b\n")
	must(t, os.Chtimes(p.path("b.txt"), time.Time{}, time.Unix(1e9, 0)))
	p.wantRun("b")
}

func TestLargeFileGrows(t *testing.T) {
	p := newProject(t, t.TempDir(), SourceConfig{Path: "a.txt"})
	p.env = connector.SourceEnv{RecordSize: 3}
	p.write("a.txt", "long")
	must(t, os.Truncate(p.path("a.txt"), 65<<20))
	p.append("a.txt", "\none\n")
	p.wantRun("bad: lon", "one")
	p.append("a.txt", "two\n")
	p.wantRun("two")
}

func TestPositionOutlastsAChangedPath(t *testing.T) {
	p := newProject(t, t.TempDir(), SourceConfig{Path: "a.txt"})
	p.write("a.txt", "a\n")
	p.write("b.txt", "b\n")
	p.wantRun("a")
	p.config.Path = "b.txt"
	p.wantRun("b")
	p.config.Path = "*.txt"
	p.wantRun()
}

func TestCopiedProjectGoesOn(t *testing.T) {
	p := newProject(t, t.TempDir(), SourceConfig{Path: "in"})
	p.write("in/a.txt", "a1\n")
	p.write("in/b.txt", "b1\n")
	p.wantRun("a1", "b1")
	moved := t.TempDir()
	must(t, os.CopyFS(moved, os.DirFS(p.config.Dir)))
	p.config.Dir = moved
	p.append("in/b.txt", "b2\n")
	p.wantRun("b2")
	p.wantWarnings()
}

func TestFilesAreReadAsTheyWereListed(t *testing.T) {
	p := newProject(t, t.TempDir(), SourceConfig{Path: "*.txt"})
	p.write("a.txt", "a1\n")
	p.write("b.txt", "old\n")
	p.write("c.txt", "c1\n")
	reader, err := p.open()
	must(t, err)
	p.append("a.txt", "a2\n")
	p.write("new", "b1\nb2\n")
	p.rename("new", "b.txt")
	p.remove("c.txt")
	p.launch(reader)
	wantError(t, p.wait(), "c.txt", "removed")
	p.wantRun("a1", "b1", "b2", "a2")
}

func TestCutShortFileStopsTheRunUntilItIsWhole(t *testing.T) {
	p := newProject(t, t.TempDir(), SourceConfig{Path: "a.txt.gz"})
	second := pack(t, stream.Gzip, "o\nthree\n")
	p.write("a.txt.gz", pack(t, stream.Gzip, "one\ntw")+second[:10])
	for range 2 {
		wantError(t, p.run(), "a.txt.gz:2: gzip", "cut short")
	}
	p.append("a.txt.gz", second[10:])
	p.wantRun("one", "two", "three")
}

func limitDescriptors(t *testing.T) {
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 1024, Max: limit.Max}))
	t.Cleanup(func() { must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) })
}

func TestThousandsOfFiles(t *testing.T) {
	limitDescriptors(t)
	p := newProject(t, t.TempDir(), SourceConfig{Path: "."})
	var want []string
	for i := range 2000 {
		want = append(want, fmt.Sprintf("%04d", i))
		p.write(want[i]+".txt", want[i])
	}
	p.wantRun(want...)
}

func TestBadRecordsDecodeAgain(t *testing.T) {
	p := projectOf(t, t.TempDir(), SourceConfig{Path: "a.csv"}, csv.Records(csv.Options{}))
	p.write("a.csv", "a,b\n1,2\n3,4\n1,2,3\n")
	p.wantRun(`{"a":1,"b":2}`, `{"a":3,"b":4}`, "bad: 1,2,3")
	v, err := Source(p.config, p.format).(connector.Redecoder[record.Record]).Redecode([]byte("5,6"), p.metas[2])
	if err != nil || v.String() != `{"a":5,"b":6}` || p.metas[2].Position() != "a.csv:4" {
		t.Errorf("got %v, %v at %+v", v, err, p.metas[2])
	}
}

func TestResumeFromAnyPosition(t *testing.T) {
	seeded.Check(t, func(rt *rapid.T) {
		p := newProject(rt, t.TempDir(), SourceConfig{Path: "*.txt"})
		p.env.BatchSize = rapid.IntRange(1, 100).Draw(rt, "batch")
		var want []string
		for i := range rapid.IntRange(1, 3).Draw(rt, "files") {
			text := rapid.StringMatching(`([a-c]{0,30}\n){0,8}[a-c]{0,5}`).Draw(rt, "text")
			compression := rapid.SampledFrom([]string{stream.None, stream.Gzip, stream.Zstd}).Draw(rt, "compression")
			p.write(fmt.Sprint(i, ".txt"), pack(rt, compression, text))
			for line := range strings.Lines(text) {
				want = append(want, strings.TrimSuffix(line, "\n"))
			}
		}
		p.wantRun(want...)
		for _, at := range slices.Clone(p.history) {
			p.saved = maps.Clone(at.saved)
			p.wantRun(want[at.count:]...)
		}
		p.wantWarnings()
	})
}

func TestSavedStateIsChecked(t *testing.T) {
	p := newProject(t, t.TempDir(), SourceConfig{Path: "a.txt"})
	p.write("a.txt", "a\n")
	for saved, part := range map[string]string{`{"v":2}`: "newer Weir", "junk": "damaged", `{"v":1,"name":"a.txt","offset":-1}`: "damaged"} {
		p.saved["a.txt"] = []byte(saved)
		wantError(t, p.run(), "a.txt", part, "--fresh")
	}
}

func TestSavedFormsStayReadable(t *testing.T) {
	p := newProject(t, t.TempDir(), SourceConfig{Path: "a.txt"})
	p.write("a.txt", "123456789\nnew\n")
	// e3069283 is the CRC-32C of "123456789".
	p.saved["a.txt"] = fmt.Appendf(nil, `{"v":1,"name":"a.txt","inode":1,"size":9,"modified":1,"progress":2,"offset":9,"lines":0,"column":9,`+
		`"lead":%[1]d,"head":%[1]d,"tail":%[1]d,"state":"lines/1","unfinished":{"offset":0,"lines":0,"lead":0,"head":0,"tail":0}}`, 0xe3069283)
	p.wantRun("new")
}

func FuzzSavedState(f *testing.F) {
	f.Add(encode(position{Version: 1, Name: "a.txt", First: "\xff\"", Skip: 3, Cursor: stream.Cursor{Unfinished: &stream.Cursor{}, Offset: 2}}))
	f.Add(encode(position{Version: 1, Name: "a.txt", Progress: toEnd, Cursor: stream.Cursor{Skipping: true}}))
	f.Add(encode(extent{Version: 1, Name: "out.txt", Compression: "none", Length: 4, Started: true}))
	dir := f.TempDir()
	must(f, os.WriteFile(filepath.Join(dir, "a.txt"), []byte("one\ntwo"), 0o666))
	f.Fuzz(func(t *testing.T, saved []byte) {
		if e, err := decodeExtent(saved); err == nil {
			if again, err := decodeExtent(encode(e)); err != nil || again != e {
				t.Fatalf("%+v became %+v, %v", e, again, err)
			}
		}
		at, err := decodePosition(saved)
		if err != nil {
			return
		}
		if again, err := decodePosition(encode(at)); err != nil || string(encode(again)) != string(encode(at)) {
			t.Fatalf("%+v became %+v, %v", at, again, err)
		}
		p := newProject(t, dir, SourceConfig{Path: "a.txt"})
		p.saved["a.txt"] = saved
		if err := p.run(); err == nil && len(p.got) > 2 {
			t.Fatalf("got %q", p.got)
		}
	})
}

func TestNewFileWithAnOldInodeIsNoRename(t *testing.T) {
	p := newProject(t, t.TempDir(), SourceConfig{Path: "*.txt"})
	p.write("mon.txt", "ok\n")
	p.wantRun("ok")
	file, err := os.Open(p.path("mon.txt"))
	must(t, err)
	created := born(file)
	must(t, file.Close())

	// No call asks for a given inode, so the saved file is made older instead.
	at, err := decodePosition(p.saved["mon.txt"])
	if must(t, err); at.Born != created {
		t.Fatalf("saved the creation time %d; want %d", at.Born, created)
	}
	at.Born--
	p.saved["mon.txt"] = encode(at)
	p.rename("mon.txt", "tue.txt")
	if created == 0 {
		p.wantRun() // this file system cannot tell
	} else {
		p.wantRun("ok")
	}
}
