package httpapi

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

var errNoMember = refuse(http.StatusNotFound, "unknown_member", "there is no such member: it left or was evicted, or its node has restarted; join again")

// members are those that joined through this server.
type members struct {
	mu      sync.Mutex
	byID    map[string]*member
	joining int
	present sync.WaitGroup // until each has left its group
}

// add takes a member's place before create makes it.
func (ms *members) add(create func() (*member, error), evict func(*member)) (*member, error) {
	ms.mu.Lock()
	if len(ms.byID)+ms.joining >= mostMembers {
		ms.mu.Unlock()
		return nil, busy("this node has %d members already; have one leave", mostMembers)
	}
	ms.joining++
	ms.mu.Unlock()
	m, err := create()
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if ms.joining--; err != nil {
		return nil, err
	}
	m.eviction = time.AfterFunc(m.timeout, func() { evict(m) })
	ms.byID[m.id] = m
	ms.present.Add(1)
	return m, nil
}

// remove reports whether the member was still there.
func (ms *members) remove(m *member) bool {
	ms.mu.Lock()
	there := ms.byID[m.id] == m
	delete(ms.byID, m.id)
	ms.mu.Unlock()
	if there {
		m.eviction.Stop()
		m.close()
		ms.present.Done()
	}
	return there
}

// removeIfStranded takes the error of a member's request. A client never gets over
// the deletion of its topic, and would hold the partitions of a new one of that name.
func (ms *members) removeIfStranded(m *member, err error) error {
	if !errors.Is(err, kerr.UnknownTopicID) && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return err
	}
	ms.remove(m)
	return refuse(errNoMember.Status, errNoMember.Code, "this member was removed, because one of its topics was deleted; join again")
}

// find ends the reading of a request's parameters.
func (ms *members) find(r *request) (*member, error) {
	id, given := r.text("member")
	if !given {
		r.mistake("member is missing; join gives one")
	}
	if err := r.check(); err != nil {
		return nil, err
	}
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if m := ms.byID[id]; m != nil && m.group == r.PathValue("group") {
		return m, nil
	}
	return nil, errNoMember
}

// close is called once no request is left.
func (ms *members) close() {
	ms.mu.Lock()
	for _, m := range ms.byID {
		go ms.remove(m)
	}
	ms.mu.Unlock()
	ms.present.Wait()
}
