package spec

import (
	"slices"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/record"
)

// skipsTombstones reports whether to is a file that has no row for a record without
// fields, in a pipeline that can have tombstones.
func (f *File) skipsTombstones(to *target) bool {
	family := "json"
	if to.File != nil {
		family = to.File.family(formatName(to.File.Path))
	} else if to.S3 != nil {
		family = to.S3.family(to.S3.URL)
	}
	return family != "json" && slices.ContainsFunc(named("source", f.Source, f.Sources), func(s entry[source]) bool { return s.value.Kafka != nil })
}

// skipTombstones passes those that the steps have given fields.
func skipTombstones(from connector.Origin, emit func(record.Record)) func(record.Record) error {
	return func(r record.Record) error {
		if len(r.Values()) > 0 || !from.Meta().Tombstone() {
			emit(r)
		}
		return nil
	}
}
