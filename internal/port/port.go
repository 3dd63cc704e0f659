// Package port finds loopback addresses for test servers that restart.
package port

import (
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"
)

// claims holds the UDP port of the same number for each address, until the process ends. That keeps
// other test processes from being given one whose server is down.
var claims sync.Map

// Free returns an address that nothing listens on. Its port is below those that
// the system hands out, any of which a connection may take while the server is down.
func Free() (_ string, err error) {
	for range 100 {
		addr := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(10_000+rand.IntN(22_000)))
		var claim net.PacketConn
		if claim, err = net.ListenPacket("udp", addr.String()); err != nil {
			continue
		}
		claims.Store(addr, claim)
		if err = probe(addr); err == nil {
			return addr.String(), nil
		}
	}
	return "", err
}

// Await waits, for some seconds at most, until nothing listens on addresses from [Free]. A listener
// outlives its Close while a child process that has just been forked has a copy of it.
func Await(addrs ...string) {
	deadline := time.Now().Add(10 * time.Second)
	for _, addr := range addrs {
		for errors.Is(probe(netip.MustParseAddrPort(addr)), syscall.EADDRINUSE) && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
	}
}

// probe reports why nothing could listen on addr. No child process gets a copy of its socket.
func probe(addr netip.AddrPort) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	return errors.Join(syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.Bind(fd, &syscall.SockaddrInet4{Port: int(addr.Port()), Addr: addr.Addr().As4()}), syscall.Close(fd))
}
