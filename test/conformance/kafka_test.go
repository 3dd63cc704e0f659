//go:build integration

package conformance

import (
	"flag"
	"os"
	"testing"

	"github.com/weir/weir/test/servers"
)

var update = flag.Bool("update", false, "record Kafka's answers")

func TestRecordedAnswersAreKafkas(t *testing.T) {
	answers := script(t, servers.Kafka(t, "transaction.abort.timed.out.transaction.cleanup.interval.ms=100", "offsets.topic.num.partitions=12"))
	if *update {
		if err := os.WriteFile(answersFile, []byte(answers), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	compare(t, answers, nil)
}
