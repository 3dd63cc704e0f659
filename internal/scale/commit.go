package scale

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/engine/checkpoint"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/kafka"
)

// transactionTimeout bounds a commit, and how long readers wait for one that no successor ends.
const transactionTimeout = time.Minute

var errSlowCommit = errors.New("the brokers have not taken it within a minute, as when a partition lacks a leader or replicas")

// Transactions is one run's [checkpoint.Authority] and [engine.Link]. It gathers all that a checkpoint has for
// Kafka, and only then begins a transaction; so one is open for as short a time as can be.
type Transactions struct {
	*encoder
	process *process
	view    view
	own     []int
	topics  map[string]kafka.Topic

	committing sync.Mutex
	ctx        context.Context // the run's
	client     *kgo.Client     // made for the first commit, when the sinks have joined
	closed     bool
	sources    map[string][16]byte // the IDs that this cluster has for the topics of lanes

	mu      sync.Mutex
	limits  map[string]int32 // of batches, by the topic of a sink
	codec   *kgo.CompressionCodec
	pending pending
}

// pending is what the next commit has besides its edits.
type pending struct {
	messages []*kgo.Record
	outputs  []iter.Seq[*kgo.Record]
	// The group's offsets only show progress to Kafka's tools, as the state has it too.
	consumed, lanes []Offset
}

type transactionsKey struct{}

// Sink describes one that writes a topic.
type Sink struct {
	Connection kafka.Connection
	Admin      *kgo.Client
	Topic      string
	BatchLimit int32
	Codec      *kgo.CompressionCodec // or nil, if any will do
}

// Join is for the Open of a sink. It returns nil unless the pipeline has its state in the same cluster, with the same login.
func Join(ctx context.Context, s Sink) (*Transactions, error) {
	t, _ := ctx.Value(transactionsKey{}).(*Transactions)
	if t == nil || t.process.Connection.User != s.Connection.User || t.process.Connection.CertFile != s.Connection.CertFile {
		return nil, nil
	}
	theirs, err := kadm.NewClient(s.Admin).BrokerMetadata(ctx)
	if err != nil {
		return nil, classify(err)
	}
	ours, err := kadm.NewClient(t.process.admin).BrokerMetadata(ctx)
	if err != nil || ours.Cluster != theirs.Cluster || !slices.ContainsFunc(ours.Brokers, func(b kgo.BrokerMetadata) bool {
		return slices.ContainsFunc(theirs.Brokers, func(c kgo.BrokerMetadata) bool { return b.Host == c.Host && b.Port == c.Port })
	}) { // two clusters may have been formatted with one ID
		return nil, classify(err)
	}
	defer t.lock()()
	if s.Codec != nil && t.codec != nil && *s.Codec != *t.codec { // a producer has only one
		return nil, nil
	}
	t.limits[s.Topic], t.codec = s.BatchLimit, cmp.Or(t.codec, s.Codec)
	return t, nil
}

// Write has the next commit produce records.
func (t *Transactions) Write(records iter.Seq[*kgo.Record]) {
	defer t.lock()()
	t.pending.outputs = append(t.pending.outputs, records)
}

func (t *Transactions) lock() func() {
	t.mu.Lock()
	return t.mu.Unlock
}

func (t *Transactions) open(ctx context.Context, _ int64) (checkpoint.Authority, error) {
	t.ctx = ctx
	return t, nil
}

// Restore returns what stays on this machine.
func (t *Transactions) Restore() (map[checkpoint.Key][]byte, error) { return t.process.cache.restore() }

