// Package registry is a schema registry in memory, on a loopback port, for tests
// and benchmarks. It keeps Avro subjects backward compatible, as Confluent's does.
package registry

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// Server is a running registry.
type Server struct {
	// URL is where it listens.
	URL string
	// Store holds the schemas. It can also seed them, and intercept requests.
	Store *srfake.Registry

	http     *httptest.Server
	status   atomic.Int32
	requests atomic.Int64
}

// Start returns an empty registry. srfake.WithAuth makes it ask for credentials.
func Start(options ...srfake.Option) *Server {
	s := &Server{Store: srfake.NewRegistry(options...)}
	s.http = httptest.NewServer(s)
	s.URL = s.http.URL
	return s
}

// Close stops the server.
func (s *Server) Close() { s.http.Close() }

// Add registers an Avro schema, whether it is compatible or not, and returns its
// id. It panics if the schema is refused.
func (s *Server) Add(subject, schema string, references ...sr.SchemaReference) uint32 {
	id, _, err := s.Store.RegisterSchema(subject, sr.Schema{Schema: schema, References: references})
	if err != nil {
		panic(err)
	}
	return uint32(id)
}

// Fail answers every request with an HTTP status, until it is called with 0.
func (s *Server) Fail(status int) { s.status.Store(int32(status)) }

// Requests returns how many requests have come.
func (s *Server) Requests() int { return int(s.requests.Load()) }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	if status := int(s.status.Load()); status != 0 {
		refuse(w, status, http.StatusText(status))
	} else if err := s.conflict(r); err != nil {
		refuse(w, http.StatusConflict, "the schema is incompatible with an earlier one: "+err.Error())
	} else {
		s.Store.Handler().ServeHTTP(w, r)
	}
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(sr.ResponseError{ErrorCode: status, Message: message}) // the client may have left
}

// conflict says why a schema that r registers cannot read what the latest one
// wrote. Schemas with references are not compared.
func (s *Server) conflict(r *http.Request) error {
	subject, registers := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/subjects/"), "/versions")
	if !registers || r.Method != http.MethodPost {
		return nil
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	var next sr.Schema
	var latest sr.SubjectSchema
	for version := 1; ; version++ {
		found, ok := s.Store.GetSchema(subject, version)
		if !ok {
			break
		}
		latest = found
	}
	if json.Unmarshal(body, &next) == nil && next.Type == sr.TypeAvro {
		reader, _ := avro.Parse(next.Schema)
		writer, _ := avro.Parse(latest.Schema.Schema)
		if reader != nil && writer != nil {
			return avro.CheckCompatibility(writer, reader)
		}
	}
	return nil
}
