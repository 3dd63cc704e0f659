//go:build integration

package kafka

import (
	"testing"

	"github.com/weir/weir/test/servers"
)

func TestOnApacheKafka(t *testing.T) {
	server, err := servers.StartKafka(servers.KafkaConfig{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	testOn(t, server.Addr, server.Stop, func() {
		if err := server.Restart(); err != nil {
			t.Error(err)
		}
	})
}
