package controller

import (
	"errors"
	"fmt"
	"io"
	"log"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/weir/weir/internal/broker/meta"
)

// ErrLost is wrapped by the error for a controller's data that is damaged or missing.
var ErrLost = errors.New("the controller's data")

func explain(dir string, err error) error {
	if isDamage(err) {
		return fmt.Errorf("%w in %s: %w", ErrLost, dir, err)
	}
	return fmt.Errorf("the controller's data in %s: %w", dir, err)
}

func (m *Machine) restore() (err error) {
	if m.Begun && m.store.empty() {
		return errMissing
	}
	if m.lastIndex() == 0 && len(m.Peers) == 0 {
		if !m.Vacant {
			return errors.New("it is missing, although the node has topics; put it back")
		}
		return m.found([]meta.Node{m.Self})
	}
	snapshot, _ := m.store.Snapshot()
	if err := m.load(snapshot); err != nil {
		return err
	}
	m.node, err = raft.NewRawNode(&raft.Config{
		ID: m.Self.Member, Storage: m.store, Applied: m.applied, ElectionTick: electionTicks, HeartbeatTick: 1, MaxSizePerMsg: 1 << 20, MaxInflightMsgs: 256,
		PreVote: true, CheckQuorum: true, StepDownOnRemoval: true, Logger: &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
	})
	if err != nil {
		return err
	}
	if slices.Equal(m.members.GetVoters(), []uint64{m.Self.Member}) { // it wins at once, and so commits all that it has
		m.advance()
		err = m.node.Campaign()
	}
	switch m.advance(); {
	case len(m.Peers) > 0 || m.failure != nil:
	case m.image.Nodes[m.Self.ID].Member != m.Self.Member:
		return errors.New("it is another node's")
	case len(m.image.Nodes) > 1:
		return fmt.Errorf("it is of a cluster with the nodes %v; start with --peers", m.image.NodeIDs())
	}
	return errors.Join(err, m.failure)
}

// found starts the history of a cluster. The other founders get it as a snapshot.
func (m *Machine) found(nodes []meta.Node) error {
	members := new(raftpb.ConfState)
	for _, n := range nodes[:min(len(nodes), mostVoters)] {
		members.Voters = append(members.Voters, n.Member)
	}
	if err := m.store.found(members, meta.Found(nodes).Whole().Encode()); err != nil {
		return err
	}
	return m.restore()
}

func (m *Machine) load(snapshot *raftpb.Snapshot) error {
	if raft.IsEmptySnap(snapshot) {
		return nil
	}
	whole, err := meta.DecodeEntry(snapshot.GetData())
	if err != nil || len(whole.Changes) != 1 {
		return errors.Join(errors.New("a snapshot cannot be read"), err)
	}
	m.image, m.shown = new(meta.Image).Apply(whole.Changes[0]), false
	m.applied, m.members = snapshot.GetMetadata().GetIndex(), snapshot.GetMetadata().GetConfState()
	m.skipped()
	return nil
}
