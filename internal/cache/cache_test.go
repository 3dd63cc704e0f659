package cache

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/record"
)

func TestAnswersAreKeptUpToTheirAgeAndTheSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(time.Minute, 25_000)
		// The key H has an answer that is larger than the cache, and F fails.
		want := func(keys, calls string) {
			t.Helper()
			got := ""
			for _, key := range strings.Split(keys, "") {
				size := map[bool]int{false: 10_000, true: 30_000}[key == "H"]
				v, err := c.Get(t.Context(), key, func() (record.Value, error) {
					if got += key; key == "F" {
						return record.Value{}, errors.New("no")
					}
					return record.List([]record.Value{record.Text(strings.Repeat(key, size))}), nil
				})
				if (err != nil) != (key == "F") || err == nil && v.List()[0].Text()[:1] != key {
					t.Fatalf("%s gave %.20s, %v", key, v, err)
				}
			}
			if got != calls {
				t.Fatalf("%s made the calls %s; want %s", keys, got, calls)
			}
		}
		want("abab", "ab")
		want("acab", "cb")
		want("HHFFab", "HHFF")
		time.Sleep(time.Minute - time.Nanosecond)
		want("ab", "")
		time.Sleep(time.Nanosecond)
		want("aa", "a")
		if len(c.entries) != 1 {
			t.Errorf("%d entries are kept, and only one is fresh", len(c.entries))
		}
	})
}

func TestEqualCallsMergeButShareNoCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, calls, outcomes, results := New(time.Minute, 1<<20), 0, make(chan error), make(chan error, 9)
		get := func(ctx context.Context) {
			go func() {
				_, err := c.Get(ctx, "k", func() (record.Value, error) {
					calls++
					select {
					case err := <-outcomes:
						return record.Int(1), err
					case <-ctx.Done():
						return record.Value{}, ctx.Err()
					}
				})
				results <- err
			}()
			synctest.Wait()
		}
		want := func(count int, err error, made int) {
			t.Helper()
			if synctest.Wait(); len(results) != count || calls != made {
				t.Fatalf("%d results after %d calls; want %d after %d", len(results), calls, count, made)
			}
			for range count {
				if got := <-results; !errors.Is(got, err) {
					t.Fatalf("got %v; want %v", got, err)
				}
			}
		}
		caller, stopCaller := context.WithCancel(t.Context())
		waiter, stopWaiter := context.WithCancel(t.Context())
		for _, ctx := range []context.Context{caller, waiter, t.Context(), t.Context(), t.Context()} {
			get(ctx)
		}
		stopWaiter()
		want(1, context.Canceled, 1)
		stopCaller()
		want(1, context.Canceled, 2)
		refused := errors.New("refused")
		outcomes <- refused
		want(3, refused, 2)
		get(t.Context())
		get(t.Context())
		outcomes <- nil
		want(2, nil, 3)
	})
}
