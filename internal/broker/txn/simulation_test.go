package txn_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/weir/weir/internal/broker/batch"
	jt "github.com/weir/weir/internal/broker/journal/journaltest"
	"github.com/weir/weir/internal/seeded"
)

// An actor commits the offsets 1, 2, 3... of its own partition. One with a
// producer does so in transactions that also write the number to "out".
type actor struct {
	w         *world
	partition int32
	p         *producer
	step      step
	n         int64
	wanted    map[int64]bool // a commit was asked for
	acked     map[int64]bool
	newest    int64 // acknowledged or seen
	busy      <-chan int16
}

type step int

const (
	initialise step = iota
	write
	sendOffset
	commit
	abort
)

// act sends the request of the actor's step, and never draws a random number.
func (a *actor) act() int16 {
	switch {
	case a.p == nil:
		return jt.Call(a.w, a.w.groups.OffsetCommit, &kmsg.OffsetCommitRequest{Version: 8, Group: "g", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: "in", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: a.partition, Offset: a.n}}},
		}}).Topics[0].Partitions[0].ErrorCode
	case a.step == initialise:
		return a.p.init()
	case a.step == write:
		return a.write()
	case a.step == sendOffset:
		return a.p.sendOffset(a.partition, a.n)
	}
	return a.p.end(a.step == commit)
}

func (a *actor) write() int16 {
	if a.p.version < 5 {
		if code := a.p.add(); code != 0 {
			return code
		}
	}
	markers := a.w.outMarkers.Load()
	if code := a.p.admit(0); code != 0 {
		return code
	}
	if a.w.outMarkers.Load() != markers {
		return kerr.NotEnoughReplicas.Code
	}
	record := batch.Record{Key: []byte(a.p.name), Value: strconv.AppendInt(nil, a.n, 10)}
	done := make(chan int16, 1)
	a.w.out.Append(batch.Build(batch.Producer{ID: a.p.id, Transactional: true}, []batch.Record{record}), func(_ int64, err error) {
		if err == nil {
			done <- 0
		}
	})
	select {
	case code := <-done:
		return code
	case <-time.After(3 * time.Second):
		return kerr.RequestTimedOut.Code
	}
}

func (a *actor) advance(code int16, random *rand.Rand) {
	err := kerr.ErrorForCode(code)
	if err == nil && a.step == commit {
		a.acked[a.n], a.newest = true, a.n
	}
	switch {
	case a.p == nil:
		a.n++
	case random.IntN(20) == 0: // the process is replaced
		a.step, a.p.id, a.p.epoch = initialise, -1, -1
	case kerr.IsRetriable(err) || code == kerr.ConcurrentTransactions.Code:
	case err != nil:
		a.step = initialise
	case a.step == write:
		a.step = sendOffset
	case a.step == sendOffset:
		a.step = []step{commit, commit, abort}[random.IntN(3)]
	default:
		a.step = write
		a.n++
	}
	a.wanted[a.n] = a.wanted[a.n] || a.step == commit
}

func (a *actor) checkOffset() {
	got := a.w.fetch(a.partition, true)
	if got.ErrorCode == 0 && got.Offset < a.newest {
		a.w.Fatalf("partition %d went back from offset %d to %d", a.partition, a.newest, got.Offset)
	}
	shown := a.w.fetch(a.partition, false).Offset
	if shown >= 0 && !a.wanted[shown] {
		a.w.Fatalf("partition %d shows offset %d, which was never committed", a.partition, shown)
	}
	a.newest = max(a.newest, shown)
}

// checkOutput compares the committed records with the offset, once all is quiet.
func (a *actor) checkOutput() {
	open, committed, last := map[int64][]int64{}, map[int64]bool{}, int64(-1)
	_ = a.w.out.Scan(func(b batch.Batch) error {
		if b.Control() {
			for _, n := range open[b.ProducerID()] {
				if b.Commits() {
					committed[n], last = true, n
				}
			}
			delete(open, b.ProducerID())
			return nil
		}
		return b.Each(func(r batch.Record) error {
			n, err := strconv.ParseInt(string(r.Value), 10, 64)
			if string(r.Key) == a.p.name {
				open[b.ProducerID()] = append(open[b.ProducerID()], n)
			}
			return err
		})
	})
	jt.Equal(a.w, len(open), 0)
	jt.Equal(a.w, a.w.fetch(a.partition, true).Offset, last)
	for n := range a.n + 1 {
		if a.acked[n] && !committed[n] || committed[n] && !a.wanted[n] {
			a.w.Fatalf("%s: record %d: acknowledged %t, committed %t", a.p.name, n, a.acked[n], committed[n])
		}
	}
}

func TestNoOutcomeIsLostThroughCrashesAndFailedAppends(t *testing.T) {
	var seeds []uint64
	seeded.Check(t, func(t *rapid.T) { seeds = append(seeds, rapid.Uint64().Draw(t, "seed")+uint64(len(seeds))) })
	acked := 0
	for _, seed := range seeds {
		story(t, fmt.Sprint(seed), func(w *world) { acked += simulate(w, rand.New(rand.NewPCG(seed, 0))) })
	}
	if acked < len(seeds) {
		t.Errorf("only %d transactions were committed in %d runs", acked, len(seeds))
	}
}

func simulate(w *world, random *rand.Rand) (acked int) {
	logs := []*jt.Log{&w.state, &w.offsets, &w.out}
	for _, log := range logs {
		log.Hold(true)
	}
	actors := []*actor{{step: commit}, {p: &producer{w, "old", 3, -1, -1}}, {p: &producer{w, "new", 5, -1, -1}}}
	for i, a := range actors {
		a.w, a.partition, a.newest, a.wanted, a.acked = w, int32(i), -1, map[int64]bool{0: a.p == nil}, map[int64]bool{}
	}
	for range 600 {
		a, log := actors[random.IntN(len(actors))], logs[random.IntN(len(logs))]
		switch roll := random.IntN(200); {
		case roll < 70:
			if a.busy == nil {
				a.busy = jt.Begin(a.act)
			}
		case roll < 178:
			log.Step(nil)
		case roll < 186:
			log.Step(errDiskFull)
		case roll < 196:
			w.pass(time.Second)
		case roll < 197:
			w.pass(timeout)
		default:
			w.stop()
			for _, log := range logs {
				log.Crash(random.IntN(3))
			}
			w.start()
		}
		synctest.Wait()
		for _, a := range actors {
			if len(a.busy) > 0 {
				a.advance(<-a.busy, random)
				a.busy = nil
			}
		}
		a.checkOffset()
	}
	for _, log := range logs {
		log.Hold(false)
	}
	w.pass(2 * timeout)
	w.restart()
	for _, a := range actors {
		if a.checkOffset(); a.p != nil {
			a.checkOutput()
			acked += len(a.acked)
		}
	}
	return acked
}
