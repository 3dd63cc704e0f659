package budget

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

func TestWaitersAreServedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(100)
		acquire := func(ctx context.Context, bytes int) chan error {
			done := make(chan error, 1)
			go func() { done <- b.Acquire(ctx, bytes) }()
			synctest.Wait()
			return done
		}
		expect := func(used int64) {
			t.Helper()
			synctest.Wait()
			if b.Used() != used {
				t.Fatalf("%d bytes used, want %d", b.Used(), used)
			}
		}
		acquire(t.Context(), 60)
		ctx, cancel := context.WithCancel(t.Context())
		large := acquire(ctx, 50)
		acquire(t.Context(), 10)
		expect(60) // the small one fits, but does not overtake

		cancel()
		if err := <-large; !errors.Is(err, context.Canceled) {
			t.Fatalf("Acquire = %v", err)
		}
		expect(70)

		b.Resize(60, 200)
		acquire(t.Context(), 500)
		b.Resize(200, 0)
		expect(10)
		b.Resize(10, 0)
		expect(500) // larger than the limit, but alone
	})
}
