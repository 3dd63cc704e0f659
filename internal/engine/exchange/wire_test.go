package exchange

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/seeded"
)

const round Round = 9

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func frameOf(way Channel, r Round, records ...Record) (messages [][]byte) {
	f, c := Frame{Channel: way, Round: r}, Chunk{}
	send := func(message []byte) { messages = append(messages, message) }
	for _, record := range records {
		c.Add(&record)
	}
	f.Add(&c, 0, send)
	f.Flush(send)
	return messages
}

// receive adds messages to the end of a log.
func receive(t rapid.TB, in *Inbox, partition int, messages ...[]byte) {
	t.Helper()
	for _, message := range messages {
		_, err := in.Add(partition, in.box(partition).next, message)
		must(t, err)
	}
}

// releaseAll returns copies of the records that may go.
func releaseAll(in *Inbox) (all []Record, err error) {
	for released := true; released && err == nil; {
		released, err = in.Release(1, func(r *Record) error {
			all = append(all, *r)
			all[len(all)-1].Payload = append([]byte{}, r.Payload...)
			return nil
		})
	}
	return all, err
}

// anyText need not be UTF-8, like a file's name.
var anyText = rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 6), func(b []byte) string { return string(b) })

func TestRecordsRoundTrip(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		lanes := make([]*Lane, rapid.SampledFrom([]int{1, 3, 60}).Draw(t, "lanes"))
		for i := range lanes {
			text, index := rapid.SliceOfN(anyText, 4, 4).Draw(t, "text"), rapid.IntRange(-999, 999).Draw(t, "index")
			lanes[i] = &Lane{Source: text[0], ID: text[1], File: text[2], Decoding: text[3], Place: Place{2, index}}
		}
		in := NewInbox(Options{Partitions: 4, Positions: map[int]Position{3: {}}, Memory: math.MaxInt})
		f, c := Frame{Channel: Channel{Sources, 2, 3}, Round: round}, Chunk{}
		send := func(message []byte) { receive(t, in, 3, message) }
		var want []Record
		for range rapid.IntRange(1, 3).Draw(t, "chunks") {
			size := 0
			for i := range rapid.IntRange(1, 2*len(lanes)+2).Draw(t, "records") {
				n := rapid.SliceOfN(rapid.Int64(), 4, 4).Draw(t, "numbers")
				back := rapid.IntRange(0, min(i, 1)).Draw(t, "back")
				r := Record{lanes[(i-back)%len(lanes)], n[3], n[0], n[1], n[2], n[2], []byte(anyText.Draw(t, "payload"))}
				size += c.Add(&r)
				arrived := *r.Lane
				arrived.Partition, r.Band, r.Lane = 3, r.Band+77, &arrived
				want = append(want, r)
			}
			if size != len(c.data) {
				t.Fatalf("a chunk of %d bytes has grown by %d", len(c.data), size)
			}
			f.Add(&c, 77, send)
			if c.Reset(); rapid.Bool().Draw(t, "checkpoint") {
				f.Flush(send)
			}
		}
		f.Flush(send)
		if got, err := releaseAll(in); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v, want %+v", got, err, want)
		}
	})
}

func TestLargeRecordsGoInParts(t *testing.T) {
	noise := make([]byte, 3*largestMessage)
	_, err := rand.NewChaCha8([32]byte{}).Read(noise)
	must(t, err)
	sizes := []int{frameSize, len(noise)}
	for short := range 32 { // more than the headers take
		sizes = append(sizes, largestMessage-short, 2*largestMessage-short)
	}
	for _, size := range sizes {
		in := NewInbox(Options{Partitions: 1, Positions: map[int]Position{0: {}}})
		for _, message := range frameOf(Channel{}, round, Record{Lane: new(Lane), Payload: noise[:size]}) {
			if at := in.Position(0); len(message) > largestMessage || at.Offset != 0 {
				t.Fatalf("a payload of %d bytes has a message of %d, at %+v", size, len(message), at)
			}
			receive(t, in, 0, message)
		}
		same := false
		if _, err := in.Release(1, func(r *Record) error { same = bytes.Equal(r.Payload, noise[:size]); return nil }); err != nil || !same || in.Size() != 0 {
			t.Fatalf("a payload of %d bytes arrived: %v, and left %d bytes: %v", size, same, in.Size(), err)
		}
	}
}

