package outbox_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/outbox"
	"github.com/weir/weir/internal/trail"
	"github.com/weir/weir/weirtest"
)

func TestSiftKeepsTheOrderAndFindsEachGuiltyRow(t *testing.T) {
	random, refused := rand.New(rand.NewPCG(1, 0)), errors.New("refused")
	for range 300 {
		bad, oneIn := make([]bool, random.IntN(200)), 1+random.IntN(100)
		for i := range bad {
			bad[i] = random.IntN(oneIn) == 0
		}
		var got []bool
		done, err := outbox.Sift(len(bad), func(from, to int) error {
			if slices.Contains(bad[from:to], true) {
				return refused
			}
			got = append(got[:from], bad[from:to]...)
			return nil
		}, func(err error) bool { return errors.Is(err, refused) }, func(row int, _ error) error {
			got = append(got[:row], true)
			return nil
		})
		if done != len(bad) || err != nil || !slices.Equal(got, bad) {
			t.Fatalf("%v gives %v, %v", bad, got, err)
		}
	}
}

// store is a target with transactions. It refuses each 7, has no use for each 9, and
// its runs can crash before and after each commit.
type store struct {
	number    int
	rows      map[byte]int
	sequences map[string]int64
	crash     func() error

	env connector.SinkEnv
	box *outbox.Box
}

func (s *store) Info() connector.SinkInfo {
	return connector.SinkInfo{Description: fmt.Sprint("store ", s.number), ExactlyOnce: true, OnRequest: true}
}

func (s *store) Open(_ context.Context, env connector.SinkEnv) (_ connector.Writer[byte], err error) {
	s.env = env
	s.box, _, err = outbox.Open(env, "test", "t")
	return s, err
}

func (s *store) NewBuffer() connector.Buffer[byte] { return &buffer{store: s} }
func (*store) Close() error                        { return nil }

func (s *store) Prepare(context.Context, bool) ([]byte, error) {
	state, err := s.box.Prepare(s.deliver)
	return state, errors.Join(err, s.crash())
}

func (s *store) Finish(_ context.Context, state []byte) error {
	if err := s.crash(); err != nil {
		return err
	}
	return s.box.Finish(state, s.deliver)
}

func (s *store) deliver(b *outbox.Batch) error {
	done, err := b.Delivered(s.sequences[b.Writer])
	if err != nil {
		return err
	}
	for _, row := range b.Rows {
		if row%10 != 7 && (!done || b.Writer == "") {
			s.rows[row]++
		}
	}
	if s.sequences[b.Writer] = b.Sequence; s.crash() != nil {
		return errCrash
	}
	for i, row := range b.Rows {
		if row%10 == 7 {
			err = errors.Join(err, s.env.Host.Reject(json.RawMessage(fmt.Sprint(row)), b.Trail.At(i), errors.New("seven")))
		}
	}
	return err
}

type buffer struct {
	store *store
	rows  []byte
	trail trail.Trail
}

func (b *buffer) Add(row byte, from connector.Origin) error {
	if row%10 == 9 {
		return connector.ErrSkip
	}
	b.rows = append(b.rows, row)
	b.trail.Add(new(from.Meta()))
	return nil
}

func (b *buffer) Len() int           { return len(b.rows) }
func (b *buffer) Seal() (int, error) { return len(b.rows), nil }
func (b *buffer) Reset()             { *b = buffer{store: b.store} }

func (b *buffer) Write(context.Context, func(byte, connector.Meta, error)) error {
	b.store.box.Add(b.rows, &b.trail)
	return nil
}

var errCrash = errors.New("crash")

