package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/record"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func stored[T any](v T) []byte { return must(must(For[T]()).Append(nil, v)) }

func readAs[T any](data []byte) (T, error) { return must(For[T]()).Read(data) }

// again also shows that what is read borrows nothing.
func again[T any](v T) T {
	data := stored(v)
	must(Show(data))
	defer clear(data)
	return must(readAs[T](data))
}

func comesBack[T any](t *testing.T, values ...T) {
	t.Helper()
	for _, want := range values {
		if got := again(want); !reflect.DeepEqual(got, want) {
			t.Errorf("%#v came back as %#v", want, got)
		}
	}
}

func parsed(text string) (v record.Value) {
	if err := v.UnmarshalJSON([]byte(text)); err != nil {
		panic(err)
	}
	return v
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want %q", err, part)
	}
}

type inner struct{ a, B int8 }

type tree struct {
	name string
	kids []*tree
	tags map[string]tree
}

type everything struct {
	inner
	*tree
	_       int
	u       uint64
	f       float32
	c       complex128
	s       string
	b       []byte
	id      [4]byte
	grid    [2][2]int16
	pp      **int
	ps      *[]string
	byPoint map[inner][]bool
	byAny   map[any]int
	when    time.Time
	doc     any
	addr    netip.Addr
	none    struct{}
}

func sample() everything {
	return everything{
		inner: inner{-128, 127}, tree: &tree{"root", []*tree{nil, {kids: []*tree{}}}, map[string]tree{"\xff": {name: "x"}, "": {}}},
		u: math.MaxUint64, f: 0.1, c: 1 - 2i, s: "a\xff\x00", b: []byte{}, id: [4]byte{1, 2, 3, 4}, grid: [2][2]int16{{1, 2}, {3, -4}},
		pp: new(*int), ps: new([]string), byPoint: map[inner][]bool{{1, 2}: {true}, {}: nil}, byAny: map[any]int{1: 1, 1.0: 2, "1": 3, nil: 4},
		when: time.Date(1, 2, 3, 4, 5, 6, 7, time.UTC), addr: netip.MustParseAddr("fe80::1%eth0"), none: struct{}{},
		doc: map[string]any{"n": 1.0, "big": json.Number("12345678901234567890123"), "l": []any{nil, true, "s", []any{}, map[string]any{}}},
	}
}

func TestValuesComeBackExactly(t *testing.T) {
	comesBack(t, sample(), everything{})
	comesBack[int64](t, math.MinInt64, math.MaxInt64)
	comesBack[uint32](t, 0, math.MaxUint32)
	comesBack(t, "", "\xc3")
	comesBack(t, nil, []int{}, make([]int, 5000))
	comesBack(t, nil, []struct{}{{}, {}})
	comesBack(t, nil, map[float64]string{}, map[float64]string{1.5: "a"})
	comesBack(t, record.Record{})
	comesBack(t, nil, new(record.Value))
	comesBack(t, big.NewInt(-5))
	for _, f := range []float64{math.NaN(), math.Float64frombits(0x7ff8000000000123), math.Copysign(0, -1), math.Inf(1), 5e-324} {
		if got := again(f); math.Float64bits(got) != math.Float64bits(f) {
			t.Errorf("%v came back as %v", f, got)
		}
	}
}

func TestTimesKeepTheirInstantAndOffset(t *testing.T) {
	type day time.Time
	for _, want := range []time.Time{{}, time.Now(), time.Date(12000, 1, 1, 0, 0, 0, 1, time.FixedZone("odd", -3723))} {
		for _, got := range []time.Time{again(want), time.Time(again(day(want)))} {
			if !got.Equal(want) || got.Format("-07:00:00") != want.Format("-07:00:00") {
				t.Errorf("%v came back as %v", want, got)
			}
		}
	}
}

func TestRecordsKeepTheirDigitsInsideStructs(t *testing.T) {
	type holder struct {
		v record.Value
		r record.Record
	}
	const text = `{"p":1.50,"q":[{"a":"é"},12345678901234567890123]}`
	if got := again(holder{parsed(text), parsed(text).Record()}); got.v.String() != text || got.r.String() != text {
		t.Error(got)
	}
}

