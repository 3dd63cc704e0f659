package trail

import (
	"math/rand/v2"
	"testing"

	"github.com/weir/weir/connector"
)

func TestEachRowKeepsItsPlace(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var want []connector.Meta
	var whole, part, restored Trail
	for range 50 {
		part.Reset()
		for range random.IntN(20) {
			m := connector.Meta{Source: "s", Lane: string(rune('a' + random.IntN(2))), Line: random.Int64N(2), Offset: random.Int64N(2) << 40}
			part.Add(&m)
			want = append(want, m)
		}
		whole.Extend(&part)
	}
	data, err := whole.AppendBinary(nil)
	if err != nil || restored.UnmarshalBinary(data) != nil || restored.Rows() != len(want) {
		t.Fatalf("%d of %d rows, %v", restored.Rows(), len(want), err)
	}
	for row, m := range want {
		if whole.At(row) != m || restored.At(row) != m {
			t.Fatalf("row %d is at %v and %v, and not %v", row, whole.At(row), restored.At(row), m)
		}
	}
	if restored.UnmarshalBinary(data[:len(data)-1]) == nil {
		t.Error("a cut trail is taken")
	}
}
