package group

import (
	"bytes"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/broker/journal"
)

const consumerProtocol = "consumer"

type membership struct {
	phase        phase
	since        int64 // Unix milliseconds
	generation   int32
	protocolType string
	protocol     string
	leader       *member
	members      []*member // in the order they came
	byID         map[string]*member
	byInstance   map[string]*member
	// offered counts the members that offer each protocol.
	offered map[string]int
	// invited holds the ids given out with MEMBER_ID_REQUIRED, until they are used.
	invited map[string]*journal.Timer

	// deadline ends the wait for joins, and then the wait for syncs.
	deadline journal.Timer
	// gathering is set during the initial delay, and grew if a member came in
	// its latest stretch.
	gathering, grew bool
}

func newMembership() membership {
	return membership{
		phase:      empty,
		byID:       map[string]*member{},
		byInstance: map[string]*member{},
		offered:    map[string]int{},
		invited:    map[string]*journal.Timer{},
	}
}

type protocol struct {
	name     string
	metadata []byte
}

// terms are what a member joins with.
type terms struct {
	client                           Client
	sessionTimeout, rebalanceTimeout time.Duration
	protocols                        []protocol // by preference, each name once
}

type member struct {
	id       string
	instance *string // nil unless the member is static
	terms
	assignment []byte

	// onJoin and onSync answer the request that the member waits in.
	onJoin   func(kmsg.JoinGroupResponse, error)
	onSync   func(kmsg.SyncGroupResponse, error)
	owesSync bool
	session  journal.Timer
}

func (t terms) metadata(name string) []byte {
	for _, p := range t.protocols {
		if p.name == name {
			return p.metadata
		}
	}
	return nil
}

func (t terms) sameProtocols(other terms) bool {
	return slices.EqualFunc(t.protocols, other.protocols, func(a, b protocol) bool {
		return a.name == b.name && bytes.Equal(a.metadata, b.metadata)
	})
}

func (mem *member) answerJoin(resp kmsg.JoinGroupResponse, err error) {
	if reply := mem.onJoin; reply != nil {
		mem.onJoin, resp.MemberID = nil, mem.id
		reply(resp, err)
	}
}

func (mem *member) answerSync(resp kmsg.SyncGroupResponse, err error) {
	if reply := mem.onSync; reply != nil {
		mem.onSync = nil
		reply(resp, err)
	}
}

// dismiss fails whatever request the member waits in.
func (mem *member) dismiss(err error) {
	mem.answerJoin(kmsg.JoinGroupResponse{}, err)
	mem.answerSync(kmsg.SyncGroupResponse{}, err)
}

func (g *membership) add(mem *member) {
	g.members = append(g.members, mem)
	g.byID[mem.id] = mem
	if mem.instance != nil {
		g.byInstance[*mem.instance] = mem
	}
	g.count(mem, 1)
}

func (g *membership) remove(mem *member) {
	g.members = slices.DeleteFunc(g.members, func(other *member) bool { return other == mem })
	delete(g.byID, mem.id)
	if mem.instance != nil {
		delete(g.byInstance, *mem.instance)
	}
	if g.leader == mem {
		g.leader = nil
	}
	g.count(mem, -1)
}

func (g *membership) update(mem *member, id string, t terms) {
	delete(g.byID, mem.id)
	g.count(mem, -1)
	mem.id, mem.terms = id, t
	g.count(mem, 1)
	g.byID[id] = mem
}

func (g *membership) count(mem *member, n int) {
	for _, p := range mem.protocols {
		if g.offered[p.name] += n; g.offered[p.name] == 0 {
			delete(g.offered, p.name)
		}
	}
}

// find returns the member that a request claims to come from.
func (g *membership) find(id string, instance *string) (*member, error) {
	mem := g.byID[id]
	if instance != nil {
		if mem = g.byInstance[*instance]; mem != nil && mem.id != id {
			return nil, kerr.FencedInstanceID
		}
	}
	if mem == nil {
		return nil, kerr.UnknownMemberID
	}
	return mem, nil
}

// A claim is the member and generation that a request names.
type claim struct {
	member     string
	instance   *string
	generation int32
}

func (g *membership) check(c claim) (*member, error) {
	mem, err := g.find(c.member, c.instance)
	if err == nil && c.generation != g.generation {
		return nil, kerr.IllegalGeneration
	}
	return mem, err
}

// favourite returns the first of the protocols that every member offers.
func (g *membership) favourite(protocols []protocol) (string, bool) {
	for _, p := range protocols {
		if g.offered[p.name] == len(g.members) {
			return p.name, true
		}
	}
	return "", false
}

// vote returns the favourite of the most members.
func (g *membership) vote() (winner string) {
	votes := map[string]int{}
	for _, mem := range g.members {
		name, _ := g.favourite(mem.protocols)
		if votes[name]++; votes[name] > votes[winner] {
			winner = name
		}
	}
	return winner
}

func (g *membership) rebalanceTimeout() (longest time.Duration) {
	for _, mem := range g.members {
		longest = max(longest, mem.rebalanceTimeout)
	}
	return longest
}

// subscriptions returns a test of whether a member may be reading a topic.
func (g *membership) subscriptions() func(topic string) bool {
	topics := map[string]bool{}
	for _, mem := range g.members {
		// Every version starts with the fields of the first.
		data := mem.metadata(g.protocol)
		var meta kmsg.ConsumerMemberMetadata
		if g.protocolType != consumerProtocol || len(data) < 2 || meta.ReadFrom(append([]byte{0, 0}, data[2:]...)) != nil {
			return func(string) bool { return true }
		}
		for _, topic := range meta.Topics {
			topics[topic] = true
		}
	}
	return func(topic string) bool { return topics[topic] }
}
