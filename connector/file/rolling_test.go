package file

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/format/lines"
	"github.com/weir/weir/internal/disk"
	"github.com/weir/weir/internal/disk/crashfs"
	"github.com/weir/weir/internal/roll"
	"github.com/weir/weir/record"
	"github.com/weir/weir/weirtest"
)

// series is a pipeline from a scripted source to rolled files.
type series struct {
	*weir.Pipeline
	t   *testing.T
	dir string
	in  *script
}

// script is a source that ends with what it has been sent, if the run is to.
type script struct {
	weirtest.Source[string]
	batches [][]string
}

func (s *script) Send(lane string, records ...string) {
	s.batches = append(s.batches, records)
	s.Source.Send(lane, records...)
}

func (s *script) Open(ctx context.Context, env connector.SourceEnv) (connector.Reader[string], error) {
	if !env.UntilEnd {
		return s.Source.Open(ctx, env)
	}
	var finite weirtest.Source[string]
	for _, batch := range s.batches {
		finite.Send("0", batch...)
	}
	finite.End()
	return finite.Open(ctx, env)
}

func newSeries(t *testing.T, dir, path string, r Roll, partitions ...Partition[string]) *series {
	s := &series{weirtest.New(t), t, dir, new(script)}
	s.UntilEnd = true
	weir.To(weir.From(s.Pipeline, s.in), Sink(SinkConfig{Path: path, Roll: r, Dir: dir}, boxed{lines.Text()}, partitions...))
	return s
}

// changed returns the pipeline with another sink.
func (s *series) changed(path string, r Roll) *series {
	next := newSeries(s.t, s.dir, path, r)
	next.State = s.State
	return next
}

func (s *series) run(records ...string) {
	s.t.Helper()
	if len(records) > 0 {
		s.in.Send("0", records...)
	}
	must(s.t, s.Run(s.t.Context()))
}

// crash commits the records, and then fails the run.
func (s *series) crash(clock weirtest.Clock, records ...string) {
	s.UntilEnd = false
	run := weirtest.Start(s.t, s.Pipeline)
	s.in.Send("0", records...)
	clock.Advance(2 * time.Second)
	s.in.Fail("0", errors.New("crash"))
	wantError(s.t, run.Wait(), "crash")
	s.UntilEnd = true
}

// published returns the files below dir that are not hidden, by name.
func published(t tester, files vfs.FS, dir string) map[string]string {
	all := map[string]string{}
	names, _ := files.List(dir)
	for _, name := range names {
		info, err := files.Stat(filepath.Join(dir, name))
		if must(t, err); name[0] == '.' {
			continue
		}
		if info.IsDir() {
			for below, text := range published(t, files, filepath.Join(dir, name)) {
				all[name+"/"+below] = text
			}
			continue
		}
		file, err := files.Open(filepath.Join(dir, name))
		must(t, err)
		text := make([]byte, info.Size())
		_, _ = file.ReadAt(text, 0)
		must(t, file.Close())
		all[name] = string(text)
	}
	return all
}

var timeAndOwner = regexp.MustCompile(`_\d{8}T\d{6}Z_0*(\d+)_[a-z2-7]{10}`)

// listing returns "NAME TEXT" for each file in name order, with #N for the numbering.
func listing(t tester, files vfs.FS, dir string) (list []string) {
	all := published(t, files, dir)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		list = append(list, timeAndOwner.ReplaceAllString(name, "#$1")+" "+strings.ReplaceAll(all[name], "\n", ","))
	}
	return list
}

func (s *series) want(files ...string) {
	s.t.Helper()
	if got := listing(s.t, vfs.Default, s.dir); !slices.Equal(got, files) {
		s.t.Fatalf("got %q; want %q", got, files)
	}
}

func (s *series) drafts() []string {
	found, _ := filepath.Glob(filepath.Join(s.dir, ".weir-drafts-*", "*"))
	return found
}

func TestSizeRollsBetweenRecordsOfOneBatch(t *testing.T) {
	s := newSeries(t, t.TempDir(), "o.txt", Roll{Size: 6})
	s.run("a", "b", "c", "d", "too long", "ee", "ff", "g")
	s.run("h")
	s.run()
	s.want("o#1.txt a,b,c,", "o#2.txt d,", "o#3.txt too long,", "o#4.txt ee,ff,", "o#5.txt g,", "o#6.txt h,")
	if entries, _ := os.ReadDir(s.dir); len(entries) != 6 {
		t.Errorf("a clean stop left %v", entries)
	}
}

