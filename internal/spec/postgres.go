package spec

import (
	"github.com/weir/weir/connector/postgres"
	"github.com/weir/weir/record"
)

type postgresSink struct {
	postgres.Config[record.Record]
	DeleteWhen *expression `yaml:"delete_when" doc:"Which records delete the row with their key."`
}

func (p *postgresSink) config() postgres.Config[record.Record] {
	c := p.Config
	if p.DeleteWhen != nil {
		c.DeleteWhen = p.DeleteWhen.condition()
	}
	return c
}

func (p *postgresSink) Check() error { return p.config().Check() }

func (p *postgresSink) connector(string) recordSink { return postgres.Sink(p.config()) }

func (p *postgresSink) expressions() []expression {
	if p.DeleteWhen == nil {
		return nil
	}
	return []expression{*p.DeleteWhen}
}
