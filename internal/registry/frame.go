package registry

import "encoding/binary"

const frameSize = 5

// AppendFrame appends what goes before a message: a zero, and its schema's id.
func AppendFrame(dst []byte, id uint32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, 0), id)
}

// CutFrame returns the id of a message's schema and what follows it. A message
// without a frame is returned whole.
func CutFrame(message []byte) (id uint32, payload []byte, framed bool) {
	if len(message) < frameSize || message[0] != 0 {
		return 0, message, false
	}
	return binary.BigEndian.Uint32(message[1:]), message[frameSize:], true
}
