package codec

import (
	"bytes"
	"math"
	"math/big"
	"net/netip"
	"testing"
	"time"

	"github.com/weir/weir/record"
)

func key[K any](k K) []byte { return must(must(ForKey[K]()).Append(nil, k)) }

func decimal(coefficient string, scale int) record.Value {
	n, _ := new(big.Int).SetString(coefficient, 10)
	return record.Decimal(record.Fixed{Big: n, Scale: scale})
}

func TestKeysAreEqualExactlyWhenTheirValuesAre(t *testing.T) {
	json := func(text string) []byte { return key(parsed(text)) }
	midnight := time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
	groups := map[string][][]byte{
		`42`:                       {key(42), key(uint8(42)), key(42.0), key(new(42)), key[any](42), json("42"), json("42.0"), json("4.2E+1"), json("4200e-2"), key(decimal("4200", 2))},
		`"42"`:                     {key("42"), json(`"42"`)},
		`"NDI="`:                   {key([]byte("42")), key([2]byte{'4', '2'}), key(record.Bytes([]byte("42")))},
		`1.5`:                      {key(1.5), key(float32(1.5)), json("1.50"), key(decimal("150", 2)), key(decimal("15000000000000000000000", 22))},
		`-0.1`:                     {key(-0.1), json("-0.10"), json("-1e-1"), key(decimal("-1", 1))},
		`0`:                        {key(0), key(math.Copysign(0, -1)), json("-0"), json("-0.0e5"), key(decimal("0", 3))},
		`9007199254740992`:         {key(1 << 53), key(float64(1 << 53))},
		`9007199254740993`:         {key(1<<53 + 1), json("9007199254740993.0")},
		`-9223372036854775808`:     {key(math.MinInt64), key(float64(math.MinInt64)), json("-9223372036854775808.0")},
		`-9223372036854775809`:     {json("-9223372036854775809"), key(decimal("-9223372036854775809", 0))},
		`18446744073709551615`:     {key(uint64(math.MaxUint64)), json("18446744073709551615.0"), key(decimal("184467440737095516150", 1))},
		`18446744073709551616`:     {json("18446744073709551616"), key(decimal("18446744073709551616", 0))},
		`10000000000000000000000`:  {key(1e22), json("1e22"), json("10000000000000000000000")},
		`10000000000000000000001`:  {json("10000000000000000000001")},
		`1.0000000000000000000001`: {json("1.00000000000000000000010"), key(decimal("10000000000000000000001", 22))},
		`1e300`:                    {key(1e300), json("10e299")},
		`15e-301`:                  {key(1.5e-300), json("1.5e-300")},
		`1e99999999999`:            {json("1e99999999999")},
		`"NaN"`:                    {key(math.NaN()), key(math.Float64frombits(0xfff8000000000123))},
		`true`:                     {key(true), json("true")},
		`null`:                     {key(record.Value{}), key[*int](nil), key[any](nil)},
		`"2024-03-01T00:00:00Z"`:   {key(midnight), key(midnight.In(time.FixedZone("", 3600))), key(record.Date(midnight)), key(record.Timestamp(midnight))},
		`"30 days"`:                {key(record.Interval(record.Period{Months: 1})), key(record.Interval(record.Period{Days: 31, Micros: -864e8}))},
		`"10.0.0.1"`:               {key(netip.MustParseAddr("10.0.0.1")), key("10.0.0.1")},
		`[1,2]`:                    {key(inner{1, 2}), key([2]float64{1, 2}), key([]int{1, 2}), json("[1.0,2]")},
		`[]`:                       {key[[]int](nil), key(struct{}{}), json("[]")},
		`[null]`:                   {json("[null]")},
		`["a","bc"]`:               {key([]string{"a", "bc"})},
		`["ab","c"]`:               {key([]string{"ab", "c"})},
		`{"a":1,"b":{"c":2}}`:      {json(`{"a":1,"b":{"c":2}}`), key(parsed(`{"b":{"c":2.0},"z":null,"a":1}`).Record())},
	}
	for want, keys := range groups {
		for i, k := range keys {
			if got := must(Show(k)).String(); got != want || !bytes.Equal(k, keys[0]) || IsNull(k) != (want == "null") {
				t.Errorf("key %d of %s is %x, shown as %s; the first is %x", i, want, k, got, keys[0])
			}
		}
	}
}

func TestIntegerKeysAreShortAndSorted(t *testing.T) {
	var last []byte
	for _, n := range []int64{math.MinInt64, -65537, -65536, -257, -256, -2, -1, 0, 1, 255, 256, 1 << 24, math.MaxInt64} {
		k := key(n)
		if bytes.Compare(last, k) >= 0 || must(must(ForKey[int64]()).Read(k)) != n {
			t.Errorf("%d is %x, after %x", n, k, last)
		}
		last = k
	}
	if k := key(16_000_000); len(k) != 4 {
		t.Errorf("%x", k)
	}
}

func TestKeysCanBeReadBack(t *testing.T) {
	type place struct {
		name  string
		x, y  float64
		z     float32
		at    time.Time
		owner *netip.Addr
	}
	want := place{"a", 0.1, 1 << 63, 0.1, time.Unix(5, 6).UTC(), nil}
	if got := must(must(ForKey[place]()).Read(key(want))); got != want {
		t.Error(got)
	}
}
