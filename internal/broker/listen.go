package broker

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
)

// ErrUnsafe is wrapped by the error for settings that would let strangers in.
var ErrUnsafe = errors.New("or give --allow-unauthenticated")

// listen binds the addresses. Connections wait in their backlogs until serve.
func (n *Node) listen() (kafka, web net.Listener, err error) {
	c, h := n.config, &n.handler
	if c.Users != nil && c.HTTP != "" && c.Token == "" && !c.AllowUnauthenticated {
		return nil, nil, fmt.Errorf("HTTP would let in those whom --users keeps out; set WEIR_TOKEN or --http off, %w", ErrUnsafe)
	}
	if kafka, err = n.bind(c.Listen, c.Users != nil, "--listen", "add --users"); err != nil {
		return nil, nil, err
	}
	bound := kafka.Addr().(*net.TCPAddr)
	if n.Addr, h.Port = bound.String(), int32(bound.Port); !bound.IP.IsUnspecified() {
		h.Host, _, _ = net.SplitHostPort(c.Listen)
	}
	if c.Advertise != "" {
		host, port, _ := net.SplitHostPort(c.Advertise)
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || host == "" {
			return nil, nil, fmt.Errorf("--advertise %q is not HOST:PORT", c.Advertise)
		}
		h.Host, h.Port = host, int32(number)
	}
	if c.HTTP == "" {
		return kafka, nil, nil
	}
	if web, err = n.bind(c.HTTP, c.Token != "", "--http", "set WEIR_TOKEN"); err != nil {
		return nil, nil, err
	}
	if n.URL = "http://" + web.Addr().String(); c.TLS != nil {
		n.URL = "https://" + web.Addr().String()
	}
	return kafka, web, nil
}

// bind takes an address without a host to be on loopback.
func (n *Node) bind(addr string, guarded bool, flag, remedy string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	resolved, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if !resolved.IP.IsLoopback() && !guarded && !n.config.AllowUnauthenticated {
		return nil, fmt.Errorf("%s %s lets anyone on the network read and write; %s, %w", flag, addr, remedy, ErrUnsafe)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	n.own(func() error {
		_ = listener.Close() // its server may have done so
		return nil
	})
	return listener, nil
}
