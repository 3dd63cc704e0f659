package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// This file decides where partitions go. A plan starts from where the moves under way will end, so making
// it again adds nothing. A move ends when all its nodes are in sync, so none names a node that is down.

// Move gives a partition other replicas, or the same in another order. The first is to lead.
type Move struct {
	Place
	From []int32 `json:"from"`
	To   []int32 `json:"to"`
}

// Copies returns how many replicas m has to make.
func (m Move) Copies() int { return len(without(m.To, m.From...)) }

// Plan is some moves to start, and those under way that belong to the same end.
type Plan struct{ Moves, UnderWay []Move }

// Balance evens out the replicas and preferred leaders of each topic, and of all together.
// It leaves alone the partitions that are stuck.
func (c Cluster) Balance() Plan {
	l := newLayout(c.Partitions, c.serving())
	l.free(func(p Partition) bool { return !stuck(p, l.nodes) })
	l.level(allReplicas, func(on []int32, from, to int32) bool {
		i := slices.Index(on, from)
		if i < 0 || slices.Contains(on, to) {
			return false
		}
		on[i] = to
		return true
	})
	return l.plan()
}

// Stuck returns the partitions that are offline, or need a node that is down.
func (c Cluster) Stuck() []Partition {
	up := c.serving()
	return c.Where(func(p Partition) bool { return stuck(p, up) })
}

func stuck(p Partition, up []int32) bool { return p.Offline() || len(without(p.goal(), up...)) > 0 }

// Vacate takes all partitions from a node that is to be removed.
func (c Cluster) Vacate(id int32) (Plan, error) {
	l := newLayout(c.Partitions, without(c.serving(), id))
	l.free(func(p Partition) bool { return slices.Contains(p.Replicas, id) })
	if err := c.canSpare(id, l); err != nil {
		return Plan{}, fmt.Errorf("cannot remove node %d: %w", id, err)
	}
	l.resize(func(p Partition) int { return len(p.goal()) })
	return l.plan(), nil
}

func (c Cluster) canSpare(id int32, l *layout) error {
	brokers, voters := c.nodes(func(n Node) bool { return n.broker }), without(c.voters(), id)
	upVoters := without(voters, c.down()...)
	switch {
	case !slices.Contains(brokers, id):
		return fmt.Errorf("the cluster has no such broker, only %s", nodeList(brokers))
	case len(l.nodes) == 0:
		return errors.New("no other node is up")
	case len(voters) > 0 && 2*len(upVoters) <= len(voters):
		return fmt.Errorf("without it the voters have no majority, since %s down; start or remove what is down first", nodesAre(without(voters, upVoters...)))
	}
	if err := l.checkOnline(); err != nil {
		return err
	}
	var wide []string
	for _, r := range l.movable {
		if len(r.on) > len(l.nodes) {
			wide = append(wide, strconv.Quote(r.Topic))
		}
	}
	if wide = slices.Compact(wide); len(wide) > 0 {
		return fmt.Errorf("only %s left and up, which is too few for the replicas of %s; add a node first, or run \"weir topic alter TOPIC --replicas %d\" for each",
			nodesAre(l.nodes), sentence(some(wide)), len(l.nodes))
	}
	return nil
}

// some cuts a long list short.
func some(items []string) []string {
	const most = 10
	if len(items) <= most {
		return items
	}
	return append(items[:most:most], fmt.Sprint(len(items)-most, " more"))
}

// Replicate gives each partition of a topic that many replicas.
func (c Cluster) Replicate(topic string, replicas int) (Plan, error) {
	l := newLayout(c.Partitions, c.serving())
	l.free(func(p Partition) bool { return p.Topic == topic && (len(p.goal()) != replicas || p.Moving()) })
	if len(l.movable) > 0 && replicas > len(l.nodes) {
		return Plan{}, fmt.Errorf("topic %q cannot have %d replicas: each needs a node of its own, and only %s up", topic, replicas, nodesAre(l.nodes))
	}
	if err := l.checkOnline(); err != nil {
		return Plan{}, err
	}
	l.resize(func(Partition) int { return replicas })
	return l.plan(), nil
}

// layout is a plan in the making.
type layout struct {
	nodes         []int32 // that may take partitions
	rows, movable []*row
}

type row struct {
	Partition
	on []int32
}

func newLayout(partitions []Partition, nodes []int32) *layout {
	l := &layout{nodes: nodes}
	for _, p := range partitions {
		l.rows = append(l.rows, &row{p, slices.Clone(p.goal())})
	}
	return l
}

// free says which partitions may move. The others still count as load.
func (l *layout) free(test func(Partition) bool) {
	l.movable = slices.DeleteFunc(slices.Clone(l.rows), func(r *row) bool { return !test(r.Partition) })
}