type shout string

func (s shout) MarshalText() ([]byte, error) {
	if s == "no" {
		return nil, io.ErrClosedPipe
	}
	return []byte(strings.ToUpper(string(s))), nil
}

func (s *shout) UnmarshalText(b []byte) error { *s = shout(bytes.ToLower(b)); return nil }

// leaf's methods are small enough to be inlined into the wrappers that promote them.
type leaf struct{ b []byte }

func (l *leaf) MarshalBinary() ([]byte, error) { return l.b, nil }
func (l *leaf) UnmarshalBinary(b []byte) error { l.b = b; return nil }

type overriding struct {
	time.Time
	wake chan int
}

func (o overriding) MarshalBinary() ([]byte, error) { return fmt.Append(nil, cap(o.wake)), nil }
func (o *overriding) UnmarshalBinary(b []byte) error {
	o.wake = make(chan int, b[0]-'0')
	return nil
}

func TestOnlyATypesOwnMarshalersAreUsed(t *testing.T) {
	type stamped struct {
		time.Time
		n int
	}
	type deeper struct {
		stamped
		m int
	}
	type leafy struct {
		leaf
		n int
	}
	type pointing struct {
		*leaf
		n int
	}
	comesBack(t, deeper{stamped{time.Unix(5, 0).UTC(), 1}, 2})
	comesBack(t, leafy{leaf{[]byte("a")}, 1})
	comesBack(t, pointing{nil, 1}, pointing{&leaf{[]byte("a")}, 1})
	comesBack(t, struct {
		shout
		n int
	}{"a", 1})
	if got := again(overriding{wake: make(chan int, 3)}); cap(got.wake) != 3 {
		t.Error(got)
	}
	if got := must(Show(stored([]shout{"hey"}))).String(); got != `["HEY"]` {
		t.Error(got)
	}
	if _, err := must(For[shout]()).Append(nil, "no"); !errors.Is(err, io.ErrClosedPipe) {
		t.Error(err)
	}
}

