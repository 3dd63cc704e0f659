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
}

// Check reports what is wrong with d.
func (d *dedupe) Check() error { return d.Key.check(d.Node.Get("key")) }

func (d *dedupe) expressions() []expression { return d.Key }

func (d *dedupe) add(in stream, redact func(error) error, opts ...weir.Option) stream {
	seen := weir.NewValue[bool]("s") // the name is stored with every key
	if d.Within > 0 {
		seen = seen.Expiring(d.Within)
	}
	return weir.Process(d.Key.group(in, "key", redact), func(c *recordCall, r record.Record) error {
		if _, repeated := seen.Get(c); repeated {
			return nil
		}
		if k := c.Key(); !k.IsNull() && (len(d.Key) == 1 || !slices.ContainsFunc(k.List(), record.Value.IsNull)) {
			seen.Set(c, true)
		}
		c.Emit(r)
		return nil
	}, append(opts, stateVersion("dedupe", d.Key, ""))...)
}
