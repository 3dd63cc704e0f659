//go:build integration

package clients

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/brokertest"
	"github.com/weir/weir/test/servers"
)

// codecs are in the order of their numbers in a batch.
var codecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

// A client writes to the topic "events", and reads it in the group "readers", committing.
type client struct {
	produce func(t *testing.T, addr, codec string, lines []string)
	consume func(t *testing.T, addr string, count int) []string
}

var clients = map[string]client{
	"kcat": {
		func(t *testing.T, addr, codec string, lines []string) {
			run(t, servers.Kcat("-P", "-b", addr, "-t", "events", "-z", codec), lines...)
		},
		func(t *testing.T, addr string, _ int) []string {
			return run(t, servers.Kcat("-b", addr, "-G", "readers", "-X", "auto.offset.reset=earliest", "-e", "-q", "events"))
		},
	},
	"java": {
		func(t *testing.T, addr, codec string, lines []string) {
			run(t, java(t, "Client", "produce", "events", "bootstrap.servers="+addr, "compression.type="+codec), lines...)
		},
		func(t *testing.T, addr string, count int) []string {
			return run(t, java(t, "Client", "consume", "events", strconv.Itoa(count), "bootstrap.servers="+addr, "group.id=readers"))
		},
	},
	"console": {
		func(t *testing.T, addr, codec string, lines []string) {
			run(t, tool(addr, "ConsoleProducer --topic events --compression-codec "+codec), lines...)
		},
		func(t *testing.T, addr string, count int) []string {
			return run(t, tool(addr, "consumer.ConsoleConsumer --topic events --group readers --from-beginning --max-messages "+strconv.Itoa(count)))
		},
	},
	"python": {
		func(t *testing.T, addr, codec string, lines []string) {
			run(t, python("produce", "events", "bootstrap.servers="+addr, "compression.type="+codec), lines...)
		},
		func(t *testing.T, addr string, count int) []string {
			return run(t, python("consume", "events", strconv.Itoa(count), "bootstrap.servers="+addr, "group.id=readers"))
		},
	},
	"kafkajs": {
		func(t *testing.T, addr, codec string, lines []string) {
			run(t, servers.Node("testdata/client.js", "produce", addr, "events", codec), lines...)
		},
		func(t *testing.T, addr string, count int) []string {
			return run(t, servers.Node("testdata/client.js", "consume", addr, "events", "readers", strconv.Itoa(count)))
		},
	},
	"sarama":   {saramaProduce, saramaConsume},
	"franz-go": {franzProduce, franzConsume},
}

func TestEachClientWritesAndReadsEachCompression(t *testing.T) {
	t.Parallel()
	for name, c := range clients {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			addr := brokertest.Start(t).Addr
			create(t, addr, 3, "events")
			var old []string
			for _, codec := range codecs {
				lines := numbered(codec, 100)
				c.produce(t, addr, codec, lines)
				old = append(old, lines...)
			}
			for _, record := range take(t, connect(t, addr, kgo.ConsumeTopics("events")), len(old)) {
				if got := codecs[record.Attrs.CompressionType()]; !strings.HasPrefix(string(record.Value), got) {
					t.Fatalf("the compression of %.10q is %s", record.Value, got)
				}
			}
			same(t, c.consume(t, addr, len(old)), old)

			fresh := numbered("fresh", 30)
			c.produce(t, addr, "none", fresh)
			same(t, c.consume(t, addr, len(fresh)), fresh)
			if got, want := committed(t, addr, "readers"), len(old)+len(fresh); got != want {
				t.Errorf("committed %d records, want %d", got, want)
			}
		})
	}
}

func franzProduce(t *testing.T, addr, codec string, lines []string) {
	compression := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[codec]
	write(t, connect(t, addr, kgo.ProducerBatchCompression(compression)), "events", lines)
}

func franzConsume(t *testing.T, addr string, count int) []string {
	member := connect(t, addr, kgo.ConsumerGroup("readers"), kgo.ConsumeTopics("events"))
	records := take(t, member, count)
	must(t, member.CommitRecords(patience(t), records...))
	must(t, member.LeaveGroupContext(patience(t)))
	return values(records)
}

func saramaProduce(t *testing.T, addr, codec string, lines []string) {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	must(t, config.Producer.Compression.UnmarshalText([]byte(codec)))
	producer, err := sarama.NewSyncProducer([]string{addr}, config)
	must(t, err)
	var messages []*sarama.ProducerMessage
	for _, line := range lines {
		messages = append(messages, &sarama.ProducerMessage{Topic: "events", Value: sarama.StringEncoder(line)})
	}
	must(t, producer.SendMessages(messages))
	must(t, producer.Close())
}

// saramaHandler passes on the values of all its partitions.
type saramaHandler chan string

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (h saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		session.MarkMessage(message, "")
		select {
		case h <- string(message.Value):
		case <-session.Context().Done():
		}
	}
	return nil
}

func saramaConsume(t *testing.T, addr string, count int) (lines []string) {
	config := sarama.NewConfig()
	config.Version = sarama.MaxVersion // the producer has the default, which is much older
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	group, err := sarama.NewConsumerGroup([]string{addr}, "readers", config)
	must(t, err)
	ctx, stop := context.WithCancel(patience(t))
	defer stop()
	handler := make(saramaHandler)
	go func() {
		defer close(handler)
		err = group.Consume(ctx, []string{"events"}, handler)
	}()
	for line := range handler {
		if lines = append(lines, line); len(lines) == count {
			stop()
		}
	}
	must(t, err)
	must(t, group.Close())
	return lines
}
