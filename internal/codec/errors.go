package codec

import (
	"errors"
	"fmt"

	"github.com/weir/weir/record"
)

const deepest = 1000

var errTooDeep = fmt.Errorf("it nests deeper than the limit of %d, or refers to itself", deepest)

// fieldError is a problem inside a struct.
type fieldError struct {
	path string
	err  error
}

func (e *fieldError) Error() string { return "field " + e.path + ": " + e.err.Error() }
func (e *fieldError) Unwrap() error { return e.err }

func inField(name string, err error) error {
	var inner *fieldError
	switch {
	case !errors.As(err, &inner):
		return &fieldError{name, err}
	case errors.Is(err, errTooDeep): // the whole path would fill a screen
		return &fieldError{name, errTooDeep}
	default:
		return &fieldError{name + "." + inner.path, inner.err}
	}
}

// misfit shows no text, which may be private.
func (p *plan) misfit(v record.Value) error {
	switch v.Kind() {
	case record.KindNull, record.KindBool, record.KindInt, record.KindUint, record.KindFloat, record.KindDecimal:
		return fmt.Errorf("the stored %v does not fit %v", v, p.typ)
	default:
		return fmt.Errorf("the stored %v does not fit %v", v.Kind(), p.typ)
	}
}
