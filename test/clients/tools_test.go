//go:build integration

package clients

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/brokertest"
	"github.com/weir/weir/test/servers"
)

// tool returns one of Kafka's console tools. The line is its class and its arguments.
func tool(addr, line string, more ...string) *exec.Cmd {
	words := append(strings.Fields(line), more...)
	return servers.Java("org.apache.kafka.tools."+words[0], append([]string{"--bootstrap-server", addr}, words[1:]...)...)
}

// prints looks for patterns in the output, in which all white space is made single spaces.
// Some tools fail with status 0, so it also looks for an exception.
func prints(t *testing.T, cmd *exec.Cmd, patterns ...string) {
	t.Helper()
	stdout, stderr, err := attempt(t, cmd)
	if err != nil || strings.Contains(stdout+stderr, "Exception") {
		t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, stderr)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(strings.Join(strings.Fields(stdout), " ")) {
			t.Errorf("%s: want %s in\n%s%s", cmd, pattern, stdout, stderr)
		}
	}
}

func TestTheTopicAndConfigTools(t *testing.T) {
	t.Parallel()
	addr := brokertest.Start(t).Addr
	prints(t, tool(addr, "TopicCommand --create --topic events --partitions 2 --config retention.ms=3600000"), "Created topic events")
	prints(t, tool(addr, "TopicCommand --alter --topic events --partitions 3"))
	prints(t, tool(addr, "ConfigCommand --alter --topic events --add-config cleanup.policy=[compact,delete] --delete-config retention.ms"), "Completed")
	prints(t, tool(addr, "ConfigCommand --describe --topic events"), `are: cleanup.policy=compact,delete sensitive=false synonyms=\{[^}]*}$`)
	prints(t, tool(addr, "ConfigCommand --describe --broker 1 --all"), "num.partitions=1 ")
	prints(t, tool(addr, "TopicCommand --describe --topic events"),
		"PartitionCount: 3 ReplicationFactor: 1 Configs: .*cleanup.policy=compact,delete", "Partition: 2 Leader: 1 Replicas: 1 Isr: 1")
	create(t, addr, 1, "kept")
	prints(t, tool(addr, "TopicCommand --delete --topic events"))
	prints(t, tool(addr, "TopicCommand --list --exclude-internal"), "^kept$")
}

func TestTheGroupAndOffsetTools(t *testing.T) {
	t.Parallel()
	const groups = "consumer.group.ConsumerGroupCommand "
	addr := brokertest.Start(t).Addr
	create(t, addr, 1, "events")
	lines := numbered("line", 10)
	write(t, connect(t, addr), "events", lines)
	reader := connect(t, addr, kgo.ConsumerGroup("readers"), kgo.ConsumeTopics("events"), kgo.DisableAutoCommit(), kgo.ClientID("ada"))
	must(t, reader.CommitRecords(patience(t), take(t, reader, 10)[6]))
	prints(t, tool(addr, groups+"--describe --group readers"), `readers events 0 7 10 3 ada-\S+ /127.0.0.1 ada`)
	prints(t, tool(addr, groups+"--list --state"), "readers Stable")
	must(t, reader.LeaveGroupContext(patience(t)))
	prints(t, tool(addr, groups+"--reset-offsets --group readers --topic events --shift-by -2 --execute"), "readers events 0 5")
	same(t, franzConsume(t, addr, 5), lines[5:])
	prints(t, tool(addr, groups+"--delete --group readers"), "was successful")

	cuts := filepath.Join(t.TempDir(), "cuts.json")
	must(t, os.WriteFile(cuts, []byte(`{"version": 1, "partitions": [{"topic": "events", "partition": 0, "offset": 4}]}`), 0o600))
	prints(t, tool(addr, "DeleteRecordsCommand --offset-json-file", cuts), "partition: events-0 low_watermark: 4")
	prints(t, tool(addr, "GetOffsetShell --topic events --time earliest"), "^events:0:4$")
	prints(t, tool(addr, "GetOffsetShell --topic events --time latest"), "^events:0:10$")
}

func TestTheTransactionsTool(t *testing.T) {
	t.Parallel()
	addr := brokertest.Start(t).Addr
	create(t, addr, 1, "events")
	producer := connect(t, addr, kgo.TransactionalID("open"), kgo.TransactionTimeout(10*time.Minute))
	must(t, producer.BeginTransaction())
	write(t, producer, "events", numbered("line", 3))
	prints(t, tool(addr, "TransactionsCommand list"), `open 1 \d+ Ongoing`)
	prints(t, tool(addr, "TransactionsCommand describe --transactional-id open"), `1 open \d+ 0 Ongoing 600000 \d+ \d+ events-0`)
	prints(t, tool(addr, "TransactionsCommand describe-producers --topic events --partition 0"), `CurrentTransactionStartOffset \d+ 0 -1 2 \d+ 0$`)
	prints(t, tool(addr, "TransactionsCommand forceTerminateTransaction --transactionalId open"))
	prints(t, tool(addr, "GetOffsetShell --topic events"), "^events:0:4$") // with the marker
	if err := producer.EndTransaction(patience(t), kgo.TryCommit); !errors.Is(err, kerr.ProducerFenced) {
		t.Errorf("committing what the tool ended: %v", err)
	}
}
