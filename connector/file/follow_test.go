package file

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/format/csv"
	"github.com/weir/weir/internal/seeded"
	"github.com/weir/weir/internal/stream"
)

// advance moves the clock of the test's bubble.
func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// wantWithin checks which records come, in any order, in the next while.
func (p *project[T]) wantWithin(d time.Duration, records ...string) {
	p.t.Helper()
	advance(d)
	if got := slices.Sorted(slices.Values(p.take())); !slices.Equal(got, slices.Sorted(slices.Values(records))) {
		p.t.Fatalf("got %.200q; want %.200q (error: %v)", got, records, p.err)
	}
}

func (p *project[T]) wantSoon(records ...string) {
	p.t.Helper()
	p.wantWithin(time.Second, records...)
}

// following runs test in a bubble, for each path, on a source that has read one
// line of app.log.
func following(t *testing.T, test func(p *project[string]), paths ...string) {
	for _, path := range paths {
		t.Run(path, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newProject(t, t.TempDir(), SourceConfig{Path: path, Follow: true})
				p.write("app.log", "first\n")
				p.start()
				defer p.stop()
				p.wantSoon("first")
				test(p)
				p.wantWithin(3 * grace)
				p.stop()
				p.start()
				p.wantWithin(3 * grace)
			})
		})
	}
}

var everyPath = []string{"app.log", "app.log*", "."}

func TestHalfWrittenLineWaits(t *testing.T) {
	following(t, func(p *project[string]) {
		p.append("app.log", "whole\nha")
		p.wantWithin(3*grace, "whole")
		p.wantWarnings("app.log:3: the last line waits for its newline")
		p.stop()
		p.start()
		p.wantSoon()
		p.append("app.log", "lf\n")
		p.wantSoon("half")
	}, "app.log")
}

func TestNewFilesArePickedUpAndGoneOnesForgotten(t *testing.T) {
	following(t, func(p *project[string]) {
		p.write("sub/b.log", "")
		p.wantSoon()
		p.append("sub/b.log", "b")
		p.wantSoon()
		p.append("sub/b.log", "\nunended")
		must(p.t, os.Symlink("sub/b.log", p.path("current.log")))
		p.wantSoon("b")
		p.remove("sub/b.log")
		p.wantWithin(2*grace, "unended")
		p.wantSaved(stream.MarkerID, "app.log")
		p.write("sub/b.log", "b\n")
		p.wantSoon("b")
	}, "**/*.log", ".")
}

func TestFollowWaitsForItsFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, t.TempDir(), SourceConfig{Path: "logs/*.log", Follow: true})
		p.start()
		defer p.stop()
		p.wantSoon()
		p.write("logs/a.log", "a\n")
		p.wantSoon("a")
	})
}

func TestRotationByRename(t *testing.T) {
	for _, rotated := range []string{"app.log.1", "app.log.old"} {
		following(t, func(p *project[string]) {
			p.append("app.log", "before\n")
			p.rename("app.log", rotated)
			p.write("app.log", "first\n")
			p.wantSoon("before", "first")
			p.append(rotated, "late\nunended")
			p.wantSoon("late")
			p.wantWithin(2*grace, "unended")
			if p.config.Path == "app.log" {
				p.wantSaved(stream.MarkerID, "app.log#1")
			}
		}, everyPath...)
	}
}

func TestNewerVersionOfAFileIsReadOn(t *testing.T) {
	following(t, func(p *project[string]) {
		p.append("app.log", "ha")
		text := "first\nha"
		for i := range 6 {
			advance(time.Duration(i) * 30 * time.Millisecond) // either the lane or a listing sees it first
			text += "lf\nha"
			p.write(".part", text)
			p.rename(".part", "app.log")
			p.wantSoon("half")
		}
		p.wantWarnings()
		p.write(".part", "other\n")
		p.rename(".part", "app.log")
		p.wantWithin(2*grace, "ha", "other")
	}, everyPath...)
}

func TestRotationWhileStopped(t *testing.T) {
	following(t, func(p *project[string]) {
		p.stop()
		p.append("app.log", "before\n")
		p.rename("app.log", "app.log.1")
		p.write("app.log", "first\n")
		p.start()
		p.wantSoon("before", "first")
		p.stop()
		p.append("app.log.1", "late\nunended")
		p.start()
		p.wantWithin(2*grace, "late", "unended")
	}, everyPath...)
}

