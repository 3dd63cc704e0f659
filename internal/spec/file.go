// Package spec turns a pipeline file into a pipeline, through the public API.
// The tagged structs here and in the connectors and formats declare its keys.
package spec

import (
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/weir/weir/connector/kafka"
	"github.com/weir/weir/internal/config"
)

// File is a pipeline file.
type File struct {
	config.Located
	Name       string                 `yaml:"name" doc:"Names the state directory, the consumer group and the metrics; by default the file's name."`
	Source     *source                `yaml:"source" side:"source" doc:"The one source."`
	Sources    config.Ordered[source] `yaml:"sources" side:"source" doc:"Several sources, by name. All feed steps, except those that a join names."`
	Steps      []step                 `yaml:"steps" doc:"What is done to each record, in order."`
	Sink       *sink                  `yaml:"sink" side:"sink" doc:"The one sink; by default JSON on standard output."`
	Sinks      config.Ordered[sink]   `yaml:"sinks" side:"sink" doc:"Several sinks, by name. A record goes to each that it matches."`
	DeadLetter *target                `yaml:"dead_letter" side:"sink" doc:"The sink for bad records."`
	OnError    string                 `yaml:"on_error" enum:"fail,skip" doc:"Without a dead_letter, whether a bad record stops the run, as it does by default, or is counted."`
	Delivery   string                 `yaml:"delivery" enum:"exactly_once,at_least_once" doc:"The guarantee that every sink must give; by default exactly once into files and S3, and otherwise at least once. One that cannot be kept is refused."`
	State      *state                 `yaml:"state" doc:"Where progress is kept."`
	Checkpoint checkpoint             `yaml:"checkpoint" doc:"When progress is saved."`
	Limits     limits                 `yaml:"limits" doc:"Bounds on what is in flight."`

	dir      string
	standIns *StandIns // only in a test
}

type state struct {
	Kafka *kafka.StateConfig `yaml:"kafka" doc:"Keep it in Kafka, so that any number of processes can share the work."`
	Dir   string             `yaml:"dir" doc:"The state directory; by default .weir/NAME beside the file, unless the pipeline only prints or has a consumer group. With kafka it is this process's cache."`
}

type checkpoint struct {
	Interval     time.Duration `yaml:"interval" min:"1ms" doc:"The time between checkpoints; by default 1s, and at most 50ms with standard input."`
	DrainTimeout time.Duration `yaml:"drain_timeout" min:"1ms" doc:"How long a run may take to stop; by default 25s."`
}

type limits struct {
	Memory         int64 `yaml:"memory" unit:"bytes" min:"64KiB" doc:"The budget for all records in flight; by default 256MiB."`
	StateCache     int64 `yaml:"state_cache" unit:"bytes" min:"1MiB" doc:"The memory for the steps' state, of which the rest is on disk; by default 128MiB."`
	RecordSize     int64 `yaml:"record_size" unit:"bytes" min:"1" doc:"The size past which a record is bad; by default 16MiB, and at most 1GiB."`
	PendingBatches int   `yaml:"pending_batches" min:"1" doc:"How many batches one lane may have in flight; by default 1024."`
}

// Check reports what is wrong between f's keys.
func (f *File) Check() error {
	switch {
	case f.Source == nil && f.Sources == nil:
		return errors.New(`the pipeline has no "source"`)
	case f.Source != nil && f.Sources != nil:
		return f.Node.Get("sources").Errorf(`there is a "source" too; move it into "sources" under a name`)
	case f.Sink != nil && f.Sinks != nil:
		return f.Node.Get("sinks").Errorf(`there is a "sink" too; move it into "sinks" under a name`)
	case f.OnError != "" && f.DeadLetter != nil:
		return f.Node.Get("on_error").Errorf("on_error is for pipelines without a dead_letter; remove one of them")
	case f.DeadLetter != nil && f.DeadLetter.File != nil && f.DeadLetter.File.family(formatName(f.DeadLetter.File.Path)) == "lines":
		return f.Node.Get("dead_letter").Errorf("a dead letter has several fields, which lines cannot hold; set format: json")
	case f.State != nil && *f.State == state{}:
		return f.Node.Get("state").Errorf(`state needs "dir" or "kafka"`)
	case f.State != nil && f.State.Kafka != nil && f.Node.Get("name") == nil: // a file's name is too easily changed, or had by another pipeline
		return f.Node.Get("state").Errorf("progress in Kafka is kept under the pipeline's name; give it one")
	case f.Limits.RecordSize > 1<<30:
		return f.Node.Get("limits").Get("record_size").Errorf("record_size can be at most 1GiB")
	}
	if err := f.checkJoins(); err != nil {
		return err
	}
	return f.checkTimes()
}

// Shape returns what a pipeline file may say.
func Shape() config.Shape {
	s := config.ShapeOf[File]()
	s.OneOf = []string{"source", "sources"}
	return s
}

// Load reads and checks a pipeline file.
func Load(path string) (*File, error) {
	root, err := config.Read(path)
	if err != nil {
		return nil, err
	}
	return decode(root)
}

func decode(root *config.Node) (*File, error) {
	path, _ := root.Place()
	if root.Get("cases") != nil {
		return nil, root.FileError(errors.New("this is a test file, which weir test runs; give the pipeline's own file"))
	}
	name := filepath.Base(path)
	f := &File{Name: strings.TrimSuffix(name, filepath.Ext(name)), dir: filepath.Dir(path)}
	if err := config.Decode(root, f); err != nil {
		return nil, err
	}
	return f, nil
}

// within returns path as seen from dir, or "" for "".
func within(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// beside returns where a path in n's file leads.
func beside(n *config.Node, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	file, _ := n.Place()
	return filepath.Join(filepath.Dir(file), path)
}
