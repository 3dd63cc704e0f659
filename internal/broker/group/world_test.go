package group_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/batch"
	"github.com/weir/weir/internal/broker/group"
	"github.com/weir/weir/internal/broker/journal"
	jt "github.com/weir/weir/internal/broker/journal/journaltest"
)

const (
	session   = 10 * time.Second
	rebalance = time.Minute
	day       = 24 * time.Hour
)

var errDiskFull = errors.New("no space left on device")

// A world is one coordinator with the group "g", and topics of four partitions.
type world struct {
	*testing.T
	c      *group.Coordinator
	log    jt.Log
	topics sync.Map // name to the first byte of its id
	delay  time.Duration
	admit  func() error
}

func story(t *testing.T, name string, tell func(w *world)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := &world{T: t, admit: func() error { return nil }}
			w.topics.Store("orders", byte(1))
			w.topics.Store("users", byte(2))
			w.restart()
			defer func() { w.c.Close() }()
			tell(w)
		})
	})
}

func (w *world) restart() {
	synctest.Wait()
	if w.c != nil {
		w.c.Close()
	}
	w.c = group.New(group.Config{
		Partitions:   1,
		InitialDelay: w.delay,
		Admit:        func(context.Context, string, int64, int16, int32, bool) error { return w.admit() },
		Topic: func(name string) ([16]byte, int32, bool) {
			stored, ok := w.topics.Load(name)
			id, _ := stored.(byte)
			return [16]byte{id}, 4, ok
		},
	})
	jt.Equal(w, w.c.Lead(0, 0, &w.log), nil)
}

// pass moves the fake clock, while the given consumers keep their sessions alive.
func (w *world) pass(d time.Duration, alive ...*consumer) {
	for d > 0 {
		step := d
		for _, c := range alive {
			c.heartbeat()
			step = min(step, c.session/2)
		}
		time.Sleep(step)
		d -= step
	}
	synctest.Wait()
}

func (w *world) want(code int16, err error) { w.Helper(); jt.Want(w, code, err) }

func (w *world) describe() kmsg.DescribeGroupsResponseGroup {
	return jt.Call(w, w.c.DescribeGroups, &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{"g"}, IncludeAuthorizedOperations: true}).Groups[0]
}

func (w *world) fetch(topic string, stable bool) kmsg.OffsetFetchResponseGroupTopicPartition {
	return jt.Call(w, w.c.OffsetFetch, &kmsg.OffsetFetchRequest{Version: 9, RequireStable: stable, Groups: []kmsg.OffsetFetchRequestGroup{
		{Group: "g", Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: topic, Partitions: []int32{0}}}},
	}}).Groups[0].Topics[0].Partitions[0]
}

func (w *world) shows(topic string, offset int64) {
	w.Helper()
	jt.Equal(w, w.fetch(topic, false).Offset, offset)
}

func (w *world) mark(producerID int64, commit bool) int16 {
	done := make(chan error, 1)
	w.c.WriteMarker(0, batch.Marker(producerID, 0, commit, 0, 0), func(err error) { done <- err })
	return journal.Code(<-done)
}

type consumer struct {
	w          *world
	name, id   string
	instance   *string
	version    int16
	generation int32
	session    time.Duration
	protocols  []string
	topic      string
	joined     *kmsg.JoinGroupResponse
}

func (w *world) consumer(name string) *consumer {
	return &consumer{w: w, name: name, version: 9, generation: -1, session: session, protocols: []string{"range"}, topic: "orders"}
}

func (w *world) static(name string) *consumer {
	c := w.consumer(name)
	c.instance = &name
	return c
}

func (c *consumer) joinOnce() int16 {
	req := &kmsg.JoinGroupRequest{
		Version: c.version, Group: "g", MemberID: c.id, InstanceID: c.instance, ProtocolType: "consumer",
		SessionTimeoutMillis: int32(c.session.Milliseconds()), RebalanceTimeoutMillis: int32(rebalance.Milliseconds()),
	}
	for _, name := range c.protocols {
		meta := kmsg.ConsumerMemberMetadata{Version: 3, Topics: []string{c.topic}}
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: meta.AppendTo(nil)})
	}
	coordinator := c.w.c
	c.joined = jt.Call(c.w, func(ctx context.Context, req *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
		return coordinator.JoinGroup(ctx, req, group.Client{ID: c.name, Host: "/127.0.0.1"})
	}, req)
	c.id, c.generation = c.joined.MemberID, c.joined.Generation
	return c.joined.ErrorCode
}

func (c *consumer) join() int16 {
	if code := c.joinOnce(); code != kerr.MemberIDRequired.Code {
		return code
	}
	return c.joinOnce()
}

// sync assigns each member its name, if c leads, and checks that c gets its own.
// All names in a group have one length.
func (c *consumer) sync() int16 {
	req := &kmsg.SyncGroupRequest{Version: 3, Group: "g", MemberID: c.id, InstanceID: c.instance, Generation: c.generation}
	for _, mem := range c.joined.Members {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: mem.MemberID, MemberAssignment: []byte(mem.MemberID[:len(c.name)])})
	}
	resp := jt.Call(c.w, c.w.c.SyncGroup, req)
	if resp.ErrorCode == 0 && string(resp.MemberAssignment) != c.name {
		c.w.Errorf("%s was assigned %q", c.name, resp.MemberAssignment)
	}
	return resp.ErrorCode
}

// form brings consumers into one stable generation. The first one leads.
func (w *world) form(consumers ...*consumer) {
	w.Helper()
	w.want(consumers[0].join(), nil)
	if len(consumers) > 1 {
		var joins []<-chan int16
		for _, c := range consumers[1:] {
			joins = append(joins, jt.Begin(c.join))
		}
		w.want(consumers[0].join(), nil)
		for _, join := range joins {
			w.want(<-join, nil)
		}
	}
	for _, c := range consumers {
		w.want(c.sync(), nil)
	}
}

func (c *consumer) heartbeat() int16 {
	return jt.Call(c.w, c.w.c.Heartbeat, &kmsg.HeartbeatRequest{Version: 4, Group: "g", MemberID: c.id, InstanceID: c.instance, Generation: c.generation}).ErrorCode
}

func (c *consumer) leave() int16 {
	return jt.Call(c.w, c.w.c.LeaveGroup, &kmsg.LeaveGroupRequest{Version: 2, Group: "g", MemberID: c.id}).ErrorCode
}

func (c *consumer) commitRequest(topic string, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{
		Version: c.version, Group: "g", MemberID: c.id, InstanceID: c.instance, Generation: c.generation, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: 7, Metadata: &c.name}}}},
	}
}

func (c *consumer) commit(topic string, offset int64) int16 {
	return jt.Call(c.w, c.w.c.OffsetCommit, c.commitRequest(topic, offset)).Topics[0].Partitions[0].ErrorCode
}

func (c *consumer) txnCommit(producerID, offset int64) int16 {
	return jt.Call(c.w, c.w.c.TxnOffsetCommit, &kmsg.TxnOffsetCommitRequest{
		Version: min(c.version, 5), TransactionalID: "t", ProducerID: producerID,
		Group: "g", MemberID: c.id, InstanceID: c.instance, Generation: c.generation,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "orders", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	}).Topics[0].Partitions[0].ErrorCode
}
