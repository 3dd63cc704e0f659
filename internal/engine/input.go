package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/engine/exchange"
	"github.com/weir/weir/internal/engine/tracker"
)

// input is a source in one run.
type input struct {
	*source
	label        string // its name among all nodes
	places       map[string]*place
	queue        []*lane // queued lanes, until they are written
	unread       []*lane // queued lanes, until they are read
	listed       bool
	resumes      bool   // its positions are saved here, and read from again
	order, level int    // its index in the merge, if it is ordered, and its priority's
	branch       uint64 // of its records; see origin
	confirmer    connector.Confirmer
	gated        time.Duration

	queueBusy atomic.Int64
}

// weight is 0 for a table, which takes no part in event time or its end, and otherwise 1.
func (in *input) weight() int {
	if in.isTable() {
		return 0
	}
	return 1
}

// lane is one epoch of a lane.
type lane struct {
	input    *input
	id       string
	queued   bool
	rests    bool // it would be queued, but is ordered
	start    []byte
	standing exchange.Place
	read     func() error
	gauge    func() int64
	busy     *atomic.Int64 // how many workers have its batches, or those of its queue

	ctx     context.Context // done when it should be read no further
	stop    context.CancelFunc
	tracker *tracker.Tracker[*job]
	turn    chan struct{} // closed when its earlier epochs are over
	passed  chan struct{} // the gate may have opened

	// The rest is guarded by the sequencer.
	place      *place
	merging    *merging // nil unless it is ordered
	lag        int64
	gatedSince time.Time
	scheduled  bool // it is ready, or its head is in hand
	ended      bool // it issues no more batches
	exhausted  bool // it was read to its end
	dropped    bool // no more of its batches are handed out
	lost       bool
	forget     bool
}

func (l *lane) String() string { return l.input.name + ": lane " + l.id }
