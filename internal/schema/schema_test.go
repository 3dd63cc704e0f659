package schema

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/record"
)

func parse(t *testing.T, text string) (r record.Record) {
	t.Helper()
	if err := r.UnmarshalJSON([]byte(text)); err != nil {
		t.Fatal(err)
	}
	return r
}

func spell(t Type) (s string) {
	switch s = t.Kind.String(); {
	case t.Mixed:
		s = "json"
	case t.Item != nil:
		s += "<" + spell(*t.Item) + ">"
	case t.Kind == record.KindObject:
		s = "{" + spellAll(t.Fields) + "}"
	case t.Kind == record.KindDecimal:
		s += fmt.Sprintf("(%d,%d)", t.Digits, t.Scale)
	case t.Bits > 0:
		s += fmt.Sprint(t.Bits)
	}
	for mark, set := range map[string]bool{"u": t.Unsigned, "~": t.Spelled} {
		if set {
			s = mark + s
		}
	}
	if t.Nullable {
		s += "?"
	}
	return s
}

func spellAll(fields []Field) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = f.Name + ":" + spell(f.Type)
	}
	return strings.Join(parts, " ")
}

func TestInferDoesNotDependOnOrder(t *testing.T) {
	for values, want := range map[string]string{
		`1 2`: "integer64", `1 null`: "integer64?", `1 1.5`: "double64", `null null`: "null?",
		`1 18446744073709551615`: "uinteger64", `-1 18446744073709551615`: "decimal(38,0)",
		`"2026-01-01" "2026-01-02"`: "~date", `"2026-01-01" "2026-01-01T10:00:00Z"`: "~timestamp",
		`"2026-01-01" "soon"`: "text", `"2026-13-01" "2026-01-01"`: "text", `1 "a"`: "json", `[1] {} null`: "json?",
		`[] [1] [null,1.5]`: "list<double64?>", `{"a":1} {}`: "{a:integer64?}", `{"a":1} null`: "{a:integer64}?",
		`1 "2026-01-01" true`: "json", `9007199254740993 1.5 1`: "json", `9007199254740993 -1 18446744073709551615 1.5`: "json",
		`1234567890123456800 1.5`: "double64", `1 123456789012345678901234567`: "decimal(38,0)",
	} {
		texts := strings.Fields(values)
		for first := range texts {
			var records []record.Record
			for i := range texts {
				records = append(records, parse(t, `{"v":`+texts[(first+i)%len(texts)]+`}`))
			}
			if got := spellAll(Infer(records)); got != "v:"+want {
				t.Errorf("%s, from %d: got %s, want %s", values, first, got, want)
			}
		}
	}
	price := func(scale int) record.Record {
		return record.Record{}.With("p", record.Decimal(record.Fixed{Small: 1, Scale: scale}))
	}
	if got := spellAll(Infer([]record.Record{price(3), parse(t, `{"q":true,"p":1}`), price(1)})); got != "p:decimal(38,3) q:boolean?" {
		t.Error(got)
	}
}

type base struct{ Region string }

type everything struct {
	base
	OrderID  uint64
	HTTPCode int16
	UserIDs  []int32
	Named    bool    `weir:"ok" json:"no"`
	Tagged   float32 `json:"ratio,omitempty"`
	Left     int     `weir:"-"`
	At       time.Time
	Took     time.Duration
	Price    record.Fixed
	Note     *string
	Code     sql.NullInt32
	From     netip.Addr
	Blob     []byte
	Hash     [2]byte
	Pair     [2]string
	Labels   map[string]*base
	Raw      json.RawMessage
	Any      any
}

