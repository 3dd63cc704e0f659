package meta

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Command decides how an image changes, or why it does not.
type Command func(*Image) (Change, error)

// The topics in which the coordinators keep their state.
const (
	OffsetsTopic      = "__consumer_offsets"
	TransactionsTopic = "__transaction_state"
)

// Internal reports whether only the cluster itself may change a topic.
func Internal(topic string) bool { return topic == OffsetsTopic || topic == TransactionsTopic }

// The most partitions in a topic, and in a cluster.
const (
	MostPartitions = 10_000
	mostInCluster  = 100_000
)

// ReserveProducerIDs takes the count ids below the change's NextProducerID.
func ReserveProducerIDs(count int64) Command {
	return func(im *Image) (Change, error) { return Change{NextProducerID: im.NextProducerID + count}, nil }
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// CheckName applies Kafka's rules for a topic's name.
func CheckName(name string) error {
	if !topicName.MatchString(name) || name == "." || name == ".." {
		return fmt.Errorf("%w: %.300q is no topic name; use 1 to 249 of a-z, A-Z, 0-9, '.', '_' and '-'", kerr.InvalidTopicException, name)
	}
	return nil
}

// DefaultReplicas stands for 3, or as many as there are nodes if that is less.
const DefaultReplicas = -1

const usualReplicas = 3

// Replicas returns what [DefaultReplicas] comes to.
func (im *Image) Replicas() int16 { return int16(min(len(im.Nodes), usualReplicas)) }

// NewTopic describes a topic to create. Assignment, if set, gives each partition's
// replicas in place of the two counts. Replicas may be [DefaultReplicas].
type NewTopic struct {
	Name       string
	Partitions int32
	Replicas   int16
	Assignment [][]int32
	Configs    map[string]string
}

// CreateTopic makes a topic.
func CreateTopic(n NewTopic) Command {
	id, dotless := NewID(), strings.NewReplacer(".", "_").Replace
	return func(im *Image) (Change, error) {
		if err := CheckName(n.Name); err != nil {
			return Change{}, err
		}
		if im.Topics[n.Name] != nil {
			return Change{}, fmt.Errorf("%w: the topic %q exists already", kerr.TopicAlreadyExists, n.Name)
		}
		for other := range im.Topics {
			if len(other) == len(n.Name) && dotless(other) == dotless(n.Name) {
				return Change{}, fmt.Errorf("%w: %q differs from the topic %q only in '.' and '_'", kerr.InvalidTopicException, n.Name, other)
			}
		}
		if _, err := ParseSettings(n.Configs); err != nil {
			return Change{}, err
		}
		n, t := n, Topic{Name: n.Name, ID: id, Configs: n.Configs}
		switch {
		case n.Assignment != nil:
			n.Partitions, n.Replicas = int32(len(n.Assignment)), int16(len(n.Assignment[0]))
		case n.Replicas == DefaultReplicas:
			n.Replicas, t.Spreads = im.Replicas(), true
		case n.Replicas < 1 || int(n.Replicas) > len(im.Nodes):
			return Change{}, fmt.Errorf("%w: %d replicas were asked for, and the cluster has %d nodes", kerr.InvalidReplicationFactor, n.Replicas, len(im.Nodes))
		}
		return im.grow(t, n.Partitions, int(n.Replicas), n.Assignment)
	}
}

// GrowTopic adds partitions, and starts a generation. assignment, if set, gives the replicas of the new ones.
func GrowTopic(name string, partitions int32, assignment [][]int32) Command {
	return changeTopic(name, func(im *Image, t Topic) (Change, error) {
		g := Growth{Number: im.Number + 1, Ends: slices.Repeat([]int64{-1}, len(t.Partitions))}
		t.Partitions = slices.Clone(t.Partitions)
		for i := range t.Partitions {
			p := &t.Partitions[i]
			p.LeaderEpoch, p.Epoch = p.LeaderEpoch+1, p.Epoch+1
			g.Epochs = append(g.Epochs, p.LeaderEpoch)
		}
		t.Growths = append(slices.Clip(t.Growths), g)
		return im.grow(t, partitions, len(t.Partitions[0].Goal()), assignment)
	})
}

func (im *Image) grow(t Topic, partitions int32, replicas int, assignment [][]int32) (Change, error) {
	total, added := 0, int(partitions)-len(t.Partitions)
	for _, other := range im.Topics {
		total += len(other.Partitions)
	}
	switch {
	case added < 1:
		return Change{}, fmt.Errorf("%w: the topic %q needs more than %d partitions", kerr.InvalidPartitions, t.Name, len(t.Partitions))
	case partitions > MostPartitions || total+added > mostInCluster:
		return Change{}, fmt.Errorf("%w: the limits are %d partitions in a topic and %d in all", kerr.PolicyViolation, MostPartitions, mostInCluster)
	case assignment != nil && len(assignment) != added:
		return Change{}, fmt.Errorf("%w: it is for %d partitions, and not %d", kerr.InvalidReplicaAssignment, len(assignment), added)
	}
	nodes := im.NodeIDs()
	if up := im.unfenced(nodes); len(up) >= replicas {
		nodes = up
	}
	t.Partitions = slices.Clip(t.Partitions)
	for i := range added {
		var on []int32
		if assignment != nil {
			on = assignment[i]
		} else if replicas <= len(nodes) {
			on = spread(nodes, total+i, replicas)
		}
		if err := im.checkReplicas(on); err != nil || len(on) != replicas {
			return Change{}, fmt.Errorf("%w: each partition needs the same number of different nodes from %v", kerr.InvalidReplicaAssignment, im.NodeIDs())
		}
		up := im.unfenced(on)
		if len(up) == 0 {
			return Change{}, fmt.Errorf("%w: none of the nodes %v is up", kerr.InvalidReplicaAssignment, on)
		}
		p := Partition{Replicas: on, InSync: up, Leader: up[0]}
		if len(up) < t.Quorum(&p) { // nothing can be committed without the others
			p.Eligible = Without(on, up...)
		}
		t.Partitions = append(t.Partitions, p)
	}
	return Change{Topics: []*Topic{&t}}, nil
}

// DeleteTopic deletes a topic, if it is still the one with that id.
func DeleteTopic(name string, id ID) Command {
	return changeTopic(name, func(_ *Image, t Topic) (Change, error) {
		if t.ID != id {
			return Change{}, UnknownTopic(name)
		}
		return Change{Deleted: []ID{id}}, nil
	})
}

// ConfigureTopic lets edit change a copy of the configs that a topic has set.
func ConfigureTopic(name string, edit func(configs map[string]string) error) Command {
	return changeTopic(name, func(im *Image, t Topic) (Change, error) {
		configs := map[string]string{}
		maps.Copy(configs, t.Configs)
		if err := edit(configs); err != nil {
			return Change{}, err
		}
		t.Configs = configs
		if _, err := ParseSettings(configs); err != nil {
			return Change{}, err
		}
		c := Change{Topics: []*Topic{&t}}
		for i := range int32(len(t.Partitions)) { // min.insync.replicas bears on who is eligible
			c.edit(im.Nodes, &t, i, func(*Partition) {})
		}
		return c, nil
	})
}

func changeTopic(name string, change func(*Image, Topic) (Change, error)) Command {
	return func(im *Image) (Change, error) {
		switch t := im.Topics[name]; {
		case t == nil:
			return Change{}, UnknownTopic(name)
		case Internal(name):
			return Change{}, fmt.Errorf("%w: %s is the cluster's own, and cannot be changed", kerr.InvalidRequest, name)
		default:
			return change(im, *t)
		}
	}
}

// UnknownTopic returns the error for a topic that does not exist.
func UnknownTopic(name string) error {
	return fmt.Errorf("%w: there is no topic %.300q", kerr.UnknownTopicOrPartition, name)
}