func (l *layout) checkOnline() error {
	for _, r := range l.movable {
		if r.Offline() {
			return fmt.Errorf("%v is offline, and has no whole copy on a node that is up; bring back %s, or give up its records with \"weir topic delete %s\"",
				r.Place, nodeList(r.Replicas), r.Topic)
		}
	}
	return nil
}

// plan evens out the preferred leaders, which copies nothing, and returns what has changed.
func (l *layout) plan() (plan Plan) {
	l.level(func(on []int32) []int32 { return on[:1] }, func(on []int32, from, to int32) bool {
		i := slices.Index(on, to)
		if on[0] != from || i < 0 {
			return false
		}
		on[0], on[i] = to, from
		return true
	})
	for _, r := range l.movable {
		if !slices.Equal(r.on, r.goal()) {
			plan.Moves = append(plan.Moves, Move{r.Place, r.goal(), r.on})
		} else if r.Moving() {
			plan.UnderWay = append(plan.UnderWay, Move{r.Place, r.Replicas, r.on})
		}
	}
	return plan
}

// load counts what each node has of a topic, or of all.
type load map[int32]int

type tally struct {
	all     load
	ofTopic map[string]load
}

func allReplicas(on []int32) []int32 { return on }

func (l *layout) count(counted func(on []int32) []int32) tally {
	t := tally{load{}, map[string]load{}}
	for _, r := range l.rows {
		if t.ofTopic[r.Topic] == nil {
			t.ofTopic[r.Topic] = load{}
		}
		t.add(r.Topic, 1, counted(r.on)...)
	}
	return t
}

func (t tally) add(topic string, n int, nodes ...int32) {
	for _, id := range nodes {
		t.all[id] += n
		t.ofTopic[topic][id] += n
	}
}

// lightestFirst orders nodes by a load, and then by all that they have.
func (t tally) lightestFirst(by load) func(a, b int32) int {
	return func(a, b int32) int {
		return cmp.Or(cmp.Compare(by[a], by[b]), cmp.Compare(t.all[a], t.all[b]), cmp.Compare(a, b))
	}
}

// handing passes something of a partition from one node to another, if it can.
type handing func(on []int32, from, to int32) bool

// level evens out each topic, and then the whole. It ends because each step makes a topic more even, or
// else the whole and no topic less.
func (l *layout) level(counted func(on []int32) []int32, hand handing) {
	var topics [][]*row
	for i, r := range l.movable {
		if i == 0 || r.Topic != l.movable[i-1].Topic {
			topics = append(topics, nil)
		}
		topics[len(topics)-1] = append(topics[len(topics)-1], r)
	}
	for t, again := l.count(counted), true; again; {
		again = false
		for _, rows := range topics {
			again = t.pour(l.nodes, rows, t.ofTopic[rows[0].Topic], hand) || again
		}
		again = t.pour(l.nodes, l.movable, t.all, hand) || again
	}
}

// pour hands from the nodes with the most of a load to those with at least two less, and reports whether it did.
func (t tally) pour(nodes []int32, rows []*row, by load, hand handing) (poured bool) {
	// Going round, and giving up a pair of nodes once it has failed, keep the searches short.
	next, failed := 0, map[[2]int32]bool{}
	try := func(from, to int32) bool {
		for range rows {
			r := rows[next%len(rows)]
			if next++; t.ofTopic[r.Topic][from] > t.ofTopic[r.Topic][to] && hand(r.on, from, to) {
				t.add(r.Topic, -1, from)
				t.add(r.Topic, 1, to)
				return true
			}
		}
		failed[[2]int32{from, to}] = true
		return false
	}
	step := func() bool {
		nodes := slices.SortedFunc(slices.Values(nodes), t.lightestFirst(by))
		for _, from := range slices.Backward(nodes) {
			for _, to := range nodes {
				if by[from]-by[to] > 1 && !failed[[2]int32{from, to}] && try(from, to) {
					return true
				}
			}
		}
		return false
	}
	for step() {
		poured = true
	}
	return poured
}

// resize gives each movable partition a number of replicas among l's nodes, and keeps those that it can.
func (l *layout) resize(replicas func(Partition) int) {
	t := l.count(allReplicas)
	for _, r := range l.movable {
		t.add(r.Topic, -1, r.on...)
		rank := func(id int32) int {
			held, inSync := slices.Contains(r.on, id), slices.Contains(r.InSync, id)
			return slices.Index([]bool{held && inSync, held, slices.Contains(r.Replicas, id), true}, true)
		}
		lighter := t.lightestFirst(t.ofTopic[r.Topic])
		chosen := slices.SortedFunc(slices.Values(l.nodes), func(a, b int32) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), lighter(a, b)) })[:replicas(r.Partition)]
		r.on = append(without(r.on, without(r.on, chosen...)...), without(chosen, r.on...)...)
		t.add(r.Topic, 1, r.on...)
	}
}
