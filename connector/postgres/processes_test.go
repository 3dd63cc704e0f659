//go:build integration

package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/outbox"
	"github.com/weir/weir/internal/rehearsal"
	"github.com/weir/weir/test/servers"
)

func TestSeveralProcesses(t *testing.T) {
	server, err := servers.StartPostgres()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Remove)
	for name, test := range map[string]func(*database){
		"same_batch": oneBatchIsWrittenOnce, "upserts": allCreateAndUpsertAtOnce, "others": otherSessionsAreLeftAlone,
		"frozen_idle": frozen(false), "frozen_in_copy": frozen(true), "frozen_alone": aFrozenProcessThatRunsAloneIsEnded,
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			d := &database{T: t, ctx: ctx, url: server.URL + "&deadlock_timeout=20ms&search_path=" + name}
			d.conn, err = pgx.Connect(ctx, d.url)
			d.must(err)
			defer func() { d.must(d.conn.Close(ctx)) }()
			_, err = d.conn.Exec(ctx, "CREATE SCHEMA "+name)
			d.must(err)
			test(d)
		})
	}
}

type database struct {
	*testing.T
	ctx  context.Context
	url  string
	conn *pgx.Conn
}

func (d *database) must(err error) {
	if d.Helper(); err != nil {
		d.Fatal(err)
	}
}

func (d *database) holds(want int) {
	d.Helper()
	var rows, different int
	if d.must(d.conn.QueryRow(d.ctx, "SELECT count(*), count(DISTINCT id) FROM t").Scan(&rows, &different)); rows != want || different != want {
		d.Errorf("the table has %d rows, of which %d differ; want %d", rows, different, want)
	}
}

func (d *database) retry(call func() error) error {
	for {
		if err := call(); fault.KindOf(err, fault.Fatal) != fault.Transient || d.ctx.Err() != nil {
			return err
		}
	}
}

func atOnce(n int, call func(i int) error) error {
	var calls sync.WaitGroup
	errs := make([]error, n)
	for i := range n {
		calls.Go(func() { errs[i] = call(i) })
	}
	calls.Wait()
	return errors.Join(errs...)
}

type item struct{ ID, Value int }

// process runs a sink, and is its host.
type process struct {
	connector.SinkHost
	*database
	*writer[item]
	lost error
}

func (*process) Hold(int)                                         {}
func (*process) Checkpoint()                                      {}
func (p *process) Lost(context.Context) ([]connector.Meta, error) { return nil, p.lost }

const shortPatience = 400 * time.Millisecond

func (d *database) open(saved []byte, patience time.Duration, key ...string) (*process, error) {
	p := &process{database: d}
	s := &sink[item]{Config[item]{URL: d.url, Table: "t", Create: true, Key: key}, patience}
	return p, d.retry(func() error {
		w, err := s.Open(d.ctx, connector.SinkEnv{Pipeline: "p", ExactlyOnce: true, Processes: 4, Saved: saved, Host: p, Log: slog.New(slog.DiscardHandler)})
		if err == nil {
			p.writer = w.(*writer[item])
			d.Cleanup(p.loader.close)
		}
		return err
	})
}

func (d *database) start(saved []byte, key ...string) *process {
	p, err := d.open(saved, shortPatience, key...)
	d.must(err)
	return p
}

// save returns a state with the IDs from first up or down to end.
func (p *process) save(first, end int) []byte {
	b := p.NewBuffer()
	for id := first; id != end; id += cmp.Compare(end, first) {
		p.must(b.Add(item{id, first}, rehearsal.Sample[item]{}))
	}
	_, err := b.Seal()
	p.must(errors.Join(err, b.Write(p.ctx, nil)))
	state, err := p.Prepare(p.ctx, false)
	p.must(err)
	return state
}

func (p *process) finish(state []byte) error {
	return p.retry(func() error { return p.Finish(p.ctx, state) })
}

