package join

import (
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
)

var row = state.Slot{Name: "row"}

// lookUp keeps the table's last row for each key, and joins the other side with that.
func (j *Join[K, L, R, Out]) lookUp(c *engine.Call[K, Out], e Either[L, R]) (err error) {
	s := c.Scope()
	switch {
	case e.IsRight && !s.HasKey():
	case e.IsRight && c.Meta().Tombstone():
		s.View().ClearValue(row)
	case e.IsRight:
		if s.Scratch, err = j.rights.Append(s.Scratch[:0], e.Right); err == nil {
			s.View().SetValue(row, s.Scratch)
		}
	default:
		data, found := s.View().Value(row)
		if s.Check(); found {
			e.Right = read(s, j.rights, data)
		}
		if found || j.Outer {
			c.Emit(j.Pair(e.Left, e.Right, found))
		} else {
			s.Filter()
		}
	}
	return err
}
