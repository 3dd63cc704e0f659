package weir_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/connector/generate"
	"github.com/weir/weir/record"
	"github.com/weir/weir/weirtest"
)

func TestBranchesMergeInTheirLanesOrder(t *testing.T) {
	p, sink := weirtest.New(t), new(weirtest.Sink[string])
	even, odd := weir.Branch(weir.From(p, weirtest.SourceOf(upTo(5)...)), func(n int) bool { return n%2 == 0 })
	weir.To(weir.Merge(
		weir.Map(even, func(n int) (string, error) { return fmt.Sprint("even ", n), nil }),
		weir.FlatMap(odd, func(n int) ([]string, error) { return strings.Fields(strings.Repeat("odd ", n-1)), nil }),
	), sink)
	succeeds(t, p.Run(t.Context()))
	holds(t, sink, "even 0", "even 2", "odd", "odd", "even 4")
	same(t, "filtered", p.Status().Filtered, 1)
}

func TestUserCodeMayKeepRecords(t *testing.T) {
	p, sink := weirtest.New(t), new(weirtest.Sink[record.Record])
	p.Workers = 1
	var kept []record.Record
	var seen []string
	weir.To(weir.Filter(weir.From(p, generate.Source(generate.Config{Kind: "orders", Count: 3})), func(r record.Record) bool {
		kept, seen = append(kept, r), append(seen, r.String())
		return true
	}), sink)
	succeeds(t, p.Run(t.Context()))
	same(t, "the step's records", fmt.Sprint(kept), fmt.Sprint(seen))
	same(t, "the sink's records", fmt.Sprint(sink.Records()), fmt.Sprint(seen))
}

func TestSourceFuncResumesAndWaits(t *testing.T) {
	weirtest.WithClock(t, func(t *testing.T, clock weirtest.Clock) {
		p, sink, opened := weirtest.New(t), new(weirtest.Sink[int]), time.Now()
		weir.To(weir.From(p, connector.SourceFunc("seconds", func(_ context.Context, next int) ([]int, int, error) {
			switch {
			case time.Since(opened) < time.Duration(next)*time.Second:
				return nil, next, nil
			case next == 4:
				return []int{next}, next + 1, io.EOF
			}
			return []int{next}, next + 1, nil
		})), sink)
		run := weirtest.Start(t, p)
		clock.Advance(2500 * time.Millisecond)
		succeeds(t, run.Stop())
		p.UntilEnd = true
		succeeds(t, p.Run(t.Context()))
		holds(t, sink, 0, 1, 2)
		p.UntilEnd = false
		succeeds(t, p.Run(t.Context()))
		holds(t, sink, upTo(5)...)
	})
}

func TestLaterRuns(t *testing.T) {
	dir, source, sink := t.TempDir(), weirtest.SourceOf(1, 2), new(weirtest.Sink[int])
	run := func(name string, adjust func(*weir.Pipeline)) (read int64, logged string) {
		var log strings.Builder
		p := weir.New("numbers")
		p.Dir, p.Log = filepath.Join(dir, ".weir", "numbers"), slog.New(slog.NewTextHandler(&log, nil))
		adjust(p)
		weir.To(weir.From(p, source, weir.Name(name)), sink, weir.Name(name))
		succeeds(t, p.Run(t.Context()))
		holds(t, sink, 1, 2)
		return p.Status().Read, log.String()
	}
	read, _ := run("a", func(*weir.Pipeline) {})
	same(t, "read at first", read, 2)
	_, err := os.Stat(filepath.Join(dir, ".weir", "numbers"))
	succeeds(t, err)

	read, logged := run("b", func(*weir.Pipeline) {})
	same(t, "read under a new name", read, 0)
	same(t, "the log", logged, "")

	_, logged = run("b", func(p *weir.Pipeline) { p.Revision = "2" })
	same(t, "warned of changed steps", strings.Contains(logged, "--fresh"), true)

	read, _ = run("b", func(p *weir.Pipeline) { p.Fresh = true })
	same(t, "read when fresh", read, 2)
}

func TestPlanRefusesWhatCannotRun(t *testing.T) {
	sink := new(weirtest.Sink[int])
	for want, build := range map[string]func(*weir.Pipeline, weir.Stream[int]){
		"no sink": func(*weir.Pipeline, weir.Stream[int]) {},
		`the name "x" is taken`: func(_ *weir.Pipeline, in weir.Stream[int]) {
			weir.To(weir.Filter(in, nil, weir.Name("x")), sink, weir.Name("x"))
		},
		"negative": func(p *weir.Pipeline, in weir.Stream[int]) { p.Workers = -1; weir.To(in, sink) },
		"another pipeline": func(_ *weir.Pipeline, in weir.Stream[int]) {
			weir.To(weir.Merge(in, weir.From(weir.New("other"), weirtest.SourceOf(1))), sink)
		},
		"api cannot take back": func(p *weir.Pipeline, in weir.Stream[int]) {
			p.Delivery = weir.ExactlyOnce
			weir.To(in, connector.SinkFunc[int]("api", nil))
		},
		"custom cannot be read again": func(p *weir.Pipeline, in weir.Stream[int]) {
			p.Delivery = weir.ExactlyOnce
			weir.To(weir.Merge(in, weir.From(p, &custom{once: true})), sink)
		},
		`"source#2" leads to no sink`: func(p *weir.Pipeline, in weir.Stream[int]) {
			weir.To(in, sink)
			weir.From(p, &custom{})
		},
		"leaves out the field n": func(p *weir.Pipeline, in weir.Stream[int]) {
			weir.To(weir.Merge(in, weir.From(p, connector.SourceFunc[int, struct{ n int }]("api", nil))), sink)
		},
	} {
		p := weirtest.New(t)
		build(p, weir.From(p, weirtest.SourceOf(1)))
		fails(t, p.Run(t.Context()), want)
	}
	_, err := weir.New("../up").Plan()
	fails(t, err, "folder")
}
