package wire

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The largest frames. Requests other than produce grow many times when decoded.
const (
	maxProduce         = 100 << 20
	maxOther           = 8 << 20
	maxUnauthenticated = 16 << 10
)

// violation is a client's mistake, which ends its connection.
type violation string

func (v violation) Error() string { return string(v) }

func violationf(format string, args ...any) error { return violation(fmt.Sprintf(format, args...)) }

// readFrame reads what follows a size.
func readFrame(in *bufio.Reader, authenticated bool) (*buffer, error) {
	head, err := in.Peek(6)
	if err != nil {
		return nil, err
	}
	size, limit := int64(binary.BigEndian.Uint32(head)), int64(maxOther)
	if !authenticated {
		limit = maxUnauthenticated
	} else if kmsg.Key(binary.BigEndian.Uint16(head[4:])) == kmsg.Produce {
		limit = maxProduce
	}
	if size > limit {
		return nil, violationf("a request of %d bytes is past the limit of %d%s", size, limit, protocolHint(head))
	}
	_, _ = in.Discard(4) // they were peeked
	frame := newBuffer(int(size))
	if _, err := io.ReadFull(in, frame.bytes); err != nil {
		frame.free()
		return nil, err
	}
	return frame, nil
}

func protocolHint(head []byte) string {
	switch start := string(head[:4]); {
	case head[0] == 0x16 && head[1] == 3:
		return "; the client seems to use TLS, which this listener does not"
	case start == "GET " || start == "POST":
		return "; the client seems to speak HTTP, which has its own address"
	}
	return ""
}

// header starts a request.
type header struct {
	key         kmsg.Key
	version     int16
	correlation int32
	clientID    string
}

// decode returns a nil request if it is of a kind or version that versions lacks.
func decode(frame []byte, versions map[kmsg.Key][2]int16) (h header, request kmsg.Request, err error) {
	in := kbin.Reader{Src: frame}
	h = header{key: kmsg.Key(in.Int16()), version: in.Int16(), correlation: in.Int32()}
	if id := in.NullableString(); id != nil {
		h.clientID = *id
	}
	if !in.Ok() {
		return h, nil, violation("a request's header is cut short")
	}
	if known, ok := versions[h.key]; !ok || h.version < known[0] || h.version > known[1] {
		return h, nil, nil
	}
	request = h.key.Request()
	if request.SetVersion(h.version); request.IsFlexible() {
		kmsg.SkipTags(&in)
	}
	if h.key == kmsg.Produce && !fewEnough(in, h.version) {
		return h, nil, violationf("a produce request names more than the limit of %d topics and partitions", mostProduced)
	}
	if !in.Ok() || request.ReadFrom(in.Src) != nil {
		return h, nil, violationf("a %s request of version %d is malformed", h.key.Name(), h.version)
	}
	return h, request, nil
}

// mostProduced is twice the partitions that a cluster can have.
const mostProduced = 200_000

// fewEnough counts a produce request's items before they are decoded, since an
// empty one takes fifty times its bytes.
func fewEnough(in kbin.Reader, version int16) bool {
	length, text, bytes, tags := in.ArrayLen, in.UnsafeNullableString, in.NullableBytes, func() {}
	if version >= 9 {
		length, text, bytes, tags = in.CompactArrayLen, in.UnsafeCompactNullableString, in.CompactNullableBytes, func() { kmsg.SkipTags(&in) }
	}
	if version >= 3 {
		text() // the transactional id
	}
	in.Span(6) // acks and time-out
	topics := int(max(length(), 0))
	items := topics
	for ; topics > 0 && items <= mostProduced; topics-- {
		if version >= 13 {
			in.Uuid()
		} else {
			text()
		}
		partitions := int(max(length(), 0))
		for items += partitions; partitions > 0 && items <= mostProduced; partitions-- {
			in.Int32()
			bytes()
			tags()
		}
		tags()
	}
	return items <= mostProduced
}

// appendHead appends a response's size, as zero for now, and its header.
func appendHead(dst []byte, correlation int32, response kmsg.Response) []byte {
	dst = kbin.AppendInt32(kbin.AppendInt32(dst, 0), correlation)
	// A client reads this one before it knows which headers the broker has.
	if response.IsFlexible() && kmsg.Key(response.Key()) != kmsg.ApiVersions {
		dst = append(dst, 0)
	}
	return dst
}

func appendResponse(dst []byte, correlation int32, response kmsg.Response) []byte {
	start := len(dst)
	dst = response.AppendTo(appendHead(dst, correlation, response))
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}
