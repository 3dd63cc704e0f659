package weir_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/weirtest"
)

// entry is a record of the simulation. Trace grows in each step, by what that has in its state.
type entry struct {
	key, n int
	trace  string
}

// books is one key's state in one step.
type books struct {
	sum     int
	recent  []int
	classes [3]int
}

// post is what the steps do, as plain code. It reports false for a bad record.
func (b *books) post(step int, e entry) ([]entry, bool) {
	if e.n%17 == step {
		return nil, false
	}
	if b.sum, b.recent = b.sum*3%1000+e.n, append(b.recent, e.n); len(b.recent) == 4 {
		b.recent = nil
	}
	b.classes[e.n%3]++
	e.trace += fmt.Sprint(" ", *b)
	return slices.Repeat([]entry{e}, []int{1, 1, 1, 1, 2, 0}[(e.n+step)%6]), true
}

var sumState, recentState, classState = weir.NewValue[int]("sum"), weir.NewList[int]("recent"), weir.NewMap[int, int]("classes")

func loadBooks(c weir.Scope) (b books) {
	b.sum, _ = sumState.Get(c)
	b.recent = slices.Collect(recentState.All(c))
	for class, n := range classState.All(c) {
		b.classes[class] = n
	}
	return b
}

// watcher notices calls that overlap, and idempotency keys that change or are shared.
type watcher struct {
	t       *testing.T
	mu      sync.Mutex
	running map[[2]int]bool
	keys    map[string]string
}

func (w *watcher) enter(c *weir.Call[int, entry], step int, e entry, before books) (leave func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	id, call := [2]int{step, e.key}, fmt.Sprint(step, e, before)
	if w.running[id] {
		w.t.Errorf("two calls of step %d for key %d overlap", step, e.key)
	}
	w.running[id] = true
	if key := weir.IdempotencyKey(c.Context()); key != "" && e.n%17 != step && e.n >= 0 {
		if w.keys[call] != "" && w.keys[call] != key || w.keys[key] != "" && w.keys[key] != call {
			w.t.Errorf("%s has the key %s of %s, and had %s", call, key, w.keys[key], w.keys[call])
		}
		w.keys[call], w.keys[key] = key, call
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.running[id] = false
	}
}

const simulatedTimeout = 250 * time.Millisecond

// step posts each record, with trouble after its writes and outputs. A negative record only shows the state.
func (w *watcher) step(random *chaos, step int, slow bool) func(*weir.Call[int, entry], entry) error {
	return func(c *weir.Call[int, entry], e entry) error {
		b := loadBooks(c)
		defer w.enter(c, step, e, b)()
		if e.n < 0 {
			c.Emit(entry{e.key, e.n, e.trace + fmt.Sprint(" ", b)})
			return nil
		}
		outputs, good := b.post(step, e)
		sumState.Set(c, b.sum)
		classState.Set(c, e.n%3, b.classes[e.n%3]+1)
		classState.Set(c, e.n%3, b.classes[e.n%3])
		if recentState.Append(c, e.n); b.recent == nil {
			recentState.Clear(c)
		}
		for _, out := range outputs {
			c.Emit(out)
		}
		if !good {
			return errors.New("bad")
		}
		if got := loadBooks(c); fmt.Sprint(got) != fmt.Sprint(b) {
			w.t.Errorf("a call read back %v, not %v", got, b)
		}
		if slow || random.below(10) == 0 {
			return random.strike() // one in twelve outlasts the timeout, and takes no notice
		}
		return nil
	}
}

func TestPromise1AsyncStepsEqualASequentialRunThroughAllTrouble(t *testing.T) {
	eachSeed(t, func(t *testing.T, clock weirtest.Clock, c *chaos) {
		const lanes, keys, steps = 2, 8, 4
		p, source, letters := weirtest.New(t), new(weirtest.Source[entry]), new(weirtest.Sink[connector.DeadLetter])
		sink := &weirtest.Sink[entry]{BeforeWrite: func(context.Context, []entry) error { return c.strike() }}
		w := &watcher{t: t, running: map[[2]int]bool{}, keys: map[string]string{}}
		p.StateCache = 1 << (8 + c.below(12))
		stream := weir.From(p, source)
		for step := range steps {
			keyed := weir.KeyBy(stream, func(e entry) int { return e.key })
			if name := weir.Name(fmt.Sprint(step)); c.below(3) == 0 {
				stream = weir.Process(keyed, w.step(c, step, false), name)
			} else {
				stream = weir.ProcessAsync(keyed, w.step(c, step, true), name,
					weir.Concurrency(1+c.below(8)), weir.QueueBytes(1<<(8+c.below(10))), weir.Timeout(simulatedTimeout), weir.Rate(float64(50*c.below(3))))
			}
		}
		weir.To(stream, sink)
		weir.DeadLetters(p, letters)

		var sent []entry
		send := func(lane int, batch ...entry) {
			source.Send(fmt.Sprint(lane), batch...)
			sent = append(sent, batch...)
		}
		ended := false
		c.disturb(t, clock, p, func() bool {
			switch lane := c.below(lanes); {
			case ended:
			case len(sent) > 60:
				for key := range keys {
					send(key%lanes, entry{key: key, n: -1})
				}
				source.End()
				ended = true
			case c.below(10) == 0:
				_ = source.Revoke(t.Context(), fmt.Sprint(lane)) // it fails if the run does
				source.Assign(fmt.Sprint(lane))
			default:
				batch := make([]entry, 1+c.below(6))
				for i := range batch {
					batch[i] = entry{key: lanes*c.below(1+c.below(keys/lanes)) + lane, n: len(sent) + i}
				}
				send(lane, batch...)
			}
			return !ended
		})

		var wantBad, gotBad []string
		for step := range steps {
			var all [keys]books
			var next []entry
			for _, e := range sent {
				if e.n < 0 {
					next = append(next, entry{e.key, e.n, e.trace + fmt.Sprint(" ", all[e.key])})
				} else if outputs, good := all[e.key].post(step, e); good {
					next = append(next, outputs...)
				} else {
					wantBad = append(wantBad, fmt.Sprint(step, " ", e.key%lanes))
				}
			}
			sent = next
		}
		for _, letter := range letters.Records() {
			gotBad = append(gotBad, letter.Step+" "+letter.Meta.Lane)
		}
		byKey := func(entries []entry) string {
			slices.SortStableFunc(entries, func(a, b entry) int { return a.key - b.key })
			return strings.ReplaceAll(fmt.Sprint(entries), "} {", "}\n{")
		}
		same(t, "each key's outputs and final state", byKey(sink.Records()), byKey(sent))
		same(t, "the letters", fmt.Sprint(slices.Sorted(slices.Values(gotBad))), fmt.Sprint(slices.Sorted(slices.Values(wantBad))))
	})
}
