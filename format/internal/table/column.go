// Package table decides the columns of a typed file, and holds its rows as a draft
// until the file is made.
//
// The first record names the columns and settles what sort of value each takes.
// Their types stay open to the end: a draft spells each value as it came, and a
// column's type is a function of all that it has seen. So a null, an empty list
// or an integer in the first record binds nothing, the order in which workers add
// records changes nothing, and every value in a draft fits its column.
package table

import (
	"math/bits"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/record"
)

// traits is a set of sorts of value. The numbers are in saved states.
type traits uint16

const (
	boolean traits = 1 << iota
	natural
	negative
	huge // above the signed integers
	float
	decimal
	text
	spelledDate
	spelledTime
	date
	timestamp
	duration
	oddInterval // negative, or finer than a millisecond
	blob
	list
	object

	integers  = natural | negative | huge
	numbers   = integers | float | decimal
	dates     = spelledDate | date
	times     = dates | spelledTime | timestamp
	intervals = duration | oddInterval
)

func (t traits) within(set traits) bool { return t&^set == 0 }

// family returns all that can share a column with t, or 0 if only JSON holds t.
func (t traits) family() traits {
	for _, f := range [...]traits{numbers, times | text, intervals} {
		if t.within(f) {
			return f
		}
	}
	if bits.OnesCount16(uint16(t)) == 1 {
		return t
	}
	return 0
}

// column is a field at any depth. What is exported is saved; it only ever grows.
type column struct {
	Name string `json:"name,omitempty"`
	Seen traits `json:"seen,omitempty"`
	// Whole and Scale are the most digits that a decimal had before and after its point.
	Whole int `json:"whole,omitempty"`
	Scale int `json:"scale,omitempty"`
	// Long says that it had a number which a double would round.
	Long bool `json:"long,omitempty"`
	// Settled says that it takes only the family of Seen, and no more fields.
	Settled bool `json:"settled,omitempty"`
	// Declared names the type that every value is converted to.
	Declared string `json:"declared,omitempty"`
	// Map says that an object's keys are data, and its values those of Item.
	Map    bool      `json:"map,omitempty"`
	Item   *column   `json:"item,omitempty"`
	Fields []*column `json:"fields,omitempty"`

	required bool        // a Go type says that it is never null
	final    schema.Type // what Declared names or, when rows are read, what type returned
	shape    *record.Shape
	places   []int // of shape's names in Fields, or -1
}

func (c *column) clone() *column {
	if c == nil {
		return nil
	}
	twin := *c
	twin.Item, twin.Fields, twin.shape, twin.places = c.Item.clone(), make([]*column, len(c.Fields)), nil, nil
	for i, f := range c.Fields {
		twin.Fields[i] = f.clone()
	}
	return &twin
}

func (c *column) walk(visit func(*column)) {
	if c == nil {
		return
	}
	visit(c)
	c.Item.walk(visit)
	for _, f := range c.Fields {
		f.walk(visit)
	}
}

// settle binds the columns to what the first record had. One that had nothing, or
// is JSON already, stays open.
func (c *column) settle() {
	if c == nil || c.Seen == 0 || c.Seen.family() == 0 || c.Seen == object && len(c.Fields) == 0 {
		return
	}
	c.Settled = true
	c.Item.settle()
	for _, f := range c.Fields {
		f.settle()
	}
}

// typeOf returns the narrowest type that holds what c has seen.
func (c *column) typeOf(strict bool) schema.Type {
	var t schema.Type
	switch seen := c.Seen; {
	case c.Declared != "":
		t = c.final
	case seen == 0:
		t.Kind = record.KindText
	case seen == list || seen == object && c.Map:
		item := c.Item.typeOf(strict)
		if t.Kind, t.Item = record.KindList, &item; c.Map {
			t.Kind = record.KindObject
		}
	case seen == object && len(c.Fields) > 0:
		t.Kind, t.Fields = record.KindObject, c.fields(strict)
	default:
		t = c.scalarType()
	}
	t.Nullable = !strict || !c.required
	return t
}

func (c *column) fields(strict bool) []schema.Field {
	fields := make([]schema.Field, len(c.Fields))
	for i, f := range c.Fields {
		fields[i] = schema.Field{Name: f.Name, Type: f.typeOf(strict)}
	}
	return fields
}

func (c *column) scalarType() schema.Type {
	switch seen := c.Seen; {
	case seen == boolean:
		return schema.Type{Kind: record.KindBool}
	case seen == blob:
		return schema.Type{Kind: record.KindBytes}
	case seen == duration:
		return schema.Type{Kind: record.KindInterval}
	case seen.within(natural|negative) || seen.within(natural|huge):
		return schema.Type{Kind: record.KindInt, Bits: 64, Unsigned: seen&huge != 0}
	case seen.within(numbers) && seen&float != 0 && !c.Long:
		return schema.Type{Kind: record.KindFloat, Bits: 64}
	case seen.within(integers|decimal) && c.wholeDigits()+c.Scale <= cast.MaxDigits:
		return schema.Type{Kind: record.KindDecimal, Digits: cast.MaxDigits, Scale: c.Scale}
	case seen.within(dates):
		return schema.Type{Kind: record.KindDate}
	case seen.within(times):
		return schema.Type{Kind: record.KindTimestamp}
	case seen != object && seen.family() != 0:
		return schema.Type{Kind: record.KindText}
	default:
		return schema.Type{Mixed: true}
	}
}

func (c *column) wholeDigits() int {
	const ofAnyInteger = 20
	if c.Seen&integers != 0 {
		return max(c.Whole, ofAnyInteger)
	}
	return c.Whole
}
