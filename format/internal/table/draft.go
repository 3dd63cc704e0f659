package table

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// A row of a draft is its version, the length and checksum of its payload, and that.
const (
	draftVersion = 1
	rowHeader    = 9
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDraft   = errors.New("the staged rows are damaged, or from a newer version of Weir; start over with --fresh")
)

// AppendRow adds a row to a draft, with the payload that write appends. If that
// fails, it returns dst as it was.
func AppendRow(dst []byte, write func([]byte) ([]byte, error)) ([]byte, error) {
	out, err := write(append(dst, draftVersion, 0, 0, 0, 0, 0, 0, 0, 0))
	if err != nil {
		return dst, err
	}
	row := out[len(dst):]
	binary.LittleEndian.PutUint32(row[1:], uint32(len(row)-rowHeader))
	binary.LittleEndian.PutUint32(row[5:], crc32.Checksum(row[rowHeader:], castagnoli))
	return out, nil
}

// ReadRows passes each payload of a draft to each, which may use it until it returns.
func ReadRows(draft io.Reader, each func(payload []byte) error) error {
	const buffered = 256 << 10
	in := bufio.NewReaderSize(draft, buffered)
	var header [rowHeader]byte
	for {
		if n, err := io.ReadFull(in, header[:]); n == 0 && err == io.EOF {
			return nil
		} else if err != nil {
			return fmt.Errorf("cannot read the staged rows: %w", err)
		}
		size := int(binary.LittleEndian.Uint32(header[1:]))
		var payload []byte
		var err error
		if size <= buffered {
			if payload, err = in.Peek(size); err == nil {
				_, err = in.Discard(size)
			}
		} else { // it grows with what is there, whatever the header claims
			var long bytes.Buffer
			_, err = io.CopyN(&long, in, int64(size))
			payload = long.Bytes()
		}
		switch {
		case err != nil && err != io.EOF: //nolint:errorlint // a wrapped one is a failure
			return fmt.Errorf("cannot read the staged rows: %w", err)
		case err != nil || header[0] != draftVersion || crc32.Checksum(payload, castagnoli) != binary.LittleEndian.Uint32(header[5:]):
			return errDraft
		}
		if err := each(payload); err != nil {
			return err
		}
	}
}
