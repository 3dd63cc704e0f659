package controller

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/weir/weir/internal/broker/meta"
	"github.com/weir/weir/internal/disk"
)

// Tick is the time between two calls of [Machine.Tick]. Time that a process is frozen for does not count.
const Tick = 100 * time.Millisecond

const (
	electionTicks = int(time.Second / Tick)
	// session is how long a node may be silent before it is fenced, and out of touch before it stops serving.
	session = int(3 * time.Second / Tick)
	// snapshotAfter is how many bytes of changes are kept before a snapshot replaces them.
	snapshotAfter = 256 << 10
)

// Config is the settings of a controller. None of its functions may call that.
type Config struct {
	Files disk.FS
	Dir   string
	Self  meta.Node
	// Peers is the other nodes that it was told of.
	Peers []int32
	// Vacant says that the node has never had data, so that it may be among the founders of a cluster.
	Vacant bool
	// Begin, if set, is called once Dir has something. Begun says that it was called before, so that an empty Dir is [ErrLost].
	Begin func() error
	Begun bool
	// Send does not wait. It may lose, delay, repeat and reorder messages.
	Send func(to int32, m Message)
	// Applied gets each image before the command that made it is answered. While the node is not live, that may be an old one.
	Applied func(im *meta.Image, live bool)
	// Unfit is for [meta.Register].
	Unfit    func(t *meta.Topic, index int32) bool
	Recorder Recorder // may be nil
	Log      *slog.Logger
}

// Machine is one node's part in the quorum. It has no goroutine, clock or socket, so a simulation can run it. Calls come one at a time.
type Machine struct {
	Config
	node    *raft.RawNode
	store   *store
	members *raftpb.ConfState
	image   *meta.Image // with all that is committed
	applied uint64
	unsaved *raft.Ready // what the disk has not taken
	failure error       // why not
	// Fatal is set once the node cannot go on.
	Fatal error

	shown, live bool // Applied has had the image, and that
	ticks       int
	touched     int // when it last had a leader and a disk
	commands
	watch
}

// NewMachine restores the metadata. A cluster of one has registered its node by the time that it returns.
func NewMachine(config Config) (*Machine, error) {
	s, err := openStore(config.Files, config.Dir, config.Log)
	if err != nil {
		return nil, explain(config.Dir, err)
	}
	m := &Machine{Config: config, store: s, image: new(meta.Image), watch: watch{heard: map[int32]*heard{}}}
	if err := m.restore(); err != nil {
		return nil, errors.Join(explain(config.Dir, err), s.log.Close())
	}
	if m.Tick(); m.failure != nil {
		return nil, errors.Join(m.failure, s.log.Close())
	}
	return m, nil
}

// Close frees the files.
func (m *Machine) Close() error { return m.store.log.Close() }

// Tick does what is due.
func (m *Machine) Tick() {
	if m.ticks++; m.failure == nil {
		m.node.Tick()
	}
	if m.advance(); m.failure == nil && m.inTouch() || len(m.image.Nodes) == 1 {
		m.touched = m.ticks
	}
	m.tickWatch()
	m.tickCommands()
	m.turn()
	if first, _ := m.store.FirstIndex(); m.failure == nil && m.store.sinceSnapshot > snapshotAfter && m.applied >= first {
		if err := m.snapshot(); err != nil {
			m.store.sinceSnapshot = 0
			m.Log.Warn(fmt.Sprintf("the controller could not write a snapshot: %v", err))
		}
	}
}

func (m *Machine) snapshot() error {
	return m.store.compact(m.applied, m.members, m.image.Whole().Encode())
}

// Receive takes another node's message.
func (m *Machine) Receive(from int32, message Message) {
	switch step := message.Raft; {
	case message.Cluster != "" && m.image.ClusterID != "" && message.Cluster != m.image.ClusterID:
		m.meetStranger(from, message.Cluster)
	case message.Beat != nil:
		m.hear(from, message)
	case step.GetTo() != m.Self.Member || nodeOf(step.GetFrom()) != from || m.failure != nil:
	case step.GetType() == raftpb.MsgHeartbeat && step.GetCommit() > m.lastIndex():
		m.Fatal = fmt.Errorf("%s lacks changes that this node has stored before, as an old copy would; start the node with an empty data directory", m.Dir)
	default:
		_ = m.node.Step(step) // Raft refuses what comes from strangers or too late
	}
	m.turn()
}

func (m *Machine) lastIndex() uint64 {
	last, _ := m.store.LastIndex()
	return last
}

func nodeOf(member uint64) int32 { return int32(member >> 32) }

func (m *Machine) leader() uint64 { return m.node.BasicStatus().Lead }

func (m *Machine) leads() bool { return m.leader() == m.Self.Member }

// turn follows each event.
func (m *Machine) turn() {
	for more := true; more; more = m.propose() {
		m.advance()
		registered := m.image.Nodes[m.Self.ID].Process == m.Self.Process
		if live := registered && m.ticks-m.touched <= session; !m.shown && m.image.Number > 0 || live != m.live {
			m.shown, m.live = true, live
			m.Applied(m.image, live)
			m.beat()
		}
		m.conclude()
	}
}

// advance saves, sends and applies what Raft has ready. What the disk refuses is tried again in each later turn.
func (m *Machine) advance() {
	for m.unsaved != nil || m.node.HasReady() {
		if m.unsaved == nil {
			m.unsaved = new(m.node.Ready())
		}
		ready := m.unsaved
		if m.failure = m.finish(ready); m.failure != nil {
			return
		}
		m.node.Advance(*ready)
		m.unsaved = nil
		for _, message := range ready.Messages {
			if m.Send(nodeOf(message.GetTo()), Message{Cluster: m.image.ClusterID, Raft: message}); message.GetType() == raftpb.MsgSnap {
				m.node.ReportSnapshot(message.GetTo(), raft.SnapshotFinish) // if it is lost, the next probe finds out
			}
		}
	}
}

// finish takes from ready what it has done.
func (m *Machine) finish(ready *raft.Ready) error {
	if m.store.saved != ready {
		if err := m.store.save(ready); err != nil {
			return err
		}
		if err := m.load(ready.Snapshot); err != nil {
			return err
		}
	}
	if m.Begin != nil && !m.store.empty() { // before any other node hears of it
		if err := m.Begin(); err != nil {
			return err
		}
		m.Begin = nil
	}
	for _, entry := range ready.CommittedEntries {
		if entry.GetIndex() > m.applied {
			if err := m.apply(entry); err != nil {
				return err
			}
			m.applied = entry.GetIndex()
		}
	}
	// A new member takes only a snapshot that names it, and no restart may forget who votes.
	if _, members, _ := m.store.InitialState(); m.members != nil && members.Equivalent(m.members) != nil {
		return m.snapshot()
	}
	return nil
}

func (m *Machine) apply(entry *raftpb.Entry) error {
	switch {
	case entry.GetType() == raftpb.EntryConfChange:
		change := new(raftpb.ConfChange)
		if err := proto.Unmarshal(entry.GetData(), change); err != nil {
			return err
		}
		m.members = m.node.ApplyConfChange(change)
	case len(entry.GetData()) > 0: // a new leader's first has none
		e, err := meta.DecodeEntry(entry.GetData())
		if err != nil || e.Follows != m.image.Number {
			return err
		}
		for _, change := range e.Changes {
			m.image, m.shown = m.image.Apply(change), false
		}
		m.committed(e.Author)
	}
	return nil
}