func TestAStructMayChangeBetweenRuns(t *testing.T) {
	type before struct {
		Gone  []map[string]int
		Count int
		in    struct{ Name string }
	}
	type after struct {
		in    *struct{ Added, Name string }
		Count float64
	}
	data := stored(before{[]map[string]int{{"a": 1}}, 300, struct{ Name string }{"x"}})
	if got := must(readAs[after](data)); got.Count != 300 || got.in.Name != "x" {
		t.Error(got)
	}
	if got := must(Show(data)).String(); got != `{"Gone":[{"a":1}],"Count":300,"in":{"Name":"x"}}` {
		t.Error(got)
	}
	for part, err := range map[string]error{
		"field Count: the stored 300 does not fit int8":    errorOf(readAs[struct{ Count int8 }](data)),
		"field in.Name: the stored text does not fit int":  errorOf(readAs[struct{ in struct{ Name int } }](data)),
		"field Gone: the stored list of 1 does not fit [2": errorOf(readAs[struct{ Gone [2]any }](data)),
		"none of the stored fields (Gone, Count, in)":      errorOf(readAs[inner](data)),
		"the stored -1 does not fit uint64":                errorOf(readAs[uint64](stored(-1))),
		"the stored 0.1 does not fit float32":              errorOf(readAs[float32](stored(0.1))),
		"the stored 9007199254740993 does not fit float64": errorOf(readAs[float64](stored(1<<53 + 1))),
		"the stored null does not fit int":                 errorOf(readAs[int](stored[*int](nil))),
	} {
		wantError(t, err, part)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestWhatCannotBeStoredIsNamed(t *testing.T) {
	type loop struct{ next *loop }
	cycle, list, object := &loop{}, []any{nil}, map[string]any{}
	cycle.next, list[0], object["o"] = cycle, list, object
	for part, err := range map[string]error{
		"field a.b: chan int is a channel":   errorOf(For[struct{ a []struct{ b chan int } }]()),
		"field f: func() is a function":      errorOf(For[struct{ f map[int]func() }]()),
		"field err: error is an interface":   errorOf(For[*struct{ err error }]()),
		"key: field m: map[int]int is a map": errorOf(ForKey[struct{ m map[int]int }]()),
		"field next: it nests deeper":        errorOf(must(For[*loop]()).Append(nil, cycle)),
		"limit of 1000":                      errorOf(must(For[any]()).Append(nil, list)),
		"refers to itself":                   errorOf(must(For[any]()).Append(nil, object)),
		"an interface holds uint8":           errorOf(must(For[any]()).Append(nil, uint8(1))),
	} {
		wantError(t, err, part)
	}
	var longest *loop
	for range deepest {
		longest = &loop{longest}
	}
	comesBack(t, longest)
}

type flat struct {
	Count int
	Sum   float64
	Last  record.Value
	At    time.Time
}

// allocations takes the best of many tries, since under the race detector a pool forgets at random.
func allocations[T any](c *Codec[T], v T) float64 {
	buf, least := make([]byte, 0, 256), math.Inf(1)
	for range 100 {
		least = min(least, testing.AllocsPerRun(1, func() { must(c.Read(must(c.Append(buf, v)))) }))
	}
	return least
}

func TestFlatValuesTakeNoAllocation(t *testing.T) {
	for i, n := range []float64{
		allocations(must(For[int]()), 1000), allocations(must(For[record.Value]()), record.Float(1.5)),
		allocations(must(For[flat]()), flat{1, 2, record.Int(3), time.Now()}), allocations(must(For[string]()), "one") - 1,
		allocations(must(For[record.Record]()), parsed(`{"a":1,"b":"c"}`).Record()),
		allocations(must(ForKey[record.Value]()), parsed("1.50")), allocations(must(ForKey[inner]()), inner{1, 2}),
	} {
		if n > 0 {
			t.Errorf("case %d allocates %v times", i, n)
		}
	}
}

func TestDamagedCountsAllocateLittle(t *testing.T) {
	var data []byte
	for range 20_000 {
		data = pack.StartList(data, 20_000)
	}
	type nest []nest
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	wantError(t, errorOf(Show(data)), "damaged")
	wantError(t, errorOf(readAs[nest](data)), "damaged")
	wantError(t, errorOf(readAs[[][1 << 16]int](data)), "stored")
	wantError(t, errorOf(Show(bytes.Repeat(pack.StartList(nil, 1), 20_000))), "damaged")
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 16<<20 {
		t.Errorf("%d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestACutOrExtendedValueIsAnError(t *testing.T) {
	data := stored(sample())
	for n := range data {
		wantError(t, errorOf(readAs[everything](data[:n])), "damaged")
	}
	wantError(t, errorOf(readAs[everything](append(data, 0))), "damaged")
}

func FuzzRead(f *testing.F) {
	f.Add(stored(sample()))
	f.Add(stored(flat{1, 2, record.Decimal(record.Fixed{Small: 1, Scale: 2}), time.Now()}))
	f.Add(key(parsed(`[1,-300,1.5,1e99,{"a":"b"}]`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		v, damage := Show(data)
		if damage == nil {
			_ = v.String()
			if once := key(v); v.Kind() != record.KindList && v.Kind() != record.KindObject && v.Kind() != record.KindInterval && !bytes.Equal(key(must(Show(once))), once) {
				t.Errorf("the key of %v is not its own key", v)
			}
		}
		for _, err := range []error{errorOf(readAs[everything](data)), errorOf(readAs[flat](data)), errorOf(readAs[any](data)), errorOf(readAs[map[any][]int](data))} {
			if damage != nil && err == nil {
				t.Error("damage went unnoticed")
			}
		}
	})
}

func BenchmarkFlatStruct(b *testing.B) {
	c, v, buf := must(For[flat]()), flat{1, 2, record.Int(3), time.Unix(1e9, 0).UTC()}, make([]byte, 0, 256)
	b.Run("append", func(b *testing.B) {
		for b.Loop() {
			buf, _ = c.Append(buf[:0], v)
		}
	})
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			_, _ = c.Read(buf)
		}
	})
}
