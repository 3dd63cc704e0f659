package pace

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// line starts n waiters one after another, and returns a function that gives the
// time at which each passed.
func line(t *testing.T, p *Pace, n int) func() []time.Duration {
	start, passed := time.Now(), make([]time.Duration, n)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() {
			if err := p.Wait(t.Context()); err != nil {
				t.Error(err)
			}
			passed[i] = time.Since(start)
		})
		synctest.Wait()
	}
	return func() []time.Duration { all.Wait(); return passed }
}

func TestWaitersPassInOrderAtTheRateAndIdleTimeIsNotSavedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(100)
		for range 2 {
			for i, at := range line(t, p, 1000)() {
				if at != time.Duration(i)*10*time.Millisecond {
					t.Fatalf("waiter %d passed at %v", i, at)
				}
			}
			time.Sleep(time.Hour)
		}
	})
}

func TestAHoldStopsThoseWhoWaitAndIsNeverShortened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(1)
		passed := line(t, p, 3)
		p.Hold(time.Minute)
		p.Hold(5 * time.Second)
		if at := passed(); at[0] != 0 || at[1] != time.Minute || at[2] != time.Minute+time.Second {
			t.Errorf("with a rate they passed at %v", at)
		}
		p = New(0)
		p.Hold(time.Minute)
		if at := line(t, p, 2)(); at[0] != time.Minute || at[1] != time.Minute {
			t.Errorf("without a rate they passed at %v", at)
		}
		if at := line(t, p, 2)(); at[1] != 0 {
			t.Errorf("after the hold they passed at %v", at)
		}
	})
}

func TestWhoGivesUpUsesNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(1)
		line(t, p, 1)()
		ctx, cancel := context.WithCancel(t.Context())
		for range 3 {
			go func() {
				if err := p.Wait(ctx); !errors.Is(err, context.Canceled) {
					t.Errorf("got %v", err)
				}
			}()
		}
		synctest.Wait()
		passed := line(t, p, 1)
		cancel()
		if at := passed()[0]; at != time.Second {
			t.Errorf("passed at %v", at)
		}
	})
}
