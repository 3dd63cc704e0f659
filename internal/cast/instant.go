package cast

import (
	"math"
	"time"

	"github.com/weir/weir/record"
)

// CompactDates is above every date that is written as YYYYMMDD. A number below it is
// not taken for the Unix time of a date.
const CompactDates = 100_000_000

// UnitDigits tells from its size whether a Unix time counts seconds (0), milliseconds
// (3), microseconds (6) or nanoseconds (9). The seconds end in the year 5138.
func UnitDigits(n int64) int {
	switch n = max(n, ^n); {
	case n < 1e11:
		return 0
	case n < 1e14:
		return 3
	case n < 1e17:
		return 6
	default:
		return 9
	}
}

// Instant reads a timestamp, a date, ISO 8601 text, or a Unix time by [UnitDigits].
func Instant(v record.Value) (time.Time, bool) {
	switch v.Kind() {
	case record.KindInt:
		t := unix(v.Int())
		return t, v.Int() > math.MinInt64 && InRange(t.Unix())
	case record.KindFloat, record.KindDecimal:
		whole := int64(v.Float())
		part := (v.Float() - float64(whole)) * math.Pow10(9-UnitDigits(whole))
		// A float of today's seconds holds no more than microseconds.
		t := unix(whole).Add(time.Duration(part).Round(time.Microsecond))
		return t, math.Abs(v.Float()) < 1<<63 && InRange(t.Unix())
	default:
		v, ok := Timestamp.Try(v)
		return v.Time(), ok
	}
}

func unix(n int64) time.Time {
	switch UnitDigits(n) {
	case 0:
		return time.Unix(n, 0).UTC()
	case 3:
		return time.UnixMilli(n).UTC()
	case 6:
		return time.UnixMicro(n).UTC()
	default:
		return time.Unix(0, n).UTC()
	}
}