func TestSmallBatchesAreCompressedTogetherUpToTheSize(t *testing.T) {
	const size = 4 << 10
	s := newSeries(t, t.TempDir(), "o.txt.gz", Roll{Size: size})
	s.CheckpointInterval = time.Hour
	var want, got strings.Builder
	for i := range 5000 {
		s.in.Send("0", fmt.Sprint("record ", i))
		fmt.Fprintln(&want, "record", i)
	}
	s.run()
	files := published(t, vfs.Default, s.dir)
	for i, name := range slices.Sorted(maps.Keys(files)) {
		if n := len(files[name]); n > size || n < size-100 && i < len(files)-1 {
			t.Errorf("%s has %d bytes", name, n)
		}
		text, err := gzip.NewReader(strings.NewReader(files[name]))
		must(t, err)
		_, err = io.Copy(&got, text)
		must(t, err)
	}
	if got.String() != want.String() || len(files) > want.Len()/2/size {
		t.Fatalf("%d files hold %d bytes of %d", len(files), got.Len(), want.Len())
	}
}

func TestTimeRollsAQuietInput(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		s := newSeries(t, t.TempDir(), "o.box", Roll{Every: time.Minute})
		s.crash(clock, "a")
		s.UntilEnd = false
		weirtest.Start(t, s.Pipeline)
		s.in.Send("0", "b")
		clock.Advance(50 * time.Second)
		s.want()
		clock.Advance(10 * time.Second)
		s.want("o#1.box <a,b,>")
		clock.Advance(time.Hour)
		s.want("o#1.box <a,b,>")
	})
}

func TestPartitionValuesStayData(t *testing.T) {
	s := newSeries(t, t.TempDir(), "o.txt", Roll{}, Partition[string]{"k", connector.By(func(line string) record.Value {
		if line == "nothing" {
			return record.Value{}
		}
		return record.Text(strings.TrimPrefix(line, ":"))
	})})
	s.run("..", "../../x", "a\x00", ":", "nothing", "__HIVE_DEFAULT_PARTITION__", "NULL", "é b=%*", "..")
	s.want("k=%4EULL/o#7.txt NULL,", "k=%5F_HIVE_DEFAULT_PARTITION__/o#6.txt __HIVE_DEFAULT_PARTITION__,", "k=..%2F..%2Fx/o#2.txt ../../x,",
		"k=../o#1.txt ..,..,", "k=/o#4.txt :,", "k=__HIVE_DEFAULT_PARTITION__/o#5.txt nothing,", "k=a%00/o#3.txt a\x00,", "k=é%20b%3D%25%2A/o#8.txt é b=%*,")
	s.run(strings.Repeat("x", 253))
	s.in.Send("0", strings.Repeat("x", 254))
	wantError(t, s.Run(t.Context()), "partition_by k", "longer than 255 bytes")
}

func TestTheIdlestPartitionMakesRoom(t *testing.T) {
	s := newSeries(t, "/out", "o.txt", Roll{}, PartitionBy("k", func(line string) string { return line }))
	s.in.Send("0", "busy", "idle")
	for i := range roll.MostOpen - 1 {
		s.in.Send("0", "busy", fmt.Sprint(i))
	}
	s.in.Send("0", "busy", "idle")
	files := crashfs.New()
	must(t, s.Run(disk.With(t.Context(), files)))
	got := listing(t, files, "/out")
	if len(got) != roll.MostOpen+2 || !slices.Contains(got, "k=idle/o#1.txt idle,") {
		t.Fatalf("got %d files, ending in %.30q", len(got), got[len(got)-3:])
	}
}

func TestFreshReplacesOnlyThePipelinesOwnFiles(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		dir, first := t.TempDir(), PartitionBy("k", func(line string) string { return line[:1] })
		mine, other := newSeries(t, dir, "o.txt", Roll{}, first), newSeries(t, dir, "o.txt", Roll{}, first)
		other.run("a other")
		mine.run("a mine", "b mine")
		mine.crash(clock, "c mine")
		again := newSeries(t, dir, "o.txt", Roll{}, first)
		again.State, again.Fresh = mine.State, true
		again.run("d again")
		again.want("k=a/o#1.txt a other,", "k=d/o#1.txt d again,")
		if entries, _ := os.ReadDir(dir); len(entries) != 2 {
			t.Errorf("left %v", entries)
		}
	})
}

