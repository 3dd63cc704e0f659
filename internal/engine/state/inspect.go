package state

import (
	"github.com/weir/weir/internal/engine/checkpoint"
)

// This file reads a stopped step's state, for people.

// FirstTimer returns when a step's next timer is due, or math.MaxInt64. If that would take
// long to find, the time is not exact, and none is due before it.
func FirstTimer(store checkpoint.Store, step StepID) (at int64, exact bool, err error) {
	s, err := Open(Options{Store: store, Step: step, Last: Ranges - 1, Memory: 16 << 20})
	if err != nil {
		return 0, false, err
	}
	due, err := s.Due(never, 1)
	if len(due) > 0 {
		return due[0].At, true, err
	}
	return s.NextTimer(), false, err
}

// Named is one of a key's states, or a timer.
type Named struct {
	Name string
	// Kind is "value", "list", "map" or "timer".
	Kind string
	// Members has a value, the items of a list or the entries of a map. More says that it was cut short.
	Members []Member
	More    bool
	// At is a timer's.
	At int64
}

// Member is a value, an item or an entry.
type Member struct {
	Key, Value []byte
	Expires    int64 // or math.MaxInt64
}

// Show returns what a key has that has not expired, with up to limit members of each.
func Show(store checkpoint.Store, step StepID, key []byte, now int64, limit int) (all []Named, err error) {
	keyRange := uint8(Hash(key) >> 56)
	prefix := appendSized(appendPrefix(nil, step, keyRange, areaState), key)
	err = scanPrefix(store, prefix, func(cellKey, value []byte) (_ bool, err error) {
		body, k, expires := splitTrailer(value)
		if k == 0 || k == kindMember || len(cellKey) == len(prefix) {
			return false, errDamaged
		}
		n := Named{Name: string(cellKey[len(prefix)+1:]), Kind: k.String()}
		switch {
		case expires <= now:
			return true, nil
		case k == kindTimer:
			var a alarm
			a, err = parseAlarm(value)
			n.At = a.at
		case k == kindValue:
			n.Members = []Member{{nil, append([]byte{}, body...), expires}}
		default:
			var h head
			if h, err = parseHead(body); err == nil {
				err = n.readMembers(store, appendMemberPrefix(nil, step, keyRange, h.id), k, now, limit)
			}
		}
		if k == kindTimer || len(n.Members) > 0 {
			all = append(all, n)
		}
		return true, err
	})
	return all, err
}

func (n *Named) readMembers(store checkpoint.Store, prefix []byte, k kind, now int64, limit int) error {
	return scanPrefix(store, prefix, func(key, value []byte) (bool, error) {
		body, _, expires := splitTrailer(value)
		if expires <= now {
			return true, nil
		}
		if n.More = len(n.Members) == limit; n.More {
			return false, nil
		}
		m := Member{nil, append([]byte{}, body...), expires}
		if k == kindMap {
			m.Key = append([]byte{}, key[len(prefix):]...)
		}
		n.Members = append(n.Members, m)
		return true, nil
	})
}
