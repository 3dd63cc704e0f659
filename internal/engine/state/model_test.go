package state

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/disk"
	"github.com/weir/weir/internal/disk/crashfs"
	"github.com/weir/weir/internal/engine/checkpoint"
)

var seeds = flag.Int("seeds", 8, "how many runs of the model test")

type stamped struct {
	text    string
	expires int64
}

// plain is one key's state in the model. Each slot's name is its kind.
type plain struct {
	values  map[string]stamped
	list    []stamped
	entries map[string]stamped
	timers  map[string]int64
}

func (p plain) clone() plain {
	c := plain{map[string]stamped{}, slices.Clone(p.list), map[string]stamped{}, map[string]int64{}}
	maps.Copy(c.values, p.values)
	maps.Copy(c.entries, p.entries)
	maps.Copy(c.timers, p.timers)
	return c
}

// world runs shards and the model side by side.
type world struct {
	*testing.T
	rng       *rand.Rand
	authority checkpoint.Authority
	shards    []*Shard
	now       int64
	keys      int
	lasting   bool // some writes do not expire

	model, frozen, saved map[string]plain
	edits                []*checkpoint.Edits
	committed            []func()
	stored               bool // the frozen edits are in the store, and the shards do not know
	waiting              []Timer
	view                 View
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *world) restart() {
	if w.stored {
		w.saved = w.frozen
	}
	w.model, w.frozen, w.stored, w.waiting, w.shards = maps.Clone(w.saved), nil, false, nil, nil
	n, memory := 1+w.rng.IntN(3), int64(1)<<(9+w.rng.IntN(11))
	for i := range n {
		s, err := Open(Options{w.authority, 7, i * Ranges / n, (i+1)*Ranges/n - 1, memory, w.rng.IntN(2) == 0})
		check(w, err)
		w.shards = append(w.shards, s)
	}
}

// advance takes the next of a checkpoint's three steps.
func (w *world) advance() {
	switch {
	case w.frozen == nil:
		w.frozen, w.edits, w.committed = maps.Clone(w.model), nil, nil
		for _, s := range w.shards {
			check(w, s.Sweep(w.now))
			edits, committed := s.Freeze()
			w.edits, w.committed = append(w.edits, edits), append(w.committed, committed)
		}
	case !w.stored:
		check(w, w.authority.Commit(nil, w.edits...))
		w.stored = true
	default:
		for _, committed := range w.committed {
			committed()
		}
		w.saved, w.frozen, w.stored = w.frozen, nil, false
	}
}

func (w *world) checkpoint() {
	for w.advance(); w.frozen != nil; {
		w.advance()
	}
}

func (w *world) begin(v *View, key string) plain {
	hash := Hash([]byte(key))
	i := slices.IndexFunc(w.shards, func(s *Shard) bool { return int(hash>>56) <= s.o.Last })
	v.Begin(w.shards[i], []byte(key), hash, w.now)
	return w.model[key].clone()
}

func (w *world) end(v *View, key string, p plain) {
	check(w, v.Err())
	v.Apply()
	w.model[key] = p
}

// call does random things to a key. Meanwhile others may happen, as in an async step.
func (w *world) call() {
	key := fmt.Sprint("k", w.rng.IntN(w.keys))
	p := w.begin(&w.view, key)
	for range w.rng.IntN(6) {
		w.operate(&w.view, &p, true)
		switch w.rng.IntN(30) {
		case 0:
			w.advance()
		case 1:
			w.collect(1 + w.rng.IntN(5))
		}
	}
	if w.rng.IntN(10) > 0 {
		w.end(&w.view, key, p)
	}
}

func (w *world) write(name string) (Slot, stamped) {
	s, value := Slot{Name: name}, stamped{fmt.Sprint(w.rng.Uint32()), never}
	switch w.rng.IntN(40) {
	case 0:
		value.text = ""
	case 1:
		value.text = strings.Repeat(value.text, w.rng.IntN(300))
	}
	if !w.lasting || w.rng.IntN(2) == 0 {
		s.Expiry = time.Duration(1 + w.rng.IntN(1<<w.rng.IntN(10)))
		value.expires = w.now + int64(s.Expiry)
	}
	return s, value
}

