package expr

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/record"
)

// This file is arithmetic on dates, timestamps and intervals.

const daySeconds = 24 * 60 * 60

var (
	errTimeRange     = errors.New("the result is outside the years 1 to 9999")
	errIntervalRange = errors.New("the result is out of range for interval")
)

func timestampValue(t time.Time) (record.Value, error) {
	if !cast.InRange(t.Unix()) {
		return null, errTimeRange
	}
	return record.Timestamp(t), nil
}

func dateValue(t time.Time) (record.Value, error) {
	if !cast.InRange(t.Unix()) {
		return null, errTimeRange
	}
	return record.Date(t), nil
}

func intervalValue(p record.Period, ok bool) (record.Value, error) {
	if !ok {
		return null, errIntervalRange
	}
	return record.Interval(p), nil
}

// timeType returns the type that text is read as, where a time is needed.
func timeType(text record.Value) cast.Type {
	if cast.HasClock(text.Text()) {
		return cast.Timestamp
	}
	return cast.Date
}

// readTemporal reads text as a time or, if it may be one, as an interval. It
// returns any other value as it is.
func readTemporal(v record.Value, orInterval bool) record.Value {
	if v.Kind() != record.KindText {
		return v
	}
	if t, ok := timeType(v).Try(v); ok {
		return t
	}
	if _, number := record.Number(v.Text()); orInterval && !number {
		if p, ok := cast.Interval.Try(v); ok {
			return p
		}
	}
	return v
}

func operateOnTimes(op string, a, b record.Value) (record.Value, error) {
	x := readTemporal(a, false)
	y := readTemporal(b, (times | intervals).has(x.Kind()))
	if op == "+" && times.has(y.Kind()) || op == "*" && intervals.has(y.Kind()) {
		x, y = y, x
	}
	sign, sums := int64(1), op == "+" || op == "-"
	if op == "-" {
		sign = -1
	}
	switch kx, ky := x.Kind(), y.Kind(); {
	case sums && times.has(kx) && intervals.has(ky):
		return timestampValue(shift(x.Time(), y.Interval(), sign))
	case sums && dates.has(kx) && ky == record.KindInt:
		days := max(math.MinInt32, min(y.Int(), math.MaxInt32))
		return dateValue(time.Unix(x.Time().Unix()+sign*days*daySeconds, 0).UTC())
	case sums && intervals.both(x, y):
		return intervalValue(cast.AddPeriods(x.Interval(), y.Interval(), sign))
	case op == "-" && dates.both(x, y):
		return record.Int((x.Time().Unix() - y.Time().Unix()) / daySeconds), nil
	case op == "-" && times.both(x, y):
		micros := x.Time().UnixMicro() - y.Time().UnixMicro()
		return record.Interval(record.Period{Days: int32(micros / cast.DayMicros), Micros: micros % cast.DayMicros}), nil
	case op == "*" && intervals.has(kx) && ky == record.KindInt:
		return intervalValue(cast.AddPeriods(record.Period{}, x.Interval(), y.Int()))
	case op == "*" && intervals.has(kx) && numbers.has(ky):
		return intervalValue(stretch(x.Interval(), y.Float()))
	case op == "/" && intervals.has(kx) && numbers.has(ky):
		if y.Float() == 0 {
			return null, errByZero
		}
		return intervalValue(stretch(x.Interval(), 1/y.Float()))
	}
	hint := ""
	switch {
	case times.has(x.Kind()) && numbers.has(y.Kind()):
		hint = "; give the number a unit, as in interval 1 hour"
	case op == "+" && texts.both(x, y):
		hint = "; join text with ||, or cast it to a number"
	case texts.has(x.Kind()) || texts.has(y.Kind()):
		hint = "; cast the text first, as in x::double or x::timestamp"
	}
	return null, fmt.Errorf("%s does not take %s and %s%s", op, x.Kind(), y.Kind(), hint)
}

// shift returns t + sign*p. A day that the new month lacks becomes its last.
func shift(t time.Time, p record.Period, sign int64) time.Time {
	seconds := t.Unix()
	if p.Months != 0 {
		year, month, day := t.Date()
		last := lastDay(year, month+time.Month(sign*int64(p.Months)))
		_, clock := floorDivide(seconds, daySeconds)
		seconds = last.Unix() - int64(max(last.Day()-day, 0))*daySeconds + clock
	}
	seconds += sign * (int64(p.Days)*daySeconds + p.Micros/1e6)
	return time.Unix(seconds, int64(t.Nanosecond())+sign*(p.Micros%1e6)*1e3).UTC()
}

func lastDay(year int, month time.Month) time.Time {
	return time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC)
}

// stretch multiplies p. What is left of a month goes to days, at 30 a month,
// and what is left of a day to the time.
func stretch(p record.Period, factor float64) (record.Period, bool) {
	sixPlaces := func(f float64) float64 { return math.RoundToEven(f*1e6) / 1e6 }
	months, partOfMonth := math.Modf(float64(p.Months) * factor)
	days, partOfDay := math.Modf(float64(p.Days) * factor)
	moreDays, morePart := math.Modf(sixPlaces(partOfMonth * 30))
	seconds := sixPlaces((partOfDay + morePart) * daySeconds)
	days += moreDays + math.Trunc(seconds/daySeconds)
	micros := math.RoundToEven(float64(float64(p.Micros)*factor) + float64(math.Mod(seconds, daySeconds)*1e6))
	ok := math.Abs(months) <= record.MaxMonths && math.Abs(days) <= math.MaxInt32 && math.Abs(micros) < 1<<63
	return record.Period{Months: int32(months), Days: int32(days), Micros: int64(micros)}, ok
}
