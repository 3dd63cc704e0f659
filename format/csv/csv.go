// Package csv reads and writes tables of delimited text, as in RFC 4180.
//
// The head of a file, at most 1 MiB, decides its delimiter and the type of each
// column. What the head leaves in doubt is an error that names the option to
// set, and a later row that does not fit is a bad record.
package csv

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/format"
	"github.com/weir/weir/internal/cast"
	"github.com/weir/weir/internal/suggest"
	"github.com/weir/weir/record"
)

const tag = "csv/1"

// Options describes a table. The zero Options suits most files.
type Options struct {
	Delimiter      string            `yaml:"delimiter" doc:"The character between cells, or tab; by default a tab in .tsv files, and otherwise detected on input and a comma on output."`
	Header         *bool             `yaml:"header" doc:"Whether the first row names the columns; by default it does, except in a source that sets columns."`
	Columns        []string          `yaml:"columns" doc:"The names of the columns, in order; by default those of the header on input, and the first record's fields on output."`
	Types          map[string]string `yaml:"types" doc:"Types by column name, such as text, double, date or decimal(10,2), in place of those that the head of a CSV source, or the records of a Parquet or Avro sink, suggest."`
	SkipRows       int               `yaml:"skip_rows" only:"source" doc:"How many lines to skip above the table, such as a title, blank ones included."`
	NullValues     []string          `yaml:"null_values" only:"source" doc:"Texts that mean null, such as NA, besides the empty cell."`
	Quotes         *bool             `yaml:"quotes" only:"source" doc:"Whether double quotes enclose cells, as they do by default; if false, they are text like any other."`
	DecimalComma   *bool             `yaml:"decimal_comma" doc:"Whether one and a half is written 1,5; by default only where a source with semicolons plainly does so."`
	EscapeFormulas *bool             `yaml:"escape_formulas" only:"sink" doc:"Whether text that a spreadsheet would run as a formula gets an apostrophe in front, as it does by default."`
}

// Check reports what is wrong with o, whatever the file. The message starts with
// the key at fault.
func (o Options) Check() error {
	if _, err := o.delimiter(""); err != nil {
		return err
	}
	if o.SkipRows < 0 {
		return errors.New("skip_rows: the number of lines cannot be negative")
	}
	if len(o.Columns) > maxColumns {
		return fmt.Errorf("columns: the limit is %d", maxColumns)
	}
	seen := map[string]bool{}
	for _, name := range o.Columns {
		if seen[name] {
			return fmt.Errorf("columns: %q is listed twice", name)
		}
		seen[name] = true
	}
	_, err := o.types(o.Columns)
	return err
}

// delimiter returns 0 if neither o nor the file's name says.
func (o Options) delimiter(name string) (byte, error) {
	switch d := o.Delimiter; {
	case d == "tab" || d == `\t` || d == "" && strings.EqualFold(path.Ext(name), ".tsv"):
		return '\t', nil
	case d == "":
		return 0, nil
	case len(d) > 1 || !canDelimit(d[0]):
		return 0, fmt.Errorf("delimiter: %q cannot be one; give tab, or one ASCII character that is no letter, digit, double quote or line break", d)
	default:
		return d[0], nil
	}
}

func canDelimit(c byte) bool {
	return c < utf8.RuneSelf && !unicode.IsLetter(rune(c)) && !unicode.IsDigit(rune(c)) && !strings.ContainsRune("\x00\"\r\n", rune(c))
}

// types parses o.Types, and checks its names against the columns if there are any.
func (o Options) types(columns []string) (map[string]cast.Type, error) {
	types := map[string]cast.Type{}
	for _, name := range slices.Sorted(maps.Keys(o.Types)) {
		if len(columns) > 0 && !slices.Contains(columns, name) {
			hint := suggest.Hint(name, columns)
			if hint == "" {
				hint = fmt.Sprintf("; the columns start with %.40q", columns[:min(len(columns), 10)])
			}
			return nil, fmt.Errorf("types: there is no column %q%s", name, hint)
		}
		t, err := cast.ParseType(o.Types[name])
		if err != nil {
			return nil, fmt.Errorf("types: column %q: %w", name, err)
		}
		types[name] = t
	}
	return types, nil
}

func valueOr(option *bool, otherwise bool) bool {
	if option == nil {
		return otherwise
	}
	return *option
}

// Records reads and writes each row as a record, with a field for each column.
func Records(options Options) format.Format[record.Record] { return &codec{options: options} }

type codec struct {
	options  Options
	decoders sync.Pool
	warned   sync.Map // names of columns
}
