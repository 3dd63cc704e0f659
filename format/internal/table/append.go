package table

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/format/internal/scalar"
	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/record"
)

// A value in a draft starts with its record.Kind, or with one of these.
const (
	tagJSON = 0x40 + iota // text that is JSON
	tagMap
)

const (
	maxDepth   = 32
	maxColumns = 10_000
)

// errGrows says that a value fits only if the columns change.
var errGrows = errors.New("the columns must grow")

// misfit is the error for a value that its column does not take.
type misfit struct{ path, problem, advice string }

func (m *misfit) Error() string {
	return fmt.Sprintf("field %q: %s; %s", m.path, m.problem, strings.ReplaceAll(m.advice, "NAME", m.path))
}

func under(name string, err error) error {
	if m, ok := errors.AsType[*misfit](err); ok {
		m.path = strings.TrimSuffix(name+"."+m.path, ".")
	}
	return err
}

func (c *column) refuse(v record.Value) error {
	return &misfit{
		problem: fmt.Sprintf("%s does not fit its column, of type %s", cast.Show(v), typeName(c.typeOf(false))),
		advice:  "convert it in a step, or set types: {NAME: text}",
	}
}

func badName(err error) error {
	return &misfit{problem: err.Error(), advice: "rename it with select, or give an object that holds it the type json in types"}
}

// writer appends values to a draft.
type writer struct {
	// grows lets it change the columns.
	grows bool
	depth int
	// checkName, if set, refuses the names that the format cannot hold.
	checkName func(string) error
}

// admit makes sure that c has seen a value like v.
func (w *writer) admit(c *column, like traits, v record.Value) error {
	switch {
	case like.within(c.Seen):
		return nil
	case c.Settled && !like.within(c.Seen.family()):
		return c.refuse(v)
	case !w.grows:
		return errGrows
	}
	if c.Seen |= like; like == list {
		c.Item = new(column)
	}
	return nil
}

func (w *writer) value(dst []byte, c *column, v record.Value) ([]byte, error) {
	switch kind := v.Kind(); {
	case kind == record.KindNull:
		return append(dst, byte(kind)), nil
	case kind == record.KindText && c.final.Kind != record.KindBytes && !utf8.ValidString(v.Text()):
		return dst, &misfit{problem: scalar.ErrEncoding.Error(), advice: "set types: {NAME: blob}"}
	case c.Declared != "":
		fitted, ok := scalar.Fit(&c.final, v)
		if !ok {
			return dst, c.refuse(v)
		}
		if c.final.Mixed {
			return appendText(append(dst, tagJSON), fitted.Text()), nil
		}
		return appendScalar(dst, fitted), nil
	case kind == record.KindList || kind == record.KindObject:
		return w.nested(dst, c, v)
	}
	v = schema.Whole(v)
	like := c.traitOf(v)
	if like == 0 {
		return dst, c.refuse(v)
	}
	if err := w.admit(c, like, v); err != nil {
		return dst, err
	}
	if !c.Long && like.within(integers|decimal) && schema.DoubleRounds(v) {
		if !w.grows {
			return dst, errGrows
		}
		c.Long = true
	}
	if d := v.Decimal(); like == decimal && (d.Scale > c.Scale || !cast.Fits(d, c.Whole+d.Scale)) {
		if !w.grows {
			return dst, errGrows
		}
		for c.Scale = max(c.Scale, d.Scale); !cast.Fits(d, c.Whole+d.Scale); {
			c.Whole++
		}
	}
	return appendScalar(dst, v), nil
}

// traitOf returns 0 for a value that no column holds.
func (c *column) traitOf(v record.Value) traits {
	switch v.Kind() {
	case record.KindInt:
		if v.Int() < 0 {
			return negative
		}
	case record.KindText:
		if s := v.Text(); c.Seen&text == 0 && len(s) >= 10 && s[4] == '-' && s[7] == '-' && (len(s) == 10 || len(s) >= 16 && s[13] == ':') {
			if _, ok := cast.Timestamp.Try(v); ok && len(s) == 10 {
				return spelledDate
			} else if ok {
				return spelledTime
			}
		}
	case record.KindDate, record.KindTimestamp:
		if !scalar.InRange(v.Time()) {
			return 0
		}
	case record.KindInterval:
		if !scalar.IsDuration(v.Interval()) {
			return oddInterval
		}
	default:
	}
	return usualTraits[v.Kind()]
}

