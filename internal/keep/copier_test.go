package keep

import (
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/record"
)

const (
	flat   = `{"id":12345,"user":"user-0042","price":1.50,"status":"shipped","ok":true,"note":null,"at":"2024-03-01T10:00:00Z"}`
	nested = `{"n":-0,"s":"a\"b","e":"","to":{"zip":"0150","l":[1.10,"x\ny",{}]},"twice":{"a":1,"a":2},"loose":[ 1, "é" ]}`
)

func borrowed(t testing.TB, text []byte) record.Value {
	v, _, err := new(record.Parser).Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestCopiesBorrowNothingAndAreWrittenAlike(t *testing.T) {
	for _, apart := range []bool{false, true} {
		records, values := NewCopier[record.Record](apart), NewCopier[record.Value](apart)
		var kept []record.Value
		var want []string
		for i := range 600 {
			text := []byte([]string{flat, nested, flat, `{"long":"` + strings.Repeat("x", i*20) + `"}`, `{}`}[i%5])
			v := borrowed(t, text)
			r, _ := records.Copy(v.Record())
			whole, _ := values.Copy(v)
			kept, want = append(kept, record.Object(&r), whole), append(want, v.String(), v.String())
			clear(text)
		}
		var readers sync.WaitGroup
		for range 2 {
			readers.Go(func() {
				for i, v := range kept {
					if v.String() != want[i] {
						t.Errorf("%s became %v", want[i], v)
					}
				}
				if got := kept[2].Record().Get("to").Record().Get("l").List(); got[0].String() != "1.10" || got[1].Text() != "x\ny" {
					t.Error(got)
				}
			})
		}
		readers.Wait()
	}
}

func TestAllocationsAndSizes(t *testing.T) {
	r := borrowed(t, []byte(flat)).Record()
	for apart, most := range map[bool]float64{false: 0, true: 2} {
		c, bytes := NewCopier[record.Record](apart), 0
		if n := testing.AllocsPerRun(1000, func() { _, bytes = c.Copy(r) }); n > most {
			t.Errorf("apart %v: %v allocations", apart, n)
		}
		if want := 32 + 7*24 + len("user-00421.50shipped2024-03-01T10:00:00Z"); bytes != want {
			t.Errorf("%d bytes, want %d", bytes, want)
		}
	}
	type order struct{ note string }
	c, v, bytes := NewCopier[order](false), order{strings.Repeat("x", 100)}, 0
	if n := testing.AllocsPerRun(100, func() { _, bytes = c.Copy(v) }); n > 0 || bytes != 116 {
		t.Errorf("%v allocations, %d bytes", n, bytes)
	}
}

func TestACopierThatIsResetAllocatesNothing(t *testing.T) {
	records := []record.Record{borrowed(t, []byte(flat)).Record(), borrowed(t, []byte(nested)).Record()}
	c, copies := NewCopier[record.Record](false), make([]record.Record, 3000)
	round := func() {
		c.Reset()
		for i := range copies {
			copies[i], _ = c.Copy(records[i%2])
		}
	}
	round()
	if n := testing.AllocsPerRun(5, round); n > 0 {
		t.Errorf("%v allocations", n)
	}
	for i, r := range copies {
		if r.String() != records[i%2].String() {
			t.Fatalf("copy %d is %v", i, r)
		}
	}
	texts := NewCopier[string](false)
	var kept []string
	for _, text := range []string{"one", "two", "six", "ten"} {
		text, _ = texts.Copy(text)
		kept = append(kept, text)
		texts.Reset()
	}
	if got := strings.Join(kept, " "); got != "one two six ten" {
		t.Error(got)
	}
}

func TestAKeptCopyHoldsOnlyItsNeighbours(t *testing.T) {
	live := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	c, r, before := NewCopier[record.Record](false), borrowed(t, []byte(nested)).Record(), live()
	var kept record.Record
	for i := range 20_000 {
		if copied, _ := c.Copy(r); i == 1000 {
			kept = copied
		}
	}
	if held := live() - before; held > 1<<20 || kept.String() != r.String() {
		t.Errorf("%v holds %d bytes", kept, held)
	}
	runtime.KeepAlive(c)
}

func benchmarkCopy[T any](apart bool, v T) func(*testing.B) {
	return func(b *testing.B) {
		for c := NewCopier[T](apart); b.Loop(); {
			c.Copy(v)
		}
	}
}

func BenchmarkCopy(b *testing.B) {
	b.Run("flat", benchmarkCopy(false, borrowed(b, []byte(flat)).Record()))
	b.Run("flat apart", benchmarkCopy(true, borrowed(b, []byte(flat)).Record()))
	b.Run("nested", benchmarkCopy(false, borrowed(b, []byte(nested)).Record()))
	b.Run("struct", benchmarkCopy(false, struct {
		ID   int
		Name string
	}{1, "a"}))
}

func TestCopiesOfStringsAndBytesBorrowNothing(t *testing.T) {
	for _, apart := range []bool{false, true} {
		scratch := []byte("abc")
		text, _ := NewCopier[string](apart).Copy(record.BorrowText(scratch).Text())
		data, _ := NewCopier[[]byte](apart).Copy(scratch)
		if clear(scratch); text != "abc" || string(data) != "abc" {
			t.Errorf("apart %v: %q and %q", apart, text, data)
		}
	}
}
