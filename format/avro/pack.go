package avro

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/internal/saved"
	"github.com/weir/weir/format/internal/table"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/record"
)

const (
	blockSize = 256 << 10
	// blockRecords keeps a block of records without bytes within what is read.
	blockRecords = spareValues
	givenTag     = "avro-with-schema/1"
)

func (c *codec[T]) NewEncoder(_ string, state []byte) (format.Encoder[T], error) {
	if c.err != nil {
		return nil, c.err
	}
	if c.given == nil {
		t, err := table.New[T](c.tableOptions(), state)
		if err != nil {
			return nil, err
		}
		return tablePacker[T]{t, c.Codec}, nil
	}
	// Rows are staged in Avro, so another schema could not pack them.
	text := c.given.source.String()
	before := text
	_, err := schema.Of[T]()
	if err := cmp.Or(err, saved.Decode(givenTag, state, &before)); err != nil {
		return nil, err
	}
	if before != text {
		old, err := parse(before)
		if err != nil || !bytes.Equal(old.source.Canonical(), c.given.source.Canonical()) || !slices.Equal(old.scalars, c.given.scalars) {
			return nil, errors.New("the schema differs from the one that the saved progress was written with; change it back, or start over with --fresh")
		}
	}
	return schemaPacker[T]{c}, nil
}

// tablePacker makes its schema when it has seen all rows.
type tablePacker[T any] struct {
	*table.Table[T]
	codec string
}

func (p tablePacker[T]) Pack(file io.Writer, draft io.Reader) error {
	fields, rows := p.Fields()
	made, err := describe(schema.Type{Kind: record.KindObject, Fields: fields})
	if err != nil {
		return err
	}
	w, e := newFileWriter(file, made, p.codec), new(encoder)
	var row []byte
	var held record.Record
	return w.finish(rows(draft, func(r record.Record, _ int) (err error) {
		held = r
		if row, err = e.datum(row[:0], made.root, record.Object(&held)); err != nil {
			return err
		}
		return w.add(row)
	}))
}

// schemaPacker writes with the schema that is set.
type schemaPacker[T any] struct{ *codec[T] }

func (schemaPacker[T]) Learns() bool    { return false }
func (schemaPacker[T]) Header() []byte  { return nil }
func (p schemaPacker[T]) State() []byte { return saved.Encode(givenTag, p.given.source.String()) }

func (p schemaPacker[T]) NewAppender() func([]byte, T) ([]byte, error) {
	show, e := newShow[T](), &encoder{loose: !isDynamic[T]()}
	return func(dst []byte, v T) ([]byte, error) {
		shown, err := show(v)
		if err != nil {
			return dst, err
		}
		return table.AppendRow(dst, func(dst []byte) ([]byte, error) { return e.datum(dst, p.given.root, shown) })
	}
}

func (p schemaPacker[T]) Pack(file io.Writer, draft io.Reader) error {
	w := newFileWriter(file, p.given, p.Codec)
	return w.finish(table.ReadRows(draft, w.add))
}

type fileWriter struct {
	file     io.Writer
	codec    string
	header   []byte // until it is written
	marker   []byte
	rows     []byte
	count    int64
	deflater *flate.Writer
	packed   []byte
}

func newFileWriter(file io.Writer, s *parsed, codec string) *fileWriter {
	w := &fileWriter{file: file, codec: map[string]string{"": "snappy", "snappy": "snappy", "deflate": "deflate", "zstd": "zstandard", "none": "null"}[codec]}
	w.header = binary.AppendVarint([]byte(magic), 2)
	for _, text := range []string{"avro.schema", s.source.String(), "avro.codec", w.codec} {
		w.header = appendBytes(w.header, text)
	}
	w.header = append(w.header, 0)
	return w
}

func (w *fileWriter) add(row []byte) error {
	if w.rows, w.count = append(w.rows, row...), w.count+1; len(w.rows) < blockSize && w.count < blockRecords {
		return nil
	}
	return w.flush()
}

func (w *fileWriter) finish(err error) error {
	if err != nil {
		return err
	}
	return w.flush()
}

func (w *fileWriter) flush() error {
	var out []byte
	if w.marker == nil {
		// It is as unlikely in the data as a random one, but a file that is packed
		// again after a crash comes out the same.
		sum := sha256.Sum256(append(bytes.Clone(w.header), w.rows...))
		w.marker = sum[:markerSize]
		out = append(append(out, w.header...), w.marker...)
	}
	if w.count > 0 {
		data, err := w.compress()
		if err != nil {
			return err
		}
		out = append(append(binary.AppendVarint(binary.AppendVarint(out, w.count), int64(len(data))), data...), w.marker...)
	}
	w.rows, w.count = w.rows[:0], 0
	_, err := w.file.Write(out)
	return err
}

var zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
	e, _ := zstd.NewWriter(nil, zstd.WithZeroFrames(true)) // the option is valid
	return e
})

func (w *fileWriter) compress() (_ []byte, err error) {
	switch w.codec {
	case "snappy":
		w.packed = binary.BigEndian.AppendUint32(snappy.Encode(w.packed[:cap(w.packed)], w.rows), crc32.ChecksumIEEE(w.rows))
	case "zstandard":
		w.packed = zstdEncoder().EncodeAll(w.rows, w.packed[:0])
	case "deflate":
		out := bytes.NewBuffer(w.packed[:0])
		if w.deflater == nil {
			w.deflater, _ = flate.NewWriter(nil, flate.DefaultCompression) // the level is valid
		}
		w.deflater.Reset(out)
		_, err = w.deflater.Write(w.rows)
		err = cmp.Or(err, w.deflater.Close())
		w.packed = out.Bytes()
	default:
		return w.rows, nil
	}
	return w.packed, err
}
