package postgres

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/internal/schema"
	"github.com/weir/weir/record"
)

// conversion appends a value that is not null in a type's binary form, and reports
// whether it fits.
type conversion func(dst []byte, v record.Value) ([]byte, bool)

// converts is how a column gets its values.
type converts struct {
	convert conversion
	// binary says that the form is the column's own. Otherwise it is text, which the
	// server casts. staged is its type.
	binary bool
	staged string
	// distinct says that each value has only one form.
	distinct bool
}

var scalars = map[uint32]converts{
	pgtype.BoolOID:        {convert: appendBool, distinct: true},
	pgtype.Int2OID:        {convert: integer(2), distinct: true},
	pgtype.Int4OID:        {convert: integer(4), distinct: true},
	pgtype.Int8OID:        {convert: integer(8), distinct: true},
	pgtype.Float4OID:      {convert: appendReal},
	pgtype.Float8OID:      {convert: appendDouble},
	pgtype.NumericOID:     {convert: appendNumeric},
	pgtype.TextOID:        {convert: appendText, distinct: true},
	pgtype.VarcharOID:     {convert: appendText, distinct: true},
	pgtype.BPCharOID:      {convert: appendText},
	pgtype.ByteaOID:       {convert: appendBytes, distinct: true},
	pgtype.UUIDOID:        {convert: appendUUID, distinct: true},
	pgtype.DateOID:        {convert: appendDate, distinct: true},
	pgtype.TimestampOID:   {convert: appendTimestamp, distinct: true},
	pgtype.TimestamptzOID: {convert: appendTimestamp, distinct: true},
	pgtype.JSONOID:        {convert: func(dst []byte, v record.Value) ([]byte, bool) { return v.AppendJSON(dst), true }},
	pgtype.JSONBOID:       {convert: func(dst []byte, v record.Value) ([]byte, bool) { return v.AppendJSON(append(dst, 1)), true }},
}

func convertsOf(c column) converts {
	to, known := scalars[c.Item]
	if c.Enum {
		to, known = scalars[pgtype.TextOID], true
	}
	if to.binary, to.staged = true, c.Type; !known {
		to, c.Item = converts{convert: appendText, staged: "text"}, pgtype.TextOID
	}
	if c.Array {
		if to.convert = array(c.Item, to.convert); !known {
			to.staged += "[]"
		}
	}
	return to
}

func appendCell(dst []byte, v record.Value, convert conversion) ([]byte, bool) {
	start := len(dst) + 4
	if dst = append(dst, nullCell...); v.IsNull() {
		return dst, true
	}
	dst, ok := convert(dst, v)
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst, ok
}

func appendBool(dst []byte, v record.Value) ([]byte, bool) {
	v, ok := cast.Boolean.Try(v)
	if v.Bool() {
		return append(dst, 1), ok
	}
	return append(dst, 0), ok
}

func integer(size int) conversion {
	spare := 64 - 8*size
	return func(dst []byte, v record.Value) ([]byte, bool) {
		whole, ok := schema.Integer(v)
		n := whole.Int()
		dst = binary.BigEndian.AppendUint64(dst, uint64(n<<spare))
		return dst[:len(dst)-8+size], ok && whole.Kind() == record.KindInt && n<<spare>>spare == n
	}
}

func appendDouble(dst []byte, v record.Value) ([]byte, bool) {
	v, ok := cast.Double.Try(v)
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(v.Float())), ok
}

func appendReal(dst []byte, v record.Value) ([]byte, bool) {
	v, ok := cast.Double.Try(v)
	narrow := float32(v.Float())
	return binary.BigEndian.AppendUint32(dst, math.Float32bits(narrow)), ok && math.IsInf(float64(narrow), 0) == math.IsInf(v.Float(), 0)
}

func appendText(dst []byte, v record.Value) ([]byte, bool) {
	if v.Kind() != record.KindText && v.Kind() != record.KindBytes {
		return v.AppendText(dst), true
	}
	return append(dst, v.Text()...), utf8.ValidString(v.Text()) && !strings.Contains(v.Text(), "\x00")
}

func appendBytes(dst []byte, v record.Value) ([]byte, bool) {
	return append(dst, v.Text()...), v.Kind() == record.KindBytes || v.Kind() == record.KindText
}

func appendUUID(dst []byte, v record.Value) ([]byte, bool) {
	const size = 16
	if v.Kind() == record.KindBytes {
		return append(dst, v.Text()...), len(v.Text()) == size
	}
	start := len(dst)
	for group := range strings.SplitSeq(v.Text(), "-") {
		var err error
		if dst, err = hex.AppendDecode(dst, []byte(group)); err != nil {
			return dst, false
		}
	}
	return dst, len(dst) == start+size
}

// epoch is where Postgres counts from, as a Unix time.
const epoch = 946_684_800

func appendTimestamp(dst []byte, v record.Value) ([]byte, bool) {
	t, ok := cast.Instant(v)
	return binary.BigEndian.AppendUint64(dst, uint64(t.Round(time.Microsecond).UnixMicro()-epoch*1e6)), ok
}

// appendDate takes a small integer for days since 1970, as change streams send them.
func appendDate(dst []byte, v record.Value) ([]byte, bool) {
	const day = 24 * 60 * 60
	days, ok := v.Int(), true
	if v.Kind() == record.KindText {
		v, ok = cast.Date.Try(v)
	}
	if v.Kind() == record.KindInt && max(days, -days) < cast.CompactDates {
		ok = cast.InRange(days * day)
	} else {
		t, isTime := cast.Instant(v)
		days, ok = t.Truncate(day*time.Second).Unix()/day, ok && isTime
	}
	return binary.BigEndian.AppendUint32(dst, uint32(days-epoch/day)), ok
}

// array takes lists within lists for further dimensions, unless the items are JSON.
func array(item uint32, convert conversion) conversion {
	const mostDimensions = 6
	nests := item != pgtype.JSONOID && item != pgtype.JSONBOID
	var items func(dst []byte, v record.Value, lengths []int) ([]byte, bool)
	items = func(dst []byte, v record.Value, lengths []int) (_ []byte, ok bool) {
		if len(lengths) == 0 {
			dst, ok = appendCell(dst, v, convert)
			return dst, ok && (!nests || v.Kind() != record.KindList)
		}
		ok = v.Kind() == record.KindList && len(v.List()) == lengths[0]
		for i := 0; ok && i < lengths[0]; i++ {
			dst, ok = items(dst, v.List()[i], lengths[1:])
		}
		return dst, ok
	}
	return func(dst []byte, v record.Value) ([]byte, bool) {
		lengths := []int{len(v.List())}
		for inner := v.List(); nests && len(inner) > 0 && inner[0].Kind() == record.KindList && len(lengths) < mostDimensions; {
			inner = inner[0].List()
			lengths = append(lengths, len(inner))
		}
		// The flag for nulls is only advice, and each dimension starts at 1.
		dst = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, uint64(len(lengths))<<32|1), item)
		for _, n := range lengths {
			dst = binary.BigEndian.AppendUint64(dst, uint64(n)<<32|1)
		}
		return items(dst, v, lengths)
	}
}
