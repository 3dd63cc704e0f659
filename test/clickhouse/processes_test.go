//go:build integration

package clickhouse_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/connector/clickhouse"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/rehearsal"
)

var processTests = []func(*testing.T){
	testATakeoverRepeatsNothing,
	testAReplacedProcessInsertsNothing,
	testATakeoverRepeatsASearch,
	testARefusalThatStopsProcessesLeavesNoHalves,
	testTheJournalOfAProcessThatRanAloneIsUsed,
	testWindowsGoByTheProcesses,
}

type identified struct {
	ID int `json:"id"`
}

func (d *database) must(err error) {
	if d.Helper(); err != nil {
		d.Fatal(err)
	}
}

func (d *database) holds(rows int) {
	d.Helper()
	d.expect(counts, fmt.Sprintf("%d\t%[1]d", rows))
}

func (d *database) sink(engine string) connector.Sink[identified] {
	return clickhouse.Sink[identified](clickhouse.Config{URL: []string{d.server.URL}, Table: d.name + ".t", Create: &clickhouse.Create{Engine: engine}})
}

// process runs a sink, and is its host.
type process struct {
	*database
	connector.Writer[identified]
	lost     []error // the next answers
	rejected []string
}

var errReplaced = errors.New("replaced")

func (*process) Hold(int)      {}
func (*process) Checkpoint()   {}
func (*process) Trouble(error) {}

func (p *process) Reject(row json.RawMessage, _ connector.Meta, _ error) error {
	p.rejected = append(p.rejected, string(row))
	return nil
}

func (p *process) Lost(context.Context) (_ []connector.Meta, err error) {
	if len(p.lost) > 0 {
		err, p.lost = p.lost[0], p.lost[1:]
	}
	return nil, err
}

func (*process) Retry(_ context.Context, call func() error) (err error) {
	for range 5 {
		if err = call(); fault.KindOf(err, fault.Fatal) != fault.Transient {
			break
		}
	}
	return err
}

func (d *database) openWith(env connector.SinkEnv) *process {
	p := &process{database: d}
	env.Host = p
	var err error
	p.Writer, err = d.sink("").Open(d.Context(), env)
	d.must(err)
	d.Cleanup(func() { d.must(p.Close()) })
	return p
}

// open starts one of two processes, on a disk of its own.
func (d *database) open(saved []byte, tolerant bool) *process {
	return d.openWith(connector.SinkEnv{ExactlyOnce: true, Processes: 2, Tolerant: tolerant, Dir: d.TempDir(), Saved: saved})
}

func (p *process) prepare(first, end int) ([]byte, error) {
	b := p.NewBuffer()
	for id := first; id < end; id++ {
		p.must(b.Add(identified{id}, rehearsal.Sample[identified]{}))
	}
	_, err := b.Seal()
	p.must(errors.Join(err, b.Write(p.Context(), nil)))
	return p.Prepare(p.Context(), false)
}

func (p *process) save(first, end int) []byte {
	state, err := p.prepare(first, end)
	p.must(err)
	return state
}

func (p *process) finish(state []byte) error { return p.Finish(p.Context(), state) }

func testATakeoverRepeatsNothing(t *testing.T) {
	// That is the least window for two processes.
	d := newDatabase(t, strings.Replace(ids, "1000", "128", 1))
	old, other := d.open(nil, false), d.open(nil, false)
	state := old.save(0, 10)
	next := d.open(state, false)
	var both sync.WaitGroup
	var errs [2]error
	both.Go(func() { errs[0] = old.finish(state) })
	both.Go(func() { errs[1] = next.finish(state) })
	both.Wait()
	d.must(errors.Join(errs[:]...))
	for id := 10; id < 20; id++ { // more than one process's window
		d.must(other.finish(other.save(id, id+1)))
	}
	d.must(d.open(state, false).finish(state))
	d.holds(20)
}

func testAReplacedProcessInsertsNothing(t *testing.T) {
	d := newDatabase(t)
	old, atLeastOnce := d.open(nil, true), d.openWith(connector.SinkEnv{Processes: 2})
	state := old.save(0, 10)
	old.lost, atLeastOnce.lost = []error{connector.Transient(errors.New("not known")), errReplaced}, []error{errReplaced}
	if _, err := atLeastOnce.prepare(0, 10); !errors.Is(err, errReplaced) {
		t.Errorf("at least once: got %v", err)
	}
	if err := old.finish(state); !errors.Is(err, errReplaced) {
		t.Errorf("got %v", err)
	}
	d.holds(0)
	d.must(d.open(state, true).finish(state))
	d.holds(10)
}

const without13 = "CREATE TABLE $db.t (id Int64, CONSTRAINT lucky CHECK id != 13) ENGINE = MergeTree ORDER BY id" + window

func testATakeoverRepeatsASearch(t *testing.T) {
	d := newDatabase(t, without13)
	old := d.open(nil, true)
	state := old.save(0, 20)
	old.lost = []error{nil, nil, errReplaced}
	contains(t, fmt.Sprint(old.finish(state)), "replaced")
	d.holds(10)
	next := d.open(state, true)
	d.must(next.finish(state))
	contains(t, fmt.Sprint(next.rejected), `[{"id":13}]`)
	d.holds(19)
}

func testARefusalThatStopsProcessesLeavesNoHalves(t *testing.T) {
	d := newDatabase(t, without13)
	old := d.open(nil, false)
	state := old.save(0, 20)
	contains(t, fmt.Sprint(old.finish(state)), "add a dead_letter")
	d.query("ALTER TABLE $db.t DROP CONSTRAINT lucky")
	d.must(d.open(state, false).finish(state))
	d.holds(20)
}

func testTheJournalOfAProcessThatRanAloneIsUsed(t *testing.T) {
	d := newDatabase(t, without13)
	env := connector.SinkEnv{ExactlyOnce: true, Tolerant: true, Dir: d.dir}
	alone := d.openWith(env)
	env.Saved, env.Processes = alone.save(0, 20), 2
	d.must(alone.finish(env.Saved))
	d.query("ALTER TABLE $db.t DROP CONSTRAINT lucky")
	d.must(d.openWith(env).finish(env.Saved))
	d.holds(20)
}

func testWindowsGoByTheProcesses(t *testing.T) {
	d, env := newDatabase(t), connector.SinkEnv{ExactlyOnce: true, Processes: 32, Host: new(process)}
	rehearse := func(engine string) string {
		return fmt.Sprint(d.sink(engine).(rehearsal.Sink[identified]).Rehearse(t.Context(), env, nil, nil))
	}
	open := func() error {
		w, err := d.sink("MergeTree PARTITION BY id % 2").Open(t.Context(), env)
		if err != nil {
			return err
		}
		return w.Close()
	}
	contains(t, rehearse("ReplicatedMergeTree"), " replicated_deduplication_window = 20000")
	contains(t, rehearse("MergeTree SETTINGS non_replicated_deduplication_window=1000"), "needs at least 1928")
	d.must(open())
	contains(t, d.query("SHOW CREATE TABLE $db.t"), "non_replicated_deduplication_window = 20000")

	d.query("ALTER TABLE $db.t MODIFY SETTING non_replicated_deduplication_window = 10000")
	contains(t, rehearse(""), "needs at least 20000")
	_, statement, _ := strings.Cut(fmt.Sprint(open()), "while up to 32 processes write; run: ")
	d.query(statement)
	d.must(open())
}
