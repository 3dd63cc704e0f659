package group_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/batch"
	"github.com/weir/weir/internal/broker/group"
	jt "github.com/weir/weir/internal/broker/journal/journaltest"
)

func TestOffsets(t *testing.T) {
	story(t, "commits share a write, and show only once durable", func(w *world) {
		tool := w.consumer("note")
		w.log.Hold(true)
		first := jt.Begin(func() int16 { return tool.commit("orders", 1) })
		second := jt.Begin(func() int16 { return tool.commit("orders", 2) })
		_, waiting := w.log.Len()
		jt.Equal(w, waiting, 2)
		w.shows("orders", -1)
		w.log.Step(nil)
		w.log.Step(errDiskFull)
		w.want(<-first, nil)
		w.want(<-second, kerr.CoordinatorNotAvailable)
		for range 2 {
			got := w.fetch("orders", true)
			jt.Equal(w, got.Offset == 1 && got.LeaderEpoch == 7 && *got.Metadata == "note", true)
			all := jt.Call(w, w.c.OffsetFetch, &kmsg.OffsetFetchRequest{Version: 5, Group: "g"})
			jt.Equal(w, all.Topics[0].Topic, "orders")
			w.restart()
		}
	})
	story(t, "bad commits get Kafka's codes", func(w *world) {
		a, tool := w.consumer("a"), w.consumer("tool")
		w.want(tool.commit("nowhere", 1), kerr.UnknownTopicOrPartition)
		w.want(w.consumer(strings.Repeat("x", group.MaxOffsetMetadata+1)).commit("orders", 1), kerr.OffsetMetadataTooLarge)
		a.generation = 3
		w.want(a.commit("orders", 1), kerr.GroupIDNotFound)
		a.version = 8
		w.want(a.commit("orders", 1), kerr.IllegalGeneration)
		w.form(a)
		w.want(tool.commit("orders", 1), kerr.UnknownMemberID)
		w.shows("orders", -1)
		w.c.Close()
		old := jt.Call(w, w.c.OffsetFetch, &kmsg.OffsetFetchRequest{Version: 1, Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "orders", Partitions: []int32{0}}}})
		w.want(old.Topics[0].Partitions[0].ErrorCode, kerr.NotCoordinator)
	})
	story(t, "a new topic does not inherit the offsets of an old one of its name", func(w *world) {
		tool := w.consumer("tool")
		w.want(tool.commit("orders", 9), nil)
		w.want(tool.commit("users", 9), nil)
		w.topics.Store("orders", byte(3))
		w.restart()
		w.shows("orders", -1)

		w.log.Hold(true)
		commit := jt.Begin(func() int16 { return tool.commit("orders", 1) })
		w.topics.Delete("users")
		w.c.TopicsChanged()
		w.pass(time.Millisecond)
		w.log.Hold(false)
		w.want(<-commit, nil)
		w.topics.Store("users", byte(2))
		w.restart()
		w.shows("orders", 1)
		w.shows("users", -1)
	})
	story(t, "offsets expire a week after their last reader", func(w *world) {
		a := w.consumer("a")
		a.session = group.MaxSessionTimeout
		w.form(a)
		w.want(a.commit("orders", 1), nil)
		w.want(a.commit("users", 1), nil)
		w.pass(8*day, a)
		w.shows("users", -1)
		w.want(a.leave(), nil)
		w.pass(3 * day)
		w.restart()
		w.pass(4*day - time.Second)
		w.shows("orders", 1)
		w.pass(time.Hour)
		w.shows("orders", -1)
		w.restart()
		jt.Equal(w, w.describe().State, "Dead")
	})
	story(t, "an old client chooses its retention", func(w *world) {
		req := w.consumer("tool").commitRequest("orders", 1)
		req.Version, req.RetentionTimeMillis = 2, (30 * day).Milliseconds()
		jt.Call(w, w.c.OffsetCommit, req)
		w.restart()
		w.pass(29 * day)
		w.shows("orders", 1)
		w.pass(day)
		w.shows("orders", -1)
	})
	story(t, "only what no member uses can be deleted", func(w *world) {
		a := w.consumer("a")
		w.form(a)
		w.want(a.commit("orders", 1), nil)
		w.want(a.commit("users", 1), nil)
		first := []kmsg.OffsetDeleteRequestTopicPartition{{}}
		deleted := jt.Call(w, w.c.OffsetDelete, &kmsg.OffsetDeleteRequest{Group: "g", Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: "orders", Partitions: first}, {Topic: "users", Partitions: first}}})
		w.want(deleted.Topics[0].Partitions[0].ErrorCode, kerr.GroupSubscribedToTopic)
		w.shows("users", -1)
		list := func(state string) int {
			return len(jt.Call(w, w.c.ListGroups, &kmsg.ListGroupsRequest{Version: 5, StatesFilter: []string{state}}).Groups)
		}
		jt.Equal(w, [2]int{list("stable"), list("Empty")}, [2]int{1, 0})
		remove := func() int16 {
			return jt.Call(w, w.c.DeleteGroups, &kmsg.DeleteGroupsRequest{Groups: []string{"g"}}).Groups[0].ErrorCode
		}
		w.want(remove(), kerr.NonEmptyGroup)
		w.want(a.leave(), nil)
		w.want(remove(), nil)
		w.want(remove(), kerr.GroupIDNotFound)
		w.restart()
		w.shows("orders", -1)
		w.want(jt.Call(w, w.c.DescribeGroups, &kmsg.DescribeGroupsRequest{Version: 6, Groups: []string{"g"}}).Groups[0].ErrorCode, kerr.GroupIDNotFound)
	})
	story(t, "a record of a later release is refused", func(w *world) {
		w.log.Append(batch.Build(batch.NoProducer, []batch.Record{{Key: []byte{0, 3}}}), func(int64, error) {})
		w.pass(0)
		err := w.c.Lead(0, 1, &w.log)
		jt.Equal(w, err != nil && strings.Contains(err.Error(), "unknown version"), true)
	})
}

