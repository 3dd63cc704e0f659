package s3

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

var errNoCredentials = errors.New("no credentials were found")

func (c Connection) credentials() *credentials.Credentials {
	switch {
	case c.Anonymous || c.AccessKeyID != "":
		return credentials.NewStaticV4(c.AccessKeyID, c.SecretAccessKey, c.SessionToken)
	case c.Profile != "":
		return credentials.New(&chain{
			places: []credentials.Provider{&credentials.FileAWSCredentials{Profile: c.Profile}},
			advice: fmt.Sprintf(" for the profile %q; check ~/.aws/credentials", c.Profile),
		})
	}
	places := []credentials.Provider{new(credentials.EnvAWS), new(credentials.FileAWSCredentials)}
	hasRole := os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")+os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != ""
	if hasRole || !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		places = append(places, &credentials.IAM{Client: &http.Client{Timeout: 5 * time.Second, Transport: roleTransport(hasRole)}})
	}
	return credentials.New(&chain{
		places: places,
		advice: " in the environment, the AWS profile or a role; set access_key_id and secret_access_key, or anonymous: true for a public bucket",
	})
}

// roleTransport keeps a proxy from answering for the machine's own metadata service.
func roleTransport(external bool) http.RoundTripper {
	if external {
		return http.DefaultTransport
	}
	return &http.Transport{DisableKeepAlives: true}
}

// chain keeps to the first place that has credentials. The library's own goes on
// without any, which turns a role that is slow to renew into "access denied".
type chain struct {
	places []credentials.Provider
	advice string
	found  credentials.Provider
	failed bool // to renew
}

func (c *chain) Retrieve() (credentials.Value, error) { return c.RetrieveWithCredContext(nil) }

func (c *chain) RetrieveWithCredContext(within *credentials.CredContext) (credentials.Value, error) {
	if c.found != nil {
		value, err := c.found.RetrieveWithCredContext(within)
		if c.failed = err != nil; c.failed {
			// The cause is left out, since it may quote an answer with secrets.
			return value, errors.New("the credentials could not be renewed")
		}
		return value, nil
	}
	for _, place := range c.places {
		if value, err := place.RetrieveWithCredContext(within); err == nil && value.AccessKeyID != "" {
			c.found = place
			return value, nil
		}
	}
	return credentials.Value{}, fmt.Errorf("%w%s", errNoCredentials, c.advice)
}

func (c *chain) IsExpired() bool { return c.found == nil || c.failed || c.found.IsExpired() }