func TestTruncation(t *testing.T) {
	following(t, func(p *project[string]) {
		for _, text := range []string{"a", "longer than before", "Longer than before"} {
			p.write("app.log", text+"\n")
			p.wantSoon(text)
			p.wantWarnings("truncated")
		}
	}, "app.log")
}

func TestCopyAndTruncate(t *testing.T) {
	following(t, func(p *project[string]) {
		p.write("app.log.1", "")
		p.wantSoon()
		p.append("app.log", "only in the copy\n")
		p.write("app.log.1", p.content("app.log"))
		p.write("app.log", "after\n")
		p.wantSoon("only in the copy", "after")
	}, everyPath...)
}

func TestLinesBetweenCopyAndTruncate(t *testing.T) {
	following(t, func(p *project[string]) {
		long := strings.Repeat("x", 2000)
		p.append("app.log", long+"\nbet")
		p.write("app.log.1", p.content("app.log"))
		p.append("app.log", "ween\n")
		p.wantSoon(long, "between")
		p.write("app.log", "after\n")
		p.wantSoon("after")
		p.write("app.log.2.gz", pack(p.t, stream.Gzip, p.content("app.log.1")))
		p.remove("app.log.1")
	}, everyPath...)
}

func TestRotatedFileIsCompressed(t *testing.T) {
	following(t, func(p *project[string]) {
		p.rename("app.log", "app.log.1")
		p.write("app.log", "second\n")
		packed := pack(p.t, stream.Gzip, "first\n")
		p.write("app.log.1.gz", packed[:12])
		p.wantSoon("second")
		p.append("app.log.1.gz", packed[12:])
		p.remove("app.log.1")
	}, everyPath...)
}

func TestLikeNamedFileIsReadToo(t *testing.T) {
	following(t, func(p *project[string]) {
		p.write("app-2.log", "other\n")
		p.wantSoon("other")
		p.write("app-3.log", "first\n")
		p.wantWithin(2*grace, "first")
	}, "*.log")
}

func TestCompressedFileThatArrivesSlowly(t *testing.T) {
	following(t, func(p *project[string]) {
		p.write("a.log.gz", "")
		second := pack(p.t, stream.Gzip, "o\nthree")
		p.write("b.log.gz", pack(p.t, stream.Gzip, "one\ntw")+second[:10])
		p.wantWithin(3*grace, "one")
		p.wantWarnings("cut short")
		p.append("b.log.gz", second[10:])
		p.wantSoon("two", "three")
	}, ".")
}

func TestStartLatest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := projectOf(t, t.TempDir(), SourceConfig{Path: "*.csv*", Follow: true, Start: "latest"}, csv.Records(csv.Options{}))
		p.write("a.csv", "n,m\n1,1\n2,")
		p.write("cut.csv", "n,m\n1,1\n")
		p.write("old.csv.gz", pack(t, stream.Gzip, "n,m\n1,1\n"))
		// The first run ends before any lane is read.
		reader, err := p.open()
		must(t, err)
		p.cancel()
		p.launch(reader)
		p.stop()

		p.append("a.csv", "2\n")
		p.write("b.csv", "n,m\n3,3\n")
		p.write("cut.csv", "n,m\n4,4\n5,5\n")
		p.start()
		defer p.stop()
		p.wantSoon(`{"n":2,"m":2}`, `{"n":3,"m":3}`, `{"n":4,"m":4}`, `{"n":5,"m":5}`)
		p.append("a.csv", "6,6\n")
		p.append("old.csv.gz", pack(t, stream.Gzip, "7,7\n"))
		p.wantSoon(`{"n":6,"m":6}`, `{"n":7,"m":7}`)
		var positions []string
		for _, m := range p.metas {
			positions = append(positions, m.Position())
		}
		if !slices.Contains(positions, "a.csv:4") {
			t.Errorf("positions: %q", positions)
		}
	})
}

func TestStartLatestWithNoFilesYet(t *testing.T) {
	p := newProject(t, t.TempDir(), SourceConfig{Path: "*.log", Follow: true, Start: "latest"})
	p.env.UntilEnd = true
	p.wantRun()
	p.write("a.log", "a\n")
	p.wantRun("a")
}

