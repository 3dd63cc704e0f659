package conformance

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/brokertest"
)

// Each API also gets an empty request in each of its versions, and must answer it.
func TestManualListsWhatIsAdvertisedAndServed(t *testing.T) {
	p := connect(t, brokertest.Start(t).Addr)
	var advertised []string
	for _, api := range p.send(new(kmsg.ApiVersionsRequest)).(*kmsg.ApiVersionsResponse).ApiKeys {
		advertised = append(advertised, fmt.Sprintf("%s | %d–%d", kmsg.NameForKey(api.ApiKey), api.MinVersion, api.MaxVersion))
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			r := kmsg.RequestForKey(api.ApiKey)
			if produce, ok := r.(*kmsg.ProduceRequest); ok {
				produce.Acks = 1
			}
			r.SetVersion(version)
			p.send(r)
		}
	}
	manual, err := os.ReadFile("../../docs/compatibility.md")
	if err != nil {
		t.Fatal(err)
	}
	listed := regexp.MustCompile(`\w+ \| \d+–\d+`).FindAllString(string(manual), -1)
	if slices.Sort(listed); !slices.Equal(listed, slices.Sorted(slices.Values(advertised))) {
		t.Errorf("the manual has %q\nadvertised: %q", listed, advertised)
	}
}
