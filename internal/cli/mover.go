package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/weir/weir/internal/kafka"
)

// mover carries out plans, and tells how they get on.
type mover struct {
	admin   *kafka.Admin
	cluster kafka.Cluster // as last seen
	out     *terminal
	told    time.Time
}

// move gives work a cluster that can take changes.
func (f *brokerFlags) move(work func(context.Context, *mover) error) error {
	m := &mover{admin: f.Admin(), out: newTerminal()}
	defer m.admin.Close()
	ctx := context.Background()
	if err := m.look(ctx); err != nil {
		return err
	}
	if slices.ContainsFunc(m.cluster.Nodes, func(n kafka.Node) bool { return n.Rack != "" }) {
		m.out.warn("the nodes are in racks, and the moves take no account of those")
	}
	return work(ctx, m)
}

func (m *mover) look(ctx context.Context) (err error) {
	if m.cluster, err = m.admin.Survey(ctx); err != nil {
		return err
	}
	return m.cluster.Ready()
}

func describePlan(plan kafka.Plan) string {
	copies := 0
	for _, m := range plan.Moves {
		copies += m.Copies()
	}
	words := fmt.Sprintf("%s to change, %s to copy", counted(len(plan.Moves), "partition"), counted(copies, "replica"))
	if len(plan.UnderWay) > 0 {
		words += fmt.Sprintf(", %s under way", counted(len(plan.UnderWay), "move"))
	}
	return words
}

// progress redraws a terminal's line, and otherwise writes one now and then.
func (m *mover) progress(line string) {
	if isTerminal(os.Stderr) {
		m.out.show(line)
	} else if time.Since(m.told) > 5*time.Second {
		m.told = time.Now()
		m.out.say(line)
	}
}

// wait runs something that shows progress, and that the cluster finishes even if it is interrupted.
func (m *mover) wait(ctx context.Context, work func(context.Context) error) error {
	ctx, stop := untilInterrupt(ctx)
	defer stop()
	defer m.out.show("")
	m.told = time.Time{}
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted; the cluster goes on with the moves that have begun, and running this again finishes the job")
	}
	return err
}

func (m *mover) carry(ctx context.Context, plan kafka.Plan) error {
	all := len(plan.Moves) + len(plan.UnderWay)
	if all == 0 {
		return nil
	}
	m.out.say(describePlan(plan))
	return m.wait(ctx, func(ctx context.Context) error {
		return m.admin.Carry(ctx, plan, func(ended int) { m.progress(fmt.Sprintf("moved %d of %d", ended, all)) })
	})
}

func (m *mover) prefer(ctx context.Context) error {
	return m.wait(ctx, func(ctx context.Context) error {
		return m.admin.Prefer(ctx, func(left int) { m.progress("waiting for " + counted(left, "leader") + " to change") })
	})
}

// remove plans anew until the node is empty, since new topics may land on it meanwhile.
func (m *mover) remove(ctx context.Context, id int32) error {
	for {
		if err := m.look(ctx); err != nil {
			return err
		}
		plan, err := m.cluster.Vacate(id)
		if err != nil {
			return err
		}
		if len(plan.Moves)+len(plan.UnderWay) == 0 {
			break
		}
		if err := m.carry(ctx, plan); err != nil {
			return err
		}
	}
	votes, err := m.admin.Unregister(ctx, m.cluster, id)
	if err != nil {
		return err
	}
	if votes {
		m.out.warn(fmt.Sprintf("node %d still votes for the controller; take it out of the quorum before you stop it", id))
	}
	m.out.say(fmt.Sprintf("removed node %d", id))
	return nil
}
