package request

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/seeded"
	"github.com/weir/weir/record"
)

func fill(template string, v record.Value) (string, error) {
	parsed, err := Parse(template)
	if err != nil {
		return "", err
	}
	path, err := parsed.Append(nil, func(int) (record.Value, error) { return v, nil })
	return parsed.Origin() + string(path), err
}

func TestTemplates(t *testing.T) {
	for _, c := range []struct {
		template string
		value    record.Value
		want     string
	}{
		{"http://h", record.Value{}, "http://h"},
		{"http://u:secret@h:1/a b/{id}?q={ {'a': '}'}.a }", record.Text("x/y?z#&= é"), "http://h:1/a%20b/x%2Fy%3Fz%23%26%3D%20%C3%A9?q=x%2Fy%3Fz%23%26%3D%20%C3%A9"},
		{"http://h?q={id}", record.Value{}, "http://h?q="},
		{"http://h/?q={id}", record.Text(".."), "http://h/?q=.."},
		{"http://h/{id}", record.Int(-7), "http://h/-7"},
		{"http://h/{id}", record.Value{}, "another path"},
		{"http://h/{id}", record.Text(".."), "another path"},
		{"http://h/{id}", record.Text(`a\..;/b`), "another path"},
		{"http://h/{id}", record.Text(strings.Repeat("x", longestURL)), "longer than 8 KiB"},
		{"http://h{id}/secret", record.Value{}, "only after the host"},
		{"http://{id}.h/secret", record.Value{}, "only after the host"},
		{"http://h/secret/%2{id}", record.Value{}, "%25"},
		{"http://h/secret/{id", record.Value{}, "not closed"},
		{"http://u:secret/@h", record.Value{}, "no valid host"},
		{"h/secret", record.Value{}, "must start with http://"},
	} {
		got, err := fill(c.template, c.value)
		if err == nil && got != c.want || err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%s gives %.100s, %v; want %s", c.template, got, err, c.want)
		}
	}
}

func TestAValueReachesTheServerAsItIs(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		value := "v" + rapid.StringOf(rapid.SampledFrom([]rune("/\\?#&=%+@:; \x00\r\né2Fa"))).Draw(t, "value")
		text, err := fill("http://h/é[1]/{v}/z?a={v}&b=1", record.Text(value))
		if err != nil {
			t.Fatal(err)
		}
		r, err := http.NewRequest(http.MethodGet, text, nil)
		if err != nil {
			t.Fatal(err)
		}
		parts := strings.Split(r.URL.EscapedPath(), "/")
		if got, _ := url.PathUnescape(parts[2]); r.Host != "h" || len(parts) != 4 || got != value || r.URL.Query().Get("a") != value || len(r.URL.Query()) != 2 {
			t.Fatalf("got %s", r.URL)
		}
	})
}

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []time.Duration
		for _, header := range []string{"", "7", time.Now().Add(time.Minute).UTC().Format(http.TimeFormat), "soon", "-1", "1e99"} {
			got = append(got, retryAfter(header))
		}
		if want := "[0s 7s 1m0s 0s 0s 10m0s]"; fmt.Sprint(got) != want {
			t.Fatalf("got %v; want %s", got, want)
		}
	})
}
