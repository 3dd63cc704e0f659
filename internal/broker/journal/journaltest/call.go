package journaltest

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Call sends a request to a handler as a connection does: through its wire
// form, in a buffer that is wiped afterwards.
func Call[Req kmsg.Request, Resp kmsg.Response](t testing.TB, handle func(context.Context, Req) Resp, req Req) Resp {
	buffer := req.AppendTo(nil)
	received := kmsg.RequestForKey(req.Key())
	received.SetVersion(req.GetVersion())
	if err := received.ReadFrom(buffer); err != nil {
		t.Error(err)
	}
	sent := handle(t.Context(), received.(Req)).AppendTo(nil)
	clear(buffer)
	resp := req.ResponseKind()
	if err := resp.ReadFrom(sent); err != nil {
		t.Error(err)
	}
	return resp.(Resp)
}

// Begin runs f in a synctest bubble until it returns or waits.
func Begin[R any](f func() R) <-chan R {
	result := make(chan R, 1)
	go func() { result <- f() }()
	synctest.Wait()
	return result
}

// Want fails the test unless code is that of want, or 0 for nil.
func Want(t testing.TB, code int16, want error) {
	t.Helper()
	Equal(t, kerr.ErrorForCode(code), want)
}

// Equal fails the test unless got is want.
func Equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}
