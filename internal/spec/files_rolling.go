package spec

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/weir/weir/connector/file"
	"github.com/weir/weir/record"
)

// rolling is the keys that the sinks of files and of objects share.
type rolling struct {
	RollKeys    *rollKeys `yaml:"roll" doc:"When to finish a file and begin the next."`
	PartitionBy selection `yaml:"partition_by" doc:"The folders to sort records into, as a list of fields or as NAME: EXPRESSION for each level."`
}

type rollKeys struct {
	Size  int64         `yaml:"size" unit:"bytes" min:"1KiB" doc:"The most bytes in a file, such as 128MiB."`
	Every time.Duration `yaml:"every" min:"10ms" doc:"The longest time from a file's first record to its end, such as 5m."`
}

func (r *rollKeys) Check() error {
	if *r == (rollKeys{}) {
		return errors.New("roll needs size, every or both")
	}
	return nil
}

func (r *rolling) roll() file.Roll {
	if r.RollKeys == nil {
		return file.Roll{}
	}
	return file.Roll{Size: r.RollKeys.Size, Every: r.RollKeys.Every}
}

func (r *rolling) partitions() (partitions []file.Partition[record.Record]) {
	for _, entry := range r.PartitionBy {
		partitions = append(partitions, file.Partition[record.Record]{Name: strings.Join(entry.path, "."), Value: entry.value.value()})
	}
	return partitions
}

func (r *rolling) expressions() []expression { return assignments(r.PartitionBy).values() }

// partIn names the files of a sink that is given only a folder.
func partIn(folder, format, compression string) string {
	extension := cmp.Or(map[string]string{"": "ndjson", "json": "ndjson", "lines": "txt"}[format], format)
	return strings.TrimSuffix(folder, "/") + "/part." + extension + map[string]string{"gzip": ".gz", "zstd": ".zst"}[compression]
}