var usualTraits = [...]traits{
	record.KindBool: boolean, record.KindInt: natural, record.KindUint: huge, record.KindFloat: float,
	record.KindDecimal: decimal, record.KindText: text, record.KindBytes: blob, record.KindDate: date,
	record.KindTimestamp: timestamp, record.KindInterval: duration, record.KindList: list, record.KindObject: object,
}

func (w *writer) nested(dst []byte, c *column, v record.Value) (_ []byte, err error) {
	if w.depth >= maxDepth {
		return dst, &misfit{problem: fmt.Sprintf("columns nest at most %d deep", maxDepth), advice: "give an outer field the type json in types"}
	}
	if err := w.admit(c, usualTraits[v.Kind()], v); err != nil {
		return dst, err
	}
	w.depth++
	switch r := v.Record(); {
	case v.Kind() == record.KindList:
		items := v.List()
		dst = binary.AppendUvarint(append(dst, byte(record.KindList)), uint64(len(items)))
		for i := 0; i < len(items) && err == nil; i++ {
			dst, err = w.value(dst, c.Item, items[i])
		}
	case c.Map:
		dst = binary.AppendUvarint(append(dst, tagMap), uint64(len(r.Values())))
		for i := 0; i < len(r.Values()) && err == nil; i++ {
			dst, err = w.value(appendText(dst, r.Shape().Names()[i]), c.Item, r.Values()[i])
		}
	default:
		dst, err = w.object(dst, c, r)
	}
	w.depth--
	return dst, err
}

// object appends each field's place, counted from 1, and value, and then a zero.
func (w *writer) object(dst []byte, c *column, r record.Record) (_ []byte, err error) {
	names := r.Shape().Names()
	if c.shape != r.Shape() {
		c.shape, c.places = r.Shape(), c.places[:0]
		for range names {
			c.places = append(c.places, -1)
		}
		for place, f := range c.Fields {
			if slot := c.shape.Index(f.Name); slot >= 0 {
				c.places[slot] = place
			}
		}
	}
	dst = append(dst, byte(record.KindObject))
	for slot, v := range r.Values() {
		if c.places[slot] < 0 {
			if c.Settled && v.IsNull() {
				continue
			}
			if err := w.addField(c, names[slot]); err != nil {
				return dst, under(names[slot], err)
			}
			c.places[slot] = len(c.Fields) - 1
		}
		place := c.places[slot]
		if dst, err = w.value(binary.AppendUvarint(dst, uint64(place+1)), c.Fields[place], v); err != nil {
			return dst, under(names[slot], err)
		}
	}
	return append(dst, 0), nil
}

func (w *writer) addField(c *column, name string) error {
	switch {
	case c.Settled:
		return &misfit{problem: "it has no column, since the first record lacked it", advice: "add it as in types: {NAME: text}, or drop it"}
	case len(c.Fields) >= maxColumns:
		return &misfit{problem: fmt.Sprintf("an object may have at most %d columns", maxColumns), advice: "give the object the type json in types"}
	case !w.grows:
		return errGrows
	case w.checkName != nil:
		if err := w.checkName(name); err != nil {
			return badName(err)
		}
	}
	c.Fields = append(c.Fields, &column{Name: strings.Clone(name)})
	return nil
}

func appendText(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

func appendScalar(dst []byte, v record.Value) []byte {
	dst = append(dst, byte(v.Kind()))
	switch v.Kind() {
	case record.KindBool:
		if v.Bool() {
			return append(dst, 1)
		}
		return append(dst, 0)
	case record.KindInt:
		return binary.AppendVarint(dst, v.Int())
	case record.KindUint:
		return binary.AppendUvarint(dst, v.Uint())
	case record.KindFloat:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float()))
	case record.KindDecimal:
		d := v.Decimal()
		size := scalar.DecimalSize(d)
		return scalar.AppendDecimal(binary.AppendUvarint(binary.AppendUvarint(dst, uint64(d.Scale)), uint64(size)), d, size)
	case record.KindDate:
		return binary.AppendVarint(dst, scalar.Days(v))
	case record.KindTimestamp:
		return binary.AppendVarint(binary.AppendVarint(dst, v.Time().Unix()), int64(v.Time().Nanosecond()))
	case record.KindInterval:
		p := v.Interval()
		return binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(dst, int64(p.Months)), int64(p.Days)), p.Micros)
	default:
		return appendText(dst, v.Text())
	}
}
