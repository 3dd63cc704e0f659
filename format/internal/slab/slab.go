// Package slab lends a decoder the memory of one record at a time.
package slab

import (
	"encoding/binary"
	"strings"

	"github.com/weir/weir/record"
)

const (
	// One huge record must not make a slab huge for good.
	largestKept = 1 << 17
	// maxLearned bounds the bytes that the shapes of maps take.
	maxLearned = 1 << 20
)

// Slab serves one goroutine. What it returns is valid until Reset, and is not zeroed.
type Slab struct {
	values  pile[record.Value]
	records pile[record.Record]
	bytes   pile[byte]

	layouts map[string]layout // by their keys, joined
	learned int
	joined  []byte
}

// pile hands out items that stay in place when it grows.
type pile[E any] struct {
	all  []E
	used int
}

func (p *pile[E]) take(n int) []E {
	if p.used+n > len(p.all) {
		p.all, p.used = make([]E, min(2*len(p.all), largestKept)+n), 0
	}
	p.used += n
	return p.all[p.used-n : p.used : p.used]
}

func (p *pile[E]) reset() {
	if p.used = 0; len(p.all) > 2*largestKept {
		p.all = nil
	}
}

// Reset takes back all that was lent.
func (s *Slab) Reset() {
	s.values.reset()
	s.records.reset()
	s.bytes.reset()
}

// Values returns n values.
func (s *Slab) Values(n int) []record.Value { return s.values.take(n) }

// Records returns n records.
func (s *Slab) Records(n int) []record.Record { return s.records.take(n) }

// Bytes returns n bytes.
func (s *Slab) Bytes(n int) []byte { return s.bytes.take(n) }

// Grow returns values with n more at its end.
func (s *Slab) Grow(values []record.Value, n int) []record.Value {
	if len(values)+n > cap(values) {
		values = append(s.Values(2*len(values) + n)[:0], values...)
	}
	return values[:len(values)+n]
}

// Object returns a nested record.
func (s *Slab) Object(shape *record.Shape, values []record.Value) record.Value {
	r := &s.records.take(1)[0]
	*r = record.New(shape, values)
	return record.Object(r)
}

type layout struct {
	shape *record.Shape
	slots []int // of each entry
}

// Map returns an object of pairs, in which each key, as text, is followed by its
// value. Of a repeated key the last value wins.
func (s *Slab) Map(pairs []record.Value) record.Value {
	s.joined = s.joined[:0]
	for i := 0; i < len(pairs); i += 2 {
		s.joined = append(binary.AppendUvarint(s.joined, uint64(len(pairs[i].Text()))), pairs[i].Text()...)
	}
	l, ok := s.layouts[string(s.joined)]
	if !ok {
		l = s.learn(pairs)
	}
	values := s.Values(len(l.shape.Names()))
	for i, slot := range l.slots {
		values[slot] = pairs[2*i+1]
	}
	return s.Object(l.shape, values)
}

func (s *Slab) learn(pairs []record.Value) (l layout) {
	var names []string
	slots := make(map[string]int, len(pairs)/2)
	for i := 0; i < len(pairs); i += 2 {
		key := pairs[i].Text()
		if _, repeated := slots[key]; !repeated {
			slots[key], names = len(names), append(names, strings.Clone(key))
		}
		l.slots = append(l.slots, slots[key])
	}
	l.shape = record.NewShape(names...)
	if s.learned += 3*len(s.joined) + 32*len(pairs) + 128; s.layouts == nil || s.learned > maxLearned {
		s.layouts, s.learned = map[string]layout{}, 0
	}
	s.layouts[string(s.joined)] = l
	return l
}
