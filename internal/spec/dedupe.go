package spec

import (
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/record"
)

type dedupe struct {
	config.Located
	Key    key           `yaml:"key" required:"true" doc:"An expression, or a list of them. A record is kept if none with its key came before, or if a part of its key is null."`
	Within time.Duration `yaml:"within" min:"1ms" doc:"How long a key is remembered after the record that was kept; by default for ever."`

	timed bool // set for each build: its sources have a time
}

// Check reports what is wrong with d.
func (d *dedupe) Check() error { return d.Key.check(d.Node.Get("key")) }

func (d *dedupe) expressions() []expression { return d.Key }

func (d *dedupe) add(in stream, redact redactor, opts ...weir.Option) stream {
	keyed, opts := d.Key.group(in, "key", redact), append(opts, stateVersion("dedupe", d.Key, ""))
	if d.timed && d.Within > 0 {
		return d.onEventTime(keyed, opts)
	}
	seen := weir.NewValue[bool]("s").Expiring(d.Within) // the name is stored with every key
	return weir.Process(keyed, func(c *recordCall, r record.Record) error {
		if _, repeated := seen.Get(c); repeated {
			return nil
		}
		if d.counts(c.Key()) {
			seen.Set(c, true)
		}
		c.Emit(r)
		return nil
	}, opts...)
}

func (d *dedupe) counts(key record.Value) bool {
	return !key.IsNull() && (len(d.Key) == 1 || !slices.ContainsFunc(key.List(), record.Value.IsNull))
}

// onEventTime drops a record that is less than Within from one that was kept, on either side, since records
// may be out of order. Time is cut into spans of that length, so each has at most one that was kept.
func (d *dedupe) onEventTime(in weir.Keyed[record.Value, record.Record], opts []weir.Option) stream {
	kept, within := weir.NewMap[int64, int64]("kept").Expiring(d.Within), int64(d.Within)
	return weir.Process(in, func(c *recordCall, r record.Record) error {
		t := c.Time().UnixNano()
		span := t / within
		if t%within < 0 {
			span--
		}
		for near := span - 1; near <= span+1; near++ {
			if other, found := kept.Get(c, near); found && c.Time().Sub(time.Unix(0, other)).Abs() < d.Within {
				return nil
			}
		}
		if d.counts(c.Key()) {
			kept.Set(c, span, t)
		}
		c.Emit(r)
		return nil
	}, append(opts, weir.EventTime(), stateVersion("dedupe", d.Key, d.Within.String()))...)
}
