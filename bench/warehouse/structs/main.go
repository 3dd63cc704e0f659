// Structs is the warehouse job as a Go program.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/connector/clickhouse"
	"github.com/weir/weir/connector/kafka"
	"github.com/weir/weir/format"
	"github.com/weir/weir/format/avro"
)

type batch struct {
	BatchID, BatchTsMs, SendTsUs int64
	Sensor, Region               string // null leaves it empty
	Events                       []event
}

type event struct {
	Seq        int32
	Name, Unit string
	Value      int64
	Quality    *float64
	Tags       []string
}

type row struct {
	BatchID            int64
	Seq                int32
	Sensor, Region     string
	Name               []byte
	Unit               string
	Value, ValueScaled int64
	Quality            *float64
	Tags               []string
	BatchTs, SendTs    int64
}

func explode(_ connector.Origin, emit func(row)) func(batch) error {
	var name []byte
	return func(b batch) error {
		for i := range b.Events {
			e := &b.Events[i]
			if e.Unit == "drop" || e.Quality != nil && *e.Quality < 0.2 {
				continue
			}
			name = append(name[:0], e.Name...)
			for i, c := range name {
				if 'a' <= c && c <= 'z' {
					name[i] -= 'a' - 'A'
				}
			}
			emit(row{
				BatchID: b.BatchID, Seq: e.Seq, Sensor: b.Sensor, Region: b.Region, Name: name, Unit: e.Unit,
				Value: e.Value, ValueScaled: e.Value * 1000 / int64(e.Seq+1), Quality: e.Quality, Tags: e.Tags,
				BatchTs: b.BatchTsMs, SendTs: b.SendTsUs,
			})
		}
		return nil
	}
}

func main() {
	p := weir.New(os.Getenv("GROUP"))
	p.CheckpointInterval = 5 * time.Second
	batches := weir.From(p, kafka.Source(
		kafka.SourceConfig{Cluster: kafka.Cluster{Brokers: []string{os.Getenv("BROKERS")}}, Topics: []string{"sensors"}},
		avro.Of[batch](avro.Options{Registry: format.Registry{URL: os.Getenv("REGISTRY")}})))
	weir.To(weir.Apply(batches, explode), clickhouse.Sink[row](clickhouse.Config{
		URL: []string{os.Getenv("CLICKHOUSE")}, Table: "readings", Batch: clickhouse.Batch{Rows: 262144, Size: 32 << 20},
	}))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := p.Run(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}
