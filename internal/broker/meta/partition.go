package meta

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// NoLeader is the Leader of a partition that is offline.
const NoLeader = -1

// Partition says where a partition is kept. Its slices never change.
//
// All who are in sync or eligible have every committed record, and no other is elected. That holds for the
// eligible because nothing is committed while fewer than the quorum are in sync.
type Partition struct {
	// Replicas starts with the one that should lead.
	Replicas []int32 `json:"replicas"`
	InSync   []int32 `json:"in_sync"`
	Eligible []int32 `json:"eligible,omitempty"`
	// While it moves, Target is what Replicas will be, and Adding has those that are new.
	Target      []int32 `json:"target,omitempty"`
	Adding      []int32 `json:"adding,omitempty"`
	Leader      int32   `json:"leader"`
	LeaderEpoch int32   `json:"leader_epoch"`
	// Epoch counts all changes.
	Epoch int32 `json:"epoch"`
}

// Goal returns the replicas that p has once it does not move.
func (p *Partition) Goal() []int32 {
	if p.Target != nil {
		return p.Target
	}
	return p.Replicas
}

// Keepers returns those that have every committed record.
func (p *Partition) Keepers() []int32 { return slices.Concat(p.InSync, p.Eligible) }

// Quorum returns how many must be in sync for a record to be committed. As in Kafka, no more are needed than p has.
func (t *Topic) Quorum(p *Partition) int {
	least := usualInSync
	if text, set := t.Configs[minInSync]; set {
		least, _ = strconv.Atoi(strings.TrimSpace(text)) // it was checked
	}
	return min(least, len(p.Replicas)-len(p.Adding))
}

// Without returns a copy of ids that lacks some.
func Without(ids []int32, some ...int32) []int32 {
	return slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return slices.Contains(some, id) })
}

func among(ids, others []int32) []int32 { return Without(ids, Without(ids, others...)...) }

// spread returns the replicas of the nth partition. Leaders take turns, and so do their successors.
func spread(nodes []int32, n, replicas int) []int32 {
	on := []int32{nodes[n%len(nodes)]}
	for r := 1; r < replicas; r++ {
		on = append(on, nodes[(n+1+(n/len(nodes)+r-1)%(len(nodes)-1))%len(nodes)])
	}
	return on
}

// demote takes a node out of sync. It may stay eligible.
func (p *Partition) demote(t *Topic, id int32) {
	if !slices.Contains(p.InSync, id) {
		return
	}
	if p.InSync = Without(p.InSync, id); len(p.InSync) < t.Quorum(p) {
		p.Eligible = append(slices.Clip(p.Eligible), id)
	}
	if p.Leader == id {
		p.Leader, p.LeaderEpoch = NoLeader, p.LeaderEpoch+1
	}
}

// disown is for a node that may lack committed records. The new epoch voids all that it has told the leader.
func (p *Partition) disown(id int32) {
	if slices.Contains(p.Replicas, id) {
		p.InSync, p.Eligible, p.LeaderEpoch = Without(p.InSync, id), Without(p.Eligible, id), p.LeaderEpoch+1
	}
}

// withdraw disowns a node, unless its copy is the best that is left.
func (p *Partition) withdraw(id int32) {
	if len(Without(p.Keepers(), id)) > 0 {
		p.disown(id)
	}
}

func (p *Partition) moveTo(target []int32) {
	old := Without(p.Replicas, p.Adding...)
	p.Target, p.Adding = target, Without(target, old...)
	p.Replicas = slices.Concat(old, p.Adding)
}

// settle draws the consequences of an edit.
func (p *Partition) settle(nodes map[int32]Node, t *Topic) {
	if p.Target != nil && len(Without(p.Target, p.InSync...)) == 0 {
		p.Replicas, p.Leader, p.Target, p.Adding = p.Target, p.Target[0], nil, nil
	}
	if len(Without(p.Keepers(), p.Replicas...)) > 0 {
		p.InSync, p.Eligible = among(p.InSync, p.Replicas), among(p.Eligible, p.Replicas)
	}
	if !slices.Contains(p.InSync, p.Leader) {
		p.Leader = NoLeader
		for _, id := range slices.Concat(among(p.Replicas, p.InSync), among(p.Replicas, p.Eligible)) {
			if !nodes[id].Fenced {
				p.Leader, p.InSync = id, append(Without(p.InSync, id), id)
				break
			}
		}
	}
	if p.InSync, p.Eligible = among(p.Replicas, p.InSync), Without(p.Eligible, p.InSync...); len(p.InSync) >= t.Quorum(p) {
		p.Eligible = nil
	}
}

