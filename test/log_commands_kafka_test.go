//go:build integration

package test

import (
	"testing"

	"github.com/weir/weir/test/servers"
)

func TestLogCommandsOnApacheKafka(t *testing.T) {
	addr := servers.Kafka(t)
	testLogCommands(t, addr)

	t.Run("a group on the newer protocol", func(t *testing.T) {
		s := logShell{t, addr, "newer"}
		s.exits(0, "produce @", "a\n", "")
		consumer := servers.Python("-c", `
import sys, confluent_kafka
c = confluent_kafka.Consumer({"bootstrap.servers": sys.argv[1], "group.id": "newer", "group.protocol": "consumer"})
c.subscribe(["newer"])
for _ in range(120): c.poll(1)`, addr)
		must(t, consumer.Start())
		defer func() { _, _ = consumer.Process.Kill(), consumer.Wait() }()
		s.comesTo("group describe @", `1 member,(.*\n)+.* newer:0\n`)
		s.exits(1, "group reset @ --to earliest", "", "has members")
	})
}

func TestLogCommandsOnAKafkaThatMakesNoTopics(t *testing.T) {
	s := logShell{t, servers.Kafka(t, "auto.create.topics.enable=false"), "absent"}
	s.exits(1, "produce @", "a\n", `^topic "absent" does not exist\n$`)
}
