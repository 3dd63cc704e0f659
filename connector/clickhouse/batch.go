package clickhouse

import (
	"fmt"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
)

// batch is the rows of one insert.
type batch struct {
	token      string
	shard      int
	columns    string // as SQL
	chunks     []*chunk
	rows, size int
	memory     int // its share of the budget
}

func (b *batch) add(c *chunk) {
	b.chunks = append(b.chunks, c)
	b.rows, b.size = b.rows+c.rows, b.size+c.size
}

// piece is the rows of a batch from first up to end.
type piece struct {
	*batch
	first, end int
}

// token is the same whenever the same rows are sent, and never for others.
func (p piece) token() string {
	if p.end-p.first == p.rows {
		return p.batch.token
	}
	return fmt.Sprintf("%s-%d-%d", p.batch.token, p.first, p.end)
}

func (p piece) body() (body [][]byte, err error) {
	start := 0
	for _, c := range p.chunks {
		first, end, frames := max(p.first-start, 0), min(p.end-start, c.rows), c.frames
		if start += c.rows; first >= end {
			continue
		}
		if end-first < c.rows {
			b, err := c.unpack()
			if err == nil {
				frames, err = new(packer).pack(b, first, end)
			}
			if err != nil {
				return nil, err
			}
		}
		body = append(body, frames)
	}
	return body, nil
}

// row returns a row as it was sent, and where it came from.
func (b *batch) row(row int) (record.Record, connector.Meta, error) {
	chunks := b.chunks
	for ; row >= chunks[0].rows; chunks = chunks[1:] {
		row -= chunks[0].rows
	}
	unpacked, err := chunks[0].unpack()
	if err != nil {
		return record.Record{}, connector.Meta{}, err
	}
	return unpacked.row(row), chunks[0].trail.At(row), nil
}
