package clickhouse

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/record"
)

// plan says where the fields of one shape, or of one struct, go in one table.
type plan struct {
	columns []*tableColumn
	steps   []step // for each column
	// optional has the steps whose column is left to its default when the field is null.
	optional []int
	// viewed says that a struct must be shown as a record.
	viewed bool
	// routes are found by a byte for each optional step, which is 1 for a null.
	routes map[string]*route
	usual  *route // if no step is optional
}

// step fills one column.
type step struct {
	slot   int    // of the field, or -1 for the type's default
	direct direct // or nil
	offset uintptr
	way    way
	// Integers from least to most are stored in 64 bits as they are.
	least, most int64
}

// route is a plan, less the columns that some records leave out.
type route struct {
	steps  []step
	blocks []*block // by shard
}

var errNoColumn = errors.New("no field of the record has a value for a column of the table")

// newPlan takes the fields' names and, if they are a struct's, its members.
func newPlan(t *table, names []string, members []schema.Member) (*plan, error) {
	p := &plan{routes: map[string]*route{}}
	slots := t.slots(names, members)
	for i, c := range t.columns {
		s := step{slot: slots[i]}
		switch {
		case c.computed(), s.slot < 0 && (c.hasDefault() || !t.used[c.Name] || c.typ == nil):
			continue
		case c.typ == nil:
			return nil, connector.Fatal(fmt.Errorf("column %q is of type %s, which cannot be written; drop the field, "+
				"or write it to an EPHEMERAL column from which this one takes its DEFAULT", c.Name, c.Type))
		case s.slot < 0:
		case c.hasDefault() && !c.typ.nullable() && (members == nil || mayBeNull(members[s.slot].Type)):
			p.optional, p.viewed = append(p.optional, len(p.steps)), true
		case members != nil:
			s.direct, s.offset = directFor(members[s.slot].Type, c.typ), members[s.slot].Offset
			p.viewed = p.viewed || s.direct == nil
		}
		s.chooseWay(c.typ, members)
		p.columns, p.steps = append(p.columns, c), append(p.steps, s)
	}
	return p, nil
}

func mayBeNull(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer || t.Kind() == reflect.Interface || t.Kind() == reflect.Struct
}

// without returns what is left of p when the optional fields are null as nulls says.
func (p *plan) without(nulls []byte) (columns []*tableColumn, steps []step) {
	for i, s := range p.steps {
		if at := slices.Index(p.optional, i); at < 0 || nulls[at] == 0 {
			columns, steps = append(columns, p.columns[i]), append(steps, s)
		}
	}
	return columns, steps
}

func (p *plan) appendNulls(dst []byte, values []record.Value) []byte {
	for _, i := range p.optional {
		if dst = append(dst, 0); values[p.steps[i].slot].IsNull() {
			dst[len(dst)-1] = 1
		}
	}
	return dst
}
