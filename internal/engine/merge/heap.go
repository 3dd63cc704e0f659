package merge

import "container/heap"

// A lane is in at most one heap of each role.
const (
	queued  = iota // by what it has or waits for
	clocked        // by its watermark
)

// place is where a lane is in a heap.
type place struct {
	heap  *laneHeap
	index int
	key   int64
}

// laneHeap orders lanes by a key, then by source and then by ID.
type laneHeap struct {
	role  int
	lanes []*Lane
}

func newHeap(role int) *laneHeap { return &laneHeap{role: role} }

// first returns nil if h is empty.
func (h *laneHeap) first() (_ *Lane, key int64) {
	if len(h.lanes) == 0 {
		return nil, 0
	}
	return h.lanes[0], h.lanes[0].places[h.role].key
}

// put adds l or changes its key, and takes it out of any other heap of the role.
func (h *laneHeap) put(l *Lane, key int64) {
	p := &l.places[h.role]
	if p.heap != h {
		l.leave(h.role)
		p.key = key
		heap.Push(h, l)
	} else if p.key = key; len(h.lanes) > 1 {
		heap.Fix(h, p.index)
	}
}

func (l *Lane) leave(role int) {
	if p := &l.places[role]; p.heap != nil {
		heap.Remove(p.heap, p.index)
	}
}

func (h *laneHeap) Len() int { return len(h.lanes) }

func (h *laneHeap) Less(i, j int) bool {
	a, b := h.lanes[i], h.lanes[j]
	switch ka, kb := a.places[h.role].key, b.places[h.role].key; {
	case ka != kb:
		return ka < kb
	case a.source != b.source:
		return a.source.index < b.source.index
	}
	return a.id < b.id
}

func (h *laneHeap) Swap(i, j int) {
	h.lanes[i], h.lanes[j] = h.lanes[j], h.lanes[i]
	h.lanes[i].places[h.role].index, h.lanes[j].places[h.role].index = i, j
}

func (h *laneHeap) Push(lane any) {
	l := lane.(*Lane)
	l.places[h.role].heap, l.places[h.role].index, h.lanes = h, len(h.lanes), append(h.lanes, l)
}

func (h *laneHeap) Pop() any {
	last := len(h.lanes) - 1
	h.lanes[last].places[h.role].heap = nil
	h.lanes[last], h.lanes = nil, h.lanes[:last]
	return nil
}
