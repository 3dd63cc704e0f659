package merge

// A lane is in at most one heap of each role.
const (
	queued  = iota // by what it has or waits for
	clocked        // by its watermark
)

// place is where a lane is in a heap.
type place struct {
	heap  *laneHeap
	index int
}

// laneHeap orders lanes by a key, then by source and then by ID. Package container/heap would take twice as long, for each record.
type laneHeap struct {
	role  int
	lanes []keyed
}

type keyed struct {
	key int64
	*Lane
}

func (a keyed) before(b keyed) bool {
	switch {
	case a.key != b.key:
		return a.key < b.key
	case a.source != b.source:
		return a.source.index < b.source.index
	}
	return a.id < b.id
}

func newHeap(role int) *laneHeap { return &laneHeap{role: role} }

// first returns nil if h is empty.
func (h *laneHeap) first() (_ *Lane, key int64) {
	if len(h.lanes) == 0 {
		return nil, 0
	}
	return h.lanes[0].Lane, h.lanes[0].key
}

// firstBut returns the first lane other than l.
func (h *laneHeap) firstBut(l *Lane) (first keyed, ok bool) {
	for _, e := range h.lanes[:min(len(h.lanes), 3)] {
		if e.Lane != l && (!ok || e.before(first)) {
			first, ok = e, true
		}
	}
	return first, ok
}

// put adds l or changes its key, and takes it out of any other heap of the role.
func (h *laneHeap) put(l *Lane, key int64) {
	p := &l.places[h.role]
	if p.heap != h {
		l.leave(h.role)
		p.heap, p.index, h.lanes = h, len(h.lanes), append(h.lanes, keyed{key, l})
	} else if h.lanes[p.index].key == key {
		return
	}
	h.settle(p.index, keyed{key, l})
}

// settle puts e where it belongs, given that the place i is free.
func (h *laneHeap) settle(i int, e keyed) {
	move := func(from int) {
		h.lanes[i], h.lanes[from].places[h.role].index, i = h.lanes[from], i, from
	}
	for i > 0 && e.before(h.lanes[(i-1)/2]) {
		move((i - 1) / 2)
	}
	for child := 2*i + 1; child < len(h.lanes); child = 2*i + 1 {
		if child+1 < len(h.lanes) && h.lanes[child+1].before(h.lanes[child]) {
			child++
		}
		if !h.lanes[child].before(e) {
			break
		}
		move(child)
	}
	h.lanes[i], e.places[h.role].index = e, i
}

func (l *Lane) leave(role int) {
	p := &l.places[role]
	if h := p.heap; h != nil {
		n := len(h.lanes) - 1
		last := h.lanes[n]
		if h.lanes[n], h.lanes, p.heap = (keyed{}), h.lanes[:n], nil; p.index < n {
			h.settle(p.index, last)
		}
	}
}

func (h *laneHeap) Len() int { return len(h.lanes) }
