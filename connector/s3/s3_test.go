package s3

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/weir/weir/internal/fault"
)

func TestMistakesAreNamedWithoutSecrets(t *testing.T) {
	good := Connection{Endpoint: "http://127.0.0.1:1", AccessKeyID: "key", SecretAccessKey: "hunter2"}
	for want, c := range map[string]SinkConfig{
		"goes in endpoint":     {URL: "https://key:hunter2@host/bucket/o.json"},
		"no valid bucket":      {URL: "s3://key:hunter2@bucket/o.json"},
		"name and extension":   {URL: "s3://bucket/orders"},
		"empty, . or ..":       {URL: "s3://bucket/a/../o.json"},
		"cannot be a glob":     {URL: "s3://bucket/*.json"},
		"only a scheme":        {Connection: Connection{Endpoint: "http://key:hunter2@127.0.0.1:1", Anonymous: true}},
		"one is missing":       {Connection: Connection{Endpoint: good.Endpoint, SecretAccessKey: "hunter2"}},
		"only one of":          {Connection: Connection{Endpoint: good.Endpoint, Profile: "p", Anonymous: true}},
		"of at most 1024 byte": {URL: "s3://bucket/" + strings.Repeat("o", longestKey) + ".json"},
	} {
		c.URL, c.Connection = cmp.Or(c.URL, "s3://bucket/o.json"), cmp.Or(c.Connection, good)
		if err := c.Check(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

// place stands in for the environment, a profile or a role.
type place struct {
	credentials.Static
	err error
}

func (p *place) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return p.Value, p.err
}

func TestCredentialsThatFailToRenewAreTransient(t *testing.T) {
	empty, role := new(place), new(place)
	c := &chain{places: []credentials.Provider{empty, role}}
	if _, err := c.Retrieve(); !errors.Is(err, errNoCredentials) || fault.KindOf(classify(err), fault.BadRecord) != fault.Fatal {
		t.Fatalf("with none, got %v", err)
	}
	role.AccessKeyID = "role"
	if got, err := c.Retrieve(); got.AccessKeyID != "role" || err != nil || c.IsExpired() {
		t.Fatalf("got %q, %v", got.AccessKeyID, err)
	}
	empty.AccessKeyID, role.err = "other", errors.New("busy")
	if _, err := c.Retrieve(); err == nil || fault.KindOf(classify(err), fault.Fatal) != fault.Transient || !c.IsExpired() {
		t.Fatalf("at a renewal, got %v", err)
	}
}
