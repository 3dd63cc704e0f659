// Package clickhouse writes records into a ClickHouse table, in its Native format
// over HTTP.
//
//	weir.To(scores, clickhouse.Sink[Score](clickhouse.Config{URL: []string{url}, Table: "scores"}))
//
// A record's fields go to the columns of their names. A struct field's name is
// that of its weir tag, or else of its json tag, or else its own in snake case.
//
// Workers encode rows into blocks, which they compress into chunks. The writer
// gathers chunks into batches, and a batch is one INSERT under one token.
package clickhouse

import (
	"context"
	"fmt"
	"reflect"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
)

// Sink writes the table that config names. If that has shards, they take turns.
func Sink[T any](config Config) connector.Sink[T] { return &sink[T]{config: config} }

// Key is a type that can choose a shard.
type Key interface {
	~string | ~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64 | record.Value
}

// KeyedSink is a [Sink] whose records go to the shard of their key, as in
//
//	clickhouse.KeyedSink(config, connector.By(func(s Score) string { return s.Customer }))
//
// That is the shard which a Distributed table picks by an integer, or by the
// xxHash64 of a text.
func KeyedSink[T any, K Key](config Config, key connector.Derive[T, K]) connector.Sink[T] {
	return &sink[T]{config, func() func(T, connector.Origin) (uint64, error) {
		derive, hash := key(), hasher[K]()
		return func(v T, from connector.Origin) (uint64, error) {
			k, err := derive(v, from)
			return hash(k), err
		}
	}}
}

// hasher returns a function, for one goroutine, that gives a key's number.
func hasher[K Key]() func(K) uint64 {
	var text []byte
	ofValue, dynamic := any(func(v record.Value) uint64 {
		switch v.Kind() {
		case record.KindInt, record.KindUint:
			return uint64(v.Int()) | v.Uint()
		case record.KindText, record.KindBytes:
			return xxhash.Sum64String(v.Text())
		default:
			text = v.AppendText(text[:0])
			return xxhash.Sum64(text)
		}
	}).(func(K) uint64)
	held := new(K)
	switch v := reflect.ValueOf(held).Elem(); {
	case dynamic:
		return ofValue
	case v.CanInt():
		return func(k K) uint64 { *held = k; return uint64(v.Int()) }
	case v.CanUint():
		return func(k K) uint64 { *held = k; return v.Uint() }
	default:
		return func(k K) uint64 { *held = k; return xxhash.Sum64String(v.String()) }
	}
}

type sink[T any] struct {
	config Config
	key    connector.Derive[T, uint64] // or nil
}

func (s *sink[T]) Info() connector.SinkInfo {
	info := connector.SinkInfo{Description: "ClickHouse table " + s.config.Table, ExactlyOnce: true, OnRequest: true}
	switch shards, err := s.config.shards(); {
	case err != nil: // Open reports it
	case len(shards) > 1:
		info.Description += fmt.Sprintf(" on %d shards", len(shards))
	default:
		info.Description += " at " + shards[0][0].Host
	}
	return info
}

func (s *sink[T]) Open(ctx context.Context, env connector.SinkEnv) (connector.Writer[T], error) {
	return openWriter(ctx, s, env)
}
