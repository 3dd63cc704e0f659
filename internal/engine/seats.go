package engine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/engine/checkpoint"
	"github.com/weir/weir/internal/engine/exchange"
	"github.com/weir/weir/internal/engine/merge"
	"github.com/weir/weir/internal/engine/state"
)

// This file gives all that an epoch saves to a partition. It goes among the keyed state, as cells of
// a step that no pipeline has, in the range that has the partition's number. Only what local sinks
// save stays on the machine.

// The areas of that step.
const (
	areaValues byte = 'v' // an encoded key → its value
	areaPieces byte = 'p' // a sized sink's name, a piece's name → the piece
)

func partitionPrefix(partition int, area byte) []byte {
	return state.AppendRange(nil, state.NoStep, uint8(partition), area)
}

func cellOf(partition int, key checkpoint.Key) []byte {
	return append(partitionPrefix(partition, areaValues), key.Encode()...)
}

// seat is what a partition knows of itself, and of the last epoch that had it. Its JSON is a stored format.
type seat struct {
	Epoch uint64 `json:"epoch"`
	Home  int    `json:"home"`
	// Holds says that the epoch's sinks may have records yet to write.
	Holds bool `json:"holds,omitempty"`
	// Closing has the steps that are in the middle of the end of event time; see closing.go.
	Closing []state.StepID  `json:"closing,omitempty"`
	Merge   merge.Progress  `json:"merge"`
	Floor   *exchange.Floor `json:"floor,omitempty"`
}

var seatKey = checkpoint.Key{Kind: checkpoint.Partition, Name: "seat"}

func inboxKey(step state.StepID) checkpoint.Key {
	return checkpoint.Key{Kind: checkpoint.Partition, Name: "inbox", ID: strconv.Itoa(int(step))}
}

// readJSON leaves v as it is if the partition has no such value.
func readJSON[T any](store checkpoint.Store, partition int, key checkpoint.Key, v *T) error {
	text, found, err := store.Get(nil, cellOf(partition, key))
	if found {
		if err := json.Unmarshal(text, v); err != nil {
			return fmt.Errorf("the saved state is damaged: %w", err)
		}
	}
	return err
}

// Leftover is the partitions of an epoch that was cut short, where nothing new may begin yet.
type Leftover struct {
	Epoch      uint64
	Partitions []int
	// Awaits says that its sinks' state is in another process's partition. Until that one has said
	// [Link.Settled], new rows could be overwritten by older ones.
	Awaits bool
	// Settles says that they need a run of their own, with [Epoch.Settles].
	Settles bool
}

// Leftovers returns those among the own partitions, and last those that await another process.
func Leftovers(store checkpoint.Store, own []int) ([]Leftover, error) {
	var all []Leftover
	for _, partition := range own {
		var s seat
		if err := readJSON(store, partition, seatKey, &s); err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(all, func(l Leftover) bool { return l.Epoch == s.Epoch }); i >= 0 {
			all[i].Partitions = append(all[i].Partitions, partition)
		} else if home := s.Home == partition; s.Holds && home {
			all = slices.Insert(all, 0, Leftover{Epoch: s.Epoch, Partitions: []int{partition}, Settles: true})
		} else if s.Holds || len(s.Closing) > 0 {
			all = append(all, Leftover{s.Epoch, []int{partition}, s.Holds, len(s.Closing) > 0})
		}
	}
	return all, nil
}

// seating is an epoch's part in its checkpoints. It is the output's own.
type seating struct {
	seats []seat // of the own partitions
	// inherited is the epoch whose sinks' state this one has taken up, until the others are told.
	inherited *uint64
	// lanes has the partitions of the lanes that were restored, and later of those in the next checkpoint.
	lanes map[[2]string]int
	// known has a value for each cell that there is: its own if that is small, to leave out what does not change.
	known  map[string][]byte
	pieces pieces
}

