package exchange

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
)

// A message starts with the format's version and its kind. The log checksums it.
const (
	version = 1

	kindMark  byte = 'm' // JSON follows
	kindFrame byte = 'f' // the sender, its partition and the round follow, and then chunks
	kindPart  byte = 'p' // the same, for a frame that goes on in the channel's next message
)

// largestMessage leaves room under the limit that brokers have by default.
const largestMessage = 768 << 10

// frameSize is where a frame is ended before its checkpoint.
const frameSize = 256 << 10

var errDamaged = errors.New("a message is damaged, or is from a newer version of Weir or another program")

// sentMark has the frontier's lane as bytes, since a file's name need not be UTF-8.
type sentMark struct {
	Mark
	Lane []byte `json:"lane,omitempty"`
}

// Encode returns m as a message.
func (m *Mark) Encode() []byte {
	text, _ := json.Marshal(sentMark{*m, []byte(m.Frontier.Lane)}) // numbers and bytes cannot fail
	return append([]byte{version, kindMark}, text...)
}

func decodeMark(text []byte) (*Mark, error) {
	var sent sentMark
	err := json.Unmarshal(text, &sent)
	sent.Frontier.Lane = string(sent.Lane)
	return &sent.Mark, err
}

// Record is one on its way to a keyed step.
type Record struct {
	Lane *Lane
	// Band, Order and Offset are those of its [Stamp]. Watermark is the merge's when that released it.
	Band, Order, Offset, Watermark int64
	// Sent is the Watermark as it was sent, for a record that an [Inbox] has given another.
	Sent    int64
	Payload []byte
}

func (r *Record) stamp() Stamp {
	return Stamp{r.Band, r.Order, r.Lane.Index, r.Lane.ID, r.Offset}
}

// Each entry of a chunk starts with a tag. Any other than these is that of a record, and counts
// the chunk's lanes. A record's numbers are differences from the last one's; a band to start from follows tagChunk.
const (
	tagChunk = iota
	tagLane
	firstLane
)

// Chunk is some records of one channel. The zero Chunk is empty.
type Chunk struct {
	data  []byte
	lanes []*Lane
	last  Record
}

// Add copies r, and returns by how many bytes c has grown.
func (c *Chunk) Add(r *Record) int {
	data, before := c.data, len(c.data)
	const remembered = 32 // a lane that is further back is described again
	recent := max(len(c.lanes)-remembered, 0)
	lane := recent + slices.Index(c.lanes[recent:], r.Lane)
	if l := r.Lane; lane < recent {
		lane, c.lanes = len(c.lanes), append(c.lanes, l)
		data = binary.AppendVarint(append(data, tagLane), int64(l.Index))
		for _, text := range [...]string{l.Source, l.ID, l.File, l.Decoding} {
			data = append(binary.AppendUvarint(data, uint64(len(text))), text...)
		}
	}
	data = binary.AppendUvarint(data, uint64(firstLane+lane))
	data = binary.AppendVarint(data, r.Band-c.last.Band)
	data = binary.AppendVarint(data, r.Order-c.last.Order)
	data = binary.AppendVarint(data, r.Offset-c.last.Offset)
	data = binary.AppendVarint(data, r.Watermark-c.last.Watermark)
	c.data = append(binary.AppendUvarint(data, uint64(len(r.Payload))), r.Payload...)
	c.last.Band, c.last.Order, c.last.Offset, c.last.Watermark = r.Band, r.Order, r.Offset, r.Watermark
	return len(c.data) - before
}

// Empty reports whether c has no record.
func (c *Chunk) Empty() bool { return len(c.data) == 0 }

// Reset empties c, which keeps its memory unless that is much.
func (c *Chunk) Reset() {
	if clear(c.lanes); cap(c.data) > max(4*len(c.data), 4<<10) {
		c.data = nil
	}
	*c = Chunk{data: c.data[:0], lanes: c.lanes[:0]}
}

// Channel names one.
type Channel struct {
	Sender   Sender
	From, To int // partitions
}

// Frame gathers a channel's chunks into messages.
type Frame struct {
	Channel
	Round Round
	data  []byte // starts with room for the header
}

const headerRoom = 2 + 3*binary.MaxVarintLen64

// Add copies c, with band added to those of its records, and calls send if the frame is full.
func (f *Frame) Add(c *Chunk, band int64, send func(message []byte)) {
	if f.data == nil {
		f.data = make([]byte, headerRoom, headerRoom+1+binary.MaxVarintLen64+len(c.data))
	}
	if f.data = append(binary.AppendVarint(append(f.data, tagChunk), band), c.data...); len(f.data) >= frameSize {
		f.Flush(send)
	}
}

// Flush gives send the messages of all that was added. It may keep them.
func (f *Frame) Flush(send func(message []byte)) {
	if f.data == nil {
		return
	}
	header := binary.AppendVarint(append(make([]byte, 0, headerRoom), version, kindPart), int64(f.Sender))
	header = binary.AppendUvarint(binary.AppendUvarint(header, uint64(f.From)), uint64(f.Round))
	rest := f.data[headerRoom-len(header):]
	for len(rest) > largestMessage {
		copy(rest, header)
		send(slices.Clone(rest[:largestMessage]))
		rest = rest[largestMessage-len(header):]
	}
	header[1] = kindFrame
	copy(rest, header)
	send(rest)
	f.data = nil
}

// Fields reads what was appended to a message. After a failure all reads give zeros.
type Fields struct {
	Rest   []byte
	failed bool
}

// Err reports whether a read has failed.
func (f *Fields) Err() error {
	if f.failed {
		return errDamaged
	}
	return nil
}

// Uint reads a uvarint.
func (f *Fields) Uint() uint64 {
	n, size := binary.Uvarint(f.Rest)
	if size <= 0 {
		f.Rest, f.failed = nil, true
		return 0
	}
	f.Rest = f.Rest[size:]
	return n
}

// Int reads a varint.
func (f *Fields) Int() int64 {
	n := f.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Bytes reads a length, and borrows that many bytes.
func (f *Fields) Bytes() (b []byte) {
	if n := f.Uint(); n <= uint64(len(f.Rest)) {
		b, f.Rest = f.Rest[:n:n], f.Rest[n:]
	} else {
		f.Rest, f.failed = nil, true
	}
	return b
}

// cursor reads a frame.
type cursor struct {
	fields    Fields
	partition int
	lanes     []*Lane
	record    Record
	stamp     Stamp
}

// next reports false at the frame's end.
func (c *cursor) next() (bool, error) {
	for f, r := &c.fields, &c.record; len(f.Rest) > 0; {
		switch tag := f.Uint(); {
		case tag == tagChunk:
			c.lanes, *r = c.lanes[:0], Record{Band: f.Int()}
		case tag == tagLane:
			l := Lane{Place: Place{c.partition, int(f.Int())}}
			l.Source, l.ID, l.File, l.Decoding = string(f.Bytes()), string(f.Bytes()), string(f.Bytes()), string(f.Bytes())
			c.lanes = append(c.lanes, &l)
		case tag-firstLane >= uint64(len(c.lanes)):
			return false, errDamaged
		default:
			r.Lane = c.lanes[tag-firstLane]
			r.Band += f.Int()
			r.Order += f.Int()
			r.Offset += f.Int()
			r.Watermark += f.Int()
			r.Sent = r.Watermark
			r.Payload, c.stamp = f.Bytes(), r.stamp()
			return !f.failed, f.Err()
		}
	}
	return false, c.fields.Err()
}
