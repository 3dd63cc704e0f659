// Package admin serves a running pipeline's metrics and health over HTTP.
package admin

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir/status"
)

// Server is the admin server.
type Server struct {
	http     http.Server
	listener net.Listener
	stopped  chan struct{}
}

// Listen starts a server for the named pipeline. An address without a host, such
// as :9090 or 9090, is on loopback.
func Listen(addr, pipeline string, look func() status.Pipeline) (*Server, error) {
	if !strings.Contains(addr, ":") {
		addr = ":" + addr
	}
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, err
	}
	s := &Server{listener: listener, stopped: make(chan struct{})}
	s.http.Handler, s.http.ReadHeaderTimeout = routes(pipeline, look), 10*time.Second
	go func() {
		defer close(s.stopped)
		_ = s.http.Serve(listener) // it retries what can pass, so this is Close
	}()
	return s, nil
}

// Addr returns the address that s listens at.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Close stops s.
func (s *Server) Close() {
	_ = s.http.Close() // nothing is lost with a listener
	<-s.stopped
}

func routes(pipeline string, look func() status.Pipeline) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	prometheus.WrapRegistererWith(prometheus.Labels{"pipeline": pipeline}, registry).MustRegister(collector(look))
	probe := func(passes func(status.Phase) bool) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			phase := look().Phase
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			if !passes(phase) {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			fmt.Fprintln(w, phase)
		}
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", probe(func(p status.Phase) bool { return p != status.Stopped }))
	mux.Handle("GET /readyz", probe(func(p status.Phase) bool { return p == status.Running }))
	return mux
}
