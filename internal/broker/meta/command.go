package meta

import (
	"encoding/base64"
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

// Register notes a node's start. Its partitions get a new leader epoch, because
// records that it had not synced may be gone.
func Register(id int32, disk ID) Command {
	cluster := NewID()
	return func(im *Image) (Change, error) {
		c := Change{Nodes: []Node{{id, disk, im.Nodes[id].Epoch + 1}}}
		if im.ClusterID == "" {
			c.ClusterID = base64.RawURLEncoding.EncodeToString(cluster[:])
		}
		for _, t := range im.Topics {
			led := *t
			led.Partitions = slices.Clone(t.Partitions)
			for i := range led.Partitions {
				if p := &led.Partitions[i]; p.Leader == id {
					p.LeaderEpoch++
				}
			}
			c.Topics = append(c.Topics, &led)
		}
		return c, nil
	}
}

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

// NewTopic describes a topic to create. Assignment, if set, gives each partition's
// replicas in place of the two counts.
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
		if n.Assignment != nil {
			n.Partitions, n.Replicas = int32(len(n.Assignment)), int16(len(n.Assignment[0]))
		} else if n.Replicas < 1 || int(n.Replicas) > len(im.Nodes) {
			return Change{}, fmt.Errorf("%w: %d replicas were asked for, and the cluster has %d nodes", kerr.InvalidReplicationFactor, n.Replicas, len(im.Nodes))
		}
		return im.grow(Topic{Name: n.Name, ID: id, Configs: n.Configs}, n.Partitions, int(n.Replicas), n.Assignment)
	}
}

// GrowTopic adds partitions. assignment, if set, gives the replicas of the new ones.
func GrowTopic(name string, partitions int32, assignment [][]int32) Command {
	return changeTopic(name, func(im *Image, t Topic) (Change, error) {
		return im.grow(t, partitions, len(t.Partitions[0].Replicas), assignment)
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
	nodes := slices.Sorted(maps.Keys(im.Nodes))
	t.Partitions = slices.Clip(t.Partitions)
	for i := range added {
		var on []int32
		if assignment != nil {
			on = assignment[i]
		} else {
			for r := range replicas {
				on = append(on, nodes[(total+i+r)%len(nodes)])
			}
		}
		known := slices.DeleteFunc(slices.Clone(nodes), func(id int32) bool { return !slices.Contains(on, id) })
		if len(on) == 0 || len(on) != replicas || len(known) != len(on) {
			return Change{}, fmt.Errorf("%w: each partition needs the same number of different nodes from %v", kerr.InvalidReplicaAssignment, nodes)
		}
		t.Partitions = append(t.Partitions, Partition{Replicas: on, InSync: on, Leader: on[0]})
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
	return changeTopic(name, func(_ *Image, t Topic) (Change, error) {
		configs := map[string]string{}
		maps.Copy(configs, t.Configs)
		if err := edit(configs); err != nil {
			return Change{}, err
		}
		t.Configs = configs
		_, err := ParseSettings(configs)
		return Change{Topics: []*Topic{&t}}, err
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