func TestRowsAndTheirLettersAreExactThroughCrashes(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		target := &store{rows: map[byte]int{}, sequences: map[string]int64{}, crash: func() error {
			return []error{errCrash, nil, nil, nil, nil, nil}[random.IntN(6)]
		}}
		state, letters, delivery := weir.StateInMemory(), new(weirtest.Sink[connector.DeadLetter]), []weir.Delivery{weir.ExactlyOnce, weir.AtLeastOnce}[seed%2]
		var input []byte
		for err := errCrash; err != nil; {
			for range min(10, 100-len(input)) {
				input = append(input, byte(len(input)))
			}
			p := weirtest.New(t)
			p.State, p.Delivery = state, delivery
			weir.To(weir.From(p, weirtest.SourceOf(input...)), target)
			weir.DeadLetters(p, letters)
			if err = p.Run(t.Context()); err != nil && !errors.Is(err, errCrash) {
				t.Fatal(err)
			}
			if s := p.Status(); err == nil && s.BudgetUsed != 0 {
				t.Fatalf("seed %d: %d bytes are still held", seed, s.BudgetUsed)
			}
		}
		var refused, want []string
		for _, letter := range letters.Records() {
			refused = append(refused, string(letter.Record))
		}
		for row := 7; row < len(input); row += 10 {
			want = append(want, fmt.Sprint(row))
		}
		most := slices.Max(slices.Collect(maps.Values(target.rows)))
		if len(target.rows) != len(input)*8/10 || delivery == weir.ExactlyOnce && most > 1 || !slices.Equal(refused, want) {
			t.Fatalf("seed %d: of %d rows, %v are written and %v refused", seed, len(input), target.rows, refused)
		}
	}
}

func TestTheStateOfAnotherSinkIsRefused(t *testing.T) {
	box, _, _ := outbox.Open(connector.SinkEnv{ExactlyOnce: true}, "kafka", "t")
	state, _ := box.Prepare(nil)
	for _, saved := range [][]byte{state, []byte(`{"length":5}`), {}} {
		if _, _, err := outbox.Open(connector.SinkEnv{Saved: saved}, "postgres", "t"); err == nil || !strings.Contains(err.Error(), "--fresh") {
			t.Errorf("%q: %v", saved, err)
		}
	}
}

func TestASinkThatMayHoldRowsCannotBeReplacedByAnotherOfThePipeline(t *testing.T) {
	state := weir.StateInMemory()
	run := func(names ...string) error {
		p := weirtest.New(t)
		p.State, p.Delivery = state, weir.ExactlyOnce
		in := weir.From(p, weirtest.SourceOf[byte](1))
		for i, name := range names {
			calls := 0
			weir.To(in, &store{number: i, crash: func() error { calls++; return map[int]error{2: errCrash}[calls] }}, weir.Name(name))
		}
		return p.Run(t.Context())
	}
	if first, second := run("x", "y"), run("y"); !errors.Is(first, errCrash) || second == nil || !strings.Contains(second.Error(), `"y" may hold records`) {
		t.Error(first, second)
	}
}

func TestASinkThatMayHoldRowsCannotBeRemoved(t *testing.T) {
	state, calls := weir.StateInMemory(), 0
	target := &store{rows: map[byte]int{}, sequences: map[string]int64{}, crash: func() error {
		if calls++; calls == 4 { // after the row's checkpoint
			return errCrash
		}
		return nil
	}}
	run := func(to connector.Sink[byte], name string, delivery weir.Delivery) error {
		p := weirtest.New(t)
		p.State, p.Delivery = state, delivery
		weir.To(weir.From(p, weirtest.SourceOf[byte](1)), to, weir.Name(name))
		return p.Run(t.Context())
	}
	if err := run(target, "a", weir.ExactlyOnce); !errors.Is(err, errCrash) || len(target.rows) > 0 {
		t.Fatal(target.rows, err)
	}
	other := connector.SinkFunc("other", func(context.Context, []byte) error { return nil })
	for _, name := range []string{"a", "b"} {
		if err := run(other, name, ""); err == nil || !strings.Contains(err.Error(), "may hold records") {
			t.Errorf("as %s: %v", name, err)
		}
	}
	if err := errors.Join(run(target, "renamed", weir.AtLeastOnce), run(other, "b", "")); err != nil || target.rows[1] != 1 {
		t.Error(target.rows, err)
	}
}