func TestUntilEnd(t *testing.T) {
	p := newProject(t, t.TempDir(), SourceConfig{Path: "app.log", Follow: true})
	p.env.UntilEnd = true
	p.write("app.log", "one\nha")
	p.wantRun("one")
	p.append("app.log", "lf\nunended")
	p.rename("app.log", "app.log.1")
	must(t, os.Chtimes(p.path("app.log.1"), time.Time{}, time.Unix(1e9, 0)))
	p.write("app.log", "new\nlast")
	p.wantRun("new", "half", "unended")
	p.config.Follow = false
	p.wantRun("last")
	p.wantSaved(stream.MarkerID, "app.log#1")
}

func TestFollowMoreFilesThanDescriptors(t *testing.T) {
	limitDescriptors(t)
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, t.TempDir(), SourceConfig{Path: ".", Follow: true})
		var want []string
		for i := range 1100 {
			want = append(want, fmt.Sprint(i))
			p.write(want[i]+".log", want[i]+"\n")
		}
		p.start()
		defer p.stop()
		p.wantWithin(2*time.Second, want...)
		p.append("0.log", "again\n")
		p.wantSoon("again")
	})
}

// logs plays a program that logs, and the rotation of its files.
type logs struct {
	*project[string]
	written   []string
	half      string // the rest of the last line
	rotations int
}

func (l *logs) log(rt *rapid.T) {
	text := l.half
	for range rapid.IntRange(1, 4).Draw(rt, "lines") {
		line := fmt.Sprint(len(l.written), strings.Repeat("x", rapid.IntRange(0, 90).Draw(rt, "length")))
		l.written, text = append(l.written, line), text+line+"\n"
	}
	cut := len(text) - rapid.IntRange(0, 2).Draw(rt, "held")
	l.append("app.log", text[:cut])
	l.half = text[cut:]
}

func (l *logs) endLine(name string) {
	l.append(name, l.half)
	l.half = ""
}

func (l *logs) nextName() string {
	l.rotations++
	return fmt.Sprint("app.log.", l.rotations+10)
}

func TestFollowGivesEachLineOnce(t *testing.T) {
	seeded.Check(t, func(rt *rapid.T) {
		dir := t.TempDir()
		rapid.SyncTest(rt, func(rt *rapid.T) {
			path := rapid.SampledFrom(everyPath).Draw(rt, "path")
			l := &logs{project: newProject(rt, dir, SourceConfig{Path: path, Follow: true})}
			l.write("app.log", "")
			l.start()
			defer l.stop()
			running := true
			someTime := func() {
				advance(rapid.SampledFrom([]time.Duration{0, 30, 120, 300, 700}).Draw(rt, "ms") * time.Millisecond)
			}
			// A path of one file cannot find what was rotated before it was ever seen.
			see := func() {
				if !running {
					l.start()
				}
				running = true
				advance(time.Second)
			}
			for range rapid.IntRange(1, 25).Draw(rt, "steps") {
				action := rapid.SampledFrom([]string{"log", "log", "log", "rename", "copy", "truncate", "switch", "idle"}).Draw(rt, "action")
				if path == "app.log" && (action == "rename" || action == "copy") {
					l.log(rt)
					l.endLine("app.log")
					see()
					l.log(rt)
					if rapid.Bool().Draw(rt, "stopped") {
						l.stop()
						running = false
					}
				}
				switch action {
				case "log":
					l.log(rt)
				case "rename":
					name := l.nextName()
					l.rename("app.log", name)
					someTime()
					l.write("app.log", "")
					someTime()
					l.endLine(name)
				case "copy":
					l.endLine("app.log")
					if running {
						advance(time.Second)
					}
					l.log(rt)
					l.endLine("app.log")
					l.write(l.nextName(), l.content("app.log"))
					someTime()
					l.write("app.log", "")
				case "truncate":
					l.endLine("app.log")
					see()
					l.write("app.log", "")
				case "switch":
					if running = !running; running {
						l.start()
					} else {
						l.stop()
					}
				case "idle":
					advance(grace + time.Second)
				}
				someTime()
			}
			l.endLine("app.log")
			see()
			l.wantWithin(2*grace, l.written...)
		})
	})
}
