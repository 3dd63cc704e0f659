package broker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"sync"
	"time"

	"github.com/weir/weir/internal/broker/peer"
)

// calls is HTTP/2 between nodes: requests of the coordinators and the console, and those for a consumer that has joined at another node.
type calls struct {
	*http.ServeMux
	transport *http.Transport
	server    *http.Server
	conns     chan net.Conn
	closed    chan struct{}
	once      sync.Once
}

func newCalls(network *peer.Network, log *slog.Logger) *calls {
	c, protocols := &calls{ServeMux: http.NewServeMux(), conns: make(chan net.Conn), closed: make(chan struct{})}, new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	settings := &http.HTTP2Config{MaxConcurrentStreams: 1 << 14, SendPingTimeout: 2 * time.Second, PingTimeout: 2 * time.Second}
	c.server = &http.Server{Handler: c, Protocols: protocols, HTTP2: settings, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug)}
	c.transport = &http.Transport{Protocols: protocols, HTTP2: settings, MaxConnsPerHost: 1, DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) {
		host, _, _ := net.SplitHostPort(addr)
		id, err := strconv.ParseInt(host, 10, 32)
		if err != nil {
			return nil, err
		}
		return network.Dial(ctx, int32(id), peer.HTTP)
	}}
	go func() { _ = c.server.Serve(c) }() // until stop
	return c
}

func (c *calls) take(conn net.Conn) {
	select {
	case c.conns <- conn:
	case <-c.closed:
		_ = conn.Close()
	}
}

// Accept, Addr and Close make c the server's listener.
func (c *calls) Accept() (net.Conn, error) {
	select {
	case conn := <-c.conns:
		return conn, nil
	case <-c.closed:
		return nil, net.ErrClosed
	}
}

func (c *calls) Addr() net.Addr { return new(net.TCPAddr) }

func (c *calls) Close() error {
	c.once.Do(func() { close(c.closed) })
	return nil
}

func (c *calls) stop() error {
	defer c.transport.CloseIdleConnections()
	return errors.Join(c.server.Close(), c.Close())
}

// forward has another node answer a client's request.
func (c *calls) forward(node int32, w http.ResponseWriter, r *http.Request) (failure error) {
	(&httputil.ReverseProxy{
		Transport: c.transport, ErrorLog: c.server.ErrorLog, ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { failure = err },
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.Host = "http", fmt.Sprint(node), ""
			p.Out.Header.Del("Authorization")
		},
	}).ServeHTTP(w, r)
	return failure
}

// post sends a node a request, and decodes its answer; both are JSON.
func (c *calls) post(ctx context.Context, node int32, path string, request, into any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprint("http://", node, path), bytes.NewReader(body))
	if err != nil {
		return err
	}
	answer, err := c.transport.RoundTrip(r)
	if err != nil {
		return err
	}
	body, err = io.ReadAll(answer.Body)
	return errors.Join(err, answer.Body.Close(), json.Unmarshal(body, into))
}
