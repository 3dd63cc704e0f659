package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/bench/internal/measure"
	"github.com/weir/weir/format"
	"github.com/weir/weir/format/avro"
	"github.com/weir/weir/internal/sensors"
	"github.com/weir/weir/test/registry"
	"github.com/weir/weir/test/servers"
)

const (
	topic      = "sensors"
	partitions = 8

	table = `CREATE OR REPLACE TABLE readings (batch_id UInt64, seq UInt16, sensor LowCardinality(String),
region LowCardinality(String), name LowCardinality(String), unit LowCardinality(String), value Int64, value_scaled Int64,
quality Nullable(Float64), tags Array(LowCardinality(String)), batch_ts DateTime64(3), send_ts DateTime64(6))
ENGINE = MergeTree ORDER BY (batch_id, seq) SETTINGS non_replicated_deduplication_window = 1000`

	digest = `SELECT count(), sum(cityHash64(batch_id, seq, sensor, region, name, unit, value, value_scaled,
ifNull(quality, -1), tags, batch_ts, send_ts)) FROM readings`
)

// stage is the servers that all programs run against.
type stage struct {
	kafka      *servers.KafkaServer
	registry   *registry.Server
	clickHouse *servers.ClickHouseServer
	rows       int // that the topic must give
	runs       int
}

// start fills the topic. stop must follow it, also after an error.
func (s *stage) start(ctx context.Context, dir string, messages int) (err error) {
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir+"/kafka", 0o777), os.MkdirAll(dir+"/clickhouse", 0o777)); err != nil {
		return err
	}
	s.registry = registry.Start()
	s.registry.Add(topic+"-value", sensors.Schema)
	if s.clickHouse, err = servers.StartClickHouse(dir + "/clickhouse"); err != nil {
		return err
	}
	if s.kafka, err = servers.StartKafka(servers.KafkaConfig{Dir: dir + "/kafka", Heap: "512m", Properties: []string{
		"socket.send.buffer.bytes=-1", "log.retention.ms=-1",
	}}); err != nil {
		return err
	}
	return s.fill(ctx, messages)
}

func (s *stage) stop() {
	if s.kafka != nil {
		s.kafka.Stop()
	}
	if s.clickHouse != nil {
		s.clickHouse.Stop()
	}
	if s.registry != nil {
		s.registry.Close()
	}
}

func (s *stage) fill(ctx context.Context, messages int) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(s.kafka.Addr), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(100*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := kadm.NewClient(client).CreateTopic(ctx, partitions, 1, nil, topic); err != nil {
		return err
	}
	batch, first := sensors.New(), kgo.AbortingFirstErrPromise(client)
	marshal := avro.Records(avro.Options{Registry: format.Registry{URL: s.registry.URL}}).NewMarshaler(ctx, topic+"-value")
	for b := range messages {
		value, err := marshal(make([]byte, 0, 5<<10), batch(int64(b)))
		if err != nil {
			return err
		}
		client.Produce(ctx, &kgo.Record{Topic: topic, Partition: int32(b % partitions), Value: value}, first.Promise())
		for e := range 100 {
			if (7*b+e)%8 != 3 && ((b+e)%5 == 0 || (13*b+7*e)%100 >= 20) {
				s.rows++
			}
		}
	}
	return first.Err()
}

// run has a program read the whole topic into a new table, and then stops it. It
// returns the table's digest.
func (s *stage) run(ctx context.Context, p program) (result measure.Result, sum string, err error) {
	// Merges would only take the cores from the program.
	for _, statement := range []string{table, "SYSTEM STOP MERGES readings"} {
		if _, err := s.clickHouse.Query(ctx, statement); err != nil {
			return result, "", err
		}
	}
	s.runs++
	cmd := measure.Command([]string{"BROKERS=" + s.kafka.Addr, "REGISTRY=" + s.registry.URL, "CLICKHOUSE=" + s.clickHouse.URL,
		fmt.Sprint("GROUP=warehouse-", s.runs)}, p.command[0], p.command[1:]...)
	syscall.Sync()
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return result, "", err
	}
	filled := s.awaitRows(ctx)
	clock := time.Since(start)
	peak, unread := measure.PeakRSS(cmd.Process.Pid)
	_ = cmd.Process.Signal(syscall.SIGTERM) // if it has ended, Finish tells how
	result, err = measure.Finish(cmd, start, "")
	if err = errors.Join(err, filled, unread); err != nil {
		return result, "", fmt.Errorf("%s: %w", p.name, err)
	}
	result.Clock, result.PeakRSS = clock, peak
	sum, err = s.clickHouse.Query(ctx, digest)
	return result, sum, err
}

func (s *stage) awaitRows(ctx context.Context) error {
	for rows, grown := 0, time.Now(); rows < s.rows; {
		time.Sleep(200 * time.Millisecond)
		text, err := s.clickHouse.Query(ctx, "SELECT count() FROM readings")
		if err != nil {
			return err
		}
		if n, _ := strconv.Atoi(text); n > rows {
			rows, grown = n, time.Now()
		} else if time.Since(grown) > 30*time.Second {
			return fmt.Errorf("the table stays at %d of %d rows", rows, s.rows)
		}
	}
	return nil
}
