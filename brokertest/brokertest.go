// Package brokertest starts Weir's Kafka-compatible log inside a Go test.
package brokertest

import (
	"log/slog"
	"testing"

	"github.com/weir/weir/internal/broker"
	"github.com/weir/weir/internal/port"
)

// Broker is one node on free loopback ports, with its data in a temporary folder.
// It makes topics on first use, with one partition.
type Broker struct {
	// Addr is the HOST:PORT for Kafka clients.
	Addr string
	// URL is that of the HTTP API.
	URL string

	t      testing.TB
	config broker.Config
	node   *broker.Node
}

// Start returns a broker that is ready. It is stopped when the test ends.
func Start(t testing.TB) *Broker {
	t.Helper()
	free := func() string {
		addr, err := port.Free()
		if err != nil {
			t.Fatal(err)
		}
		return addr
	}
	b := &Broker{t: t, config: broker.Config{
		Dir: t.TempDir(), NodeID: 1, Listen: free(), HTTP: free(), Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}}
	b.Restart()
	t.Cleanup(b.Stop)
	b.Addr, b.URL = b.node.Addr, b.node.URL
	return b
}

// Stop stops the broker, and keeps its data for Restart.
func (b *Broker) Stop() {
	b.t.Helper()
	if b.node != nil {
		if err := b.node.Close(); err != nil {
			b.t.Error(err)
		}
		b.node = nil
		port.Await(b.config.Listen, b.config.HTTP)
	}
}

// Restart stops the broker if it runs, and starts it with the same addresses and data.
func (b *Broker) Restart() {
	b.t.Helper()
	b.Stop()
	var err error
	if b.node, err = broker.Start(b.t.Context(), b.config); err != nil {
		b.t.Fatal(err)
	}
}
