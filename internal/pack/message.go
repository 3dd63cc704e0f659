package pack

import (
	"bytes"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
)

const messageFields = 6 // before the headers' names and values

func bytesOrNull(b []byte) record.Value {
	if b == nil {
		return record.Value{}
	}
	return record.Bytes(b)
}

// AppendMessage appends m as a list.
func AppendMessage(dst []byte, m *connector.Message) []byte {
	dst = StartList(dst, messageFields+2*len(m.Headers))
	dst = appendAll(dst, []record.Value{
		record.Text(m.Topic), record.Int(int64(m.Partition)), record.Timestamp(m.Timestamp), bytesOrNull(m.Key), m.DecodedKey, record.Bool(m.Tombstone),
	})
	for _, h := range m.Headers {
		dst = Append(Append(dst, record.Text(h.Name)), bytesOrNull(h.Value))
	}
	return dst
}

// ReadMessage returns a message that borrows nothing, or nil for no data.
func ReadMessage(data []byte) (*connector.Message, error) {
	if len(data) == 0 {
		return nil, nil
	}
	v, _, err := new(Reader).Read(bytes.Clone(data))
	fields := v.List()
	if err != nil || len(fields) < messageFields || len(fields)%2 != 0 {
		return nil, errDamaged
	}
	bytesOf := func(v record.Value) []byte {
		if v.IsNull() {
			return nil
		}
		return []byte(v.Text())
	}
	m := &connector.Message{
		Topic: fields[0].Text(), Partition: int32(fields[1].Int()), Timestamp: fields[2].Time(),
		Key: bytesOf(fields[3]), DecodedKey: fields[4], Tombstone: fields[5].Bool(),
	}
	for rest := fields[messageFields:]; len(rest) > 0; rest = rest[2:] {
		m.Headers = append(m.Headers, connector.Header{Name: rest[0].Text(), Value: bytesOf(rest[1])})
	}
	return m, nil
}
