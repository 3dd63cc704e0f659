package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/aggregate"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/reshape"
	"github.com/weir/weir/record"
)

type top struct {
	config.Located
	N   int        `yaml:"n" required:"true" min:"1" doc:"How many records to keep of each group."`
	By  []sortTerm `yaml:"by" required:"true" doc:"The order: an expression, or a list of them, each with an optional desc, and nulls first."`
	Key key        `yaml:"key" doc:"An expression, or a list of them, that puts records in groups; by default there is one group, or one for each window."`

	name string
}

// sortTerm is one item of SQL's order by.
type sortTerm struct {
	expression
	descending, nullsFirst bool
}

var direction = regexp.MustCompile(`(?i)(?:\s+(asc|desc))?(?:\s+nulls\s+(first|last))?\s*$`)

func (t *sortTerm) DecodeNode(n *config.Node) error {
	return t.decode(n, func(text string) (*expr.Expr, error) {
		match := direction.FindStringSubmatch(text)
		t.descending, t.nullsFirst = strings.EqualFold(match[1], "desc"), strings.EqualFold(match[2], "first")
		return expr.Parse(strings.TrimSuffix(text, match[0]))
	})
}

func (t *sortTerm) compare(a, b record.Value) int {
	reversed := t.descending
	if a.IsNull() || b.IsNull() {
		reversed = t.nullsFirst
	}
	if reversed {
		a, b = b, a
	}
	return aggregate.Order(a, b)
}

// Check reports what is wrong with s.
func (s *top) Check() error {
	if s.N > weir.MostRanks {
		return s.Node.Get("n").Errorf("n may be up to %d", weir.MostRanks)
	} else if len(s.By) == 0 {
		return s.Node.Get("by").Errorf("expected an expression, or a list of them")
	}
	for _, t := range s.By {
		if text := strings.TrimSpace(t.String()); text != "" && strings.Trim(text, "0123456789") == "" {
			return t.node.Errorf("a number puts nothing in order; name the field")
		}
	}
	return s.Key.check(s.Node.Get("key"))
}

func (s *top) order() (k key) {
	for _, t := range s.By {
		k = append(k, t.expression)
	}
	return k
}

func (s *top) expressions() []expression { return slices.Concat(s.Key, s.order()) }

// compare takes values of the key that order returns.
func (s *top) compare(a, b record.Value) int {
	if len(s.By) == 1 {
		return s.By[0].compare(a, b)
	}
	first, second := a.List(), b.List()
	for i := range s.By {
		if order := s.By[i].compare(first[i], second[i]); order != 0 {
			return order
		}
	}
	return 0
}

func (s *top) add(in stream, redact redactor, opts ...weir.Option) stream {
	var order strings.Builder
	for _, t := range s.By {
		fmt.Fprintln(&order, t.Normal(), t.descending, t.nullsFirst)
	}
	ranked := weir.TopFrom(s.Key.group(in, "key", redact), s.N, s.order().explained("by", redact), s.compare,
		append(opts, stateVersion("top", s.Key, order.String()))...)
	return weir.Apply(ranked, func(_ connector.Origin, emit func(record.Record)) func(weir.Ranked[record.Record]) error {
		rank := reshape.NewField([]string{"rank"})
		var draft reshape.Draft
		return func(r weir.Ranked[record.Record]) error {
			draft.Load(r.Value)
			err := rank.Set(&draft, record.Int(int64(r.Rank)))
			if err == nil {
				emit(draft.Record())
			}
			return err
		}
	}, weir.Name(s.name+".rank"), weir.PartOf(s.name))
}
