// Package port finds loopback addresses for test servers that restart.
package port

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// claims holds the UDP port of the same number for each address, until the process ends. That keeps
// other test processes from being given one whose server is down.
var claims sync.Map

// Free returns an address that nothing listens on. Its port is below those that
// the system hands out, any of which a connection may take while the server is down.
func Free() (addr string, err error) {
	for range 100 {
		addr = fmt.Sprint("127.0.0.1:", 10_000+rand.IntN(22_000))
		var claim net.PacketConn
		if claim, err = net.ListenPacket("udp", addr); err != nil {
			continue
		}
		claims.Store(addr, claim)
		var listener net.Listener
		if listener, err = net.Listen("tcp", addr); err == nil {
			return addr, listener.Close()
		}
	}
	return "", err
}
