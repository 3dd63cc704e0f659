// Package kafka reads and writes topics, on Apache Kafka, on the log of weir serve,
// and on whatever else speaks the protocol.
package kafka

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/kafka"
)

// Cluster says where the brokers are and how to get in.
type Cluster struct {
	// Brokers holds one or more of them, each as HOST:PORT.
	Brokers []string `yaml:"brokers" required:"true" doc:"One or more brokers, each as HOST:PORT."`
	// TLS, if set, encrypts the connections.
	TLS *TLS `yaml:"tls" switch:"true" doc:"Connect with TLS: true, or the files to use."`
	// SASL, if set, logs in.
	SASL *SASL `yaml:"sasl" doc:"Log in."`
}

// TLS names PEM files. With none, the system's certificates are trusted.
type TLS struct {
	CAFile   string `yaml:"ca_file" doc:"The certificates to trust in place of the system's."`
	CertFile string `yaml:"cert_file" doc:"This client's own certificate."`
	KeyFile  string `yaml:"key_file" doc:"The key of cert_file, unless that holds it too."`
}

// SASL is a login.
type SASL struct {
	// Mechanism is "scram-sha-256", the default, "scram-sha-512" or "plain".
	Mechanism string `yaml:"mechanism" enum:"scram-sha-256,scram-sha-512,plain" doc:"By default scram-sha-256."`
	User      string `yaml:"user" required:"true" doc:"The user's name."`
	Password  string `yaml:"password" required:"true" doc:"The user's password."`
}

func (c Cluster) connection() kafka.Connection {
	connection := kafka.Connection{Brokers: c.addresses(), TLS: c.TLS != nil}
	if c.TLS != nil {
		connection.CAFile, connection.CertFile, connection.KeyFile = c.TLS.CAFile, c.TLS.CertFile, c.TLS.KeyFile
	}
	if c.SASL != nil {
		connection.User, connection.Password, connection.Mechanism = c.SASL.User, c.SASL.Password, c.SASL.Mechanism
	}
	return connection
}

// addresses takes the lists with commas that other clients have, too.
func (c Cluster) addresses() []string {
	var all []string
	for _, list := range c.Brokers {
		for address := range strings.SplitSeq(list, ",") {
			all = append(all, strings.TrimSpace(address))
		}
	}
	return all
}

// check looks at no file.
func (c Cluster) check() error {
	if c.TLS != nil && c.TLS.KeyFile != "" && c.TLS.CertFile == "" {
		return errors.New("key_file needs a cert_file")
	}
	c.TLS = nil
	_, err := c.connection().Options()
	return err
}

// outputs starts the [connector.SinkInfo.Path] of each of the cluster's topics.
func (c Cluster) outputs() string {
	return "kafka://" + strings.Join(slices.Sorted(slices.Values(c.addresses())), ",") + "/"
}

// connect returns a client that has reached a broker, and that warns of outages.
func (c Cluster) connect(ctx context.Context, log *slog.Logger, more ...kgo.Opt) (*kgo.Client, error) {
	if _, err := c.connection().Options(); err != nil {
		return nil, err
	}
	outages := new(kafka.Outages)
	client, err := c.connection().Connect(ctx, append(more, kgo.WithHooks(outages))...)
	if err == nil && log != nil {
		outages.Tell(func(warning string) { log.Warn(warning) })
	}
	return client, classify(err)
}

// classify marks an error of a request unless repeating that is futile.
func classify(err error) error {
	if err == nil || kafka.Lasting(err) {
		return err
	}
	return connector.Transient(err)
}