func TestMarksRoundTrip(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		want := rapid.Make[Mark]().Draw(t, "mark")
		want.Partitions, want.Frontier.Lane = rapid.SliceOfN(rapid.IntRange(0, 3), 1, 4).Draw(t, "partitions"), anyText.Draw(t, "lane")
		in := NewInbox(Options{Partitions: 4, Positions: map[int]Position{0: {}}})
		if got, err := in.Add(0, 0, want.Encode()); err != nil || !reflect.DeepEqual(got, &want) {
			t.Fatalf("got %#v, %v, want %#v", got, err, &want)
		}
	})
}

// feed gives messages to an inbox that spools all that it can, and then takes their records.
func feed(dir string, merged bool, messages ...[]byte) error {
	in := NewInbox(Options{Partitions: 2, Positions: map[int]Position{0: {}}, Round: round, Merged: merged, Exact: merged, Dir: dir})
	defer in.Close()
	for offset, message := range messages {
		if _, err := in.Add(0, int64(offset), message); err != nil {
			return err
		}
	}
	_, err := releaseAll(in)
	return err
}

func someMessages() (frame, mark []byte) {
	r := Record{Lane: &Lane{Source: "source", ID: "lane"}, Order: 1 << 40, Offset: 300, Payload: []byte("payload")}
	return frameOf(Channel{Sources, 1, 0}, round, r)[0], (&Mark{Sender: Sources, Partitions: []int{1}, Progress: Unknown}).Encode()
}

func TestDamagedMessagesAreRefused(t *testing.T) {
	frame, mark := someMessages()
	bad := map[string][]byte{
		"a later version":             append([]byte{version + 1}, frame[1:]...),
		"an unknown kind":             append([]byte{version, 'x'}, frame[2:]...),
		"a frame of no partition":     frameOf(Channel{From: 2}, round, Record{Lane: new(Lane)})[0],
		"a record of no lane":         append(slices.Clone(frame), firstLane+1, 0, 0, 0, 0, 0),
		"a mark of no partition":      (&Mark{Partitions: []int{0, 2}}).Encode(),
		"a mark of one less than any": (&Mark{Partitions: []int{-1}}).Encode(),
	}
	for _, message := range [][]byte{frame, mark} {
		for size := range message {
			bad[fmt.Sprintf("%d bytes of kind %c", size, message[1])] = message[:size]
		}
	}
	dir := t.TempDir()
	for name, message := range bad {
		for _, messages := range [][][]byte{{message}, {frame, message}} {
			if err := feed(dir, false, messages...); !errors.Is(err, errDamaged) {
				t.Errorf("%s, as message %d: got %v", name, len(messages), err)
			}
		}
	}
}

func TestGarbageIsReadOrRefused(t *testing.T) {
	frame, mark := someMessages()
	garbage := rapid.Custom(func(t *rapid.T) []byte {
		message := rapid.SampledFrom([][]byte{frame, append([]byte{version, kindPart}, frame[2:]...), mark}).Draw(t, "message")
		from := rapid.IntRange(0, len(message)).Draw(t, "kept")
		to := rapid.IntRange(from, len(message)).Draw(t, "resumed")
		return slices.Concat(message[:from], rapid.SliceOfN(rapid.Byte(), 0, 12).Draw(t, "bytes"), message[to:])
	})
	dir := t.TempDir()
	seeded.Check(t, func(t *rapid.T) {
		for range 20 {
			err := feed(dir, rapid.Bool().Draw(t, "merged"), frame, garbage.Draw(t, "first"), garbage.Draw(t, "second"))
			if err != nil && !errors.Is(err, errDamaged) {
				t.Fatal(err)
			}
		}
	})
}
