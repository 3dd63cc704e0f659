package state

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
	"slices"
)

// fewMembers is how many members are read or removed one by one. More are scanned, or removed
// as a range, which is quick but slows the store's reads if it is done often.
const fewMembers = 64

// head returns a collection's cell, or nil after a failure. The head's id is 0 if it is empty.
func (v *View) head(s Slot, k kind) (*cell, head) {
	c, body, live := v.slot(s, k)
	if !live {
		return c, head{until: math.MinInt64}
	}
	h, err := parseHead(body)
	if v.err = err; err != nil {
		return nil, head{}
	}
	return c, h
}

func (v *View) setHead(c *cell, k kind, h head) {
	switch {
	case h.lasting > 0:
		v.buffer.set(c, appendTrailer(h.append(c.value[:0]), k, never))
	case h.until > v.now:
		v.buffer.set(c, appendTrailer(h.append(c.value[:0]), k, h.until))
	default:
		v.buffer.remove(c)
	}
}

// memberKey returns scratch memory.
func (v *View) memberKey(h head, key []byte) []byte {
	b := v.buffer
	b.key = append(appendMemberPrefix(b.key[:0], v.shard.o.Step, v.keyRange, h.id), key...)
	return b.key
}

func (v *View) itemKey(h head, number uint64) []byte {
	v.buffer.key = binary.BigEndian.AppendUint64(v.memberKey(h, nil), number)
	return v.buffer.key
}

// member reads a member into scratch, unless it is buffered.
func (v *View) member(key []byte, scratch *cell) (value []byte, exists bool) {
	if c := v.buffer.find(key); c != nil {
		return c.value, c.exists
	}
	scratch.name(key)
	v.err = v.shard.read(scratch)
	v.buffer.weigh(scratch.value)
	return scratch.value, scratch.exists
}

// live returns a member's value, unless it has expired.
func (v *View) live(value []byte, exists bool) ([]byte, bool) {
	if !exists {
		return nil, false
	}
	body, k, expires := splitTrailer(value)
	if k != kindMember {
		v.err = errDamaged
	}
	if v.err != nil || expires <= v.now {
		return nil, false
	}
	return body, true
}

func (v *View) setMember(h *head, c *cell, value []byte, expires int64) {
	v.buffer.set(c, appendTrailer(append(c.value[:0], value...), kindMember, expires))
	if expires == never {
		h.lasting++
	} else {
		h.until = max(h.until, expires)
	}
}

// Append adds an item to a list.
func (v *View) Append(s Slot, item []byte) {
	c, h := v.head(s, kindList)
	if c == nil || !v.within("the item", len(item), maxValue) {
		return
	}
	if h.id == 0 {
		h.id = v.shard.newID(v.keyRange)
	}
	member := v.buffer.add(v.itemKey(h, h.next))
	member.fresh = true
	h.next++
	v.setMember(&h, member, item, v.expiry(s))
	v.setHead(c, kindList, h)
}

// Items yields a list from its oldest item. The loop's body may use the view. The loop does
// not see what it appends, and ends if it clears the list.
func (v *View) Items(s Slot) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		_, h := v.head(s, kindList)
		if h.id == 0 {
			return
		}
		first := true
		visit := func(number uint64, item []byte) bool {
			if first && number > h.first+fewMembers/4 { // spare later loops the expired items
				c, current := v.head(s, kindList)
				current.first = number
				v.setHead(c, kindList, current)
			}
			first = false
			return yield(item) && v.isStill(s, kindList, h)
		}
		if h.next-h.first > fewMembers {
			v.members(h, binary.BigEndian.AppendUint64(nil, h.first), func(key, item []byte) bool {
				number := binary.BigEndian.Uint64(key)
				return number < h.next && visit(number, item)
			})
			return
		}
		for number := h.first; number < h.next && v.err == nil; number++ {
			if item, ok := v.live(v.member(v.itemKey(h, number), &v.buffer.lent)); ok && !visit(number, item) {
				return
			}
		}
	}
}

func (v *View) isStill(s Slot, k kind, h head) bool {
	_, current := v.head(s, k)
	return current.id == h.id
}

// ClearList removes all of a list's items.
func (v *View) ClearList(s Slot) {
	c, h := v.head(s, kindList)
	if h.id == 0 {
		return
	}
	if v.buffer.remove(c); h.next-h.first > fewMembers {
		v.drop(h)
		return
	}
	for number := h.first; number < h.next; number++ {
		v.buffer.remove(v.buffer.cell(v.itemKey(h, number)))
	}
}

// drop removes all of h's members. Its id is not used again, so the table may keep them.
func (v *View) drop(h head) {
	v.buffer.dropped = append(v.buffer.dropped, bytes.Clone(v.memberKey(h, nil)))
}