func TestSingleBinaryFile(t *testing.T) {
	s := newSeries(t, t.TempDir(), "o.box", Roll{})
	s.run()
	s.want("o.box <>")
	s.run("a")
	s.run("b")
	s.run()
	s.want("o.box <a,>", "o#3.box <b,>")
	s.Fresh = true
	s.run()
	s.want("o.box <a,b,>")

	must(t, os.WriteFile(filepath.Join(s.dir, "o.box"), []byte("<x\ny\n>"), 0o666))
	wantError(t, s.Run(t.Context()), "o.box: the file exists", "--overwrite")
	s.Overwrite = true
	s.run()
	s.want("o.box <a,b,>")
}

func TestSingleFileGivesWayToOneThatCameMeanwhile(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		s := newSeries(t, t.TempDir(), "o.box", Roll{})
		s.UntilEnd = false
		run := weirtest.Start(t, s.Pipeline)
		s.in.Send("0", "a")
		clock.Settle()
		must(t, os.WriteFile(filepath.Join(s.dir, "o.box"), []byte("theirs"), 0o666))
		must(t, run.Stop())
		s.want("o.box theirs", "o#1.box <a,>")
		s.Fresh, s.UntilEnd = true, true
		wantError(t, s.Run(t.Context()), "the file exists")
	})
}

func TestDraftsThatAreMissingOrLeftBehindAreRefused(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		s := newSeries(t, t.TempDir(), "o.txt", Roll{Size: 100})
		s.crash(clock, "a")
		draft := s.drafts()[0]
		wantError(t, s.changed("p.txt", Roll{Size: 100}).Run(t.Context()), "left records for o.txt")
		wantError(t, s.changed("o.txt", Roll{}).Run(t.Context()), "left records for o.txt")
		must(t, os.Remove(draft))
		wantError(t, s.Run(t.Context()), draft, "is missing")
		must(t, os.WriteFile(draft, []byte("a"), 0o666))
		wantError(t, s.Run(t.Context()), "has 1 bytes, but the pipeline wrote 2")
		must(t, os.WriteFile(draft, []byte("a\nuncommitted"), 0o666))
		must(t, os.WriteFile(filepath.Join(filepath.Dir(draft), "7.draft"), []byte("uncommitted"), 0o666))
		s.crash(clock, "b")
		if got := s.drafts(); len(got) != 1 {
			t.Errorf("the drafts are %q", got)
		}
		s.run()
		s.want("o#1.txt a,b,")
	})
}

func TestSinkChangesBetweenGrowingAndRolled(t *testing.T) {
	s := newSeries(t, t.TempDir(), "o.txt", Roll{})
	s.run("a")
	rolled := s.changed("o.txt", Roll{Size: 100})
	rolled.Fresh = true
	rolled.run("b")
	s.want("o#1.txt b,")
	s.run("c")
	s.want("o.txt c,", "o#1.txt b,")
}

func TestSourceLeavesRolledFilesAlone(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "in.txt"), []byte("a\n"), 0o666))
	p := weirtest.New(t)
	weir.To(weir.From(p, Source(SourceConfig{Path: ".", Dir: dir}, lines.Text())),
		Sink(SinkConfig{Path: "o.txt", Dir: dir}, lines.Text(), PartitionBy("k", strings.ToUpper)))
	must(t, errors.Join(p.Run(t.Context()), p.Run(t.Context())))
	(&series{t: t, dir: dir}).want("in.txt a,", "k=A/o#1.txt a,")
}

