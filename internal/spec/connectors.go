package spec

import (
	"reflect"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/connector/generate"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/record"
)

type (
	recordSource = connector.Source[record.Record]
	recordSink   = connector.Sink[record.Record]
)

// source has one connector, whose keys' type has the same connector method.
type source struct {
	File     *fileSource     `yaml:"file" oneof:"connector" doc:"Read files or standard input."`
	S3       *s3Source       `yaml:"s3" oneof:"connector" doc:"Read objects from S3."`
	HTTP     *httpSource     `yaml:"http" oneof:"connector" doc:"Take webhooks."`
	Kafka    *kafkaSource    `yaml:"kafka" oneof:"connector" doc:"Read topics."`
	Generate *generateSource `yaml:"generate" oneof:"connector" doc:"Make up records."`
	Steps    []step          `yaml:"steps" doc:"Steps for this source alone, before the pipeline's."`
	config.Located
	timing
}

// connector takes the folder where relative paths start.
func (s *source) connector(dir string) recordSource {
	return chosen(s).(interface{ connector(string) recordSource }).connector(dir)
}

// target is the connector of a sink. The type of its keys has the same connector
// method, and the same expressions method if it has any.
type target struct {
	File       *fileSink       `yaml:"file" oneof:"connector" doc:"Write a file, a series of files or standard output."`
	S3         *s3Sink         `yaml:"s3" oneof:"connector" doc:"Write objects to S3."`
	HTTP       *httpSink       `yaml:"http" oneof:"connector" doc:"Send requests."`
	ClickHouse *clickHouseSink `yaml:"clickhouse" oneof:"connector" doc:"Write a ClickHouse table."`
	Kafka      *kafkaSink      `yaml:"kafka" oneof:"connector" doc:"Write a topic."`
	Postgres   *postgresSink   `yaml:"postgres" oneof:"connector" doc:"Write a Postgres table."`
}

func (t *target) connector(dir string) recordSink {
	return chosen(t).(interface{ connector(string) recordSink }).connector(dir)
}

func (t *target) expressions() []expression {
	if keys, ok := chosen(t).(interface{ expressions() []expression }); ok {
		return keys.expressions()
	}
	return nil
}

// chosen returns the keys of the one connector that is set.
func chosen[T source | target](of *T) any {
	for _, key := range config.Keys(reflect.TypeFor[T]()) {
		if v := reflect.ValueOf(of).Elem().FieldByIndex(key.Index); key.Tag.Get("oneof") != "" && !v.IsNil() {
			return v.Interface()
		}
	}
	return nil
}

type sink struct {
	target
	When  *expression `yaml:"when" doc:"Which records the sink gets; by default all."`
	Steps []step      `yaml:"steps" doc:"Steps for this sink alone, after when."`
}

type generateSource struct{ generate.Config }

func (g *generateSource) connector(string) recordSource { return generate.Source(g.Config) }

// checkWhole asks a source or sink that can tell what is wrong with its settings as a whole.
func checkWhole(connector any) error {
	if checker, ok := connector.(interface{ Check() error }); ok {
		return checker.Check()
	}
	return nil
}

func checkNotEmpty(n *config.Node, keys ...string) error {
	for _, key := range keys {
		if value := n.Get(key); value != nil {
			if text, _ := value.Text(); text == "" {
				return value.Errorf("%s is empty; give it a value, or remove the key", key)
			}
		}
	}
	return nil
}
