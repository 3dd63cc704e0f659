//go:build integration

package httpapi_test

import (
	"testing"

	"github.com/weir/weir/test/servers"
)

func TestOnApacheKafka(t *testing.T) { suite(t, servers.Kafka(t)) }
