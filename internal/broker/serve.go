package broker

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/net/netutil"

	"github.com/weir/weir/internal/broker/api"
	"github.com/weir/weir/internal/broker/httpapi"
	"github.com/weir/weir/internal/broker/meta"
	"github.com/weir/weir/internal/broker/peer"
	"github.com/weir/weir/internal/broker/wire"
	"github.com/weir/weir/internal/console"
)

func (n *Node) serve(kafka, web net.Listener) error {
	c := n.config
	config := wire.Config{Handler: &n.handler, MaxConnections: c.MaxConnections, Idle: c.IdleTimeout, Log: c.Log}
	if c.Users != nil {
		config.Users = wire.NewUsers(c.Users)
	}
	server := wire.NewServer(config)
	n.server = server
	n.own(func() error {
		n.handler.Replicas.Resign() // or else appends would wait for followers
		server.Close()
		return nil
	})
	n.metrics.watch(server, n.handler.Replicas, n.handler.Controller.Quorum)
	if server.Listen(n.secure(kafka)); web == nil {
		return nil
	}
	host, _, _ := net.SplitHostPort(c.HTTP)
	hosts := []string{host, n.handler.Host}
	records, err := httpapi.New(httpapi.Config{
		Token: c.Token, Hosts: hosts, Log: c.Log, Client: []kgo.Opt{kgo.SeedBrokers(n.Addr), kgo.Dialer(n.dial), kgo.AlwaysRetryEOF()},
		Cluster: httpapi.Cluster{
			Node: c.NodeID, Image: func() *meta.Image { return n.handler.Replicas.View().Image }, Forward: n.calls.forward,
			Local: []kgo.Opt{kgo.Dialer(func(context.Context, string, string) (net.Conn, error) { return server.Dial(), nil })},
		},
	})
	if err != nil {
		return err
	}
	n.calls.Handle("/v1/", records.Forwarded)
	mux := http.NewServeMux()
	mux.Handle("/", records)
	n.console.Lend = records.Lend
	page := console.Handler(console.Config{Token: c.Token, Hosts: hosts, API: n.console.Handler()})
	mux.Handle("/{$}", page)
	mux.Handle("/console/", page)
	mux.Handle("GET /metrics", httpapi.Guard(c.Token, promhttp.HandlerFor(n.metrics.registry, promhttp.HandlerOpts{}), hosts...))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", n.probeReady)
	front := &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: c.IdleTimeout, WriteTimeout: c.IdleTimeout + time.Minute, IdleTimeout: c.IdleTimeout,
		MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(c.Log.Handler(), slog.LevelDebug),
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = front.Serve(n.secure(netutil.LimitListener(web, c.MaxConnections))) }) // until Close
	n.own(func() error {
		// Requests that are under way get their answers, unless their clients are slow.
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		context.AfterFunc(ctx, func() { _ = front.Close() })
		records.Close()
		_ = front.Shutdown(ctx)
		serving.Wait()
		return nil
	})
	return nil
}

func (n *Node) secure(listener net.Listener) net.Listener {
	if n.config.TLS == nil {
		return listener
	}
	return tls.NewListener(listener, n.config.TLS)
}

// dial takes the node's own Kafka clients to a node, without their having to authenticate.
func (n *Node) dial(ctx context.Context, _, addr string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(addr)
	if id, ok := api.InsideNode(host); ok && id != n.config.NodeID {
		return n.network.Dial(ctx, id, peer.Kafka)
	}
	return n.server.Dial(), nil
}

// probeReady says yes only once the next node may be restarted.
func (n *Node) probeReady(w http.ResponseWriter, _ *http.Request) {
	switch view := n.handler.Replicas.View(); {
	case !view.Live || view.Image.Nodes[n.config.NodeID].Fenced:
		http.Error(w, "out of touch with the cluster", http.StatusServiceUnavailable)
	case view.Health().Behind > 0:
		http.Error(w, fmt.Sprintf("%d partitions are catching up", view.Health().Behind), http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ok")
	}
}
