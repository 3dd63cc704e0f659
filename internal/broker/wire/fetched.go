package wire

import (
	"encoding/binary"
	"io"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Records is the batches of one partition in a fetch.
type Records interface {
	io.WriterTo
	Len() int
	AppendTo([]byte) ([]byte, error)
}

// Fetched is a fetch response whose batches are still in their files. It is encoded
// here, and not by kmsg, so that large ones go from there to the socket.
type Fetched struct {
	*kmsg.FetchResponse
	// Records has an entry for each partition, in order; nil for none.
	Records []Records
	// Release is called once they are sent.
	Release func()
}

// Smaller records than this are cheaper to copy than to send by a call of their own.
const spliceFrom = 32 << 10

func (f *Fetched) send(to io.Writer, correlation int32) error {
	defer f.Release()
	const mostCopied, aboutHeader = 1 << 20, 128
	room := 0
	for _, records := range f.Records {
		if room += aboutHeader; records != nil && records.Len() < spliceFrom && room <= mostCopied {
			room += records.Len()
		}
	}
	out := newBuffer(room)
	defer out.free()
	type splice struct {
		at      int
		records Records
	}
	var splices []splice
	var err error
	size, copied := 0, 0
	out.bytes = f.encode(appendHead(out.bytes[:0], correlation, f), func(dst []byte, records Records) []byte {
		if records.Len() >= spliceFrom || copied > mostCopied {
			splices, size = append(splices, splice{len(dst), records}), size+records.Len()
		} else if err == nil {
			copied += records.Len()
			dst, err = records.AppendTo(dst)
		}
		return dst
	})
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(out.bytes, uint32(size+len(out.bytes)-4))
	sent := 0
	for _, s := range splices {
		if _, err := to.Write(out.bytes[sent:s.at]); err != nil {
			return err
		}
		if _, err := s.records.WriteTo(to); err != nil {
			return err
		}
		sent = s.at
	}
	if sent < len(out.bytes) {
		_, err = to.Write(out.bytes[sent:])
	}
	return err
}

// encode knows the versions from 4 on, and writes no tagged fields.
func (f *Fetched) encode(dst []byte, body func([]byte, Records) []byte) []byte {
	length, text, end := kbin.AppendArrayLen, kbin.AppendString, []byte(nil)
	if f.IsFlexible() {
		length, text, end = kbin.AppendCompactArrayLen, kbin.AppendCompactString, []byte{0}
	}
	if dst = kbin.AppendInt32(dst, f.ThrottleMillis); f.Version >= 7 {
		dst = kbin.AppendInt32(kbin.AppendInt16(dst, f.ErrorCode), f.SessionID)
	}
	dst = length(dst, len(f.Topics))
	next := 0
	for _, t := range f.Topics {
		if f.Version >= 13 {
			dst = kbin.AppendUuid(dst, t.TopicID)
		} else {
			dst = text(dst, t.Topic)
		}
		dst = length(dst, len(t.Partitions))
		for i := range t.Partitions {
			p := &t.Partitions[i]
			dst = kbin.AppendInt16(kbin.AppendInt32(dst, p.Partition), p.ErrorCode)
			if dst = kbin.AppendInt64(kbin.AppendInt64(dst, p.HighWatermark), p.LastStableOffset); f.Version >= 5 {
				dst = kbin.AppendInt64(dst, p.LogStartOffset)
			}
			if p.AbortedTransactions == nil {
				dst = length(dst, -1)
			} else {
				dst = length(dst, len(p.AbortedTransactions))
			}
			for _, aborted := range p.AbortedTransactions {
				dst = append(kbin.AppendInt64(kbin.AppendInt64(dst, aborted.ProducerID), aborted.FirstOffset), end...)
			}
			if f.Version >= 11 {
				dst = kbin.AppendInt32(dst, p.PreferredReadReplica)
			}
			if records := f.Records[next]; records == nil {
				dst = length(dst, 0)
			} else {
				dst = body(length(dst, records.Len()), records)
			}
			dst, next = append(dst, end...), next+1
		}
		dst = append(dst, end...)
	}
	return append(dst, end...)
}
