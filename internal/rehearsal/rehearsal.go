// Package rehearsal is how weir check --connect tries a sink. Only pipeline files
// are checked so, which is why it is no part of package connector.
package rehearsal

import (
	"context"

	"github.com/weir/weir/connector"
)

// Sink is a [connector.Sink] that can be tried without writing anything.
type Sink[T any] interface {
	// Rehearse reaches the output and compares samples, of which there may be none,
	// with it. It passes those that would be bad records to reject, and returns what
	// else the user should know, such as a field that has no column. An error is
	// what would stop a run. Of env, only Pipeline, ExactlyOnce, Processes and Log are set.
	Rehearse(ctx context.Context, env connector.SinkEnv, samples []Sample[T], reject func(index int, err error)) (notes []string, err error)
}

// Sample is a record for a [Sink], and its own [connector.Origin].
type Sample[T any] struct {
	Value T
	From  connector.Meta
}

// Meta returns s.From.
func (s Sample[T]) Meta() connector.Meta { return s.From }
