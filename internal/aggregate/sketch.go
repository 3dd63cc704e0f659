package aggregate

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/record"
)

// The bytes of these sketches depend only on the values that they have had, and not on order or
// batches. They are worked on as they are stored, and are small while they have had few values.

// A sketch of distinct values is their hashes in order or, past mostHashes, the registers of a
// HyperLogLog. Its length tells which.
const (
	registerBits = 12
	registers    = 1 << registerBits
	mostHashes   = 500
)

var distinctSketch = &bag{
	add: func(c *contents, v record.Value, _ int64) {
		end := len(c.data)
		data := pack.AppendKey(c.data, v) // past its end is scratch space
		c.data = addHash(data[:end], xxhash.Sum64(data[end:]))
	},
	merge: func(c, later *contents) {
		long, short := c.data, later.data
		if len(short) > len(long) {
			long, short = short, long
		}
		if len(short) == registers {
			for i, rank := range short {
				long[i] = max(long[i], rank)
			}
		} else {
			for hash := range slices.Chunk(short, 8) {
				long = addHash(long, binary.BigEndian.Uint64(hash))
			}
		}
		c.data = long
	},
	result: func(c *contents) (record.Value, error) {
		if len(c.data) < registers {
			return record.Int(int64(len(c.data) / 8)), nil
		}
		return record.Int(max(int64(math.Round(estimate(c.data))), mostHashes+1)), nil
	},
}

func addHash(sketch []byte, hash uint64) []byte {
	if len(sketch) == registers {
		i := hash >> (64 - registerBits)
		sketch[i] = max(sketch[i], uint8(bits.LeadingZeros64(hash<<registerBits|1<<(registerBits-1)))+1)
		return sketch
	}
	sketch, _ = entry(sketch, 8, hash)
	if len(sketch) <= 8*mostHashes {
		return sketch
	}
	dense := make([]byte, registers)
	for hash := range slices.Chunk(sketch, 8) {
		addHash(dense, binary.BigEndian.Uint64(hash))
	}
	return dense
}

// entry finds or inserts the one with a key, in a table whose entries have a width and start with their keys, in order.
func entry(table []byte, width int, key uint64) (_, found []byte) {
	at := width * sort.Search(len(table)/width, func(i int) bool { return binary.BigEndian.Uint64(table[i*width:]) >= key })
	if at == len(table) || binary.BigEndian.Uint64(table[at:]) != key {
		var fresh [16]byte
		binary.BigEndian.PutUint64(fresh[:], key)
		table = slices.Insert(table, at, fresh[:width]...)
	}
	return table, table[at : at+width]
}

// estimate is the improved estimator of Ertl, "New cardinality estimation algorithms for HyperLogLog sketches"
// (2017), which needs no table of biases. Its term for full registers is left out: hashes of 64 bits fill none.
func estimate(sketch []byte) float64 {
	var counts [256]float64
	for _, rank := range sketch {
		counts[rank]++
	}
	z := 0.0
	for rank := 64 - registerBits + 1; rank > 0; rank-- {
		z = (z + counts[rank]) / 2
	}
	x := counts[0] / registers
	sigma := x
	for weight := 1.0; x > 0 && x < 1; weight *= 2 {
		x *= x
		sigma += x * weight
	}
	return registers * registers / (2 * math.Ln2) / (z + registers*sigma)
}

// A sketch of quantiles counts the values as rounded to keptBits binary digits after their first, which moves
// each by at most one part in 128. An entry is a rounded value, in a form that sorts as it does, and its count.
const (
	keptBits    = 6
	bucketWidth = 16
	signBit     = 1 << 63
)

func bucketOf(f float64) uint64 {
	const dropped = 1<<(52-keptBits) - 1
	rounded := min(math.Float64bits(math.Abs(f))+(dropped+1)/2, math.Float64bits(math.MaxFloat64)) &^ dropped
	if f < 0 {
		return signBit - rounded
	}
	return signBit + rounded
}

func valueOfBucket(bucket uint64) float64 {
	if bucket < signBit {
		return -math.Float64frombits(signBit - bucket)
	}
	return math.Float64frombits(bucket - signBit)
}

func countOf(bucket []byte) uint64 { return binary.BigEndian.Uint64(bucket[8:]) }

func (c *contents) count(bucket, n uint64) {
	var found []byte
	c.data, found = entry(c.data, bucketWidth, bucket)
	binary.BigEndian.PutUint64(found[8:], countOf(found)+n)
}

// quantileSketch takes a fraction or a list of them.
func quantileSketch(fractions record.Value) *bag {
	return &bag{
		check: needsNumber,
		add: func(c *contents, v record.Value, _ int64) {
			if f := v.Float(); !math.IsNaN(f) && !math.IsInf(f, 0) {
				c.count(bucketOf(f), 1)
			}
		},
		merge: func(c, later *contents) {
			for bucket := range slices.Chunk(later.data, bucketWidth) {
				c.count(binary.BigEndian.Uint64(bucket), countOf(bucket))
			}
		},
		result: func(c *contents) (record.Value, error) {
			if len(c.data) == 0 {
				return record.Value{}, nil
			} else if fractions.Kind() != record.KindList {
				return quantile(c.data, fractions.Float()), nil
			}
			values := make([]record.Value, len(fractions.List()))
			for i, fraction := range fractions.List() {
				values[i] = quantile(c.data, fraction.Float())
			}
			return record.List(values), nil
		},
	}
}

func quantile(sketch []byte, fraction float64) record.Value {
	var total, seen uint64
	for bucket := range slices.Chunk(sketch, bucketWidth) {
		total += countOf(bucket)
	}
	for ; ; sketch = sketch[bucketWidth:] {
		if seen += countOf(sketch); float64(seen)/float64(total) >= fraction {
			return record.Float(valueOfBucket(binary.BigEndian.Uint64(sketch)))
		}
	}
}
