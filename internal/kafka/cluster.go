package kafka

import (
	"fmt"
	"slices"
)

// Cluster is a cluster as one of its nodes sees it.
type Cluster struct {
	ID string
	// asked is that node's address.
	asked      string
	Controller int32 // or None
	Nodes      []Node
	// Partitions are in order of topic and number. They are nil if the node does not serve clients.
	Partitions []Partition
}

// None stands for a leader or controller that there is not.
const None = -1

// The roles in the quorum that elects the controller.
const (
	voter   = "voter"
	learner = "learner"
)

// Node is a broker, a member of the controller's quorum, or both.
type Node struct {
	ID      int32  `json:"id"`
	Address string `json:"address,omitempty"`
	Rack    string `json:"rack,omitempty"`
	Up      bool   `json:"up"`
	Role    string `json:"role,omitempty"`
	Leads   int    `json:"leads"`
	Keeps   int    `json:"keeps"`
	broker  bool
}

// Place names a partition.
type Place struct {
	Topic string `json:"topic"`
	Index int32  `json:"partition"`
}

func (p Place) String() string { return fmt.Sprintf("partition %d of %q", p.Index, p.Topic) }

// Partition says where one is kept.
type Partition struct {
	Place
	Leader   int32   `json:"leader"`
	Replicas []int32 `json:"replicas"`
	InSync   []int32 `json:"in_sync"`
	// While it moves, Replicas has the old nodes and the new, and Target is what will be left of them.
	Target []int32 `json:"moving_to,omitempty"`
	adding int
}

// Offline reports whether p can be neither read nor written.
func (p Partition) Offline() bool { return p.Leader == None }

// UnderReplicated does not count the copies that a move is still making.
func (p Partition) UnderReplicated() bool {
	return !p.Offline() && len(p.InSync) < len(p.Replicas)-p.adding
}

// Moving reports whether p is on its way to other nodes.
func (p Partition) Moving() bool { return p.Target != nil }

// goal returns the replicas that p has once it does not move.
func (p Partition) goal() []int32 {
	if p.Moving() {
		return p.Target
	}
	return p.Replicas
}

// Where returns the partitions that pass a test, and never nil.
func (c Cluster) Where(test func(Partition) bool) []Partition {
	found := []Partition{}
	for _, p := range c.Partitions {
		if test(p) {
			found = append(found, p)
		}
	}
	return found
}

func (c Cluster) nodes(test func(Node) bool) (ids []int32) {
	for _, n := range c.Nodes {
		if test(n) {
			ids = append(ids, n.ID)
		}
	}
	return ids
}

// serving returns the nodes that can take partitions.
func (c Cluster) serving() []int32 { return c.nodes(func(n Node) bool { return n.Up && n.broker }) }

// down returns the nodes that are.
func (c Cluster) down() []int32 { return c.nodes(func(n Node) bool { return !n.Up }) }

func (c Cluster) voters() []int32 { return c.nodes(func(n Node) bool { return n.Role == voter }) }

func (c Cluster) serves() bool { return c.Controller != None && c.Partitions != nil }

func without(ids []int32, some ...int32) []int32 {
	return slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return slices.Contains(some, id) })
}
