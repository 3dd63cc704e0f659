package record

import "unsafe"

// Arena clones many records with few allocations. It carves the clones out of
// blocks of up to 32 KiB that it never uses again, so each is valid for as long as
// it is kept, and keeps its neighbours in memory meanwhile.
//
// [Arena.Reset] trades that for no allocations at all.
//
// The zero Arena is ready to use, and allocates no more than its first clone needs.
// It serves one goroutine; its clones serve any number.
type Arena struct {
	text    []byte
	values  []Value
	records []Record
	spans   []span
	spent   need // in the blocks before these
}

const blockSize = 32 << 10

// Reset ends the life of all clones so far, and makes room for as many again in the same memory.
func (a *Arena) Reset() {
	a.text, a.values = reuse(a.text, a.spent.text), reuse(a.values, a.spent.values)
	a.records, a.spans = reuse(a.records, a.spent.records), reuse(a.spans, a.spent.spans)
	a.spent = need{}
}

func reuse[E any](block []E, spent int) []E {
	used := spent + len(block)
	if spent > 0 || used < cap(block)/2 {
		return make([]E, 0, used+used/8)
	}
	return block[:0]
}

// Record is like [Record.Clone]. It also returns how many bytes the clone takes up.
func (a *Arena) Record(r Record) (clone Record, bytes int) {
	if clone, bytes, ok := a.flat(r); ok {
		return clone, bytes
	}
	var n need
	n.addAll(r.values, "")
	if bytes = n.bytes(); bytes > blockSize/4 {
		a = new(Arena)
	}
	a.reserve(n)
	return Record{r.shape, a.cloneAll(r.values, "", "")}, bytes
}

// flat is the short way for a record without lists and objects that fits the present blocks.
func (a *Arena) flat(r Record) (_ Record, bytes int, ok bool) {
	if len(r.values) == 0 || room(a.values) < len(r.values) {
		return r, 0, false
	}
	clones, text := a.values[len(a.values):][:len(r.values):len(r.values)], a.text
	for i, v := range r.values {
		switch size := v.tag.size(); {
		case v.Kind() == KindInt && v.num != 0:
			v = Int(int64(v.num))
		case v.Kind() >= KindList:
			return r, 0, false
		case !v.hasText():
			v = v.bare()
		case size > room(text):
			return r, 0, false
		default:
			text = append(text, v.str()...)
			v.ptr = unsafe.Pointer(&text[len(text)-size])
		}
		clones[i] = v
	}
	bytes = need{text: len(text) - len(a.text), values: len(clones)}.bytes()
	a.values, a.text = a.values[:len(a.values)+len(clones)], text
	return Record{r.shape, clones}, bytes, true
}

// Value is like [Value.Clone]. It also returns how many bytes the clone refers to.
func (a *Arena) Value(v Value) (clone Value, bytes int) {
	if v.ptr == nil {
		return v, 0
	}
	var n need
	one := [1]Value{v}
	n.addAll(one[:], "")
	n.values--
	if bytes = n.bytes(); bytes > blockSize/4 {
		a = new(Arena)
	}
	a.reserve(n)
	a.detach(one[:], "", "")
	return one[0], bytes
}

// need is how much of each kind of block a clone takes.
type need struct{ text, values, records, spans int }

func (n need) bytes() int {
	return n.text + n.values*int(unsafe.Sizeof(Value{})) + n.records*int(unsafe.Sizeof(Record{})) + n.spans*int(unsafe.Sizeof(span{}))
}

// hasText reports whether a clone of v needs the string that v's pointer and size are. A computed
// number has none, and an integer has no other spelling than its own, but for -0.
func (v Value) hasText() bool {
	const kinds = 1<<KindUint | 1<<KindFloat | 1<<KindText | 1<<KindBytes
	if v.Kind() == KindInt {
		return v.num == 0 && v.tag.size() > 1
	}
	return uint64(kinds)>>(v.tag&kindMask)&1 != 0 && v.tag.size() > 0
}

// bare returns the clone of a value that has no text to copy, and is no list or object.
func (v Value) bare() Value {
	switch v.Kind() {
	case KindInt:
		return Int(int64(v.num))
	case KindText, KindBytes:
		v.ptr = nil
	}
	return v
}