func oneBatchIsWrittenOnce(d *database) {
	old := d.start(nil)
	var state []byte
	var next *process
	for round := range 5 { // the first makes the table
		state = old.save(1000*round, 1000*round+1000)
		next = d.start(state)
		d.must(atOnce(2, func(i int) error { return []*process{old, next}[i].finish(state) }))
	}
	d.must(next.finish(next.save(5000, 5010)))
	if err := old.finish(state); !strings.Contains(fmt.Sprint(err), "weir reset") {
		d.Errorf("with an old state: %v", err)
	}
	old.lost = errors.New("replaced")
	if err := old.Finish(d.ctx, state); !errors.Is(err, old.lost) || fault.KindOf(err, fault.Fatal) != fault.Fatal {
		d.Errorf("a process that was replaced: %v", err)
	}
	d.holds(5010)
}

func allCreateAndUpsertAtOnce(d *database) {
	var all [4]*process
	d.must(atOnce(len(all), func(i int) (err error) {
		all[i], err = d.open(nil, defaultPatience, "id")
		return err
	}))
	for range 2 {
		// Opposite orders of the same keys invite deadlocks.
		states := [][]byte{all[0].save(0, 5000), all[1].save(4999, -1), all[2].save(0, 5000), all[3].save(4999, -1)}
		d.must(atOnce(len(all), func(i int) error { return all[i].finish(states[i]) }))
	}
	d.holds(5000)
}

// frozen has a process stop with its progress row and a row of the table locked.
func frozen(inCopy bool) func(*database) {
	return func(d *database) {
		for round, takesOver := range []bool{true, false} {
			old, id := d.start(nil, "id"), 10*round
			d.must(old.finish(old.save(id, id+1)))
			state := old.save(id+1, id+10)
			_, label, err := outbox.Open(connector.SinkEnv{Saved: state}, "postgres", "t")
			d.must(err)
			locked, woken := make(chan struct{}), make(chan error)
			silence, wake := io.Pipe()
			go func() {
				l := old.loader
				woken <- l.transact(d.ctx, func(tx pgx.Tx) error {
					return l.once(d.ctx, tx, label, refusals{}, func() error {
						_, err := tx.Exec(d.ctx, "INSERT INTO t VALUES ($1, 0)", id+1)
						if close(locked); err != nil {
							return err
						} else if inCopy {
							_, err = tx.Conn().PgConn().CopyFrom(d.ctx, silence, "COPY t FROM STDIN")
							return err
						}
						_, err = io.ReadAll(silence)
						return err
					})
				})
			}()
			<-locked
			if takesOver {
				d.must(d.start(state, "id").finish(state))
			} else {
				other := d.start(nil, "id")
				d.must(other.finish(other.save(id+1, id+10)))
			}
			d.must(wake.Close())
			if err := <-woken; fault.KindOf(err, fault.Fatal) != fault.Transient {
				d.Errorf("the frozen transaction ended with %v", err)
			}
			d.must(old.finish(state))
			d.holds(id + 10)
		}
	}
}

func aFrozenProcessThatRunsAloneIsEnded(d *database) {
	old, other := d.start(nil), d.start(nil)
	d.must(old.finish(old.save(0, 1)))
	old.loader.alone = true
	locked, woken := make(chan struct{}), make(chan error)
	silence, wake := io.Pipe()
	go func() {
		woken <- old.loader.transact(d.ctx, func(tx pgx.Tx) error {
			close(locked)
			_, err := tx.Conn().PgConn().CopyFrom(d.ctx, silence, "COPY t FROM STDIN")
			return err
		})
	}()
	<-locked
	d.must(other.finish(other.save(1, 10)))
	d.must(wake.Close())
	if err := <-woken; fault.KindOf(err, fault.Fatal) != fault.Transient {
		d.Errorf("the frozen transaction ended with %v", err)
	}
	d.holds(10)
}

func otherSessionsAreLeftAlone(d *database) {
	p := d.start(nil, "id")
	d.must(p.finish(p.save(0, 1)))
	_, err := d.conn.Exec(d.ctx, "BEGIN; UPDATE t SET value = 7")
	d.must(err)
	state := p.save(0, 2)
	for range 3 { // which outlasts the patience
		if err := p.Finish(d.ctx, state); !strings.Contains(fmt.Sprint(err), "55P03") {
			d.Fatalf("got %v", err)
		}
	}
	_, err = d.conn.Exec(d.ctx, "COMMIT")
	d.must(errors.Join(err, p.finish(state)))
	d.holds(2)
}
