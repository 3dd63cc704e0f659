package clickhouse

import (
	"slices"

	"github.com/weir/weir/internal/schema"
)

// table is what is known of the table at one time. It never changes.
type table struct {
	columns []*tableColumn
	// ordered says that the engine lets later rows replace or cancel earlier ones.
	ordered bool
	// used has the columns for which some record has had a field. Those without a
	// default are in every insert, so that records of many shapes can share one.
	used map[string]bool
}

type tableColumn struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	DefaultKind string `json:"default_kind"`

	typ *dataType // nil if it cannot be written
}

func (c *tableColumn) computed() bool {
	return c.DefaultKind == "MATERIALIZED" || c.DefaultKind == "ALIAS"
}

func (c *tableColumn) hasDefault() bool { return c.DefaultKind != "" }

func (c *tableColumn) equal(other *tableColumn) bool {
	return c.Name == other.Name && c.Type == other.Type && c.DefaultKind == other.DefaultKind
}

func (t *table) names() (names []string) {
	for _, c := range t.columns {
		names = append(names, c.Name)
	}
	return names
}

// slots returns each column's field, or -1. The member of a struct that has no
// column of its very name takes one that differs only in case and underscores.
func (t *table) slots(names []string, members []schema.Member) []int {
	slots, byName := make([]int, len(t.columns)), make(map[string]int, len(names))
	for slot, name := range names {
		byName[name] = slot + 1
	}
	for i, c := range t.columns {
		slots[i] = byName[c.Name] - 1
	}
	for i, c := range t.columns {
		if slot := schema.Match(members, c.Name); slots[i] < 0 && !slices.Contains(slots, slot) {
			slots[i] = slot
		}
	}
	return slots
}
