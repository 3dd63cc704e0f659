package generate

import (
	"fmt"
	"testing"

	"github.com/weir/weir/internal/sensors"
)

func TestSensors(t *testing.T) {
	batch := sensors.New()
	r := batch(1031)
	events := r.Get("events").List()
	got := fmt.Sprint(r.Values()[:5], len(events), events[4], events[99])
	want := `[1031 1772000001031 1772000000001031 "sensor-7" "region-2"] 100 ` +
		`{"seq":4,"name":"metric_29","unit":"celsius","value":1031003481,"quality":null,"tags":["tag-11","tag-12","tag-13"]} ` +
		`{"seq":99,"name":"metric_28","unit":"ratio","value":1031012696,"quality":null,"tags":["tag-10","tag-11"]}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	kept, regions := 0, 0
	for b := range int64(200) {
		r := batch(b)
		for _, event := range r.Get("events").List() {
			if q := event.Record().Get("quality"); event.Record().Get("unit").Text() != "drop" && (q.IsNull() || q.Float() >= 0.2) {
				kept++
			}
		}
		if !r.Get("region").IsNull() {
			regions++
		}
	}
	if kept != 14_700 || regions != 180 {
		t.Errorf("the benchmark keeps %d of 20,000 events, and %d of 200 batches have a region", kept, regions)
	}
}
