package async

import (
	"fmt"
	"time"

	"github.com/weir/weir/status"
)

// State is a [status.EventState] as a number.
type State uint8

// The states of an event.
const (
	Scheduling State = iota
	ToProcess
	Processing
	ToFinalize
	Finalizing
	Failed
	Done
)

var names = [...]status.EventState{
	status.Scheduling, status.ToProcess, status.Processing, status.ToFinalize, status.Finalizing, status.Failed, status.Done,
}

func legal(from, to State) bool {
	switch to {
	case Failed:
		return from < Failed
	case Done:
		return from == Finalizing || from == Failed
	default:
		return to == from+1
	}
}

// lifecycle moves events from state to state, and keeps count.
type lifecycle struct {
	start   time.Time
	logging bool

	counts [Done + 1]int
	totals [Done][Done + 1]struct {
		count int64
		time  time.Duration
	}
	log []status.Transition
	bug error
}

// progress is an event's place in its lifecycle.
type progress struct {
	sequence uint64
	state    State
	since    time.Duration
}

// move changes nothing, and reports false, if the transition is illegal.
func (l *lifecycle) move(p *progress, to State, now time.Duration) bool {
	from := p.state
	if !legal(from, to) {
		l.report(p, "went from %s to %s", names[from], names[to])
		return false
	}
	now = max(now, p.since) // goroutines read the clock before they get their turn
	l.counts[from]--
	l.counts[to]++
	total := &l.totals[from][to]
	total.count++
	total.time += now - p.since
	if l.logging {
		l.log = append(l.log, status.Transition{Event: p.sequence, From: names[from], To: names[to], Since: l.start.Add(p.since), At: l.start.Add(now)})
	}
	p.state, p.since = to, now
	return true
}

func (l *lifecycle) report(p *progress, format string, args ...any) {
	if l.bug == nil {
		l.bug = fmt.Errorf("this is a bug in Weir: event %d %s", p.sequence, fmt.Sprintf(format, args...))
	}
}

// Bug returns the first illegal transition. The call that asked for it had no effect.
func (l *lifecycle) Bug() error { return l.bug }

// Count returns how many events are in a state before Done.
func (l *lifecycle) Count(state State) int { return l.counts[state] }

// Transitions returns those since its last call, and goes on in the memory of spare.
func (l *lifecycle) Transitions(spare []status.Transition) (log []status.Transition) {
	log, l.log = l.log, spare[:0]
	return log
}

func (l *lifecycle) describe() (s status.AsyncStep) {
	s.Events = map[status.EventState]int{}
	for from := range Done {
		s.Events[names[from]] = l.counts[from]
		for to := range Done + 1 {
			if total := l.totals[from][to]; legal(from, to) {
				s.Transitions = append(s.Transitions, status.TransitionTotal{From: names[from], To: names[to], Count: total.count, Time: total.time})
			}
		}
	}
	return s
}