// offsetIn returns where v's string starts in text, if it is a part of that.
func (v Value) offsetIn(text string) (int, bool) {
	offset := uintptr(v.ptr) - uintptr(unsafe.Pointer(unsafe.StringData(text)))
	return int(offset), offset < uintptr(len(text))
}

// spelled returns the parsed form of a list or object, and the JSON that is written for it, if it has any.
func (v Value) spelled() (parsed Value, json string) {
	if v.tag&verbatim == 0 {
		return v, ""
	}
	s := (*span)(v.ptr)
	if s.loose {
		return s.parsed(), ""
	}
	return s.parsed(), s.text
}

// addAll counts values. Strings that are parts of json take no room of their own.
func (n *need) addAll(values []Value, json string) {
	n.values += len(values)
	for _, v := range values {
		if v.hasText() {
			if _, shared := v.offsetIn(json); !shared {
				n.text += v.tag.size()
			}
		} else if v.Kind() >= KindList {
			n.addNested(v, json)
		}
	}
}

func (n *need) addNested(v Value, json string) {
	v, own := v.spelled()
	if own != "" {
		n.spans, n.text, json = n.spans+1, n.text+len(own), own
	}
	if v.Kind() == KindList {
		n.addAll(v.List(), json)
		return
	}
	n.records++
	n.addAll(v.Record().values, json)
}

func room[E any](block []E) int { return cap(block) - len(block) }

func carve[E any](block *[]E, n int) []E {
	start := len(*block)
	*block = (*block)[:start+n]
	return (*block)[start : start+n : start+n]
}

func (a *Arena) reserve(n need) {
	if room(a.text) < n.text {
		a.spent.text += len(a.text)
		a.text = make([]byte, 0, min(n.text+2*len(a.text), max(n.text, blockSize)))
	}
	if room(a.values) >= n.values && room(a.records) >= n.records && room(a.spans) >= n.spans {
		return
	}
	// These blocks point into one another. Were they replaced one at a time, they
	// would form a chain, and one kept clone would hold on to all that were ever made.
	used := need{values: len(a.values), records: len(a.records), spans: len(a.spans)}
	a.spent = need{a.spent.text, a.spent.values + used.values, a.spent.records + used.records, a.spent.spans + used.spans}
	spare := max(0, min(2*used.bytes(), blockSize-n.bytes()))
	more := func(count int) int { return count * spare / max(used.bytes(), 1) }
	a.values = make([]Value, 0, n.values+more(used.values))
	a.records = make([]Record, 0, n.records+more(used.records))
	a.spans = make([]span, 0, n.spans+more(used.spans))
}

func (a *Arena) cloneText(s string) string {
	b := carve(&a.text, len(s))
	copy(b, s)
	return borrow(b)
}

func (a *Arena) cloneAll(values []Value, json, clonedJSON string) []Value {
	if len(values) == 0 {
		return []Value{}
	}
	clones := carve(&a.values, len(values))
	copy(clones, values)
	a.detach(clones, json, clonedJSON)
	return clones
}

// detach replaces all that values refer to with clones.
func (a *Arena) detach(values []Value, json, clonedJSON string) {
	for i := range values {
		switch v := &values[i]; {
		case v.Kind() >= KindList:
			*v = a.cloneNested(*v, json, clonedJSON)
		case !v.hasText():
			*v = v.bare()
		default:
			if offset, shared := v.offsetIn(json); shared {
				v.ptr = unsafe.Pointer(unsafe.StringData(clonedJSON[offset:]))
			} else {
				v.ptr = unsafe.Pointer(unsafe.StringData(a.cloneText(v.str())))
			}
		}
	}
}

func (a *Arena) cloneNested(v Value, json, clonedJSON string) Value {
	v, own := v.spelled()
	if own != "" {
		json, clonedJSON = own, a.cloneText(own)
	}
	if v.Kind() == KindList {
		v = List(a.cloneAll(v.List(), json, clonedJSON))
	} else {
		r, clone := v.Record(), &carve(&a.records, 1)[0]
		*clone = Record{r.shape, a.cloneAll(r.values, json, clonedJSON)}
		v = Object(clone)
	}
	if own == "" {
		return v
	}
	s := &carve(&a.spans, 1)[0]
	*s = span{text: clonedJSON, value: v} // parsed already, so that reading it writes nothing
	return Value{ptr: unsafe.Pointer(s), tag: tag(v.Kind()) | verbatim}
}
