package postgres

import (
	"encoding/binary"
	"errors"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/record"
)

// A change is a record and what to do with it. Its stored form depends on no table,
// since that may be altered before it is written: a byte that is 1 for a delete, the
// size of the packed message as a uint32, that message, and the packed record.
type change struct {
	record.Record
	deletes bool
	// The message is kept if delete_when may go by it, so that a replay decides alike.
	message *connector.Message
	packed  []byte // in place of message, once it is read back
}

func (c change) append(dst []byte) []byte {
	start := len(dst)
	if dst = append(dst, 0, 0, 0, 0, 0); c.deletes {
		dst[start] = 1
	}
	if c.message != nil {
		dst = pack.AppendMessage(dst, c.message)
		binary.LittleEndian.PutUint32(dst[start+1:], uint32(len(dst)-start-5))
	}
	return pack.AppendRecord(dst, c.Record)
}

func readChange(r *pack.Reader, rows []byte) (c change, rest []byte, err error) {
	if len(rows) < 5 || int(binary.LittleEndian.Uint32(rows[1:])) > len(rows)-5 {
		return c, nil, errors.New("the saved rows are damaged")
	}
	end := 5 + binary.LittleEndian.Uint32(rows[1:])
	v, rest, err := r.Read(rows[end:])
	return change{Record: v.Record(), deletes: rows[0] == 1, packed: rows[5:end]}, rest, err
}
