//go:build integration

package clients

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/brokertest"
)

func TestAPostedKeyLandsWhereJavaPutsIt(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	create(t, b.Addr, 13, "events")
	keys := []string{"", " ", "a+b&c=d%20", "é", "日本語", "🌊"}
	for i := range 60 {
		keys = append(keys, fmt.Sprint(strings.Repeat("k", i%9), i)) // the hash treats the last 1 to 3 bytes apart
	}
	run(t, java(t, "Client", "produce", "events", "bootstrap.servers="+b.Addr), keys...)
	records := take(t, connect(t, b.Addr, kgo.ConsumeTopics("events")), len(keys))
	same(t, values(records), keys)
	for _, record := range records {
		answer, err := http.Post(b.URL+"/v1/topics/events/records?key="+url.QueryEscape(string(record.Key)), "application/json", strings.NewReader("1"))
		must(t, err)
		var posted struct{ Partition int32 }
		must(t, json.NewDecoder(answer.Body).Decode(&posted))
		must(t, answer.Body.Close())
		if answer.StatusCode != http.StatusOK || posted.Partition != record.Partition {
			t.Errorf("key %q: %s, partition %d; Java chose %d", record.Key, answer.Status, posted.Partition, record.Partition)
		}
	}
}
