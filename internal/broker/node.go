// Package broker is Weir's built-in log. It puts a node together from its
// subpackages; start at [Start].
//
//	wire        connections, frames, SASL
//	api         Kafka's requests
//	httpapi     the log over HTTP, as a Kafka client inside the process
//	group, txn  the coordinators, which keep their state in partitions (journal)
//	controller  the metadata (meta), in Raft
//	replica     the node's partitions, as the metadata says
//	storage     one partition's files, of record batches (batch)
package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/broker/api"
	"github.com/weir/weir/internal/broker/controller"
	"github.com/weir/weir/internal/broker/meta"
	"github.com/weir/weir/internal/broker/replica"
	"github.com/weir/weir/internal/disk"
)

// The defaults of a [Config].
const (
	DefaultMaxConnections = 4096
	DefaultIdleTimeout    = 10 * time.Minute
	DefaultCleanInterval  = 15 * time.Second
)

// Config is the settings of a node. The flags of weir serve describe them.
type Config struct {
	Dir    string
	NodeID int32
	// Listen is for Kafka clients. HTTP may be empty.
	Listen, Advertise, HTTP string

	TLS                  *tls.Config
	Users                map[string]string // passwords by name
	Token                string
	AllowUnauthenticated bool

	NoAutoCreate               bool
	Partitions                 int32
	MaxConnections             int
	IdleTimeout, CleanInterval time.Duration
	GroupDelay                 time.Duration
	Log                        *slog.Logger
}

// Node is a running node.
type Node struct {
	// Addr is where Kafka clients connect. URL is that of the HTTP API, if there is one.
	Addr, URL string

	config  Config
	handler api.Handler
	metrics *metrics
	closers []func() error
}

// Start returns once the node serves. Its files go through [disk.From].
func Start(ctx context.Context, config Config) (*Node, error) {
	config.Partitions, config.MaxConnections = cmp.Or(config.Partitions, 1), cmp.Or(config.MaxConnections, DefaultMaxConnections)
	config.IdleTimeout, config.CleanInterval = cmp.Or(config.IdleTimeout, DefaultIdleTimeout), cmp.Or(config.CleanInterval, DefaultCleanInterval)
	n := &Node{config: config, metrics: newMetrics()}
	n.handler = api.Handler{
		NodeID: config.NodeID, Dir: config.Dir, AutoCreate: !config.NoAutoCreate, Partitions: config.Partitions, Meter: n.metrics,
	}
	// The addresses come first, so that a mistake in them leaves no data directory behind.
	kafka, web, err := n.listen()
	if err == nil {
		err = n.openData(ctx, disk.From(ctx))
	}
	if err == nil {
		err = n.startCoordinators(ctx)
	}
	if err == nil {
		err = n.serve(kafka, web)
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// own makes Close call closeIt, before all that was owned earlier.
func (n *Node) own(closeIt func() error) { n.closers = append(n.closers, closeIt) }

// Close ends the connections, and syncs and closes the logs.
func (n *Node) Close() (err error) {
	for _, closeIt := range slices.Backward(n.closers) {
		err = errors.Join(err, closeIt())
	}
	n.closers = nil
	return err
}

func (n *Node) openData(ctx context.Context, files disk.FS) error {
	dir, h := n.config.Dir, &n.handler
	if err := disk.MakeDir(files, dir); err != nil {
		return err
	}
	lock, err := files.Lock(files.PathJoin(dir, lockFile))
	if disk.IsLocked(err) {
		return fmt.Errorf("the data directory %s is in use by another node", dir)
	} else if err != nil {
		return err
	}
	n.own(lock.Close)
	id, err := claim(files, dir, n.config.NodeID)
	if err != nil {
		return err
	}
	topics, _ := files.List(files.PathJoin(dir, topicsDir))
	h.Replicas = replica.NewSet(files, files.PathJoin(dir, topicsDir), n.config.Log)
	n.own(h.Replicas.Close)
	h.Controller, err = controller.Open(controller.Config{
		Files: files, Dir: files.PathJoin(dir, controllerDir), ID: id.raftID(), Found: len(topics) == 0,
		Applied: h.Replicas.Apply, Recorder: n.metrics, Log: n.config.Log,
	})
	if err != nil {
		return err
	}
	n.own(h.Controller.Close)
	if _, err := h.Controller.Do(ctx, meta.Register(id.Node, id.Disk)); err != nil {
		return err
	}
	cleaning, stop := context.WithCancel(context.Background())
	var cleaner sync.WaitGroup
	cleaner.Go(func() { h.Replicas.Clean(cleaning, n.config.CleanInterval) })
	n.own(func() error {
		stop()
		cleaner.Wait()
		return nil
	})
	return nil
}
