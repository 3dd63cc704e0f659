package expr

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the function tables in docs/expressions.md")

func functionTables() string {
	var b strings.Builder
	table := func(title string, list []*function) {
		fmt.Fprintf(&b, "\n### %s\n\n| Function | Result | Also named |\n|---|---|---|\n", title)
		for _, fn := range list {
			fmt.Fprintf(&b, "| `%s` | %s | %s |\n", fn.usage(), fn.doc, strings.Join(strings.Fields(fn.names)[1:], ", "))
		}
	}
	for _, group := range groups {
		table(group.title, group.functions)
	}
	table("Aggregate functions", aggregateFunctions)
	return b.String()
}

func TestReferenceListsTheFunctions(t *testing.T) {
	const path, marker = "../../docs/expressions.md", "<!-- The rest is written by: go test ./internal/expr -run Reference -update -->\n"
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, tables, _ := strings.Cut(string(text), marker)
	if *update {
		if err := os.WriteFile(path, []byte(prose+marker+functionTables()), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if tables != functionTables() {
		t.Errorf("%s is out of date; run this test with -update", path)
	}
}

func TestDeclarations(t *testing.T) {
	for _, group := range groups {
		for _, fn := range group.functions {
			for name := range strings.FieldsSeq(fn.names) {
				if functions[name] != fn || aggregates[name] != nil {
					t.Errorf("%s is declared twice", name)
				}
			}
			for _, p := range fn.params {
				if p.kinds == 0 {
					t.Errorf("%s: unknown type %s", fn.name, p.typeName)
				}
			}
		}
	}
}
