package roll

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format/lines"
	"github.com/weir/weir/internal/rehearsal"
	"github.com/weir/weir/record"
)

func TestManyPartitionsShareABuffersMemory(t *testing.T) {
	const partitions, records = 900, 5000
	o := &Output[string]{Name: "o.txt", Format: lines.Text(), LongestName: 1024, Partitions: []Partition[string]{
		{"k", connector.By(func(line string) record.Value { return record.Text(line[:3]) })},
	}}
	encoder, _ := o.newEncoder("")
	var input []string
	want := map[string]string{}
	for i := range records {
		line := fmt.Sprintf("%03d %s", i%partitions, strings.Repeat("x", i%97))
		input = append(input, line)
		want["k="+line[:3]+"/"] += line + "\n"
	}
	var b *buffer[string]
	var from connector.Origin = rehearsal.Sample[string]{}
	allocations := testing.AllocsPerRun(1, func() {
		b = newBuffer(&writer[string]{Output: o, encoder: encoder})
		for _, line := range input {
			if err := b.Add(line, from); err != nil {
				t.Fatal(err)
			}
		}
		_, _ = b.Seal()
	})
	if allocations > partitions+200 || len(b.pieces) != partitions {
		t.Errorf("%v allocations for %d partitions", allocations, len(b.pieces))
	}
	for _, p := range b.pieces {
		if string(p.text) != want[p.folder] || len(p.ends) != strings.Count(want[p.folder], "\n") {
			t.Fatalf("%s has %q, with ends %v", p.folder, p.text, p.ends)
		}
	}
}
