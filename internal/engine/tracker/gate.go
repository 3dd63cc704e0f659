package tracker

import "sync/atomic"

// Gate tells a lane to skip its poll while too many of its batches are pending.
// It counts what the prefix has passed and not acknowledgements, so one stuck
// batch stops the lane however many later ones finish.
type Gate struct {
	ceiling        int64
	issued, passed atomic.Int64
}

// Pending returns the batches issued minus those passed. Both only grow and
// passed is read first, so a race can only make the result too high.
func (g *Gate) Pending() int {
	passed := g.passed.Load()
	return int(g.issued.Load() - passed)
}

// Open reports whether the lane may issue another batch. It takes no lock, and
// may be late but never early.
func (g *Gate) Open() bool { return int64(g.Pending()) < g.ceiling }
