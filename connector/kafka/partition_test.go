package kafka

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format/json"
	"github.com/weir/weir/record"
)

// client notes what a consumer asks of its client and its host.
type client struct {
	connector.Host
	held    int
	paused  map[int32]bool
	trouble error
}

func (c *client) Hold(bytes int)    { c.held += bytes }
func (c *client) Trouble(err error) { c.trouble = err }

func (c *client) PauseFetchPartitions(partitions map[string][]int32) map[string][]int32 {
	c.paused[partitions["t"][0]] = true
	return nil
}

func (c *client) ResumeFetchPartitions(partitions map[string][]int32) {
	delete(c.paused, partitions["t"][0])
}

// lanesAt returns a lane for each start, all with one end.
func lanesAt(end int64, starts ...int64) (*client, []lane[record.Record]) {
	fake := &client{paused: map[int32]bool{}}
	c := newConsumer(SourceConfig{}, connector.SourceEnv{Memory: 1 << 20, BatchSize: 4 << 10, Host: fake}, nil)
	c.pauser = fake
	pool := &decoders[record.Record]{ctx: context.Background(), source: &source[record.Record]{format: json.Records(json.Options{})}, limit: 1 << 10}
	var lanes []lane[record.Record]
	for number, start := range starts {
		p := c.newPartition(address{"t", int32(number)}, start)
		p.end = end
		c.add(p)
		lanes = append(lanes, lane[record.Record]{p, pool})
	}
	return fake, lanes
}

func (p *partition) fetch(n int) (records []*kgo.Record) {
	for i := range int64(n) {
		records = append(records, &kgo.Record{Offset: p.fetched + i, Key: []byte("key"), Value: []byte("{}"), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}}})
	}
	p.consumer.accept(kgo.FetchTopicPartition{Topic: "t", FetchPartition: kgo.FetchPartition{Partition: p.number, Records: records}})
	return records
}

func TestAFullPartitionIsPausedOnlyForOneThatHasRunDry(t *testing.T) {
	fake, lanes := lanesAt(noEnd, 0, 0)
	c := lanes[0].consumer
	lanes[0].fetch(200)
	lanes[1].fetch(1)
	if c.room(true) || len(fake.paused) > 0 {
		t.Fatal("it fetches on, though both have records")
	}
	if _, _ = lanes[1].Poll(t.Context()); c.room(false) || !c.room(true) || !fake.paused[0] {
		t.Fatalf("paused are %v", fake.paused)
	}
	for batch, _ := lanes[0].Poll(t.Context()); batch.Records != nil; {
		batch, _ = lanes[0].Poll(t.Context())
	}
	if len(fake.paused) > 0 || fake.held != 0 {
		t.Errorf("paused are %v, and %d bytes held", fake.paused, fake.held)
	}
}

func heads(offsets ...int64) kadm.ListedOffsets {
	listed := kadm.ListedOffsets{"t": {}}
	for number, offset := range offsets {
		listed["t"][int32(number)] = kadm.ListedOffset{Offset: offset}
	}
	return listed
}

func TestAPartitionIsAtItsHeadOnlyByAProbeThatStillHolds(t *testing.T) {
	_, lanes := lanesAt(noEnd, 0)
	l, c := lanes[0], lanes[0].consumer
	c.ordered = true
	expect := func(when string, behind, woken bool) {
		t.Helper()
		batch, _ := l.Poll(t.Context())
		for batch.Position != nil {
			batch, _ = l.Poll(t.Context())
		}
		if batch.Behind != behind || len(l.arrived) > 0 != woken {
			t.Fatalf("%s: behind is %v, with %d signals", when, batch.Behind, len(l.arrived))
		} else if woken {
			<-l.arrived
		}
	}
	all := []*partition{l.partition}
	expect("before a probe", true, false)
	c.noteHeads(all, heads(0))
	expect("empty", false, true)
	c.noteHeads(all, heads(5))
	expect("with records to come", true, true)
	l.fetch(3)
	expect("before a gap", true, true)
	l.skip(3, 5)
	expect("past the gap", false, true)
	c.noteHeads(all, nil)
	expect("in an outage", true, true)
	during := c.host.(*client).trouble
	if c.noteHeads(all, heads(5)); during == nil || c.host.(*client).trouble != nil {
		t.Errorf("the trouble is %v in the outage, and %v after it", during, c.host.(*client).trouble)
	}
}

func TestThePartitionThatAMergeNeedsIsFetchedPastTheLimit(t *testing.T) {
	fake, lanes := lanesAt(noEnd, 0, 0)
	c := lanes[0].consumer
	c.ordered = true
	lanes[0].fetch(5000)
	if c.held < c.limit || c.room(true) || len(fake.paused) > 0 {
		t.Fatal("it fetches for a partition that is at its head")
	}
	if c.noteHeads([]*partition{lanes[1].partition}, heads(0, 1)); !c.room(false) || !fake.paused[0] {
		t.Fatalf("paused are %v", fake.paused)
	}
	lanes[0].Resize(1)
	if batch, _ := lanes[0].Poll(t.Context()); batch.Size > 1<<10 {
		t.Errorf("the batch has %d bytes", batch.Size)
	}
}

func TestAPartitionPastItsEndDoesNotMoveBack(t *testing.T) {
	_, lanes := lanesAt(100, 5000)
	lanes[0].fetch(1)
	if batch, err := lanes[0].Poll(t.Context()); !errors.Is(err, io.EOF) {
		t.Errorf("it goes to %s", batch.Position)
	}
}

func TestAMessageKeepsNothingOfItsFetch(t *testing.T) {
	_, lanes := lanesAt(noEnd, 0)
	fetched := lanes[0].fetch(1)[0]
	batch, _ := lanes[0].Poll(t.Context())
	if _, err := batch.Records.Next(); err != nil {
		t.Fatal(err)
	}
	m := batch.Records.Meta().Message
	clear(fetched.Key)
	clear(fetched.Headers[0].Value)
	if h := m.Headers[0]; !bytes.Equal(m.Key, []byte("key")) || string(h.Value) != "v" || unsafe.StringData(h.Name) == unsafe.StringData(fetched.Headers[0].Key) {
		t.Errorf("it borrows: %+v", m)
	}
}

func TestRecycledRecordsAreEnoughAndNotManyMore(t *testing.T) {
	var r recycler
	for n := range 3000 {
		records := r.GetRecords(n)
		if cap(records) < n || cap(records) > n+n/4+1 {
			t.Fatalf("room for %d records where %d are needed", cap(records), n)
		}
		r.PutRecords(records)
	}
}
