package parquet

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"
)

// maxBound is the longest value that statistics hold.
const maxBound = 4 << 10

// diverted passes writes on to a file, until it has a tail to keep them in.
type diverted struct {
	file io.Writer
	tail *bytes.Buffer
}

func (d *diverted) Write(p []byte) (int, error) {
	if d.tail != nil {
		return d.tail.Write(p)
	}
	return d.file.Write(p)
}

// finish closes w with a footer that lacks the bounds that the library should not
// write: those of intervals, which have no order, and long ones, which could make
// the footer too large to read. The library's own option for that leaves a page
// index with empty bounds, by which readers would skip rows.
func (d *diverted) finish(w *writer, unordered map[int]bool) error {
	if err := w.Flush(); err != nil {
		return err
	}
	d.tail = new(bytes.Buffer)
	if err := w.Close(); err != nil {
		return err
	}
	tail, protocol := d.tail.Bytes(), new(thrift.CompactProtocol)
	end := len(tail) - 8
	start := end - int(binary.LittleEndian.Uint32(tail[end:]))
	var footer meta.FileMetaData
	if err := thrift.Unmarshal(protocol, tail[start:end], &footer); err != nil {
		return err
	}
	for _, g := range footer.RowGroups {
		for i := range g.Columns {
			if s := &g.Columns[i].MetaData.Statistics; unordered[i] || max(len(s.MinValue), len(s.MaxValue)) > maxBound {
				*s = meta.Statistics{NullCount: s.NullCount}
			}
		}
	}
	data, err := thrift.Marshal(protocol, &footer)
	if err != nil {
		return err
	}
	_, err = d.file.Write(append(binary.LittleEndian.AppendUint32(append(tail[:start], data...), uint32(len(data))), magic...))
	return err
}
