package engine

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/status"
)

// meter holds a run's counts. They change once a batch, not once a record.
type meter struct {
	inputs []*input
	nodes  []namedNode

	// These go on from one epoch to the next, as the counts do.
	*stopwatches

	mu                          sync.Mutex
	counts                      status.Pipeline
	records                     map[*node]int64
	errors                      map[string]status.Errors
	troubled                    map[string]bool
	started, stopped, committed time.Time
}

type stopwatches struct {
	working, committing stopwatch
	ofNodes             map[*node]*stopwatch // it does not change
}

// The status has so many bad records, and so much of each one's texts.
const badRecordsKept, badRecordSize = 20, 4 << 10

func newMeter(r *Run) *meter {
	m := &meter{
		inputs: r.inputs, nodes: r.graph.nodes(), stopwatches: &stopwatches{ofNodes: map[*node]*stopwatch{}},
		records: map[*node]int64{}, errors: map[string]status.Errors{}, troubled: map[string]bool{}, started: time.Now(), committed: time.Now(),
	}
	m.counts = status.Pipeline{Name: r.config.Name, Phase: status.Starting, Workers: r.config.Workers, BudgetLimit: r.config.Memory}
	for _, n := range m.nodes {
		m.ofNodes[n.node] = new(stopwatch)
	}
	for _, in := range r.inputs {
		m.counts.Sources = append(m.counts.Sources, status.Source{Name: in.name})
		m.errors[in.label] = status.Errors{Step: in.label}
	}
	for _, s := range r.graph.steps {
		m.errors[s.Name] = status.Errors{Step: s.Name}
	}
	m.errors[DecodeStep] = status.Errors{Step: DecodeStep}
	for _, s := range r.graph.sinks {
		m.counts.Sinks = append(m.counts.Sinks, status.Sink{Name: s.name})
	}
	if e := r.epoch; e != nil && e.Before != nil {
		before, _ := e.Before.meter.snapshot()
		for _, counts := range before.Errors {
			counts.Failing = 0
			m.errors[counts.Step] = counts
		}
		for i, n := range m.nodes {
			m.records[n.out] = before.Nodes[i].Records
		}
		m.counts, m.stopwatches, e.Before = before, e.Before.meter.stopwatches, nil
		m.counts.Phase, m.counts.Errors, m.counts.Nodes = status.Starting, nil, nil
	}
	return m
}

// busy returns the stopwatch of n, which nobody reads if that is not in the graph.
func (m *meter) busy(n *node) *stopwatch { return cmp.Or(m.ofNodes[n], new(stopwatch)) }

func (m *meter) lock() func() {
	m.mu.Lock()
	return m.mu.Unlock
}

func (m *meter) enter(phase status.Phase) {
	defer m.lock()()
	if phase != status.Running || m.counts.Phase == status.Starting {
		m.counts.Phase, m.stopped = phase, time.Now()
	}
}

func (m *meter) resumed() {
	defer m.lock()()
	m.counts.Resumed = true
}

func (m *meter) read(in *input, records, filtered int64, bytes int) {
	defer m.lock()()
	if in != nil {
		s := &m.counts.Sources[slices.Index(m.inputs, in)]
		s.Records += records
		s.Bytes += int64(bytes)
	}
	m.counts.Read += records
	m.counts.Filtered += filtered
}

// passed takes the counts out of probes.
func (m *meter) passed(probes []*probe) {
	defer m.lock()()
	for _, p := range probes {
		if p.records > 0 {
			m.records[p.node] += p.records
			p.records = 0
		}
	}
}

// remember keeps the last of the records that are bad, and not only late.
func (m *meter) remember(records []badRecord) {
	var last []status.BadRecord
	for i := len(records) - 1; i >= 0 && len(last) < badRecordsKept; i-- {
		if l := &records[i].letter; !errors.Is(records[i].cause, errLate) {
			text := head(l.Record, badRecordSize) + head(l.Raw, badRecordSize) + head(l.RawBase64, badRecordSize) // it has one
			last = append(last, status.BadRecord{Time: time.Now(), Step: l.Step, Position: l.Position, Error: head(l.Error, badRecordSize), Record: text})
		}
	}
	slices.Reverse(last)
	defer m.lock()()
	all := slices.Concat(m.counts.BadRecords, last)
	m.counts.BadRecords = all[max(len(all)-badRecordsKept, 0):]
}

func (m *meter) late(records int64) {
	if records > 0 {
		defer m.lock()()
		m.counts.Late += records
	}
}

func (m *meter) wrote(sink int, records int64, bytes int, latency time.Duration) {
	defer m.lock()()
	l, bucket := &m.counts.Latency, 0
	for bucket < len(l.Counts)-1 && latency > status.LatencyBound(bucket) {
		bucket++
	}
	l.Counts[bucket] += records
	l.Seconds += float64(records) * latency.Seconds()
	m.counts.Sinks[sink].Records += records
	m.counts.Sinks[sink].Bytes += int64(bytes)
	m.counts.Written += records
}

// unwrote takes back a record that a sink refused later.
func (m *meter) unwrote(sink string) {
	defer m.lock()()
	i := slices.IndexFunc(m.counts.Sinks, func(s status.Sink) bool { return s.Name == sink })
	if m.counts.Sinks[i].Records > 0 { // or else the last run counted it
		m.counts.Sinks[i].Records--
		m.counts.Written--
	}
}

// rejected counts one more record, and returns the total.
func (m *meter) rejected() int64 {
	defer m.lock()()
	m.counts.Rejected++
	return m.counts.Rejected
}

func (m *meter) failed(step string, kind fault.Kind) {
	defer m.lock()()
	e := m.errors[step]
	if e.Step = step; kind == fault.Transient {
		e.Transient++
	} else {
		e.BadRecords++
	}
	m.errors[step] = e
}

// failing changes the number of a step's calls that are being retried. cause may be nil.
func (m *meter) failing(step string, calls int, cause error) {
	defer m.lock()()
	m.noteFailing(step, calls, cause)
}

func (m *meter) noteFailing(step string, calls int, cause error) {
	e := m.errors[step]
	if e.Step, e.Failing = step, e.Failing+calls; cause != nil {
		e.LastError = head(cause.Error(), badRecordSize)
	}
	m.errors[step] = e
}

// trouble counts as one call that fails, however often it is told of.
func (m *meter) trouble(step string, cause error) {
	defer m.lock()()
	if m.troubled[step] {
		m.noteFailing(step, -1, nil)
	}
	if m.troubled[step] = cause != nil; cause != nil {
		m.noteFailing(step, 1, cause)
	}
}

func (m *meter) checkpointed(committed bool) {
	defer m.lock()()
	if m.committed = time.Now(); committed {
		m.counts.Checkpoints++
	}
}

// gated notes that l's gate has closed or opened.
func (s *sequencer) gated(l *lane, now time.Time, closed bool) {
	defer s.lock()()
	if closed {
		l.gatedSince = now
	} else {
		l.input.gated += now.Sub(l.gatedSince)
		l.gatedSince = time.Time{}
	}
}
