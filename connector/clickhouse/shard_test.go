package clickhouse

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/fault"
)

func TestErrorsAreSorted(t *testing.T) {
	for _, c := range []struct {
		status             int
		header, body, want string
	}{
		{200, "", `{"name":"Code: 1. x"}` + "\n", "none"},
		{200, "", "{}\nCode: 241. DB::Exception: Memory limit", "transient"},
		{200, "", "\r\n__exception__\r\nabcdefghijklmnop\r\nCode: 469. DB::Exception: Constraint", "refusal"},
		{200, "", `{"exception": "Code: 242. DB::Exception: read-only"}`, "transient"},
		{500, "252", "Code: 252. DB::Exception: Too many parts (3000)", "transient"},
		{500, "252", "Code: 252. DB::Exception: Too many partitions for single INSERT block", "refusal"},
		{500, "", "Code: 60, e.displayText() = DB::Exception: Table doesn't exist", "fatal"},
		{500, "395", "Code: 395. DB::Exception: " + strings.Repeat("x", 999) + " while pushing to view v " + strings.Repeat("x", 999), "fatal"},
		{500, "319", "", "transient"},
		{403, "516", "Code: 516. DB::Exception: Authentication failed", "fatal"},
		{401, "", "no", "fatal"}, {302, "", "", "fatal"}, {413, "", "", "refusal"},
		{429, "", "", "transient"}, {502, "", "<html>", "transient"},
	} {
		response := &http.Response{StatusCode: c.status, Header: http.Header{"X-Clickhouse-Exception-Code": {c.header}}}
		got := "fatal"
		switch err := answerError("host", response, []byte(c.body)); {
		case err == nil:
			got = "none"
		case fault.KindOf(err, fault.Fatal) == fault.Transient:
			got = "transient"
		case refusal(err):
			got = "refusal"
		}
		if got != c.want {
			t.Errorf("%d %.80q: got %s, want %s", c.status, c.body, got, c.want)
		}
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestReplicasTakeTurnsAndOneThatFailsRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shards, err := newShards(Config{URL: []string{"http://a.test", "http://b.test", "http://c.test"}})
		if err != nil {
			t.Fatal(err)
		}
		var asked, down string
		shards[0].client.Transport = transportFunc(func(r *http.Request) (*http.Response, error) {
			if asked += r.URL.Host[:1]; strings.Contains(down, r.URL.Host[:1]) {
				return nil, errors.New("down")
			}
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(""))}, nil
		})
		for _, step := range []struct {
			after      time.Duration
			down, want string
		}{
			{0, "", "abca"}, {0, "b", "bcaca"}, {time.Second, "b", "bcaca"}, {time.Second, "", "caca"},
			{time.Second, "", "bcab"}, {0, "abc", "cababc"},
		} {
			time.Sleep(step.after)
			asked, down = "", step.down
			for range 4 {
				if _, err := shards[0].call(t.Context(), nil, nil); (err != nil) != (down == "abc") {
					t.Fatal(err)
				}
			}
			if asked != step.want {
				t.Fatalf("with %q down: asked %s, want %s", down, asked, step.want)
			}
		}
	})
}

func TestConfigIsChecked(t *testing.T) {
	one := []string{"http://h.test"}
	for want, c := range map[string]Config{
		"either url or shards":    {Table: "t"},
		"HTTP interface":          {URL: []string{"clickhouse://u:secret@h.test:9000"}, Table: "t"},
		"special characters":      {URL: []string{"http://u:12/secret@h.test"}, Table: "t"},
		"shard 2 has no":          {Shards: [][]string{one, nil}, Table: "t"},
		"backticks":               {URL: one, Table: "a.b.c"},
		"async_insert cannot":     {URL: one, Table: "t", Settings: map[string]string{"async_insert": "1"}},
		"query cannot":            {URL: []string{"http://h.test?query=secret"}, Table: "t"},
		"create needs an engine":  {URL: append(one, one...), Table: "t", Create: &Create{}},
		"size or time is negativ": {URL: one, Table: "t", InFlight: -1},
	} {
		err := c.Check()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error()+Sink[int](c).Info().Description, "secret") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
