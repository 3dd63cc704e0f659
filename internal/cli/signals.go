package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// untilSignal returns a context that is done at the first SIGINT or SIGTERM. The
// process ends at the second, or once it is late. Neither waits for standard
// error, which may be a pipe that nobody reads.
func untilSignal(out *terminal, late time.Duration) context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		go out.say("draining; a second signal quits at once")
		select {
		case <-signals:
		case <-time.After(late):
		}
		time.AfterFunc(100*time.Millisecond, func() { os.Exit(exitFailed) })
		out.say("quit")
		os.Exit(exitFailed)
	}()
	return ctx
}

// untilInterrupt returns a context that is done at the first SIGINT or SIGTERM. The
// second has its usual effect.
func untilInterrupt(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
