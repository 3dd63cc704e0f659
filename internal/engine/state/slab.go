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
	if n >= manySlabs && t.slabSize < largestSlab {
		t.slabSize, t.spare = largestSlab, nil
	}
	t.slabs[n] = slab{data: data}
	t.queue = append(t.queue, n)
	t.size += int64(cap(data))
	return n
}

// evict makes room for need more bytes. Its work is bounded, so the table outgrows its limit
// while it is mostly pinned.
func (t *table) evict(need int64) {
	for work := 8 * need; work > 0 && t.size+need > t.limit && !t.isMostlyPinned(); {
		work -= int64(cap(t.slabs[t.queue[0]].data))
		var spared byte
		if t.size <= t.limit+int64(t.slabSize) && work > 4*need {
			spared = reread
		}
		t.giveUp(spared)
	}
	for work := 4; work > 0 && t.isMostlyDead(); work-- {
		t.giveUp(present | reread)
	}
}

// isMostlyDead reports whether the table is mostly cells that are gone, as those of closed windows. It
// then reuses their room even below its limit, so that its size follows that of the state.
func (t *table) isMostlyDead() bool {
	const least = 1 << 20
	return t.size-8*int64(len(t.index)) > 2*(t.presentSize+t.changedSize+t.frozenSize)+least
}

// shrink follows a commit, which has unpinned entries.
func (t *table) shrink() {
	for left := len(t.queue); left > 0 && t.size > t.limit+int64(t.slabSize) && !t.isMostlyPinned(); left-- {
		t.giveUp(0)
	}
}

func (t *table) isMostlyPinned() bool {
	return t.changedSize+t.frozenSize >= (t.size-8*int64(len(t.index)))/8*7
}

// giveUp empties the oldest slab. It keeps the entries that are pinned, or have one of the flags.
func (t *table) giveUp(spared byte) {
	n := t.queue[0]
	t.moves++
	if t.queue = t.queue[1:]; n == t.tail {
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
		if !t.pinned(e) && !e.is(spared) {
			t.weigh(e, -1)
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
