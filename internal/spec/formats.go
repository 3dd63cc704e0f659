package spec

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"github.com/weir/weir/format"
	"github.com/weir/weir/format/csv"
	"github.com/weir/weir/format/json"
	"github.com/weir/weir/format/lines"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/record"
)

type (
	jsonOptions = json.Options
	csvOptions  = csv.Options
)

// formats is the format keys of a connector.
type formats struct {
	Format string `yaml:"format" enum:"json,ndjson,jsonl,csv,tsv,lines" doc:"The format; by default each file's extension decides, and standard input and output are json."`
	jsonOptions
	csvOptions
}

var (
	families = map[string]string{
		"": "json", "json": "json", "ndjson": "json", "jsonl": "json", "geojson": "json",
		"csv": "csv", "tsv": "csv", "lines": "lines", "txt": "lines", "log": "lines",
	}
	// extension sees through what rotation and compression add: app.log.1.gz, app.log-20260101.
	extension = regexp.MustCompile(`\.([a-z]+?)(\.gz|\.gzip|\.zst|\.zstd)?([-._][0-9][-._0-9t]*)?(\.gz|\.gzip|\.zst|\.zstd)?$`)
)

// family returns "json", "csv" or "lines" for a file, or "" if it cannot tell.
func (f formats) family(name string) string {
	if f.Format != "" || name == "" {
		return families[f.Format]
	}
	if match := extension.FindStringSubmatch(strings.ToLower(filepath.Base(name))); match != nil {
		return families[match[1]]
	}
	return ""
}

// byName is the format that goes by each file's name.
type byName struct {
	formats
	families map[string]format.Format[record.Record]
}

func (f formats) byName() byName {
	if f.Format == "tsv" {
		f.Delimiter = cmp.Or(f.Delimiter, "\t")
	}
	return byName{f, map[string]format.Format[record.Record]{
		"json": json.Records(f.jsonOptions), "csv": csv.Records(f.csvOptions), "lines": lines.Records(),
	}}
}

var errUnknownName = fmt.Errorf("%w; set format to json, csv or lines", format.ErrUnknownName)

func (b byName) NewSplitter(name string, state []byte) (format.Splitter[record.Record], error) {
	if chosen := b.families[b.family(name)]; chosen != nil {
		return chosen.NewSplitter(name, state)
	}
	return nil, errUnknownName
}

func (b byName) NewEncoder(name string, state []byte) (format.Encoder[record.Record], error) {
	if chosen := b.families[b.family(name)]; chosen != nil {
		return chosen.NewEncoder(name, state)
	}
	return nil, errUnknownName
}

// formatName returns the name that a path's format goes by.
func formatName(path string) string {
	if path == "-" || strings.HasPrefix(path, "/dev/") {
		return ""
	}
	return path
}

// check refuses keys that would have no effect. side is "source" or "sink".
func (f formats) check(n *config.Node, side, path string) error {
	path = formatName(path)
	family := f.family(path)
	if family == "" && side == "sink" {
		return n.Get("path").Errorf("%v", errUnknownName)
	}
	for _, of := range []struct {
		family  string
		options reflect.Type
	}{{"json", reflect.TypeFor[jsonOptions]()}, {"csv", reflect.TypeFor[csvOptions]()}} {
		for _, field := range config.Keys(of.options) {
			key := field.Tag.Get("yaml")
			switch value, only := n.Get(key), field.Tag.Get("only"); {
			case value == nil:
			case only != "" && only != side:
				return value.Errorf("%s is a key of a %s, not of a %s", key, only, side)
			case family != "" && family != of.family:
				return value.Errorf("%s is a key of %s, but the format here is %s; remove it, or set format: %[2]s", key, of.family, family)
			}
		}
	}
	return f.Check()
}
