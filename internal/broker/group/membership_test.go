package group_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/group"
	jt "github.com/weir/weir/internal/broker/journal/journaltest"
)

func TestRebalances(t *testing.T) {
	story(t, "a second member makes the first join again", func(w *world) {
		a, b := w.consumer("a"), w.consumer("b")
		w.want(a.joinOnce(), kerr.MemberIDRequired)
		jt.Equal(w, strings.HasPrefix(a.id, "a-"), true)
		w.form(a)
		joining := jt.Begin(b.join)
		w.want(a.heartbeat(), kerr.RebalanceInProgress)
		w.want(a.commit("orders", 5), nil)
		w.want(a.join(), nil)
		w.want(<-joining, nil)
		jt.Equal(w, [3]int{int(b.generation), len(a.joined.Members), len(b.joined.Members)}, [3]int{2, 2, 0})
		w.want(a.commit("orders", 6), kerr.RebalanceInProgress)

		w.log.Hold(true)
		follower, leader := jt.Begin(b.sync), jt.Begin(a.sync)
		jt.Equal(w, len(follower)+len(leader), 0)
		w.log.Hold(false)
		w.want(<-follower, nil)
		w.want(<-leader, nil)
		a.generation--
		w.want(a.heartbeat(), kerr.IllegalGeneration)
	})
	story(t, "an empty group waits while members keep coming", func(w *world) {
		w.delay = 3 * time.Second
		w.restart()
		a, b := w.consumer("a"), w.consumer("b")
		first := jt.Begin(a.join)
		w.pass(2 * time.Second)
		second := jt.Begin(b.join)
		w.pass(3 * time.Second)
		jt.Equal(w, len(first), 0)
		w.pass(time.Second)
		jt.Equal(w, len(first)+len(second), 2)
		jt.Equal(w, len(a.joined.Members), 2)
	})
	story(t, "a follower rebalances the group only with new metadata", func(w *world) {
		a, b := w.consumer("a"), w.consumer("b")
		w.form(a, b)
		w.want(b.join(), nil)
		w.want(a.heartbeat(), nil)
		b.topic = "users"
		jt.Begin(b.join)
		w.want(a.heartbeat(), kerr.RebalanceInProgress)
	})
	story(t, "members vote among the protocols that all have", func(w *world) {
		a, b, c, d := w.consumer("a"), w.consumer("b"), w.consumer("c"), w.consumer("d")
		a.protocols, b.protocols, c.protocols = []string{"range", "sticky"}, []string{"own", "sticky", "range"}, []string{"sticky", "range", "sticky"}
		w.form(a, b, c)
		jt.Equal(w, *a.joined.Protocol, "sticky")
		d.protocols = []string{"own"}
		w.want(d.join(), kerr.InconsistentGroupProtocol)
	})
	story(t, "a silent member is removed, and one that waits is not", func(w *world) {
		a, b, c := w.consumer("a"), w.consumer("b"), w.consumer("c")
		w.form(a, b, c)
		w.pass(session, a, b)
		w.want(c.heartbeat(), kerr.UnknownMemberID)
		joining := jt.Begin(b.join)
		w.pass(rebalance, a)
		w.want(<-joining, nil)
		jt.Equal(w, b.joined.LeaderID, b.id)
		w.want(a.heartbeat(), kerr.UnknownMemberID)
	})
	story(t, "a leader that never assigns is removed", func(w *world) {
		a := w.consumer("a")
		w.want(a.join(), nil)
		w.pass(rebalance, a)
		jt.Equal(w, w.describe().State, "Empty")
	})
	story(t, "an id that is never used holds a rebalance for one session", func(w *world) {
		a, b := w.consumer("a"), w.consumer("b")
		w.form(a)
		w.want(b.joinOnce(), kerr.MemberIDRequired)
		joining := jt.Begin(a.join)
		jt.Equal(w, len(joining), 0)
		w.pass(session)
		jt.Equal(w, len(joining), 1)
		w.want(b.joinOnce(), kerr.UnknownMemberID)
	})
	story(t, "membership survives a restart, and so does leaving", func(w *world) {
		a, b := w.consumer("a"), w.consumer("b")
		b.version = 2
		w.form(a, b)
		w.restart()
		w.want(b.sync(), nil)
		jt.Equal(w, w.describe().Members[1].ClientID, "b")
		jt.Equal(w, w.describe().AuthorizedOperations, 3400)
		w.pass(session, a)
		w.want(a.heartbeat(), kerr.RebalanceInProgress)
		w.want(a.leave(), nil)
		w.want(a.leave(), kerr.UnknownMemberID)
		w.restart()
		jt.Equal(w, w.describe().State, "Empty")
	})
	story(t, "a full disk fails the assignment, and the group forms again", func(w *world) {
		a := w.consumer("a")
		w.want(a.join(), nil)
		w.log.Fail(errDiskFull)
		w.want(a.sync(), kerr.CoordinatorNotAvailable)
		w.log.Fail(nil)
		w.form(a)
		w.want(a.commit("orders", 1), nil)
		w.log.Fail(errDiskFull)
		w.want(a.leave(), kerr.CoordinatorNotAvailable)
		w.log.Fail(nil)
		w.pass(session)
		w.restart()
		jt.Equal(w, w.describe().State, "Empty")
	})
	story(t, "closing sends waiting members elsewhere", func(w *world) {
		a, b := w.consumer("a"), w.consumer("b")
		w.form(a)
		joining := jt.Begin(b.join)
		w.c.Close()
		w.want(<-joining, kerr.NotCoordinator)
		w.want(a.heartbeat(), kerr.NotCoordinator)
		w.want(w.mark(1, true), kerr.NotCoordinator)
	})
	story(t, "joins past a limit are refused", func(w *world) {
		a := w.consumer("a")
		a.session = group.MinSessionTimeout - time.Millisecond
		w.want(a.join(), kerr.InvalidSessionTimeout)
		a.session, a.protocols = session, make([]string, group.MaxProtocols+1)
		w.want(a.join(), kerr.InvalidRequest)
		a.protocols = nil
		w.want(a.join(), kerr.InconsistentGroupProtocol)
		jt.Equal(w, w.describe().State, "Dead")
		for range group.MaxMembers {
			w.want(w.consumer("b").joinOnce(), kerr.MemberIDRequired)
		}
		w.want(w.consumer("b").joinOnce(), kerr.GroupMaxSizeReached)
	})
}

