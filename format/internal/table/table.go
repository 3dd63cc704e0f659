package table

import (
	"cmp"
	"errors"
	"io"
	"sync"

	"github.com/weir/weir/format/internal/saved"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/record"
)

// Options says what a format and its user want of the columns.
type Options struct {
	// Tag names the format and its version in states.
	Tag string
	// Types is the types key.
	Types map[string]string
	// CheckName, if set, refuses the names that the format cannot hold.
	CheckName func(string) error
}

// Table is the columns of one output. With a Pack method it is a format.Encoder.
type Table[T any] struct {
	Options
	learns bool

	mu   sync.Mutex
	root *column // nil before the first record; replaced, never changed
}

// New returns a table that goes on from a state, with any types that are new since.
func New[T any](options Options, state []byte) (*Table[T], error) {
	fields, err := schema.Of[T]()
	t := &Table[T]{Options: options, learns: fields == nil}
	if err = cmp.Or(err, CheckTypes(options.Types), saved.Decode(options.Tag, state, &t.root)); err != nil {
		return nil, err
	}
	t.root.walk(func(c *column) {
		if c.Declared != "" && err == nil {
			c.final, err = parseType(c.Declared)
		}
		if (c.Map || c.Seen&list != 0) && c.Item == nil {
			err = errDraft
		}
	})
	if err != nil {
		return nil, saved.Damaged(options.Tag)
	}
	if t.root == nil && fields != nil {
		t.root = &column{Seen: object, Settled: true}
	}
	if t.root != nil {
		err = cmp.Or(t.root.declareAll(options.Types, fields), t.root.checkNames(options.CheckName))
	}
	return t, err
}

// Learns reports whether the first record names the columns, and not a Go type.
func (t *Table[T]) Learns() bool { return t.learns }

// Header returns nothing.
func (*Table[T]) Header() []byte { return nil }

// State returns the columns.
func (t *Table[T]) State() []byte { return saved.Encode(t.Tag, t.columns()) }

func (t *Table[T]) columns() *column {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.root
}

// NewAppender returns a function, for one goroutine, that adds a row to a draft.
func (t *Table[T]) NewAppender() func(dst []byte, v T) ([]byte, error) {
	view := schema.NewView[T]()
	var own *column // a copy, so that it can remember shapes
	var r record.Record
	write := func(dst []byte) (out []byte, err error) {
		if own != nil {
			if out, err = new(writer).object(dst, own, r); !errors.Is(err, errGrows) {
				return out, err
			}
		} else if len(r.Values()) == 0 { // there is nothing to learn from
			return append(dst, byte(record.KindObject), 0), nil
		}
		out, err = t.grow(dst, r)
		own = t.columns().clone()
		return out, err
	}
	return func(dst []byte, v T) (_ []byte, err error) {
		if r, err = view(v); err != nil {
			return dst, err
		}
		return AppendRow(dst, write)
	}
}

// grow appends r, and changes the columns as far as that takes if it fits at all.
func (t *Table[T]) grow(dst []byte, r record.Record) ([]byte, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	trial := t.root.clone()
	if trial == nil {
		trial = new(column)
		trial.outline(record.Object(&r), "", t.Types, 0)
		if err := cmp.Or(trial.declareAll(t.Types, nil), trial.checkNames(t.CheckName)); err != nil {
			return dst, err
		}
	}
	out, err := (&writer{grows: true, checkName: t.CheckName}).object(dst, trial, r)
	if err != nil {
		return dst, err
	}
	if t.root == nil {
		trial.settle()
	}
	t.root = trial
	return out, nil
}

// Fields returns the columns that hold all rows so far, and a function that passes
// the rows of a draft, as records of those, to each. All of them are nullable.
func (t *Table[T]) Fields() ([]schema.Field, func(draft io.Reader, each func(r record.Record, size int) error) error) {
	root := t.snapshot()
	root.walk(func(c *column) {
		names := make([]string, len(c.Fields))
		for i, f := range c.Fields {
			names[i] = f.Name
		}
		c.final, c.shape = c.typeOf(false), record.NewShape(names...)
	})
	return root.fields(false), func(draft io.Reader, each func(record.Record, int) error) error {
		var r reader
		return ReadRows(draft, func(payload []byte) error {
			r.slab.Reset()
			r.rest = payload
			row := r.value(root, true)
			if r.failed || len(r.rest) > 0 {
				return errDraft
			}
			return each(row.Record(), len(payload))
		})
	}
}

func (t *Table[T]) snapshot() *column {
	root := t.columns().clone()
	if root == nil {
		root = new(column)
		_ = root.declareAll(t.Types, nil) // New has checked them
	}
	return root
}

// Guess returns the columns for a format that cannot wait for more than its first
// value. Those that a Go type never leaves null are not nullable.
func Guess[T any](options Options, first T) ([]schema.Field, error) {
	t, err := New[T](options, nil)
	if err != nil {
		return nil, err
	}
	if t.learns {
		_, err = t.NewAppender()(nil, first)
	}
	return t.snapshot().fields(true), err
}
