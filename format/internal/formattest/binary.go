package formattest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/format"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/record"
)

// Record parses a JSON object.
func Record(t testing.TB, text string) (r record.Record) {
	t.Helper()
	if err := r.UnmarshalJSON([]byte(text)); err != nil {
		t.Fatal(err)
	}
	return r
}

// JSON spells a value.
func JSON[T any](t testing.TB, v T) string {
	t.Helper()
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Damage yields n copies of data, each with a few bytes changed, the same each time.
func Damage(data []byte, n int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		random := rand.New(rand.NewPCG(1, uint64(len(data))))
		for i := 0; i < n && len(data) > 0; i++ {
			damaged := bytes.Clone(data)
			for range 1 + random.IntN(3) {
				switch at := random.IntN(len(data)); random.IntN(4) {
				case 0:
					damaged[at] ^= 1 << random.IntN(8)
				case 1:
					copy(damaged[at:], "\xfe\xff\xff\xff\x07") // a huge count, in most encodings
				default:
					damaged[at] = byte(random.Uint32())
				}
			}
			if !yield(damaged) {
				return
			}
		}
	}
}

// Pack writes a file as a sink that is restarted halfway, and again before it packs.
func Pack[T any](t testing.TB, f format.Container[T], values ...T) []byte {
	t.Helper()
	var draft, state []byte
	var file bytes.Buffer
	for i, some := range [][]T{values[:len(values)/2], values[len(values)/2:], nil} {
		e, err := f.NewEncoder("", state)
		if err != nil {
			t.Fatal(err)
		}
		add := e.NewAppender()
		for _, v := range some {
			if draft, err = add(draft, v); err != nil {
				t.Fatal(err)
			}
		}
		if state = e.State(); i == 2 {
			if err := e.(format.Packer).Pack(&file, bytes.NewReader(draft)); err != nil {
				t.Fatal(err)
			}
		}
	}
	return file.Bytes()
}

// Unpacked is what a binary file gave, up to its end or the error that stopped it.
type Unpacked[T any] struct {
	Values []T
	Bad    []error
	Blocks []format.Block[T]
	Err    error
}

// Unpack reads a file from a state, in blocks of a size. It decodes them only after
// it has closed the unpacker.
func Unpack[T any](f format.Container[T], file io.ReaderAt, length int, state []byte, size int) (out Unpacked[T]) {
	u, err := f.NewUnpacker("", file, int64(length), state)
	if err != nil {
		return Unpacked[T]{Err: err}
	}
	for out.Err == nil {
		b, err := u.Next(size)
		if fault.IsEnd(err) {
			break
		} else if out.Err = err; err == nil {
			out.Blocks = append(out.Blocks, b)
		}
	}
	u.Close()
	for _, b := range out.Blocks {
		for v, err := b.Decoder.Next(); !fault.IsEnd(err); v, err = b.Decoder.Next() {
			switch r, borrows := any(&v).(*record.Record); {
			case fault.KindOf(err, fault.BadRecord) == fault.Fatal:
				out.Err = err
				return out
			case err != nil:
				out.Bad = append(out.Bad, err)
				continue
			case borrows:
				*r = r.Clone()
			}
			out.Values = append(out.Values, v)
		}
		b.Decoder.Close()
	}
	return out
}

// Lines returns the values of a file that must be whole, as lines of JSON.
func Lines[T any](t testing.TB, f format.Container[T], file []byte) string {
	t.Helper()
	got := Unpack(f, bytes.NewReader(file), len(file), nil, 1<<20)
	if got.Err != nil || got.Bad != nil {
		t.Fatal(got.Err, got.Bad)
	}
	lines := make([]string, len(got.Values))
	for i, v := range got.Values {
		lines[i] = JSON(t, v)
	}
	return strings.Join(lines, "\n")
}

// Resumes checks that a file, which must give several blocks of a size, can be taken
// up again after any of them.
func Resumes(t *testing.T, f format.Container[record.Record], file []byte, size int) {
	t.Helper()
	whole := Unpack(f, bytes.NewReader(file), len(file), nil, size)
	if n := len(whole.Blocks); whole.Err != nil || n < 3 || whole.Blocks[n-1].Left != 0 {
		t.Fatalf("%d blocks, %v", n, whole.Err)
	}
	for i, b := range whole.Blocks {
		want := whole.Values[len(whole.Values):]
		if i+1 < len(whole.Blocks) {
			want = whole.Values[whole.Blocks[i+1].First:]
		}
		rest := Unpack(f, bytes.NewReader(file), len(file), b.State, 2*size)
		if rest.Err != nil || !slices.EqualFunc(rest.Values, want, func(a, b record.Record) bool { return a.String() == b.String() }) {
			t.Fatalf("from %s: %d records, not %d; %v", b.State, len(rest.Values), len(want), rest.Err)
		}
		if len(want) > 0 && rest.Blocks[0].First != whole.Blocks[i+1].First {
			t.Fatalf("from %s: the first record is %d", b.State, rest.Blocks[0].First)
		}
	}
}

// Counted is a file that counts its reads, and fails from one of them on.
type Counted struct {
	Data            []byte
	Reads, FailFrom int
}

var errAway = fault.Mark(fmt.Errorf("the store is away: %w", io.EOF), fault.Transient)

// ReadAt implements [io.ReaderAt].
func (c *Counted) ReadAt(p []byte, at int64) (int, error) {
	if c.Reads++; c.FailFrom > 0 && c.Reads >= c.FailFrom {
		return 0, errAway
	}
	return bytes.NewReader(c.Data).ReadAt(p, at)
}

// ReadsLittle checks that a file takes at most so many reads, and that the error of
// any of them keeps its kind.
func ReadsLittle(t *testing.T, f format.Container[record.Record], file []byte, most int) {
	t.Helper()
	counted := &Counted{Data: file}
	if got := Unpack(f, counted, len(file), nil, 64<<10); got.Err != nil || counted.Reads > most {
		t.Fatalf("%d reads of %d bytes, %v", counted.Reads, len(file), got.Err)
	}
	for n := range counted.Reads {
		if err := Unpack(f, &Counted{Data: file, FailFrom: n + 1}, len(file), nil, 64<<10).Err; !errors.Is(err, errAway) {
			t.Errorf("read %d failed, and gave %v", n+1, err)
		}
	}
}
