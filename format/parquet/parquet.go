// Package parquet reads and writes Parquet files.
//
// Writing is done by parquet-go. Reading uses only its metadata types: pages are
// decoded here, so that every count in a file is checked before it is allocated,
// and a block holds no more than the pages that its rows are in.
package parquet

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/internal/table"
	"github.com/weir/weir/record"
)

const tag = "parquet/1"

// Options says how files are written. Reading needs none.
type Options struct {
	// Types gives columns their types by name, such as "decimal(10,2)", and adds
	// those that the first record lacks. Dots lead into objects.
	Types map[string]string
	// Codec is "zstd" (the default), "snappy", "gzip" or "none".
	Codec string
}

var codecs = map[string]compress.Codec{
	"": &parquet.Zstd, "zstd": &parquet.Zstd, "snappy": &parquet.Snappy, "gzip": &parquet.Gzip, "none": &parquet.Uncompressed,
}

// Check reports what is wrong with o. The message starts with the key at fault.
func (o Options) Check() error {
	if codecs[o.Codec] == nil {
		return fmt.Errorf("codec: Parquet files take zstd, snappy, gzip or none, not %q", o.Codec)
	}
	return table.CheckTypes(o.Types)
}

// Records reads and writes each row as a record.
func Records(options Options) format.Container[record.Record] { return Of[record.Record](options) }

// Of reads and writes rows as values of T, which are safe to keep. A field of a
// struct goes by its weir tag, its json tag or its own name in snake case. One that
// a file lacks stays zero.
func Of[T any](options Options) format.Container[T] { return codec[T]{options} }

type codec[T any] struct{ Options }

func (codec[T]) Contains(string) bool { return true }

func (codec[T]) NewSplitter(string, []byte) (format.Splitter[T], error) {
	return nil, errors.New("a Parquet file is read by position, so it cannot come from a pipe or be compressed as a whole; save it as a plain file")
}

func (c codec[T]) NewEncoder(_ string, state []byte) (format.Encoder[T], error) {
	t, err := table.New[T](table.Options{Tag: tag, Types: c.Types}, state)
	if err := cmp.Or(c.Check(), err); err != nil {
		return nil, err
	}
	return packer[T]{t, codecs[c.Codec]}, nil
}