// TestRolledFilesThroughPowerCutsAndFullDisks has a consumer that takes away what it finds.
func TestRolledFilesThroughPowerCutsAndFullDisks(t *testing.T) {
	for _, c := range []struct {
		path string
		roll Roll
	}{{"o.txt", Roll{Size: 40}}, {"o.box", Roll{Size: 300}}, {"o.box", Roll{}}} {
		random := rand.New(rand.NewPCG(1, 0))
		var partitions []Partition[string]
		if c.roll.Size > 0 {
			partitions = append(partitions, PartitionBy("k", func(line string) string { return line[3:] }))
		}
		var want []string
		s := newSeries(t, "/out", c.path, c.roll, partitions...)
		s.State, s.CheckpointInterval, s.Memory, s.Log = weir.StateDir("/state"), time.Microsecond, 64<<10, slog.New(slog.DiscardHandler)
		for i := range 70 {
			want = append(want, fmt.Sprintf("%03da", i), fmt.Sprintf("%03db", i))
			s.in.Send("0", want[2*i:]...)
		}
		for faults := 0; faults < 120; {
			consumed := map[string]string{}
			for files, ended := crashfs.New(), false; !ended; faults++ {
				files, ended = disturbed(t, s.Pipeline, files, random)
				for name, text := range published(t, files, "/out") {
					if before, seen := consumed[name]; seen && before != text {
						t.Fatalf("%s changed from %q to %q", name, before, text)
					}
					if consumed[name] = text; !strings.HasSuffix(text, map[string]string{"o.txt": "\n", "o.box": ">"}[c.path]) {
						t.Fatalf("%s is not whole: %q", name, text)
					}
					if random.IntN(2) == 0 && name != c.path {
						must(t, files.Remove("/out/"+name))
					}
				}
			}
			var got []string
			for _, text := range consumed {
				got = append(got, strings.Fields(strings.Trim(text, "<>"))...)
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Fatalf("%v: got %q", c, consumed)
			}
		}
	}
}

// disturbed runs p with a power cut or a full disk at some write, and returns what is left.
func disturbed(t *testing.T, p *weir.Pipeline, files *crashfs.FS, random *rand.Rand) (left *crashfs.FS, ended bool) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	full, percent, from := random.IntN(3) == 0, []int{0, 0, 50, 100}[random.IntN(4)], random.Int64N(160)
	cut := sync.OnceFunc(func() { left = files.Crash(percent, random) })
	var writes atomic.Int64
	err := p.Run(disk.With(ctx, files.Before(func(op errorfs.Op) error {
		switch {
		case !crashfs.Writes(op) || writes.Add(1) <= from:
			return nil
		case full:
			return &fs.PathError{Op: "write", Path: op.Path, Err: syscall.ENOSPC}
		}
		cut()
		stop()
		return nil
	})))
	if err != nil {
		wantError(t, err, "no space left on device")
	}
	ended = left == nil && err == nil
	cut()
	return left, ended
}

func TestFreshReplacesFilesOfAFormerFormat(t *testing.T) {
	s := newSeries(t, t.TempDir(), "o.txt.gz", Roll{Size: 100})
	s.run("a")
	next := s.changed("p.txt", Roll{Size: 100})
	next.in.Send("0", "a")
	next.run("another series")
	other := newSeries(t, s.dir, "o.txt", Roll{Size: 100})
	other.run("theirs")
	// What a consumer has made of a file is not the pipeline's.
	found, _ := filepath.Glob(filepath.Join(s.dir, "*.gz"))
	must(t, os.WriteFile(strings.TrimSuffix(found[0], ".txt.gz")+".csv", []byte("copy"), 0o666))
	again := s.changed("o.box", Roll{Size: 100})
	again.Fresh = true
	again.run("b")
	if got := slices.Sorted(slices.Values(listing(t, vfs.Default, s.dir))); !slices.Equal(got, []string{"o#1.box <b,>", "o#1.csv copy", "o#1.txt theirs,", "p#2.txt another series,"}) {
		t.Fatalf("got %q", got)
	}
}

func TestFreshSparesAFileThatTookTheNameOfAnUnpublishedOne(t *testing.T) {
	s, files := newSeries(t, "/out", "o.box", Roll{}), crashfs.New()
	s.State = weir.StateDir("/state")
	s.in.Send("0", "a")
	wantError(t, s.Run(disk.With(t.Context(), files.Before(func(op errorfs.Op) error {
		if strings.HasSuffix(op.Path, ".packing") {
			return syscall.ENOSPC
		}
		return nil
	}))), "no space")
	theirs, err := files.Create("/out/o.box", vfs.WriteCategoryUnspecified)
	must(t, err)
	_, err = theirs.Write([]byte("theirs"))
	must(t, errors.Join(err, theirs.Close()))
	s.Fresh = true
	wantError(t, s.Run(disk.With(t.Context(), files)), "the file exists")
}