func (w *world) same(what string, got []byte, ok bool, want stamped, has bool) {
	w.Helper()
	if has = has && want.expires > w.now; ok != has || ok && string(got) != want.text {
		w.Fatalf("%s at %d is %.20q, %v; want %.20q, %v", what, w.now, got, ok, want.text, has)
	}
}

func (w *world) operate(v *View, p *plain, loops bool) {
	name, entry := fmt.Sprint("v", w.rng.IntN(2)), fmt.Sprint(w.rng.IntN(1<<w.rng.IntN(9)))
	repeats := 1
	if loops && w.rng.IntN(25) == 0 {
		repeats = w.rng.IntN(3 * fewMembers)
	}
	switch op := w.rng.IntN(40); {
	case op < 4:
		got, ok := v.Value(Slot{Name: name})
		want, has := p.values[name]
		w.same(name, got, ok, want, has)
	case op < 8:
		s, value := w.write(name)
		v.SetValue(s, []byte(value.text))
		p.values[name] = value
	case op < 10:
		v.ClearValue(Slot{Name: name})
		delete(p.values, name)
	case op < 14:
		for range repeats {
			s, value := w.write("list")
			v.Append(s, []byte(value.text))
			p.list = append(p.list, value)
		}
	case op < 18:
		for i := range repeats {
			s, value := w.write("map")
			v.SetEntry(s, []byte(entry), []byte(value.text))
			p.entries[entry], entry = value, fmt.Sprint(i)
		}
	case op < 21:
		v.DeleteEntry(Slot{Name: "map"}, []byte(entry))
		delete(p.entries, entry)
	case op < 24:
		got, ok := v.Entry(Slot{Name: "map"}, []byte(entry))
		want, has := p.entries[entry]
		w.same("entry "+entry, got, ok, want, has)
	case op < 30:
		p.timers[name] = w.now - 20 + w.rng.Int64N(100)
		v.SetTimer(name, p.timers[name], 0)
	case op < 32:
		v.ClearTimer(name)
		delete(p.timers, name)
	case !loops:
	case op < 33:
		v.ClearList(Slot{Name: "list"})
		p.list = nil
	case op < 34:
		v.ClearMap(Slot{Name: "map"})
		clear(p.entries)
	case op < 37:
		w.loopList(v, p)
	default:
		w.loopMap(v, p)
	}
}

func (w *world) loopList(v *View, p *plain) {
	want := slices.DeleteFunc(slices.Clone(p.list), func(s stamped) bool { return s.expires <= w.now })
	for item := range v.Items(Slot{Name: "list"}) {
		if len(want) == 0 {
			w.Fatalf("the list has %.20q too", item)
		}
		w.same("an item", item, true, want[0], true)
		if want = want[1:]; w.rng.IntN(8) == 0 {
			w.operate(v, p, false)
		}
	}
	if len(want) > 0 {
		w.Fatalf("the list lacks %d items: %v", len(want), v.Err())
	}
}

func (w *world) loopMap(v *View, p *plain) {
	unseen, last := maps.Clone(p.entries), ""
	for key, value := range v.Entries(Slot{Name: "map"}) {
		want, has := p.entries[string(key)]
		if w.same("entry "+string(key), value, true, want, has); string(key) <= last {
			w.Fatalf("entry %q follows %q", key, last)
		}
		last = string(key)
		if delete(unseen, last); w.rng.IntN(8) == 0 {
			w.operate(v, p, false)
			maps.DeleteFunc(unseen, func(key string, _ stamped) bool { _, has := p.entries[key]; return !has })
		}
	}
	for key, value := range unseen {
		w.same("unseen entry "+key, nil, false, value, true)
	}
}

