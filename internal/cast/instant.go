package cast

import (
	"time"

	"github.com/weir/weir/record"
)

// Instant reads a timestamp, a date, ISO 8601 text, or a Unix time. The unit of that
// comes from its size: seconds below 10^11, which is in the year 5138, and from
// there milliseconds, microseconds and nanoseconds, each for three more digits.
func Instant(v record.Value) (time.Time, bool) {
	switch v.Kind() {
	case record.KindInt, record.KindFloat, record.KindDecimal:
	default:
		v, ok := Timestamp.Try(v)
		return v.Time(), ok
	}
	perSecond, size := int64(1), max(v.Float(), -v.Float())
	for limit := 1e11; size >= limit && perSecond < 1e9; limit *= 1000 {
		perSecond *= 1000
	}
	whole, part := v.Int(), 0.0
	if v.Kind() != record.KindInt {
		whole = int64(v.Float())
		part = v.Float() - float64(whole)
	}
	t := time.Unix(whole/perSecond, whole%perSecond*(1e9/perSecond)).UTC()
	// A float of today's seconds holds no more than microseconds.
	t = t.Add(time.Duration(part * float64(1e9/perSecond)).Round(time.Microsecond))
	return t, size < 1<<63 && InRange(t.Unix())
}
