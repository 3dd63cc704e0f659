package registry

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weir/weir/format"
	"github.com/weir/weir/internal/fault"
	fake "github.com/weir/weir/test/registry"
)

func cacheOf(t *testing.T, config format.Registry) *Cache[string] {
	client, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return NewCache(client, func(s Schema) string { return s.Text })
}

func TestAnUnknownIDIsAskedForAgainLater(t *testing.T) {
	server := fake.Start()
	defer server.Close()
	cache, now := cacheOf(t, format.Registry{URL: server.URL}), time.Now()
	cache.now = func() time.Time { return now }
	_, first := cache.Get(t.Context(), 1)
	server.Add("s", `"int"`)
	if _, second := cache.Get(t.Context(), 1); first == nil || second == nil {
		t.Fatal(first, second)
	}
	now = now.Add(askAgainAfter)
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			if text, err := cache.Get(t.Context(), 1); text != `"int"` {
				t.Error(text, err)
			}
		})
	}
	if all.Wait(); server.Requests() != 2 {
		t.Errorf("%d requests", server.Requests())
	}
}

func TestCredentialsAndCertificates(t *testing.T) {
	server := fake.Start(srfake.WithAuth("Basic " + base64.StdEncoding.EncodeToString([]byte("key:hunter2"))))
	defer server.Close()
	server.Add("s", `"int"`)
	secure := httptest.NewUnstartedServer(server)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") }))
	defer page.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	with := func(credentials string) string { return strings.Replace(server.URL, "//", "//"+credentials+"@", 1) }
	for config, want := range map[format.Registry]string{
		{URL: with("key:hunter2")}:                                      "",
		{URL: secure.URL, User: "key", Password: "hunter2", CAFile: ca}: "",
		{URL: with("key:hunter3")}:                                      "check its user",
		{URL: server.URL, Token: "hunter2"}:                             "check its user",
		{URL: secure.URL}:                                               "certificate",
		{URL: page.URL}:                                                 "cannot get schema 1",
		{URL: "https" + server.URL[len("http"):]}:                       "HTTP response to HTTPS",
	} {
		_, err := cacheOf(t, config).Get(t.Context(), 1)
		if (err == nil) != (want == "") || err != nil &&
			(!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") || fault.KindOf(err, fault.BadRecord) != fault.Fatal) {
			t.Errorf("%v: %v", config, err)
		}
	}
	for _, config := range []format.Registry{{URL: "key:hunter2@host"}, {URL: "http://key:12/hunter2@host"}, {URL: "http://host", Password: "hunter2"}, {URL: "http://host", CAFile: ca + "x"}} {
		if _, err := New(config); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%v: %v", config, err)
		}
	}
}

func TestASubjectStaysOneNameInThePath(t *testing.T) {
	server := fake.Start()
	defer server.Close()
	client, _ := New(format.Registry{URL: server.URL})
	const subject = "a/../b?c#d %"
	id, err := client.Register(t.Context(), subject, Avro, `"int"`)
	if latest, found, _ := client.Latest(t.Context(), subject, Avro); err != nil || !found || latest.ID != id || !server.Store.SubjectExists(subject) {
		t.Error(latest, err)
	}
	if _, _, err := client.Latest(t.Context(), subject, JSON); fault.KindOf(err, fault.BadRecord) != fault.Fatal {
		t.Error(err)
	}
}

func TestReadOnlyRegistersNothing(t *testing.T) {
	server := fake.Start()
	defer server.Close()
	client, err := New(format.Registry{URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	readOnly := ReadOnly(t.Context())
	for i, ctx := range []context.Context{readOnly, readOnly, t.Context(), readOnly} {
		if id, err := client.Register(ctx, "s", Avro, `"int"`); err != nil || (id != 0) != (i >= 2) {
			t.Errorf("call %d: id %d, %v", i, id, err)
		}
	}
}