// Entry returns the value of a map's key.
func (v *View) Entry(s Slot, key []byte) (value []byte, ok bool) {
	if _, h := v.head(s, kindMap); v.within("the map's key", len(key), MaxKey) && h.id != 0 {
		return v.live(v.member(v.memberKey(h, key), &v.buffer.lent))
	}
	return nil, false
}

// SetEntry sets the value of a map's key.
func (v *View) SetEntry(s Slot, key, value []byte) {
	c, h := v.head(s, kindMap)
	if c == nil || !v.within("the map's key", len(key), MaxKey) || !v.within("the value", len(value), maxValue) {
		return
	}
	before := h
	if h.id == 0 {
		h.id = v.shard.newID(v.keyRange)
	}
	if v.setMember(&h, v.vacate(&h, key), value, v.expiry(s)); h != before {
		v.setHead(c, kindMap, h)
	}
}

// DeleteEntry removes a map's key.
func (v *View) DeleteEntry(s Slot, key []byte) {
	c, h := v.head(s, kindMap)
	if !v.within("the map's key", len(key), MaxKey) || h.id == 0 {
		return
	}
	before := h
	if v.buffer.remove(v.vacate(&h, key)); h != before {
		v.setHead(c, kindMap, h)
	}
}

// vacate returns an entry's cell for writing, and takes what was in it off the head's count.
func (v *View) vacate(h *head, key []byte) *cell {
	key = v.memberKey(*h, key)
	if h.lasting == 0 {
		return v.buffer.cell(key)
	}
	old, exists := v.member(key, &v.buffer.probe)
	if _, _, expires := splitTrailer(old); exists && expires == never {
		h.lasting--
	}
	c := v.buffer.cell(key)
	if !c.written {
		c.fresh = !exists
	}
	return c
}

// Entries yields a map in the order of its keys' bytes. The loop's body may use the view. The
// loop sees what it changes or deletes, and may not see the keys that it adds.
func (v *View) Entries(s Slot) iter.Seq2[[]byte, []byte] { return v.EntriesFrom(s, nil) }

// EntriesFrom is like Entries, but leaves out the keys before from. It has read that by the first yield.
func (v *View) EntriesFrom(s Slot, from []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		if _, h := v.head(s, kindMap); h.id != 0 {
			v.members(h, from, func(key, value []byte) bool { return yield(key, value) && v.isStill(s, kindMap, h) })
		}
	}
}

// ClearMap removes all of a map's entries.
func (v *View) ClearMap(s Slot) {
	c, h := v.head(s, kindMap)
	if h.id == 0 {
		return
	}
	left := 0
	if h.lasting <= fewMembers {
		left = fewMembers + 1
		v.members(h, nil, func(key, _ []byte) bool {
			v.buffer.remove(v.buffer.cell(v.memberKey(h, key)))
			left--
			return left > 0
		})
	}
	if v.buffer.remove(c); left == 0 {
		v.drop(h)
	}
}

// members visits h's live members from a key on: the shard's, under those in the buffer.
func (v *View) members(h head, from []byte, each func(key, value []byte) bool) {
	b, start := v.buffer, v.memberKey(h, from)
	prefix := start[:len(start)-len(from)]
	var own []*cell
	for _, c := range b.cells {
		if bytes.HasPrefix(c.key, prefix) && bytes.Compare(c.key, start) >= 0 {
			own = append(own, c)
		}
	}
	slices.SortFunc(own, func(a, b *cell) int { return bytes.Compare(a.key, b.key) })
	p := b.takePage()
	defer b.givePage(p)
	p.start(start, prefix)
	visit := func(key, value []byte, exists bool) bool {
		value, ok := v.live(value, exists)
		return v.err == nil && (!ok || each(key[len(prefix):], value))
	}
	for limit := fewMembers / 2; !p.done; limit = min(2*limit, 1024) {
		v.shard.enter()
		v.err = v.shard.turn(p, limit)
		if v.shard.leave(); v.err != nil {
			return
		}
		for i := range p.len() {
			key, value := p.cell(i)
			for ; len(own) > 0 && bytes.Compare(own[0].key, key) <= 0; own = own[1:] {
				if c := own[0]; !bytes.Equal(c.key, key) && !visit(c.key, c.value, c.exists) {
					return
				}
			}
			exists := true
			if c := b.find(key); c != nil {
				value, exists = c.value, c.exists
			}
			if !visit(key, value, exists) {
				return
			}
		}
	}
	for _, c := range own {
		if !visit(c.key, c.value, c.exists) {
			return
		}
	}
}

// takePage gives each of several nested loops a page of its own.
func (b *buffer) takePage() (p *page) {
	if n := len(b.pages) - 1; n >= 0 {
		p, b.pages = b.pages[n], b.pages[:n]
		return p
	}
	return new(page)
}

func (b *buffer) givePage(p *page) {
	if cap(p.data) <= 2*pageBytes {
		b.pages = append(b.pages, p)
	}
}
