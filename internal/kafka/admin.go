package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Admin looks at a cluster and moves its partitions. It asks one node at a time, so that
// the answers agree, and goes on to another when that one fails.
type Admin struct {
	connection Connection
	// addresses are the given ones and those learnt since. The last that answered well is first.
	addresses []string
	clients   map[string]*kgo.Client
}

// Admin returns one that has not connected yet.
func (c Connection) Admin() *Admin {
	return &Admin{connection: c, addresses: slices.Clone(c.Brokers), clients: map[string]*kgo.Client{}}
}

// Close ends its connections.
func (a *Admin) Close() {
	for _, client := range a.clients {
		client.Close()
	}
}

func (a *Admin) client(address string) (*kgo.Client, error) {
	if client := a.clients[address]; client != nil {
		return client, nil
	}
	one := a.connection
	one.Brokers = []string{address}
	options, err := one.Options()
	if err != nil {
		return nil, err
	}
	client, err := kgo.NewClient(options...)
	if err == nil {
		a.clients[address] = client
	}
	return client, err
}

// Survey returns the cluster as it is now. Without a controller, that is as much as any node can tell.
func (a *Admin) Survey(ctx context.Context) (Cluster, error) {
	c, err := a.survey(ctx)
	if err == nil && len(c.Nodes) > 0 || ctx.Err() != nil {
		return c, err
	}
	// This waits for a broker or a cluster that is starting, and explains a wrong address or password.
	client, err := a.connection.Connect(ctx)
	if err == nil {
		client.Close()
		return a.survey(ctx)
	}
	if unready(err) || c.asked != "" {
		if c, failure := a.survey(ctx); failure == nil {
			return c, nil
		}
	}
	return Cluster{}, err
}

// Diagnose adds to an error of [Connection.Connect] why the nodes hang up, if they tell.
func (c Connection) Diagnose(ctx context.Context, err error) error {
	if !unready(err) {
		return err
	}
	admin := c.Admin()
	defer admin.Close()
	if cluster, failure := admin.survey(ctx); failure == nil {
		return errors.Join(err, cluster.Ready())
	}
	return err
}

func (a *Admin) survey(ctx context.Context) (best Cluster, failure error) {
	for i := 0; i < len(a.addresses); i++ { // they grow
		address := a.addresses[i]
		c, err := a.ask(ctx, address)
		for _, n := range c.Nodes {
			if n.Address != "" && !slices.Contains(a.addresses, n.Address) {
				a.addresses = append(a.addresses, n.Address)
			}
		}
		switch {
		case err != nil:
			failure = cmp.Or(failure, fmt.Errorf("the broker at %s: %w", address, err))
		case c.serves():
			a.addresses[0], a.addresses[i] = address, a.addresses[0]
			return c, nil
		case best.asked == "" || len(c.Nodes)-len(c.down()) > len(best.Nodes)-len(best.down()):
			best = c
		}
	}
	if best.asked != "" {
		return best, nil
	}
	return best, failure
}