// Commit saves the changes on this machine, and the edits in Kafka.
func (t *Transactions) Commit(local checkpoint.Changes, edits ...*checkpoint.Edits) error {
	t.committing.Lock()
	defer t.committing.Unlock()
	if t.closed {
		return errors.New("the run has ended")
	}
	// A local sink goes back to what it has saved, so that must never be less than Kafka has passed.
	if len(local) > 0 {
		if err := t.process.cache.commit(func(*label) {}, local); err != nil {
			return err
		}
	}
	t.mu.Lock()
	p := t.pending
	t.pending = pending{}
	t.mu.Unlock()
	if len(p.messages)+len(p.outputs) == 0 && !slices.ContainsFunc(edits, func(e *checkpoint.Edits) bool { return !e.Empty() }) {
		return nil
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(t.ctx, transactionTimeout)
	defer cancel()
	ends, index, err := t.transact(ctx, p, edits)
	if err != nil {
		return t.fail(err)
	}
	t.process.trimmer.note(p.consumed)
	return t.process.cache.commit(func(l *label) {
		for _, partition := range t.own {
			l.Copies[partition] = copied{max(l.Copies[partition].Offset, ends[partition]), began}
		}
	}, nil, append(slices.Clip(edits), index)...)
}

func (t *Transactions) transact(ctx context.Context, p pending, edits []*checkpoint.Edits) (ends []int64, index *checkpoint.Edits, err error) {
	if t.client == nil {
		t.client, err = t.process.producer(t.ctx, t.limits, t.codec, kgo.TransactionalID(t.process.transactional(t.own[0])), kgo.TransactionTimeout(transactionTimeout))
	}
	var id int64
	var epoch int16
	if err == nil {
		id, epoch, err = t.client.ProducerID(ctx)
	}
	if err == nil {
		err = t.client.BeginTransaction()
	}
	if err == nil {
		err = t.commitOffsets(ctx, id, epoch, p)
	}
	if err != nil {
		return nil, nil, err
	}
	s, produced := newShipment(ctx, t.client, t.topic, t.partitions), false
	add := func(r *kgo.Record) { s.add(r); produced = true }
	if index, err = t.encode(edits, add); err != nil {
		return nil, nil, fault.Mark(err, fault.Fatal)
	}
	for _, records := range append(p.outputs, slices.Values(p.messages)) {
		for r := range records {
			add(r)
		}
	}
	if !produced { // or the client would not end the transaction
		add(t.record(state.AppendRange(nil, state.NoStep, uint8(t.own[0]), 0), nil))
	}
	if err := s.flush(); err != nil {
		return nil, nil, err
	}
	// The client takes a new epoch by itself if a broker has forgotten it. That aborts what came before, with the fence.
	if idNow, epochNow, err := t.client.ProducerID(ctx); err != nil || idNow != id || epochNow != epoch {
		return nil, nil, cmp.Or[error](err, kerr.InvalidProducerEpoch)
	}
	return s.ends, index, t.client.EndTransaction(ctx, kgo.TryCommit)
}

// fail returns the error of a commit that may have happened. Only what no reload can mend stops the process.
func (t *Transactions) fail(err error) error {
	t.closed = true
	if t.client != nil { // so that readers need not wait
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), 500*time.Millisecond)
		defer cancel()
		if t.client.AbortBufferedRecords(ctx) == nil {
			_ = t.client.EndTransaction(ctx, kgo.TryAbort) // or else the next owner does it
		}
	}
	if t.ctx.Err() != nil {
		return context.Cause(t.ctx)
	} else if errors.Is(err, context.DeadlineExceeded) {
		err = errSlowCommit
	}
	lasting := func(code error) bool { return errors.Is(err, code) }
	if err = fmt.Errorf("a commit to Kafka failed: %w", err); fault.KindOf(err, fault.Transient) == fault.Fatal || slices.ContainsFunc([]error{
		kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed, kerr.ClusterAuthorizationFailed,
		kerr.SaslAuthenticationFailed, kerr.InvalidTransactionTimeout, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord,
	}, lasting) {
		return fault.Mark(err, fault.Fatal)
	}
	return fault.Mark(fmt.Errorf("%w; %w", err, errReload), fault.Fatal)
}

// Close may be called again.
func (t *Transactions) Close() error {
	t.committing.Lock()
	defer t.committing.Unlock()
	if t.closed = true; t.client != nil {
		t.client.Close()
		t.client = nil
	}
	return nil
}
