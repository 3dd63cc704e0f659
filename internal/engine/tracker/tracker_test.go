package tracker

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/seeded"
)

func TestTrackerAndGateFollowTheModel(t *testing.T) { seeded.Check(t, followModel) }

func FuzzTracker(f *testing.F) {
	f.Add([]byte("issue, acknowledge and pass in an order that these bytes choose"))
	f.Fuzz(rapid.MakeFuzz(followModel))
}

func followModel(t *rapid.T) {
	ceiling := rapid.IntRange(1, 6).Draw(t, "ceiling")
	tr := New[int](ceiling)
	var tickets, stale []*Ticket[int]
	var acked []bool
	passed := 0
	t.Repeat(map[string]func(*rapid.T){
		"poll": func(*rapid.T) {
			if tr.Gate().Open() {
				tickets, acked = append(tickets, tr.Issue(len(tickets))), append(acked, false)
			}
		},
		"ack, perhaps again": func(t *rapid.T) {
			if len(tickets) > 0 {
				i := rapid.IntRange(max(passed-1, 0), len(tickets)-1).Draw(t, "batch")
				tr.Ack(tickets[i])
				acked[i] = true
			}
		},
		"ack from an old epoch": func(t *rapid.T) {
			if len(stale) > 0 {
				tr.Ack(rapid.SampledFrom(stale).Draw(t, "ticket"))
			}
		},
		"pass": func(*rapid.T) {
			if _, finished := tr.Head(); finished {
				tr.Pass()
				passed++
			}
		},
		"new epoch": func(t *rapid.T) {
			if rapid.IntRange(0, 4).Draw(t, "now") == 0 {
				tr, stale, tickets, acked, passed = New[int](ceiling), append(stale, tickets...), nil, nil, 0
			}
		},
		"": func(t *rapid.T) {
			head, finished := tr.Head()
			if want := passed < len(acked) && acked[passed]; finished != want || finished && head != passed {
				t.Fatalf("Head() = %d, %v; want %d, %v", head, finished, passed, want)
			}
			var want []int
			for i := passed; i < len(tickets); i++ {
				want = append(want, i)
			}
			if got := slices.Collect(tr.Pending()); !slices.Equal(got, want) || tr.Gate().Pending() != len(want) {
				t.Fatalf("pending: %v, counted as %d; want %v", got, tr.Gate().Pending(), want)
			}
			if open := tr.Gate().Open(); open != (len(want) < ceiling) {
				t.Fatalf("Open() = %v with %d of %d pending", open, len(want), ceiling)
			}
		},
	})
}

func TestGateNeverOpensEarlyUnderRaces(t *testing.T) {
	const ceiling, batches = 4, 20_000
	tr := New[int](ceiling)
	var mu sync.Mutex
	var passing atomic.Int64 // raised before the gate can know
	tickets := make(chan *Ticket[int], ceiling)
	var workers sync.WaitGroup
	for seed := range uint64(3) {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for ticket := range tickets {
				for range random.IntN(3) {
					runtime.Gosched()
				}
				mu.Lock()
				tr.Ack(ticket)
				for _, finished := tr.Head(); finished; _, finished = tr.Head() {
					passing.Add(1)
					tr.Pass()
				}
				mu.Unlock()
			}
		})
	}
	for issued := range batches {
		for !tr.Gate().Open() {
			runtime.Gosched()
		}
		if pending := int64(issued) - passing.Load(); pending >= ceiling {
			t.Fatalf("the gate opened with %d batches pending", pending)
		}
		mu.Lock()
		ticket := tr.Issue(issued)
		mu.Unlock()
		tickets <- ticket
	}
	close(tickets)
	workers.Wait()
	if n := tr.Gate().Pending(); n != 0 {
		t.Errorf("%d batches pending at the end", n)
	}
}
