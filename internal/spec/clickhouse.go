package spec

import (
	"errors"

	"github.com/weir/weir/connector/clickhouse"
	"github.com/weir/weir/record"
)

type clickHouseSink struct {
	clickhouse.Config
	Key key `yaml:"key" doc:"What chooses a record's shard; by default they take turns."`
}

func (c *clickHouseSink) Check() error {
	if len(c.Key) > 0 && len(c.Shards) == 0 {
		return errors.New("key chooses among shards, and there are none; for the table's sorting key use create: {order_by: ...}")
	}
	return c.Config.Check()
}

func (c *clickHouseSink) expressions() []expression { return c.Key }

func (c *clickHouseSink) connector(dir string) recordSink {
	keys := c.Config
	keys.CAFile = within(dir, keys.CAFile)
	if len(c.Key) > 0 {
		return clickhouse.KeyedSink(keys, c.Key.value())
	}
	return clickhouse.Sink[record.Record](keys)
}