func (w *world) collect(limit int) {
	for _, s := range w.shards {
		next := s.NextTimer()
		due, err := s.Due(w.now, limit)
		check(w, err)
		for _, t := range due {
			if at, set := w.model[string(t.Key)].timers[t.Name]; !set || at != t.At || at > w.now || at < next {
				w.Fatalf("at %d, with nothing before %d, %+v is due, which is set to %d, %v", w.now, next, t, at, set)
			}
			for name, at := range w.model[string(t.Key)].timers {
				if at < t.At && !slices.ContainsFunc(w.waiting, func(o Timer) bool { return string(o.Key) == string(t.Key) && o.Name == name }) {
					w.Fatalf("%+v is due before %s at %d", t, name, at)
				}
			}
			w.waiting = append(w.waiting, t)
		}
	}
}

func (w *world) take() {
	t := w.waiting[0]
	w.waiting = w.waiting[1:]
	var v View
	p := w.begin(&v, string(t.Key))
	want, set := p.timers[t.Name]
	if at, _, fires := v.Take(t); fires != (set && want <= w.now) || fires && at != want {
		w.Fatalf("at %d Take(%+v) = %d, %v; it is set to %d, %v", w.now, t, at, fires, want, set)
	} else if fires {
		delete(p.timers, t.Name)
	}
	w.end(&v, string(t.Key), p)
}

func (w *world) fireAll() {
	for len(w.waiting) > 0 || slices.ContainsFunc(w.shards, func(s *Shard) bool { return s.NextTimer() <= w.now }) {
		for w.collect(7); len(w.waiting) > 0; {
			w.take()
		}
	}
	for key, p := range w.model {
		for name, at := range p.timers {
			if at <= w.now {
				w.Fatalf("by %d the timer %s of %s, at %d, has not fired", w.now, name, key, at)
			}
		}
	}
}

// empty clears what does not expire, and waits for the rest.
func (w *world) empty() {
	if w.lasting {
		for key := range w.model {
			p := w.begin(&w.view, key)
			w.view.ClearValue(Slot{Name: "v0"})
			w.view.ClearValue(Slot{Name: "v1"})
			w.view.ClearList(Slot{Name: "list"})
			for entry := range p.entries {
				w.view.DeleteEntry(Slot{Name: "map"}, []byte(entry))
			}
			w.end(&w.view, key, p)
		}
	}
	w.now += 1000
	w.fireAll()
	for range 6 {
		w.now++
		w.checkpoint()
	}
	check(w, w.authority.Scan(nil, nil, func(key, value []byte) bool {
		if key[areaAt] != areaSummary {
			w.Fatalf("the store still has %q = %.40q", key, value)
		}
		return true
	}))
}

func TestShardsMatchPlainMaps(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			open := checkpoint.InMemory()
			if seed%6 == 5 {
				open = checkpoint.InDir("/state")
			}
			authority, err := open(disk.With(t.Context(), crashfs.New()), 1<<20)
			check(t, err)
			defer func() { check(t, authority.Close()) }()
			w := &world{T: t, rng: rand.New(rand.NewPCG(uint64(seed), 0)), authority: authority, now: -100, saved: map[string]plain{}}
			w.keys, w.lasting = 1<<w.rng.IntN(10), seed%4 != 0
			w.restart()
			for range 1500 {
				switch op := w.rng.IntN(500); {
				case op < 1:
					w.restart()
				case op < 5:
					w.fireAll()
				case op < 25:
					w.advance()
				case op < 30:
					for _, s := range w.shards {
						check(t, s.Sweep(w.now))
					}
				case op < 60:
					w.now += w.rng.Int64N(10)
				case op < 80:
					w.collect(1 + w.rng.IntN(5))
				case op < 140 && len(w.waiting) > 0:
					w.take()
				default:
					w.call()
				}
			}
			if seed%3 == 0 {
				w.restart()
			}
			w.empty()
		})
	}
}
