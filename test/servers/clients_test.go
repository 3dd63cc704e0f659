//go:build integration

package servers

import (
	"os/exec"
	"strings"
	"testing"
)

func TestEveryClientSeesKafka(t *testing.T) {
	addr := Kafka(t, "auto.create.topics.enable=false")
	for _, cmd := range []*exec.Cmd{
		Java("org.apache.kafka.tools.TopicCommand", "--bootstrap-server", addr, "--create", "--topic", "seen"),
		Kcat("-b", addr, "-L"),
		Python("-c", "import sys, confluent_kafka as k; print(k.Producer({'bootstrap.servers': sys.argv[1]}).list_topics(timeout=30).topics)", addr),
		Node("-e", `
			for (const codec of ["kafkajs-snappy", "kafkajs-lz4", "@kafkajs/zstd"]) require(codec)
			const admin = new (require("kafkajs").Kafka)({brokers: [process.argv[1]]}).admin()
			admin.connect().then(admin.listTopics).then(console.log).then(admin.disconnect)`, addr),
	} {
		if said, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(said), "seen") {
			t.Errorf("%s: %v\n%s", cmd.Path, err, said)
		}
	}
}