func TestAStructThereAndBack(t *testing.T) {
	fields, err := Of[everything]()
	if got := spellAll(fields); err != nil || got != "region:text order_id:uinteger64 http_code:integer16 user_ids:list<integer32> ok:boolean ratio:double32 "+
		"at:timestamp took:interval price:decimal(38,9) note:text? code:integer32? from:text blob:blob hash:blob pair:list<text> "+
		"labels:object<{region:text}?> raw:json? any:json?" {
		t.Error(got, err)
	}
	want := everything{
		base{"r"}, math.MaxUint64, -2, []int32{1}, true, 0.5, 0, time.Unix(1, 2).UTC(), time.Second, record.Fixed{Small: 150, Scale: 2}, new("n"),
		sql.NullInt32{Valid: true}, netip.MustParseAddr("::1"), []byte{0xff}, [2]byte{1, 2}, [2]string{"a", "b"},
		map[string]*base{"b": nil, "a": {"x"}}, json.RawMessage(`{"k":1}`), []any{"x"},
	}
	r, err := NewView[everything]()(want)
	if r.String() != `{"region":"r","order_id":18446744073709551615,"http_code":-2,"user_ids":[1],"ok":true,"ratio":0.5,"at":"1970-01-01T00:00:01.000000002Z",`+
		`"took":"00:00:01","price":1.50,"note":"n","code":0,"from":"::1","blob":"/w==","hash":"AQI=","pair":["a","b"],`+
		`"labels":{"a":{"region":"x"},"b":null},"raw":{"k":1},"any":["x"]}` {
		t.Error(r, err)
	}
	if got, err := NewFill[everything]()(r); !reflect.DeepEqual(got, want) {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestViewAllocatesNothing(t *testing.T) {
	type line struct {
		Tags []string
		N    *int
	}
	type order struct{ Lines []line }
	view, v := NewView[order](), order{[]line{{[]string{"a"}, new(1)}, {}}}
	if n := testing.AllocsPerRun(100, func() { _, _ = view(v) }); n > 0 {
		t.Error(n)
	}
}

func TestAPointerToAStruct(t *testing.T) {
	if r, err := NewView[*base]()(&base{"r"}); r.String() != `{"region":"r"}` {
		t.Error(r, err)
	}
	if _, err := NewView[*base]()(nil); err == nil {
		t.Error("nil became a record")
	}
	if v, err := NewFill[*base]()(parse(t, `{"REGION":"r"}`)); err != nil || v.Region != "r" {
		t.Error(v, err)
	}
}

func fillOne[V any](t *testing.T, text, want string) {
	t.Helper()
	v, err := NewFill[struct{ V V }]()(parse(t, `{"v":`+text+`}`))
	if got := fmt.Sprint(v.V); err != nil && want != "error" || err == nil && got != want {
		t.Errorf("%s as %T: got %s, %v; want %s", text, v.V, got, err, want)
	}
}

func TestFillLosesNothingQuietly(t *testing.T) {
	fillOne[int8](t, `-128`, "-128")
	fillOne[int8](t, `128`, "error")
	fillOne[uint8](t, `-1`, "error")
	fillOne[uint64](t, `-1`, "error")
	fillOne[int64](t, `9223372036854775808`, "error")
	fillOne[uint32](t, `18446744073709551615`, "error")
	fillOne[uint64](t, `"18446744073709551615"`, "18446744073709551615")
	fillOne[int](t, `2.0`, "2")
	fillOne[int](t, `9007199254740993.0`, "9007199254740993")
	fillOne[int](t, `2.5`, "error")
	fillOne[int](t, `1e-30`, "error")
	fillOne[int](t, `"1.0000000000000000000001"`, "error")
	fillOne[int](t, `true`, "error")
	fillOne[float32](t, `1e39`, "error")
	fillOne[time.Duration](t, `"1000 years"`, "error")
	fillOne[time.Duration](t, `"1 day"`, "24h0m0s")
	fillOne[record.Fixed](t, `1.5e2`, "{150 <nil> 0}")
	fillOne[[2]int](t, `[1]`, "error")
	fillOne[[]int](t, `[1,null]`, "[1 0]")
	fillOne[[]int](t, `1`, "error")
	fillOne[string](t, `1.50`, "1.50")
	fillOne[netip.Addr](t, `"nowhere"`, "error")
}

func TestAComputedFloatIsAWholeNumberIfItHasNoFraction(t *testing.T) {
	for _, f := range []float64{3, 123456789, 1 << 53, -1e15, 4503599627370497, 1e19} {
		if v, ok := Integer(record.Float(f)); !ok || v.Float() != f {
			t.Errorf("%v: %v, %v", f, v, ok)
		}
	}
	for _, f := range []float64{0.5, 1e-30, 1e20, 1234567.5, math.NaN(), math.Inf(1)} {
		if v, ok := Integer(record.Float(f)); ok {
			t.Errorf("%v: %v", f, v)
		}
	}
}

func TestTheVeryNameWins(t *testing.T) {
	type two struct{ UserID, Other int }
	if v, err := NewFill[two]()(parse(t, `{"userId":1,"user_id":2,"OTHER":3,"extra":4}`)); v != (two{2, 3}) {
		t.Error(v, err)
	}
}

func refused[T any](t *testing.T, words string) {
	t.Helper()
	_, err := Of[T]()
	_, viewErr := NewView[T]()(*new(T))
	_, fillErr := NewFill[T]()(record.Record{})
	if err == nil || viewErr == nil || fillErr == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("%T: %v, %v, %v", *new(T), err, viewErr, fillErr)
	}
}

func TestTypesThatCannotBeRecords(t *testing.T) {
	type tree struct{ Children []tree }
	refused[int](t, "has no fields")
	refused[tree](t, "holds itself")
	refused[struct{ C chan int }](t, "c: a record cannot hold")
	refused[struct{ *base }](t, "embeds a pointer")
	refused[struct{}](t, "no exported field")
	refused[struct {
		base
		Region int
	}](t, "two fields")
}

func TestJSONIsThatOfTheGoType(t *testing.T) {
	row := parse(t, `{"region":"r"}`)
	if got := string(JSON[base](row)) + string(JSON[record.Record](row)); got != `{"Region":"r"}{"region":"r"}` {
		t.Error(got)
	}
}

func TestAnInterfaceKeepsALongNumber(t *testing.T) {
	const text = `{"a":9007199254740993,"b":{"c":[9007199254740993]},"d":1.5}`
	v, err := NewFill[map[string]any]()(parse(t, text))
	if r, _ := NewView[map[string]any]()(v); err != nil || r.String() != text || v["d"] != 1.5 {
		t.Error(r, err)
	}
}