func TestTransactionalOffsets(t *testing.T) {
	story(t, "they are pending until the marker, also over a restart", func(w *world) {
		a := w.consumer("a")
		w.form(a)
		w.want(a.txnCommit(1, 10), nil)
		w.restart()
		w.shows("orders", -1)
		w.want(w.fetch("orders", true).ErrorCode, kerr.UnstableOffsetCommit)
		w.want(w.mark(1, true), nil)
		w.want(a.txnCommit(1, 20), nil)
		w.want(w.mark(1, false), nil)
		jt.Equal(w, w.fetch("orders", true).Offset, 10)
		w.restart()
		jt.Equal(w, w.fetch("orders", true).Offset, 10)
	})
	story(t, "a later plain commit wins over an earlier transaction", func(w *world) {
		tool := w.consumer("tool")
		w.want(tool.txnCommit(1, 10), nil)
		w.want(tool.commit("orders", 5), nil)
		w.want(w.mark(1, true), nil)
		w.shows("orders", 5)
	})
	story(t, "a marker ends only its own producer's transaction", func(w *world) {
		tool := w.consumer("tool")
		w.want(tool.txnCommit(1, 10), nil)
		w.want(tool.txnCommit(2, 20), nil)
		w.want(w.mark(2, false), nil)
		w.want(w.fetch("orders", true).ErrorCode, kerr.UnstableOffsetCommit)
		w.want(w.mark(1, true), nil)
		w.shows("orders", 10)
	})
	story(t, "a member of an old generation is fenced", func(w *world) {
		a := w.consumer("a")
		w.form(a)
		zombie := *a
		w.form(a)
		w.want(zombie.txnCommit(1, 10), kerr.IllegalGeneration)
		zombie.version = 2
		w.want(zombie.txnCommit(1, 10), nil)
	})
	story(t, "a commit that its marker overtakes opens no transaction", func(w *world) {
		w.admit = func() error {
			w.admit = func() error { return kerr.InvalidTxnState }
			w.want(w.mark(1, false), nil)
			return nil
		}
		w.want(w.consumer("tool").txnCommit(1, 10), kerr.TransactionAbortable)
		w.want(w.fetch("orders", true).ErrorCode, nil)
	})
}
