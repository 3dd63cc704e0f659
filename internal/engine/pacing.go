package engine

import (
	"context"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/status"
)

// This file is how ordered lanes share memory and open files. All must be at hand at once, and the
// merge may need any of them next. So a lane that has no batch may always poll, and its batches are
// small enough that all lanes' fit. Only what is read beyond that waits for room.

// mostAwake is how many of the lanes that would be queued may be open.
const mostAwake = 128

// laneWeight is about what a lane takes besides its batches, its stack included.
const laneWeight = 16 << 10

// rests lets lanes take turns at being open.
type rests struct {
	awake   chan struct{}      // has an item for each that is
	wanting chan chan struct{} // a lane that waits takes one, rests, and closes it to hand its place over
}

// allowance returns how many bytes l may poll now, or 0.
func (s *sequencer) allowance(l *lane) int {
	defer s.lock()()
	const least, probe = 1 << 10, 4 << 10
	m, pending := s.merger, l.tracker.Gate().Pending()
	r := m.run
	// Decoded records take about four times their bytes.
	size := int(min(max(r.config.Memory/16/int64(max(m.active, 1)), least), int64(r.batchSize)))
	switch {
	case !l.merging.active && pending > 0:
		return 0
	case !l.merging.active: // it may be long until it is needed
		return max(int(min(max(r.config.Memory/16/int64(max(m.lanes, 1)), least), probe)), l.place.progress.leastPoll())
	case pending == 0:
		return max(size, l.place.progress.leastPoll())
	case pending >= s.ceiling:
	case int64(m.active*(pending+1)*size) <= r.config.Memory/64: // a few lanes read ahead however many wait
		return size
	case r.budget.Used()+int64(size+m.lanes*laneWeight) <= r.config.Memory/2:
		return size
	}
	return 0
}

// pacer gets one ordered lane its polls.
type pacer struct {
	run     *Run
	lane    *lane
	resizer connector.Resizer // or nil
	rester  connector.Rester  // or nil
	awake   bool
}

func newPacer(r *Run, l *lane, opened any) *pacer {
	p := &pacer{run: r, lane: l}
	if p.resizer, _ = opened.(connector.Resizer); l.rests {
		p.rester, _ = opened.(connector.Rester)
	}
	return p
}

// await returns the share of the budget that it has taken for a poll.
func (p *pacer) await() (int, error) {
	r, l := p.run, p.lane
	size := r.sequencer.allowance(l)
	for ; size == 0 && l.ctx.Err() == nil; size = r.sequencer.allowance(l) {
		var wanting chan chan struct{}
		if p.awake {
			wanting = r.rests.wanting
		}
		select {
		case <-l.passed:
		case handed := <-wanting:
			p.rester.Rest()
			close(handed)
			p.awake = false
		case <-l.ctx.Done():
		}
	}
	if p.rester != nil && !p.awake {
		p.wakeUp(l.ctx)
	}
	if err := l.ctx.Err(); err != nil {
		return 0, err
	}
	if p.resizer != nil {
		p.resizer.Resize(size)
	}
	r.budget.Resize(0, size)
	return size, nil
}

func (p *pacer) wakeUp(ctx context.Context) {
	rests := &p.run.rests
	select {
	case rests.awake <- struct{}{}:
	default:
		handed := make(chan struct{})
		select {
		case rests.awake <- struct{}{}:
		case rests.wanting <- handed:
			select {
			case <-handed:
			case <-p.run.ctx.Done():
			}
		case <-ctx.Done():
			return
		}
	}
	p.awake = true
}

// end follows the lane's Close.
func (p *pacer) end() {
	if p.awake {
		<-p.run.rests.awake
	}
}

// polled notes what a poll that gave no batch has shown.
func (s *sequencer) polled(l *lane, behind bool) {
	defer s.lock()()
	if !behind {
		l.lag = 0
	}
	if m := l.merging; m != nil {
		if m.polled = status.AtHead; behind {
			m.polled = status.Behind
		}
		s.touch(l)
	}
}
