// Package state is keyed state: a write-back cache over what the authority has committed.
// Times are Unix nanoseconds. It has no goroutine and reads no clock.
//
// A call reads and writes through a [View], which is applied to a [Shard], which is frozen
// into a checkpoint's edits. All three deal in cells, which are stored keys with their values;
// layout.go says what is in them.
package state

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/internal/fault"
)

// Ranges is the number of ranges that keys hash into. It is stored.
const Ranges = 256

// Hash returns a key's hash, which never changes between versions. Its top byte is the key's range.
func Hash(key []byte) uint64 { return xxhash.Sum64(key) }

// StepID stands for a step in saved keys.
type StepID uint16

// A cell's key starts with its step (two bytes), its range and one of these areas, so all
// of a range has one prefix. "Sized" is a length as a uvarint, and then the bytes.
const (
	areaSummary    byte = iota // nothing more → a summary
	areaState                  // sized key, tag, name → a value, a head or a timer, with a trailer
	areaMember                 // a head's id as a uvarint, an item's number or an entry's key → a value with a trailer
	areaTimer                  // time, sized key, name → nothing
	areaUnfinished             // sequence → an async step's input
	areaEnd

	stepSize   = 2
	areaAt     = 3
	prefixSize = 4
)

// Tags keep the names of timers apart from those of slots.
const (
	tagSlot byte = iota
	tagTimer
)

// kind says what a cell holds. A trailer is the time of expiry, if there is one, and then
// a byte with the kind.
type kind byte

const (
	kindValue kind = iota + 1
	kindList
	kindMap
	kindTimer
	kindMember

	hasExpiry = 0x80
)

func (k kind) String() string {
	return [...]string{kindValue: "value", kindList: "list", kindMap: "map", kindTimer: "timer", kindMember: "member"}[k]
}

const never = math.MaxInt64

var errDamaged = fault.Mark(errors.New("the saved keyed state is damaged, or was written by a newer version of Weir"), fault.Fatal)

func appendPrefix(dst []byte, step StepID, keyRange uint8, area byte) []byte {
	return append(dst, byte(step>>8), byte(step), keyRange, area)
}

func rangeOf[K string | []byte](cellKey K) uint8 { return cellKey[areaAt-1] }

func appendSized(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

func appendStateKey(dst []byte, step StepID, keyRange uint8, key []byte, tag byte, name string) []byte {
	return append(append(appendSized(appendPrefix(dst, step, keyRange, areaState), key), tag), name...)
}

func appendMemberPrefix(dst []byte, step StepID, keyRange uint8, id uint64) []byte {
	return binary.AppendUvarint(appendPrefix(dst, step, keyRange, areaMember), id)
}

// appendPrefixEnd appends the least key after all those with the prefix, if there is one.
func appendPrefixEnd(dst, prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return append(append(dst, prefix[:i]...), prefix[i]+1)
		}
	}
	return dst
}

// appendTime writes times so that they sort as bytes.
func appendTime(dst []byte, at int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(at)^1<<63)
}

func readTime(b []byte) int64 { return int64(binary.BigEndian.Uint64(b) ^ 1<<63) }

func appendIndexKey(dst []byte, step StepID, keyRange uint8, t Timer) []byte {
	return append(appendSized(appendTime(appendPrefix(dst, step, keyRange, areaTimer), t.At), t.Key), t.Name...)
}

// parseIndexKey returns a timer that borrows its key.
func parseIndexKey(b []byte) (Timer, error) {
	if len(b) > prefixSize+8 {
		rest := b[prefixSize+8:]
		if size, n := binary.Uvarint(rest); n > 0 && size <= uint64(len(rest)-n) {
			end := n + int(size)
			return Timer{rest[n:end:end], string(rest[end:]), readTime(b[prefixSize:])}, nil
		}
	}
	return Timer{}, errDamaged
}

func appendTrailer(dst []byte, k kind, expires int64) []byte {
	if expires == never {
		return append(dst, byte(k))
	}
	return append(appendTime(dst, expires), byte(k)|hasExpiry)
}

// splitTrailer returns a kind of 0 for a damaged value.
func splitTrailer(value []byte) (body []byte, k kind, expires int64) {
	n := len(value) - 1
	switch {
	case n < 0 || kind(value[n]&^hasExpiry) > kindMember:
	case value[n]&hasExpiry == 0:
		return value[:n:n], kind(value[n]), never
	case n >= 8:
		return value[: n-8 : n-8], kind(value[n] &^ hasExpiry), readTime(value[n-8:])
	}
	return nil, 0, never
}

// head stands for a list or a map, whose members are cells of their own. It expires with the last of them.
type head struct {
	id          uint64 // never used twice in a range, and never 0
	lasting     uint64 // how many members do not expire
	until       int64  // when all the others have
	first, next uint64 // the numbers of a list's items
}

func (h head) append(dst []byte) []byte {
	for _, n := range [...]uint64{h.id, h.lasting, uint64(h.until) ^ 1<<63, h.first, h.next} {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

func parseHead(body []byte) (head, error) {
	var fields [5]uint64
	for i := range fields {
		var n int
		if fields[i], n = binary.Uvarint(body); n <= 0 {
			return head{}, errDamaged
		}
		body = body[n:]
	}
	return head{fields[0], fields[1], int64(fields[2] ^ 1<<63), fields[3], fields[4]}, nil
}

// alarm is a timer's cell. The index has an entry for it at some time up to at, which is
// indexed unless Due moved the entry while a call was changing the timer. Its cause is the caller's.
type alarm struct {
	at, indexed int64
	cause       uint64
}

func (a alarm) append(dst []byte) []byte {
	return appendTrailer(binary.AppendUvarint(appendTime(appendTime(dst, a.at), a.indexed), a.cause), kindTimer, never)
}

func parseAlarm(value []byte) (alarm, error) {
	if body, k, _ := splitTrailer(value); k == kindTimer && len(body) > 16 {
		if cause, n := binary.Uvarint(body[16:]); n == len(body)-16 {
			return alarm{readTime(body), readTime(body[8:]), cause}, nil
		}
	}
	return alarm{}, errDamaged
}

// summary is what a range knows about itself.
type summary struct {
	lastID uint64 // of its heads
	// soonest is a time before which none of its cells expires. A sweep passes through the range,
	// is at cursor, and works out the next soonest on its way.
	soonest, nextSoonest int64
	cursor               []byte
}

func (s *summary) append(dst []byte) []byte {
	return append(appendTime(appendTime(binary.BigEndian.AppendUint64(dst, s.lastID), s.soonest), s.nextSoonest), s.cursor...)
}

func parseSummary(b []byte) (summary, error) {
	if len(b) < 24 {
		return summary{}, errDamaged
	}
	return summary{binary.BigEndian.Uint64(b), readTime(b[8:]), readTime(b[16:]), b[24:]}, nil
}
