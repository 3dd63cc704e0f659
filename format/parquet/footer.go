package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/format/internal/window"
	"github.com/weir/weir/internal/fault"
)

const (
	magic     = "PAR1"
	tailSize  = 512 << 10 // holds most footers, and all of a small file
	maxFooter = 64 << 20
	// maxStructs bounds the structs that metadata has announced and not yet given.
	maxStructs = 1 << 18
)

var (
	errEncrypted = errors.New("the Parquet file is encrypted, which Weir cannot read")
	errNoFooter  = errors.New(`this is not a whole Parquet file: it does not end in "PAR1"; it may be cut short, or still being written`)
	errMetadata  = errors.New("its metadata makes no sense")
)

// damaged says where a file is wrong, unless reading it failed.
func damaged(where string, err error) error {
	if failure, ok := errors.AsType[*window.Failure](err); ok {
		return failure
	}
	if lacking, ok := errors.AsType[unsupported](err); ok {
		return fmt.Errorf("the Parquet file has, in %s, %w, which Weir cannot read", where, lacking)
	}
	return fmt.Errorf("the Parquet file is damaged in %s: %v", where, err) //nolint:errorlint // an io.EOF in it is not the file's end
}

// unsupported names a feature of a valid file.
type unsupported string

func (u unsupported) Error() string { return string(u) }

func readFooter(file *window.Window) (*meta.FileMetaData, error) {
	tail, err := file.Bytes(max(file.End-tailSize, 0), min(file.End, tailSize))
	switch end := string(tail[max(len(tail)-len(magic), 0):]); {
	case err != nil:
		return nil, damaged("its footer", err)
	case end == "PARE":
		return nil, errEncrypted
	case end != magic || len(tail) < 3*len(magic):
		return nil, errNoFooter
	}
	size := int64(binary.LittleEndian.Uint32(tail[len(tail)-8:]))
	if size > maxFooter {
		return nil, errors.New("the Parquet file's footer claims more than the limit, 64 MiB")
	}
	data, err := file.Bytes(file.End-8-size, size)
	if err != nil {
		return nil, damaged("its footer", err)
	}
	footer := new(meta.FileMetaData)
	if _, err := unmarshal(data[:size], footer); err != nil {
		return nil, damaged("its footer", err)
	}
	if footer.EncryptionAlgorithm.Value != nil {
		return nil, errEncrypted
	}
	return footer, nil
}

// unmarshal reads metadata, which then borrows data, and returns its size.
func unmarshal[M meta.FileMetaData | meta.PageHeader](data []byte, into *M) (int, error) {
	r := &wary{BytesReader: new(thrift.CompactProtocol).NewReaderFromBytes(data), size: len(data)}
	err := fault.Call(func() error { return thrift.NewDecoder(r).Decode(into) })
	return r.BytesRead(), err
}

// wary refuses the counts and the nesting that the library would allocate for.
type wary struct {
	thrift.BytesReader
	size, open int
}

func (w *wary) ReadField() (thrift.Field, error) {
	f, err := w.BytesReader.ReadField()
	switch f.Type {
	case thrift.STOP:
		w.open--
	case thrift.STRUCT:
		w.open++
	default:
	}
	if w.open > maxStructs || f.Type == thrift.SET || f.Type == thrift.MAP {
		return f, errMetadata
	}
	return f, err
}

func (w *wary) ReadList() (thrift.List, error) {
	l, err := w.BytesReader.ReadList()
	if l.Type == thrift.STRUCT {
		w.open += int(l.Size)
	}
	switch {
	case int(l.Size) > w.size-w.BytesRead():
		return l, io.ErrUnexpectedEOF
	case w.open > maxStructs || l.Type == thrift.LIST || l.Type == thrift.SET || l.Type == thrift.MAP:
		return l, errMetadata
	}
	return l, err
}
