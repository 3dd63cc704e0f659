package http

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/netutil"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format"
	"github.com/weir/weir/internal/stream"
)

// SourceConfig says what requests a [Source] takes.
type SourceConfig struct {
	// Listen is HOST:PORT. A port alone is on 127.0.0.1.
	Listen string `yaml:"listen" required:"true" doc:"HOST:PORT to listen on; a port alone is on 127.0.0.1."`
	// Path is the only one that is served. By default all are.
	Path string `yaml:"path" doc:"The only path to serve, such as /hooks/orders; by default all."`
	// Token, if set, must come as a bearer token or as the password of basic authentication.
	Token string `yaml:"token" doc:"A secret that requests must bring, as a bearer token or as a password."`
	// TLS, if set, makes the source serve HTTPS.
	TLS *TLS `yaml:"tls" doc:"Serve HTTPS with this certificate."`
	// Headers lists those that go into [connector.Message]. By default none do.
	Headers []string `yaml:"headers" doc:"The request headers that meta('headers') and dead letters get; by default none."`
	// Encoding is that of bodies without a byte order mark. The default is UTF-8.
	Encoding string `yaml:"encoding" doc:"The text encoding of bodies without a byte order mark; the default is utf-8."`
	// MaxBody is the most bytes in a body, also once it is decompressed: by default 8 MiB.
	MaxBody int64 `yaml:"max_body" unit:"bytes" min:"1KiB" doc:"The most bytes in a body, also once it is decompressed; by default 8MiB."`
	// Dir is where the relative paths of TLS start, by default the working directory.
	Dir string `yaml:"-"`
}

// TLS names a server's PEM files.
type TLS struct {
	Cert string `yaml:"cert" required:"true" doc:"The PEM file of the certificate and its chain."`
	Key  string `yaml:"key" required:"true" doc:"The PEM file of the certificate's key."`
}

// The limits of a server.
const (
	defaultMaxBody  = 8 << 20
	mostConnections = 4096
	largestHeader   = 64 << 10
	headerTimeout   = 10 * time.Second
	readTimeout     = time.Minute
	idleTimeout     = 2 * time.Minute
	// answerTimeout is how long a client has to take its answer.
	answerTimeout = 10 * time.Second
)

func (c SourceConfig) address() string {
	if port := strings.TrimPrefix(c.Listen, ":"); !strings.Contains(port, ":") {
		return "127.0.0.1:" + port
	}
	return c.Listen
}

// Check reports what is wrong with c, without listening.
func (c SourceConfig) Check() error {
	_, port, _ := net.SplitHostPort(c.address())
	switch number, err := strconv.ParseUint(port, 10, 16); {
	case err != nil || number == 0:
		return errors.New("listen must be a port or HOST:PORT, as in 8080 or 0.0.0.0:8080")
	case c.Path != "" && (c.Path[0] != '/' || strings.ContainsAny(c.Path, "?#")):
		return errors.New("path must start with /, and have no query")
	case c.Token != strings.TrimSpace(c.Token):
		return errors.New("token starts or ends with white space, which no header can carry")
	case c.MaxBody < 0:
		return errors.New("max_body cannot be negative")
	}
	for _, name := range c.Headers {
		if !httpguts.ValidHeaderFieldName(name) {
			return errors.New("headers lists the names of request headers, and one is no such name")
		}
	}
	return stream.CheckEncoding(c.Encoding)
}

// Source takes the records in the bodies of POST and PUT requests. It answers each
// once a checkpoint has passed its records, and takes none of a body that does not
// decode. With [connector.SourceEnv.UntilEnd] it only checks that it could listen.
func Source[T any](config SourceConfig, f format.Format[T]) connector.Source[T] {
	return &source[T]{config, f}
}

type source[T any] struct {
	config SourceConfig
	format format.Format[T]
}

// Info leaves out the path, which may be a secret.
func (s *source[T]) Info() connector.SourceInfo {
	return connector.SourceInfo{Description: "webhooks on " + s.config.address(), Live: true}
}

// Check reports what is wrong with the source as a whole.
func (s *source[T]) Check() error {
	if stream.ContainerOf(s.format, "") != nil {
		return errors.New("a request's body cannot be a binary file; use json, csv or lines")
	}
	return cmp.Or(s.config.Check(), stream.CheckName(s.format, ""))
}

func (s *source[T]) Open(ctx context.Context, env connector.SourceEnv) (connector.Reader[T], error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	env.Log = cmp.Or(env.Log, slog.New(slog.DiscardHandler))
	r := &reader[T]{hook: hook[T]{source: s, recordSize: env.RecordSize, inbox: newInbox[T](env)}, env: env}
	r.server = &http.Server{
		Handler: &r.hook, MaxHeaderBytes: largestHeader, ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, IdleTimeout: idleTimeout,
		// Each port scan would otherwise be a line in the log.
		ErrorLog: slog.NewLogLogger(env.Log.Handler(), slog.LevelDebug),
	}
	if files := s.config.TLS; files != nil {
		certificate, err := tls.LoadX509KeyPair(s.path(files.Cert), s.path(files.Key))
		if err != nil {
			return nil, fmt.Errorf("tls: %w", err)
		}
		r.server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.config.address())
	if err != nil {
		return nil, fmt.Errorf("%w; stop what is listening there, or change listen", err)
	}
	if at, ok := listener.Addr().(*net.TCPAddr); ok && !at.IP.IsLoopback() && s.config.Token == "" {
		env.Log.Warn(s.Info().Description + ": anyone who can reach this address may send records; set token")
	}
	r.listener = netutil.LimitListener(listener, mostConnections)
	return r, nil
}

func (s *source[T]) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.config.Dir, name)
}

type reader[T any] struct {
	hook     hook[T]
	env      connector.SourceEnv
	server   *http.Server
	listener net.Listener
	served   chan error
}

func (r *reader[T]) Run(ctx context.Context, lanes connector.Lanes[T]) error {
	inbox := r.hook.inbox
	defer inbox.drain()
	lanes.Add(connector.LaneSpec[T]{ID: "webhooks", Open: func(context.Context, []byte) (connector.Lane[T], error) { return inbox, nil }})
	if lanes.Listed(); r.env.UntilEnd {
		return nil
	}
	r.served = make(chan error, 1)
	go func() {
		defer close(r.served)
		if r.server.TLSConfig != nil {
			r.served <- r.server.ServeTLS(r.listener, "", "")
		} else {
			r.served <- r.server.Serve(r.listener)
		}
	}()
	select {
	case <-ctx.Done():
		return nil
	case err := <-r.served:
		return err
	}
}

// Close comes after the last checkpoint, so a request that still waits has missed it.
func (r *reader[T]) Close() error {
	close(r.hook.inbox.closed)
	if r.served == nil {
		return r.listener.Close()
	}
	ctx, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	if r.server.Shutdown(ctx) != nil {
		_ = r.server.Close() // clients that are still sending get no answer
	}
	if err := <-r.served; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
