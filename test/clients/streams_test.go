//go:build integration

package clients

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/brokertest"
)

func TestStreamsCountsEachWordOnceThroughRestarts(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	create(t, b.Addr, 3, "lines", "counts")
	producer := connect(t, b.Addr)
	watcher := connect(t, b.Addr, kgo.ConsumeTopics("counts"))
	want, words := map[string]int{}, 0
	// Each line has a word of its own, so the last lines cannot hide behind doubled ones.
	feed := func(round string) {
		var lines []string
		for i := range 2000 {
			line := fmt.Sprintf("the a%d b%d %s%d", i%7, i%31, round, i)
			lines = append(lines, line)
			for word := range strings.FieldsSeq(line) {
				want[word]++
				words++
			}
		}
		write(t, producer, "lines", lines)
		// The watcher reads uncommitted records, so this returns with a transaction open, as a rule.
		for !slices.ContainsFunc(values(take(t, watcher, 1)), func(count string) bool { return strings.HasPrefix(count, round) }) {
			continue
		}
	}

	app := start(t, java(t, "WordCount", b.Addr, t.TempDir()))
	feed("first")
	b.Restart()
	feed("second")
	app.kill()
	// Without its state it must read the changelog, and wait until the old transaction times out.
	start(t, java(t, "WordCount", b.Addr, t.TempDir()))
	feed("third")

	got := map[string]int{}
	reader := connect(t, b.Addr, kgo.ConsumeTopics("counts"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	for _, line := range values(take(t, reader, words)) {
		word, count, _ := strings.Cut(line, " ")
		got[word]++
		if count != strconv.Itoa(got[word]) || got[word] > want[word] {
			t.Fatalf("count number %d of %q is %s, and the word came %d times", got[word], word, count, want[word])
		}
	}
}
