package expr

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/record"
)

// spelling is one expression for Weir and for DuckDB.
type spelling struct{ weir, duck string }

type grammarType struct {
	name, sqlType    string
	constants        []string
	leaves, branches []spelling
}

// generator makes well-typed expressions and rows from testdata/grammar.txt.
type generator struct {
	*rand.Rand
	types  []*grammarType
	byName map[string]*grammarType
}

var operandSyntax = regexp.MustCompile(`@[a-z]+`)

func newGenerator(t testing.TB, seed uint64) *generator {
	t.Helper()
	text, err := os.ReadFile("testdata/grammar.txt")
	if err != nil {
		t.Fatal(err)
	}
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), byName: map[string]*grammarType{}}
	var typ *grammarType
	for line := range strings.SplitSeq(string(text), "\n") {
		weir, duck, differs := strings.Cut(line, " => ")
		switch {
		case line == "" || line[0] == '#':
		case line[0] == '[' && line[1] != '@':
			typ = &grammarType{name: strings.Trim(line, "[]")}
			g.types, g.byName[typ.name] = append(g.types, typ), typ
		case strings.HasPrefix(line, "column "):
			sqlType, constants, _ := strings.Cut(line[len("column "):], ": ")
			typ.sqlType, typ.constants = sqlType, strings.Split(constants, " | ")
		case !operandSyntax.MatchString(weir):
			typ.leaves = append(typ.leaves, spelling{weir, weir})
		default:
			if n := 0; !differs {
				duck = operandSyntax.ReplaceAllStringFunc(weir, func(string) string { n++; return fmt.Sprint("$", n) })
			}
			typ.branches = append(typ.branches, spelling{weir, duck})
		}
	}
	return g
}

func pick[T any](g *generator, from []T) T { return from[g.IntN(len(from))] }

func (g *generator) expression(typ *grammarType, depth int) spelling {
	switch {
	case len(typ.leaves) > 0:
		return pick(g, typ.leaves)
	case typ.constants == nil || depth > 0 && len(typ.branches) > 0 && g.IntN(3) > 0:
		return g.fill(pick(g, typ.branches), depth)
	case g.IntN(5) == 0:
		c := pick(g, typ.constants)
		return spelling{"(" + c + ")", "((" + c + ")::" + typ.sqlType + ")"}
	default:
		column := fmt.Sprint(typ.name, "_", g.IntN(2))
		return spelling{column, column}
	}
}

func (g *generator) fill(form spelling, depth int) spelling {
	var operands []string
	weir := operandSyntax.ReplaceAllStringFunc(form.weir, func(name string) string {
		operand := g.expression(g.byName[name[1:]], depth-1)
		// DuckDB skips the other arguments of a call that has a constant null, with their errors.
		for isConstantNull(operand.weir) {
			operand = g.expression(g.byName[name[1:]], depth-1)
		}
		operands = append(operands, fmt.Sprint("$", len(operands)/2+1), operand.duck)
		return operand.weir
	})
	return spelling{"(" + weir + ")", "(" + strings.NewReplacer(operands...).Replace(form.duck) + ")"}
}

func isConstantNull(src string) bool {
	x, err := Parse(src)
	if err != nil || len(x.watches) > 0 {
		return false
	}
	v, err := x.NewEvaluator().Eval(record.Record{}, nil)
	return err == nil && v.IsNull()
}

// expressions returns every form once on plain operands, and once on deeper ones.
func (g *generator) expressions() (all []spelling) {
	for _, typ := range g.types {
		for _, form := range typ.branches {
			all = append(all, g.fill(form, 1), g.fill(form, 3))
		}
	}
	return all
}

// cell returns null, one of the type's chosen constants, or a random one.
func (g *generator) cell(typ *grammarType) string {
	if g.IntN(12) == 0 {
		return "null"
	}
	if g.IntN(2) == 0 {
		return pick(g, typ.constants)
	}
	whole := int64(g.Uint64()) >> g.IntN(64)
	at := time.UnixMicro(g.Int64N(2e15)).UTC()
	switch typ.name {
	case "int":
		return fmt.Sprint(whole)
	case "dec":
		return fmt.Sprintf("%d.%03d", whole, g.IntN(1000))
	case "double":
		return fmt.Sprintf("%de%d", whole>>12, g.IntN(12)-12)
	case "numtext":
		return fmt.Sprintf("'%d.%d'", whole, g.IntN(10_000))
	case "date":
		return at.Format("date '2006-01-02'")
	case "ts":
		return "timestamp '" + at.Format("2006-01-02 15:04:05.000000'")
	case "span":
		return fmt.Sprintf("interval '%d months %d days %d us'", g.IntN(60)-30, g.IntN(200)-100, whole>>25)
	case "text":
		text := make([]rune, g.IntN(30))
		for i := range text {
			text[i] = pick(g, []rune(`aabbcAB 1,%_\"éßΣǆ語😀`))
		}
		return "'" + string(text) + "'"
	default:
		return pick(g, typ.constants)
	}
}

// row returns a record, and the same as DuckDB's select list.
func (g *generator) row(t testing.TB) (record.Record, string) {
	t.Helper()
	var fields, columns []string
	for _, typ := range g.types {
		for i := range min(2, len(typ.constants)) {
			cell := g.cell(typ)
			fields = append(fields, fmt.Sprintf("%s_%d: %s", typ.name, i, cell))
			columns = append(columns, fmt.Sprintf("(%s)::%s as %s_%d", cell, typ.sqlType, typ.name, i))
		}
	}
	v, err := evaluate("{"+strings.Join(fields, ", ")+"}", record.Record{})
	if err != nil {
		t.Fatal(err)
	}
	return v.Record(), strings.Join(columns, ", ")
}

func TestEveryFunctionIsCheckedAgainstDuckDB(t *testing.T) {
	var checked strings.Builder
	for _, c := range readExamples(t, "agree.txt", "grammar.txt") {
		checked.WriteString(" " + c.src)
	}
	for _, fn := range functions {
		operator := fn.name == "list_extract" // x[i]
		if !operator && fn.name != "meta" && !regexp.MustCompile(`\b`+fn.name+`\(`).MatchString(checked.String()) {
			t.Errorf("%s is in neither agree.txt nor grammar.txt", fn.name)
		}
	}
}

// TestEvaluatorsKeepNothing checks that scratch memory and caches carry nothing
// from one record to the next.
func TestEvaluatorsKeepNothing(t *testing.T) {
	g := newGenerator(t, 1)
	var rows []record.Record
	for range 20 {
		r, _ := g.row(t)
		rows = append(rows, r)
	}
	for _, s := range g.expressions() {
		x, err := Parse(s.weir)
		if err != nil {
			continue
		}
		used := x.NewEvaluator()
		for _, r := range rows {
			if got, want := fmt.Sprint(used.Eval(r, nil)), fmt.Sprint(x.NewEvaluator().Eval(r, nil)); got != want {
				t.Fatalf("%s: got %s, but a new evaluator gives %s", s.weir, got, want)
			}
		}
	}
}
