package spec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/connector/postgres"
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/pack"
	"github.com/weir/weir/record"
)

type postgresStep struct {
	postgres.LookupConfig
	Params  []expression `yaml:"params" doc:"The values of $1, $2 and so on."`
	Rows    string       `yaml:"rows" enum:"one,all" doc:"Whether the answer is the one row, as it is by default, or a list of all."`
	Retries *int         `yaml:"retries" min:"0" doc:"How often to try a query again before its record is bad; by default without end."`
	lookup
}

func (p *postgresStep) Check() error {
	switch {
	case p.Into == nil:
		return errors.New(`the key "into" is missing; it names the field that gets the row`)
	case p.MaxRows != 0 && p.Rows != "all":
		return p.Node.Get("max_rows").Errorf("max_rows needs rows: all")
	}
	return cmp.Or(p.check(), p.LookupConfig.Check())
}

func (p *postgresStep) description() string {
	rows := "the row"
	if p.Rows == "all" {
		rows = "all rows"
	}
	return p.outline(fmt.Sprintf("%s of (%s)", rows, p.Node.Get("query")), p.WithDefaults().Concurrency)
}

func (p *postgresStep) within(trial *lookupTrial) stepBody {
	tried := *p
	tried.trial = trial
	return &tried
}

func (p *postgresStep) expressions() []expression { return slices.Concat(p.Params, p.OrderKey) }

func (p *postgresStep) add(in stream, redact redactor, opts ...weir.Option) stream {
	config, pool := p.WithDefaults(), evaluators(p.Params)
	if p.Rows != "all" {
		config.MaxRows = 1
	}
	var rows func(context.Context, ...record.Value) (record.Value, error)
	s := service{concurrency: config.Concurrency, retries: p.Retries, rate: config.Rate}
	s.start = func(ctx context.Context) (func(), error) {
		if p.stand != nil {
			rows = p.stand.query(config)
			return nil, nil
		}
		database, err := postgres.OpenLookup(ctx, config, len(p.Params))
		if err != nil {
			return nil, err
		}
		rows = database.Rows
		return database.Close, nil
	}
	s.question = func(r record.Record, c *recordCall) (q question, _ error) {
		params, values := pool.Get().(*[]*expr.Evaluator), make([]record.Value, len(p.Params))
		defer pool.Put(params)
		for i, param := range *params {
			v, err := param.Eval(r, c)
			if err != nil {
				return q, fmt.Errorf("$%d: %w", i+1, err)
			}
			values[i] = v.Clone()
		}
		if p.Cache > 0 {
			q.key = string(pack.Append(nil, record.List(values)))
		}
		q.ask = func(ctx context.Context) (record.Value, error) { return p.answer(rows(ctx, values...)) }
		return q, nil
	}
	return p.addFor(s, in, redact, opts)
}

var errNoRow = errors.New("the query gives no row")

func (p *postgresStep) answer(rows record.Value, err error) (record.Value, error) {
	switch all, none := p.Rows == "all", len(rows.List()) == 0; {
	case errors.Is(err, postgres.ErrTooManyRows) && all:
		return rows, fmt.Errorf("%w; raise max_rows", err)
	case errors.Is(err, postgres.ErrTooManyRows):
		return rows, errors.New("the query gives more than one row; add LIMIT 1, or set rows: all")
	case err != nil:
		return rows, err
	case all && none && p.NotFound == "fail":
		return rows, errNoRow
	case all:
		return rows, nil
	case none:
		return p.notFound(errNoRow)
	}
	return rows.List()[0], nil
}
