package state

// isLarge reports whether an entry gets a slab to itself.
func (t *table) isLarge(size int) bool { return size > t.slabSize/4 }

func (t *table) fits(size int) bool {
	tail := t.slabs[t.tail].data
	return size <= cap(tail)-len(tail) && !t.isLarge(size)
}

func (t *table) allocate(size int) (entry, place) {
	n := t.tail
	switch {
	case t.isLarge(size):
		n = t.addSlab(make([]byte, 0, size))
	case !t.fits(size):
		if t.spare == nil {
			t.spare = make([]byte, 0, t.slabSize)
		}
		n = t.addSlab(t.spare)
		t.tail, t.spare = n, nil
	}
	s := &t.slabs[n]
	offset := len(s.data)
	s.data = s.data[:offset+size]
	return s.data[offset:], placeOf(n, offset)
}

func placeOf(slab uint32, offset int) place {
	return place(slab<<offsetBits | uint32(offset/alignment))
}

func (t *table) addSlab(data []byte) uint32 {
	n := uint32(len(t.slabs))
	if last := len(t.unused) - 1; last >= 0 {
		n, t.unused = t.unused[last], t.unused[:last]
	} else {
		t.slabs = append(t.slabs, slab{})
	}
	t.slabs[n] = slab{data: data}
	t.queue = append(t.queue, n)
	t.size += int64(cap(data))
	return n
}

// evict makes room for size more bytes. Its work is bounded, so the table outgrows its limit
// while it is mostly pinned, and shrinks again afterwards.
func (t *table) evict(size int) {
	need := int64(max(size, t.slabSize))
	for work := 8 * need; work > 0 && t.size+need > t.limit && len(t.queue) > 0; {
		if slabs := t.size - 8*int64(len(t.index)); t.changedSize+t.frozenSize > slabs/8*7 {
			return
		}
		n := t.queue[0]
		t.queue = t.queue[1:]
		work -= int64(cap(t.slabs[n].data))
		t.giveUp(n, t.size <= t.limit+int64(t.slabSize) && work > 4*need)
	}
}

// giveUp empties a slab. With mercy it keeps the entries that were read again.
func (t *table) giveUp(n uint32, mercy bool) {
	if n == t.tail {
		t.tail = 0
	}
	data, mask := t.slabs[n].data, len(t.index)-1
	for offset := 0; offset < len(data); {
		e := entry(data[offset:])
		slot := uint64(e.hash())<<32 | uint64(placeOf(n, offset))
		if offset += e.size(); e.is(replaced) {
			continue
		}
		i := int(e.hash()) & mask
		for t.index[i] != slot {
			i = (i + 1) & mask
		}
		if !t.pinned(e) && (!mercy || !e.is(reread)) {
			t.unlink(i)
			continue
		}
		if e[0] &^= reread; t.isLarge(e.size()) {
			t.queue = append(t.queue, n)
			return
		}
		moved, p := t.allocate(e.size())
		copy(moved, e[:e.size()])
		t.index[i] = slot&^(1<<32-1) | uint64(p)
		if e.is(changed) {
			t.slabs[p>>offsetBits].changed = true
		}
	}
	t.size -= int64(cap(data))
	t.slabs[n], t.unused = slab{}, append(t.unused, n)
	if cap(data) == t.slabSize {
		t.spare = data[:0]
	}
}
