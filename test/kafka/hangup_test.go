package kafka

import (
	"fmt"
	"net"
	"testing"

	"github.com/weir/weir/brokertest"
	"github.com/weir/weir/internal/port"
	"github.com/weir/weir/test/rig"
)

func TestWritersOutlastABrokerThatHangsUpOnNewConnections(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{"sink": {"run", "p.yaml"}, "produce": {"produce", "out", "--brokers"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := brokertest.Start(t)
			c := &cluster{T: t, addr: b.Addr, name: "out"}
			if c.client = c.connect(); name == "produce" {
				args = append(args, b.Addr)
			}
			cmd := rig.Command(t, c.project("source: {file: {path: '-'}}\nsink: {kafka: {BROKERS, topic: '@'}}"), args...)
			cmd.Stderr = t.Output()
			input, err := cmd.StdinPipe()
			c.must(err)
			c.must(cmd.Start())
			fmt.Fprintln(input, `{"n":0}`)
			rig.Await(t, "a record", func() bool { return len(c.read("@")) == 1 })
			c.client.Close()

			b.Stop()
			door, err := net.Listen("tcp", b.Addr)
			c.must(err)
			fmt.Fprintln(input, `{"n":1}`)
			c.must(input.Close())
			ended := make(chan error, 1)
			go func() {
				ended <- cmd.Wait()
				_ = door.Close() // for a writer that gives up
			}()
			for range 3 {
				if conn, err := door.Accept(); err == nil {
					_, _ = conn.Read(make([]byte, 4096)) // with a request unread, it would be a reset
					c.must(conn.Close())
				}
			}
			_ = door.Close()
			port.Await(b.Addr)
			b.Restart()
			c.must(<-ended)
			c.client = c.connect()
			c.once(0, 2, values(c.read("@"))...)
		})
	}
}
