// Package join makes keyed steps that join two streams.
package join

import (
	"fmt"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/merge"
	"github.com/weir/weir/internal/keep"
)

// Either is a record of one of the two sides.
type Either[L, R any] struct {
	Left    L
	Right   R
	IsRight bool
}

// Join describes a join whose results are of the type Out.
type Join[K, L, R, Out any] struct {
	LeftKey  connector.Derive[L, K]
	RightKey connector.Derive[R, K]
	// Pair makes a result. right is the zero R unless matched.
	Pair func(left L, right R, matched bool) Out
	// Outer gives a left record that has no match a result too.
	Outer bool
	// Table says that the right side is one. Otherwise the times of a match are at most Within apart.
	Table  bool
	Within time.Duration

	lefts  *codec.Codec[L]
	rights *codec.Codec[R]
	step   *engine.Keyed[K, Either[L, R], Out]
}

// Step returns the keyed step, which is fed by [Join.Left] and [Join.Right].
func (j *Join[K, L, R, Out]) Step(version string) (_ *engine.Keyed[K, Either[L, R], Out], err error) {
	if j.rights, err = codec.For[R](); err == nil && !j.Table {
		j.lefts, err = codec.For[L]()
	}
	if err != nil {
		return nil, fmt.Errorf("its records cannot be stored: %w", err)
	}
	j.step = &engine.Keyed[K, Either[L, R], Out]{Key: j.key, OnRecord: j.lookUp, Settings: engine.Settings{Version: "table " + version, Derived: true}}
	if !j.Table {
		j.step.OnRecord = j.meet
		j.step.OnTimer = func(c *engine.Call[K, Out], entry string) error { j.giveUp(c, entry); return nil }
		j.step.Version, j.step.EventTime, j.step.Delay = fmt.Sprint("within ", j.Within, " ", j.Outer, " ", version), true, j.Within
		j.step.Reach = func(t int64) int64 { return merge.Plus(t, j.Within) }
	}
	return j.step, nil
}

func (j *Join[K, L, R, Out]) key() func(Either[L, R], connector.Origin) (K, error) {
	left, right := j.LeftKey(), j.RightKey()
	return func(e Either[L, R], from connector.Origin) (K, error) {
		if e.IsRight {
			return right(e.Right, from)
		}
		return left(e.Left, from)
	}
}

// Left adds the step that takes the left side's records.
func (j *Join[K, L, R, Out]) Left(g *engine.Graph, in *engine.Stream[L], name string) *engine.Step {
	return addSide(g, in, name, j, func(v L) Either[L, R] { return Either[L, R]{Left: v} })
}

// Right adds the step that takes the right side's.
func (j *Join[K, L, R, Out]) Right(g *engine.Graph, in *engine.Stream[R], name string) *engine.Step {
	return addSide(g, in, name, j, func(v R) Either[L, R] { return Either[L, R]{Right: v, IsRight: true} })
}

func addSide[T, K, L, R, Out any](g *engine.Graph, in *engine.Stream[T], name string, j *Join[K, L, R, Out], either func(T) Either[L, R]) (step *engine.Step) {
	step = engine.AddStep(g, in, name, func(w *engine.Worker) func(T) error {
		copier, inlet := keep.NewCopier[T](false), j.step.Inlet(w)
		return func(v T) error {
			switch t, watermark := w.Time(); {
			case j.Table:
			case t == merge.Dawn:
				return engine.ErrNoTime
			case t < watermark:
				engine.Late(w, step, v)
				return nil
			}
			v, _ = copier.Copy(v)
			return inlet(either(v))
		}
	})
	return step
}

// read ends the call if data does not fit.
func read[T any](s *engine.Scope, c *codec.Codec[T], data []byte) T {
	v, err := c.Read(data)
	if err != nil {
		s.Abort(connector.Fatal(fmt.Errorf("a record that an earlier run saved does not fit: %w; use weir reset --step", err)))
	}
	return v
}
