package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/kafka"
)

// member is a consumer's place in its group. It turns assignments into lanes, and
// commits what checkpoints have passed.
type member struct {
	*consumer
	session time.Duration
	listed  func()
	begun   chan struct{} // closed once the consumer has its client
	due     chan struct{}
	refused chan error
	lease   atomic.Pointer[time.Time] // until when the group cannot have dropped the member

	// committing is held from choosing offsets until the broker's answer, so that no
	// commit arrives for a partition that has since been given away.
	committing sync.Mutex
	stop       context.CancelFunc
	committer  sync.WaitGroup
}

func newMember(c *consumer) *member {
	return &member{
		consumer: c, session: cmp.Or(c.config.SessionTimeout, 10*time.Second), listed: sync.OnceFunc(c.lanes.listed),
		begun: make(chan struct{}), due: make(chan struct{}, 1), refused: make(chan error, 1),
	}
}

func (m *member) options() []kgo.Opt {
	options := []kgo.Opt{
		kgo.ConsumerGroup(m.group), kgo.Balancers(kgo.CooperativeStickyBalancer()), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(m.session), kgo.HeartbeatInterval(min(m.session/10, 500*time.Millisecond)),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, added map[string][]int32) {
			if <-m.begun; len(added) == 0 {
				m.listed()
			}
		}),
		kgo.AdjustFetchOffsetsFn(m.assigned), kgo.OnPartitionsRevoked(m.revoked), kgo.OnPartitionsLost(m.lost),
	}
	if m.config.Pattern == "" {
		return append(options, kgo.ConsumeTopics(m.config.Topics...))
	}
	options = append(options, kgo.ConsumeRegex(), kgo.ConsumeTopics(m.config.wholePattern()))
	var own []string
	for _, topic := range m.config.ownTopics(m.env.Outputs) {
		own = append(own, "^"+regexp.QuoteMeta(topic)+"$")
	}
	if len(own) > 0 {
		options = append(options, kgo.ConsumeExcludeTopics(own...))
	}
	return options
}

func (m *member) begin(ctx context.Context) {
	ctx, m.stop = context.WithCancel(ctx)
	m.committer.Go(func() { m.keepCommitting(ctx) })
	if len(m.topics) == 0 { // the client joins only once it has a topic
		m.listed()
	}
	close(m.begun)
}

// assigned may be called again for the same partitions, before any was fetched.
func (m *member) assigned(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	for topic, partitions := range offsets {
		for number, offset := range partitions {
			committed := offset.EpochOffset()
			start := committed
			if committed.Offset < 0 {
				start = kgo.EpochOffset{Epoch: -1, Offset: m.starts[topic][number]}
				partitions[number] = kgo.NewOffset().At(start.Offset)
			}
			p := m.newPartition(address{topic, number}, start.Offset)
			if p.passed, p.committed = start, committed; m.add(p) {
				m.lanes.add(p, nil)
			}
		}
	}
	signal(m.due)
	m.listed()
	return offsets, nil
}

func (m *member) revoked(ctx context.Context, _ *kgo.Client, revoked map[string][]int32) {
	partitions := m.find(func(p *partition) bool { return slices.Contains(revoked[p.topic], p.number) })
	if len(partitions) == 0 {
		return
	}
	// The others wait for these partitions, so a slow sink gets only so long.
	writing, cancel := context.WithTimeout(ctx, min(m.session, closeTime))
	defer cancel()
	m.release(writing, partitions)
	m.committing.Lock()
	defer m.committing.Unlock()
	if err := m.commit(ctx); err != nil && ctx.Err() == nil {
		m.warn("%v; the next reader repeats some records", err)
	}
	m.remove(partitions)
}

func (m *member) lost(ctx context.Context, _ *kgo.Client, _ map[string][]int32) {
	<-m.begun
	partitions := m.find(func(*partition) bool { return true })
	if len(partitions) > 0 && ctx.Err() == nil {
		m.warn("group %q has dropped this process, which joins again; records since the last commit are read again", m.group)
	}
	done, cancel := context.WithCancel(ctx)
	cancel()
	m.release(done, partitions)
	m.committing.Lock()
	defer m.committing.Unlock()
	m.remove(partitions)
}

// confirm returns nil if the group still has the member.
func (m *member) confirm(ctx context.Context) error {
	if lease := m.lease.Load(); lease != nil && time.Now().Before(*lease) {
		return nil
	}
	return connector.Transient(kafka.Refusal("group", m.group, m.renew(ctx), "it may have dropped this process"))
}

// renew sends a heartbeat of its own, since the client does not tell of its ones.
func (m *member) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, m.session)
	defer cancel()
	lease, request := time.Now().Add(m.session/2), kmsg.NewPtrHeartbeatRequest()
	request.Group = m.group
	request.MemberID, request.Generation = m.client.GroupMetadata()
	answer, err := request.RequestWith(ctx, m.admin)
	if err == nil {
		err = kerr.ErrorForCode(answer.ErrorCode)
	}
	if err == nil || errors.Is(err, kerr.RebalanceInProgress) {
		m.lease.Store(&lease)
		return nil
	}
	return err
}

// pass notes that a checkpoint has passed an offset.
func (m *member) pass(p *partition, offset kgo.EpochOffset) {
	defer m.lock()()
	p.passed = offset
	signal(m.due)
}

// commit needs the committing lock.
func (m *member) commit(ctx context.Context) error {
	offsets := map[string]map[int32]kgo.EpochOffset{}
	partitions := m.find(func(p *partition) bool {
		if p.passed.Offset == p.committed.Offset {
			return false
		}
		if offsets[p.topic] == nil {
			offsets[p.topic] = map[int32]kgo.EpochOffset{}
		}
		offsets[p.topic][p.number] = p.passed
		return true
	})
	if len(partitions) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, closeTime)
	defer cancel()
	if err := kafka.Commit(ctx, m.client, offsets); err != nil {
		return fmt.Errorf("cannot commit: %w", kafka.Refusal("group", m.group, err, ""))
	}
	defer m.lock()()
	for _, p := range partitions {
		p.committed = offsets[p.topic][p.number]
	}
	return nil
}

// insist commits until that works, is futile, or ctx is done.
func (m *member) insist(ctx context.Context) error {
	for {
		m.committing.Lock()
		err := m.commit(ctx)
		m.committing.Unlock()
		if err == nil || kafka.Lasting(err) && !kafka.Rebalancing(err) {
			return err
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return err
		}
	}
}

func (m *member) keepCommitting(ctx context.Context) {
	for {
		select {
		case <-m.due:
		case <-ctx.Done():
			return
		}
		if err := m.insist(ctx); err != nil {
			m.refused <- err
			return
		}
	}
}

// leave follows the last checkpoint.
func (m *member) leave() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTime)
	defer cancel()
	m.stop()
	m.committer.Wait()
	err := m.insist(ctx)
	// If this fails, the group finds out at the end of the session.
	if _ = m.client.LeaveGroupContext(ctx); err != nil {
		return fmt.Errorf("%w; the next run repeats what was written since the last commit", err)
	}
	return nil
}
