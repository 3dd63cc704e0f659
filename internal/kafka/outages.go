package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Outages is a client's hook that tells when a broker goes away, which the client
// otherwise bears in silence. It says nothing before Tell.
type Outages struct {
	warn atomic.Pointer[func(string)]
	down sync.Map
}

// Tell sets who is told, and returns o.
func (o *Outages) Tell(warn func(string)) *Outages {
	o.warn.Store(&warn)
	return o
}

// OnBrokerConnect implements [kgo.HookBrokerConnect].
func (o *Outages) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	addr, warn := net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))), o.warn.Load()
	if err == nil || warn == nil {
		o.down.Delete(addr)
	} else if _, told := o.down.Swap(addr, true); !told && errors.As(err, new(*net.OpError)) && !errors.Is(err, context.Canceled) {
		(*warn)(fmt.Sprintf("cannot reach the broker at %s, and will keep trying: %v", addr, err))
	}
}
