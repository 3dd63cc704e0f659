package kafka

import (
	"errors"
	"fmt"
	"strings"
)

// Verdict says how c is doing, and what to do about it. Moves do not make it unhealthy.
func (c Cluster) Verdict() (words string, healthy bool) {
	if !c.serves() {
		return c.outage(), false
	}
	var facts []string
	if down := c.down(); len(down) > 0 {
		facts = append(facts, nodesAre(down)+" down")
	}
	count := func(state string, test func(Partition) bool) int {
		n := len(c.Where(test))
		if n == 1 {
			facts = append(facts, "1 partition is "+state)
		} else if n > 1 {
			facts = append(facts, fmt.Sprint(n, " partitions are ", state))
		}
		return n
	}
	offline := count("offline", Partition.Offline)
	count("under-replicated", Partition.UnderReplicated)
	if healthy = facts == nil; healthy {
		facts = append(facts, "every node is up", "every replica is in sync")
	}
	count("moving", Partition.Moving)
	switch words = sentence(facts); {
	case healthy:
		return "Healthy: " + words + ".", true
	case offline > 0:
		return "Failing: " + words + ". An offline partition serves nobody until a node that has all its records is back.", false
	case len(c.down()) > 0:
		return "Degraded: " + words + `. Every partition has a leader. Start what is down, or give it up with "weir cluster remove".`, false
	}
	return "Degraded: " + words + ". Every node is up, so the replicas should catch up; if they do not, see the nodes' logs.", false
}

// outage explains a cluster that does not serve.
func (c Cluster) outage() string {
	voters := c.voters()
	heard := without(voters, c.down()...)
	switch {
	case 2*len(heard) > len(voters):
		return fmt.Sprintf("Unsettled: the node at %s is not yet in touch with a controller, though most voters are up. Try again in a few seconds.", c.asked)
	case len(voters) > 0:
		return fmt.Sprintf("No majority: the node at %s hears %d of %d voters, and a controller needs %d. Start %s, or mend the network in between.",
			c.asked, len(heard), len(voters), len(voters)/2+1, nodeList(without(voters, heard...)))
	case c.Partitions == nil:
		return fmt.Sprintf("No cluster yet: the node at %s waits for the others in its --peers. Start them, or see its log.", c.asked)
	}
	return fmt.Sprintf("No controller: none answers the node at %s, so what it knows may be out of date. Check that most voters are up.", c.asked)
}

// Ready returns an error unless c can take changes.
func (c Cluster) Ready() error {
	if c.serves() {
		return nil
	}
	return errors.New(c.outage())
}

// sentence joins items as in "a, b and c".
func sentence(items []string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}

func nodeList(ids []int32) string {
	list := sentence(strings.Fields(strings.Trim(fmt.Sprint(ids), "[]")))
	if len(ids) == 1 {
		return "node " + list
	}
	return "nodes " + list
}

func nodesAre(ids []int32) string {
	if len(ids) == 1 {
		return nodeList(ids) + " is"
	}
	return nodeList(ids) + " are"
}
