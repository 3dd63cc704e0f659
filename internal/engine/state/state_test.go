package state

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/internal/engine/checkpoint"
	"github.com/weir/weir/internal/fault"
)

func openStore(t testing.TB, open checkpoint.Opener, cache int64) checkpoint.Authority {
	store, err := open(t.Context(), cache)
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

func openShard(t testing.TB, store checkpoint.Store, memory int64) *Shard {
	s, err := Open(Options{Store: store, Step: 1, Last: Ranges - 1, Memory: memory})
	check(t, err)
	return s
}

func call(t testing.TB, s *Shard, key string, now int64, f func(*View)) {
	t.Helper()
	var v View
	v.Begin(s, []byte(key), Hash([]byte(key)), now)
	f(&v)
	check(t, v.Err())
	v.Apply()
}

func commit(t testing.TB, store checkpoint.Authority, s *Shard, now int64) {
	check(t, s.Sweep(now))
	edits, committed := s.Freeze()
	check(t, store.Commit(nil, edits))
	committed()
}

func cells(t testing.TB, store checkpoint.Store) (n int) {
	check(t, store.Scan(nil, nil, func(key, _ []byte) bool {
		if key[areaAt] != areaSummary {
			n++
		}
		return true
	}))
	return n
}

// counted counts the cells that are read, and fails once it has an error.
type counted struct {
	checkpoint.Authority
	reads, gets int
	err         error
}

func (c *counted) Get(dst, key []byte) ([]byte, bool, error) {
	c.gets++
	if c.reads++; c.err != nil {
		return dst, false, c.err
	}
	return c.Authority.Get(dst, key)
}

func (c *counted) Scan(from, to []byte, each func(key, value []byte) bool) error {
	if c.reads++; c.err != nil {
		return c.err
	}
	return c.Authority.Scan(from, to, func(key, value []byte) bool {
		c.reads++
		return each(key, value)
	})
}

func TestStoredFormatStaysTheSame(t *testing.T) {
	store := openStore(t, checkpoint.InMemory(), 0)
	s := openShard(t, store, 1<<20)
	call(t, s, "a", 1, func(v *View) {
		v.SetValue(Slot{"v", 2}, []byte("x"))
		v.Append(Slot{Name: "l"}, []byte("y"))
		v.SetEntry(Slot{Name: "m"}, []byte("k"), []byte("z"))
		v.SetTimer("t", 5, 0)
	})
	commit(t, store, s, 1)
	var got strings.Builder
	check(t, store.Scan(nil, nil, func(key, value []byte) bool {
		fmt.Fprintf(&got, "%x=%x\n", key, value)
		return true
	}))
	const want = `0001d200=000000000000000280000000000000038000000000000003
0001d2010161006c=010100000102
0001d2010161006d=020100000003
0001d20101610076=78800000000000000381
0001d20101610174=800000000000000580000000000000050004
0001d202010000000000000000=7905
0001d202026b=7a05
0001d2038000000000000005016174=
`
	if got.String() != want || Hash([]byte("a")) != 0xd24ec4f1a98c6e5b {
		t.Errorf("the store holds\n%s", &got)
	}
}

func TestViewsFailWithTheRightKindAndWriteNothing(t *testing.T) {
	store := &counted{Authority: openStore(t, checkpoint.InMemory(), 0)}
	s, slot, long := openShard(t, store, 1<<20), Slot{Name: "x"}, make([]byte, maxValue+1)
	call(t, s, "k", 0, func(v *View) { v.Append(slot, nil) })
	commit(t, store, s, 0)
	for _, c := range []struct {
		key  []byte
		use  func(*View)
		want string
		kind fault.Kind
	}{
		{[]byte("k"), func(v *View) { v.SetValue(slot, nil) }, `"x" is a list, and is used as a value`, fault.Fatal},
		{[]byte("k"), func(v *View) { v.ClearMap(slot) }, `"x" is a list, and is used as a map`, fault.Fatal},
		{long[:MaxKey+1], func(v *View) { v.Value(slot) }, "the key has 65537 bytes, and keyed state takes at most 64 KiB", fault.BadRecord},
		{nil, func(v *View) { v.SetTimer(string(long[:MaxKey+1]), 0, 0) }, "the name has", fault.BadRecord},
		{nil, func(v *View) { v.SetEntry(slot, long[:MaxKey+1], nil) }, "the map's key has", fault.BadRecord},
		{nil, func(v *View) { v.SetValue(slot, long) }, "at most 64 MiB", fault.BadRecord},
		{nil, func(v *View) { v.Append(slot, long) }, "the item has", fault.BadRecord},
		{nil, func(v *View) { store.err = fmt.Errorf("no disk"); v.Value(Slot{Name: "new"}) }, "no disk", fault.Fatal},
	} {
		var v View
		v.Begin(s, c.key, Hash(c.key), 0)
		v.SetValue(Slot{Name: "before"}, nil)
		c.use(&v)
		v.SetValue(Slot{Name: "after"}, nil)
		if err := v.Err(); err == nil || !strings.Contains(err.Error(), c.want) || fault.KindOf(err, fault.Transient) != c.kind {
			t.Errorf("got %v, want %s", err, c.want)
		}
		v.Apply()
		if edits, _ := s.Freeze(); edits != nil {
			t.Fatalf("%s: something was written", c.want)
		}
	}
}

func TestLongestKeysAndExtremeTimes(t *testing.T) {
	store := openStore(t, checkpoint.InDir(t.TempDir()), 0)
	s, long := openShard(t, store, 4<<10), strings.Repeat("\xff", MaxKey)
	slot := Slot{long, math.MaxInt64}
	call(t, s, long, 5, func(v *View) {
		v.SetEntry(slot, []byte(long), []byte(long))
		v.SetTimer(long, math.MinInt64, 0)
		v.SetTimer("never", math.MaxInt64, 0)
	})
	commit(t, store, s, 5)
	s = openShard(t, store, 4<<10)
	call(t, s, long, math.MaxInt64, func(v *View) {
		if value, _ := v.Entry(slot, []byte(long)); string(value) != long {
			t.Errorf("the entry has %d bytes", len(value))
		}
	})
	if due, err := s.Due(math.MaxInt64, 5); err != nil || len(due) != 1 || due[0].Name != long || due[0].At != math.MinInt64 {
		t.Error(len(due), err)
	}
}

func TestCachedKeyCostsNoAllocationAndNoRead(t *testing.T) {
	store := &counted{Authority: openStore(t, checkpoint.InMemory(), 0)}
	s, key, slot := openShard(t, store, 1<<20), []byte("k"), Slot{"n", 10}
	var v View
	var now int64
	use := func() {
		now++
		v.Begin(s, key, Hash(key), now)
		v.Value(Slot{Name: "absent"})
		v.Value(slot)
		v.SetValue(slot, key)
		v.SetTimer("idle", now+1000, 0)
		v.Apply()
	}
	use()
	commit(t, store, s, now)
	store.reads = 0
	if n := testing.AllocsPerRun(100, use); n > 0 || store.reads > 0 {
		t.Errorf("%v allocations and %d reads", n, store.reads)
	}
}

func TestMemoryAndDiskStayBoundedUnderEndlessNewKeys(t *testing.T) {
	const memory, live = 128 << 10, 3000
	store := openStore(t, checkpoint.InMemory(), 0)
	s := openShard(t, store, memory)
	now := int64(0)
	for ; now < 6*live; now++ {
		call(t, s, fmt.Sprint(now), now, func(v *View) { v.SetValue(Slot{"seen", live}, nil) })
		if s.Crowded() {
			commit(t, store, s, now)
		}
		if size := s.table.size + s.filterSize; size > memory {
			t.Fatalf("the shard takes %d bytes after %d keys", size, now)
		}
	}
	if n := cells(t, store); n < live/2 || n > 2*live {
		t.Errorf("%d cells are stored for %d that live", n, live)
	}
	for run := range int64(12) { // short runs without input get there too
		commit(t, store, s, now+live+run)
		s = openShard(t, store, memory)
	}
	if n := cells(t, store); n > 0 {
		t.Errorf("%d cells are left", n)
	}
}

func TestNewKeysRarelyReachTheStoreAndOldOnesAreFound(t *testing.T) {
	const n = 16_000
	scattered := func(i int) []byte { return strconv.AppendInt(nil, int64(i)*7919%100_003, 10) }
	store := &counted{Authority: openStore(t, checkpoint.InMemory(), 0)}
	visit := func(s *Shard, from, to int, old bool) {
		var v View
		for i := from; i < to; i++ {
			key := scattered(i)
			v.Begin(s, key, 0, 0) // one range, so that its filter is built in several steps
			if _, ok := v.Value(Slot{}); ok != old {
				t.Fatalf("key %d is there: %v", i, ok)
			}
			v.SetValue(Slot{}, nil)
			if v.Apply(); i%500 == 499 {
				edits, committed := s.Freeze()
				for j := range 100 { // builds go on while the commit is late
					v.Begin(s, fmt.Append(nil, i, j), 0, 0)
					v.Value(Slot{})
				}
				check(t, store.Commit(nil, edits))
				committed()
				for j := i - 499; j <= i; j++ {
					if key = appendStateKey(key[:0], 0, 0, scattered(j), tagSlot, ""); s.ranges[0].filter.excludes(hashOf(key)) {
						t.Fatalf("after key %d the filter lacks key %d", i, j)
					}
				}
			}
		}
	}
	for run := range 2 {
		s, err := Open(Options{Store: store, Memory: 256 << 10})
		check(t, err)
		store.gets = 0
		if visit(s, run*n/2, (run+1)*n/2, false); store.gets > n/2/5 {
			t.Errorf("%d of %d new keys were read", store.gets, n/2)
		}
		visit(s, 0, (run+1)*n/2, true)
	}
}

func TestTableFollowsTheSizeOfTheState(t *testing.T) {
	const live = 1000
	store := &counted{Authority: openStore(t, checkpoint.InMemory(), 0)}
	s := openShard(t, store, 64<<20)
	call(t, s, "lasting", 0, func(v *View) { v.SetValue(Slot{}, nil) })
	for i := range 40 * live {
		call(t, s, fmt.Sprint(i), 0, func(v *View) { v.SetValue(Slot{}, make([]byte, 200)) })
		if call(t, s, fmt.Sprint(i-live), 0, func(v *View) { v.ClearValue(Slot{}) }); i%live == 0 {
			commit(t, store, s, 0)
		}
	}
	store.gets = 0
	if call(t, s, "lasting", 0, func(v *View) { v.Value(Slot{}) }); s.table.size > 4<<20 || store.gets > 0 {
		t.Errorf("the table takes %d bytes, and an old cell took %d reads", s.table.size, store.gets)
	}
}

func TestTableShrinksAfterABurst(t *testing.T) {
	const memory = 64 << 10
	store := openStore(t, checkpoint.InMemory(), 0)
	s := openShard(t, store, memory)
	for i := range 200 {
		call(t, s, fmt.Sprint(i), 0, func(v *View) { v.SetValue(Slot{}, make([]byte, 100<<(i%8))) })
	}
	commit(t, store, s, 0)
	if s.Crowded() || s.table.size > memory {
		t.Errorf("the table takes %d bytes", s.table.size)
	}
}

func TestSweepReadsNothingUntilSomethingExpiresAndGoesOnAfterARestart(t *testing.T) {
	store := &counted{Authority: openStore(t, checkpoint.InMemory(), 0)}
	s := openShard(t, store, 64<<20)
	call(t, s, "k", 0, func(v *View) {
		for range 2 * idleSweep {
			v.Append(Slot{Name: "l"}, nil)
		}
		v.Append(Slot{"l", 10}, nil)
	})
	store.reads = 0
	commit(t, store, s, 9)
	if commit(t, store, s, 9); store.reads > 0 {
		t.Errorf("sweeps read %d cells", store.reads)
	}
	for i := range 3 {
		s = openShard(t, store, 64<<20)
		call(t, s, "other", 10, func(v *View) { v.SetValue(Slot{}, nil) })
		commit(t, store, s, 10)
		if gone := cells(t, store) == 2*idleSweep+2; gone != (i == 2) {
			t.Errorf("after run %d the last item is gone: %v", i, gone)
		}
	}
}

func TestLoopsDoNotPassTheSameExpiredItemsAgain(t *testing.T) {
	store := &counted{Authority: openStore(t, checkpoint.InMemory(), 0)}
	s, slot := openShard(t, store, 1<<20), Slot{"l", 3}
	for now := range int64(1000) {
		call(t, s, "k", now, func(v *View) { v.Append(slot, []byte{byte(now)}) })
	}
	commit(t, store, s, 0)
	for range 2 {
		store.reads = 0
		call(t, s, "k", 999, func(v *View) {
			var got []byte
			for item := range v.Items(slot) {
				got = append(got, item...)
			}
			if !bytes.Equal(got, []byte{997 % 256, 998 % 256, 999 % 256}) {
				t.Errorf("the list has %v", got)
			}
		})
	}
	if store.reads > 3 {
		t.Errorf("the second loop read %d cells", store.reads)
	}
}

func TestTimersFarBeyondMemoryFireOnceEach(t *testing.T) {
	const n, memory = 2000, 16 << 10
	store := openStore(t, checkpoint.InMemory(), 0)
	s := openShard(t, store, memory)
	for i := range 2 * n { // the second round moves them later
		call(t, s, fmt.Sprint(i%n), 0, func(v *View) { v.SetTimer("", int64(i/n*100+i%7), 0) })
		if s.Crowded() {
			commit(t, store, s, 0)
		}
	}
	fired, last := map[string]bool{}, int64(100)
	for s.NextTimer() <= 200 {
		due, err := s.Due(200, 50)
		check(t, err)
		for _, timer := range due {
			call(t, s, string(timer.Key), 200, func(v *View) {
				at, _, fires := v.Take(timer)
				if !fires || at < last || fired[string(timer.Key)] {
					t.Fatalf("%+v, after one at %d, fires: %v", timer, last, fires)
				}
				fired[string(timer.Key)], last = true, at
			})
		}
		if commit(t, store, s, 200); s.timers.soon.size > memory {
			t.Fatalf("timers take %d bytes", s.timers.soon.size)
		}
	}
	if len(fired) != n || cells(t, store) > 0 || len(s.timers.out) > 0 {
		t.Errorf("%d fired, and %d cells are left", len(fired), cells(t, store))
	}
}

func TestDueTimerDoesNotComeAgainWhenEarlierOnesPushItOutOfMemory(t *testing.T) {
	s, seen := openShard(t, openStore(t, checkpoint.InMemory(), 0), 1<<10), map[string]bool{}
	for round := range 3 {
		call(t, s, "k", 0, func(v *View) {
			for i := range 10 {
				v.SetTimer(fmt.Sprint(round, i), int64(-round), 0)
			}
		})
		due, err := s.Due(0, 100)
		for _, timer := range due {
			seen[timer.Name] = true
		}
		if err != nil || len(due) != 10 || len(seen) != 10*(round+1) {
			t.Errorf("round %d: %v, %v", round, due, err)
		}
	}
}

func TestFrozenRemovalHoldsWhileTheCellComesAndGoesAgain(t *testing.T) {
	store := openStore(t, checkpoint.InMemory(), 0)
	s := openShard(t, store, 4<<10)
	call(t, s, "k", 0, func(v *View) { v.SetValue(Slot{}, nil) })
	commit(t, store, s, 0)
	call(t, s, "k", 0, func(v *View) { v.ClearValue(Slot{}) })
	s.Freeze()
	call(t, s, "k", 0, func(v *View) { v.SetValue(Slot{}, make([]byte, 100)) })
	call(t, s, "k", 0, func(v *View) { v.ClearValue(Slot{}) })
	for i := range 500 {
		call(t, s, fmt.Sprint(i), 0, func(v *View) { v.Value(Slot{}) })
	}
	call(t, s, "k", 0, func(v *View) {
		if _, ok := v.Value(Slot{}); ok {
			t.Error("the stored value is back")
		}
	})
}

func TestSharedShardServesManyGoroutines(t *testing.T) {
	const workers, rounds = 6, 300
	store := openStore(t, checkpoint.InDir(t.TempDir()), 1<<20)
	s, err := Open(Options{Store: store, Last: Ranges - 1, Memory: 4 << 10, Shared: true})
	check(t, err)
	var calls sync.WaitGroup
	progress := make(chan struct{})
	for w := range workers {
		calls.Go(func() {
			var v View
			for i := range rounds {
				key := fmt.Append(nil, w, i%20)
				v.Begin(s, key, Hash(key), 0)
				count, _ := v.Value(Slot{Name: "count"})
				n, entries := len(count), 0
				for range v.Entries(Slot{Name: "map"}) {
					entries++
				}
				if n != i/20 || entries != n || v.Err() != nil {
					t.Errorf("call %d of %s sees %d and %d: %v", i/20, key, n, entries, v.Err())
				}
				v.SetValue(Slot{Name: "count"}, make([]byte, n+1))
				v.SetEntry(Slot{Name: "map"}, fmt.Append(nil, i), nil)
				v.SetValue(Slot{"brief", 1}, nil)
				v.SetTimer("", int64(i), 0)
				if v.Apply(); i%40 == 0 {
					progress <- struct{}{}
				}
			}
		})
	}
	go func() { calls.Wait(); close(progress) }()
	for range progress {
		_, err := s.Due(rounds/2, 10)
		check(t, err)
		commit(t, store, s, 1)
	}
}

func TestDropAndUnfinishedKeepToTheirStep(t *testing.T) {
	store := openStore(t, checkpoint.InMemory(), 0)
	var edits checkpoint.Edits
	steps := []StepID{254, 255, 256, math.MaxUint16}
	for _, step := range steps {
		edits.Set(UnfinishedKey(nil, step, 0, 1), []byte("a"))
		edits.Set(UnfinishedKey(nil, step, 255, math.MaxUint64), []byte("b"))
	}
	Drop(&edits, 255)
	check(t, store.Commit(nil, &edits))
	for _, step := range steps {
		got := ""
		check(t, Unfinished(store, step, func(keyRange uint8, sequence uint64, value []byte) error {
			got += fmt.Sprintf("%d %d %s;", keyRange, sequence, value)
			return nil
		}))
		if want := "0 1 a;255 18446744073709551615 b;"; got != want && step != 255 || got != "" && step == 255 {
			t.Errorf("step %d has %s", step, got)
		}
	}
}

// One call may write far more than a small cache holds, and all of that is pinned.
func TestTinyTableTakesMoreEntriesThanSlabsHaveNumbers(t *testing.T) {
	table, value := newTable(4<<10), make([]byte, 128)
	const count = 1<<(32-offsetBits) + 10
	var key []byte
	for i := range int64(count) {
		key = strconv.AppendInt(key[:0], i, 10)
		table.put(key, hashOf(key), value, true, true)
	}
	if e, _ := table.find(key, hashOf(key)); e == nil {
		t.Fatal("the last entry is lost")
	}
}