// restore adds the partitions' values to those of the machine.
func (e *epoch) restore(r *Run, saved map[checkpoint.Key][]byte) error {
	e.lanes, e.known, e.promised = map[[2]string]int{}, map[string][]byte{}, make([]int64, e.Layout.Partitions)
	for key := range saved {
		if key.Kind != checkpoint.Sink || !r.isLocal(key.Node) {
			delete(saved, key)
		}
	}
	id, floors := rand.Uint64(), map[int]exchange.Floor{}
	for _, partition := range e.Own {
		s, prefix := seat{Merge: merge.Start}, partitionPrefix(partition, areaValues)
		damage := readJSON(r.authority, partition, seatKey, &s)
		err := r.authority.Scan(prefix, partitionPrefix(partition, areaValues+1), func(cell, value []byte) bool {
			key, err := checkpoint.DecodeKey(cell[len(prefix):])
			switch e.note(cell, value); {
			case err != nil:
				damage = fmt.Errorf("the saved state: %w", err)
			case key.Kind == checkpoint.Lane:
				saved[key], e.lanes[[2]string{key.Node, key.ID}] = bytes.Clone(value), partition
			case key.Kind != checkpoint.Partition && partition == e.home() && !r.isLocal(key.Node):
				saved[key] = bytes.Clone(value)
			}
			return true
		})
		if err = errors.Join(err, damage); err != nil {
			return err
		}
		if partition == e.home() && s.Home == partition && s.Holds {
			e.inherited = new(s.Epoch)
		}
		e.seats, e.promised[partition] = append(e.seats, seat{id, e.home(), false, s.Closing, s.Merge, s.Floor}), s.Merge.Watermark
		if s.Floor != nil {
			floors[partition] = *s.Floor
		}
	}
	e.stamper, e.resumes = exchange.NewStamper(e.Layout.Partitions, floors), len(floors) > 0
	return nil
}

func (r *Run) isLocal(sink string) bool {
	return slices.ContainsFunc(r.outlets, func(o *outlet) bool { return o.name == sink && o.info.Local })
}

// note reports whether a cell has changed.
func (e *epoch) note(cell, value []byte) bool {
	const small = 1 << 10
	old, had := e.known[string(cell)]
	switch {
	case value == nil:
		delete(e.known, string(cell))
		return had
	case old != nil && bytes.Equal(old, value):
		return false
	case len(value) > small:
		e.known[string(cell)] = nil
	default:
		e.known[string(cell)] = bytes.Clone(value)
	}
	return true
}

// progress returns where the merge resumes. Each partition's lanes are judged by its own promise besides.
func (e *epoch) progress() merge.Progress {
	from := e.seats[0].Merge
	for _, s := range e.seats[1:] {
		from = merge.Progress{Watermark: min(from.Watermark, s.Merge.Watermark), Latest: max(from.Latest, s.Merge.Latest), Furthest: max(from.Furthest, s.Merge.Furthest)}
	}
	return from
}

// commit gives changes to their partitions. holds says that sinks may have records to write after it.
func (e *epoch) commit(r *Run, b *barrier, changes checkpoint.Changes, holds bool) error {
	if e.inherited != nil { // this commit forgets that epoch
		if err := r.call(r.ctx, "state", func() error { return e.Link.Settled(r.ctx, *e.inherited) }); err != nil {
			return err
		}
		e.inherited = nil
	}
	local, edits := checkpoint.Changes{}, new(checkpoint.Edits)
	put := func(partition int, key checkpoint.Key, value []byte) {
		if cell := cellOf(partition, key); !e.note(cell, value) {
			return
		} else if value == nil {
			edits.Delete(cell)
		} else {
			edits.Set(cell, value)
		}
	}
	clear(e.lanes)
	for _, m := range b.marks {
		e.lanes[[2]string{m.place.input.name, m.place.id}] = m.place.partition
	}
	for key, value := range changes {
		switch {
		case key.Kind == checkpoint.Lane:
			if put(e.lanes[[2]string{key.Node, key.ID}], key, value); key == laneKey(key.Node, key.ID) {
				e.Link.Positioned(key.ID, value)
			}
		case key.Kind == checkpoint.Sink && r.isLocal(key.Node):
			local[key] = value
		case key == holdsKey(key.Node) && !holds:
			put(e.home(), key, nil)
		case key != mergeKey:
			put(e.home(), key, value)
		}
	}
	if b.marking != nil && r.sequencer.merger == nil {
		e.beginEra()
		e.promise(b.marking)
	}
	for i, partition := range e.Own {
		s := &e.seats[i]
		if s.Holds = holds; b.marking != nil {
			if s.Closing = b.marking.closing; len(r.stages) > 0 {
				s.Floor = &b.marking.floors[i]
			}
			for step, positions := range b.marking.inboxes {
				if at, ok := positions[partition]; ok {
					text, _ := json.Marshal(at) // numbers cannot fail
					put(partition, inboxKey(step), text)
					e.Link.Consumed(step, partition, at.Offset)
				}
			}
		}
		if b.merge != nil {
			promised := max(s.Merge.Watermark, b.merge.Watermark)
			s.Merge = b.merge.Progress
			s.Merge.Watermark = promised
		}
		text, _ := json.Marshal(s) // numbers cannot fail
		put(partition, seatKey, text)
	}
	pieces := e.pieces.take()
	defer r.hold(-pieces.Size())
	defer e.ship(r, b)()
	return r.authority.Commit(local, append(b.edits, edits, pieces)...)
}