func TestStaticMembers(t *testing.T) {
	story(t, "one that comes back keeps its assignment and fences its old self", func(w *world) {
		a, b, again := w.static("a"), w.static("b"), w.static("b")
		w.form(a, b)
		w.log.Fail(errDiskFull)
		w.want(again.join(), kerr.CoordinatorNotAvailable)
		w.want(b.heartbeat(), nil)
		w.log.Fail(nil)
		w.want(again.join(), nil)
		w.restart()
		w.want(again.sync(), nil)
		w.want(a.heartbeat(), nil)
		w.want(b.heartbeat(), kerr.FencedInstanceID)
		w.want(b.commit("orders", 1), kerr.FencedInstanceID)
	})
	story(t, "a leader that comes back does not assign again", func(w *world) {
		first, second, third := w.static("a"), w.static("a"), w.static("a")
		w.form(first)
		w.want(second.join(), nil)
		jt.Equal(w, second.joined.SkipAssignment && second.joined.LeaderID == second.id, true)
		third.version = 8
		w.want(third.join(), nil)
		jt.Equal(w, third.joined.LeaderID, second.id)
	})
	story(t, "one that misses a rebalance keeps its place until it is removed", func(w *world) {
		a, b := w.static("a"), w.consumer("b")
		a.session = 10 * time.Minute
		w.form(a)
		w.want(b.join(), nil)
		jt.Equal(w, len(b.joined.Members), 2)
		left := jt.Call(w, w.c.LeaveGroup, &kmsg.LeaveGroupRequest{Version: 5, Group: "g", Members: []kmsg.LeaveGroupRequestMember{{InstanceID: new("a")}, {InstanceID: new("z")}}})
		w.want(left.Members[0].ErrorCode, nil)
		w.want(left.Members[1].ErrorCode, kerr.UnknownMemberID)
		w.want(b.heartbeat(), kerr.RebalanceInProgress)
	})
}