// edit adds to c what change makes of a partition, if anything. A new leader epoch or epoch that it asks for is kept.
func (c *Change) edit(nodes map[int32]Node, t *Topic, index int32, change func(*Partition)) {
	old := &t.Partitions[index]
	p := *old
	change(&p)
	p.settle(nodes, t)
	switch {
	case p.Leader != old.Leader || p.LeaderEpoch != old.LeaderEpoch || !slices.Equal(p.Replicas, old.Replicas):
		p.LeaderEpoch = old.LeaderEpoch + 1
	case p.Epoch == old.Epoch && slices.Equal(p.InSync, old.InSync) && slices.Equal(p.Eligible, old.Eligible) && slices.Equal(p.Target, old.Target):
		return
	}
	p.Epoch = old.Epoch + 1
	c.Partitions = append(c.Partitions, Placed{Place{t.Name, index}, p})
}

// editAll follows c's changes to nodes.
func (im *Image) editAll(c Change, change func(t *Topic, index int32, p *Partition)) Change {
	nodes := im.nodesAfter(c)
	for _, name := range slices.Sorted(maps.Keys(im.Topics)) {
		t := im.Topics[name]
		for i := range int32(len(t.Partitions)) {
			c.edit(nodes, t, i, func(p *Partition) { change(t, i, p) })
		}
	}
	return c
}

func (im *Image) unfenced(ids []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return im.Nodes[id].Fenced })
}

func (im *Image) checkReplicas(on []int32) error {
	if len(on) == 0 || len(among(im.NodeIDs(), on)) != len(on) {
		return fmt.Errorf("%w: a partition needs different nodes from %v", kerr.InvalidReplicaAssignment, im.NodeIDs())
	}
	return nil
}

// Prefer gives partitions back to their first replicas, where those are in sync.
func Prefer(im *Image) (Change, error) {
	return im.editAll(Change{}, func(_ *Topic, _ int32, p *Partition) {
		if first := p.Replicas[0]; p.Target == nil && slices.Contains(p.InSync, first) && !im.Nodes[first].Fenced {
			p.Leader = first
		}
	}), nil
}

// Move is where a partition is to go. Without a Target, it is to stay where it was.
type Move struct {
	Place
	Target []int32
}

// Reassign starts and cancels moves of different partitions. errs gets the result of each.
func Reassign(moves []Move, errs []error) Command {
	return func(im *Image) (c Change, _ error) {
		for i, m := range moves {
			if errs[i] = im.checkMove(m); errs[i] != nil {
				continue
			}
			c.edit(im.Nodes, im.Topics[m.Topic], m.Index, func(p *Partition) {
				if m.Target != nil {
					p.moveTo(m.Target)
				} else {
					p.Replicas, p.Target, p.Adding = Without(p.Replicas, p.Adding...), nil, nil
				}
			})
		}
		return c, nil
	}
}

func (im *Image) checkMove(m Move) error {
	t := im.Topics[m.Topic]
	if t == nil || m.Index < 0 || int(m.Index) >= len(t.Partitions) {
		return fmt.Errorf("%w: there is no partition %d of %.300q", kerr.UnknownTopicOrPartition, m.Index, m.Topic)
	}
	p := t.Partitions[m.Index]
	dropped := Without(p.Adding, m.Target...)
	switch {
	case m.Target == nil && p.Target == nil:
		return kerr.NoReassignmentInProgress
	case len(among(dropped, p.Keepers())) > 0 && len(Without(p.InSync, dropped...)) < t.Quorum(&p):
		return fmt.Errorf("%w: too few would be in sync without the nodes %v, to which it is moving", kerr.InvalidReplicaAssignment, dropped)
	case m.Target == nil:
		return nil
	}
	return im.checkReplicas(m.Target)
}
