// Package roll writes a sink's records as a series of whole files, for the sinks
// of files and of objects.
//
// Records are appended to a local draft for each open partition. Prepare syncs the
// drafts and saves their lengths. A draft that is full or old enough gets its name
// and is saved as rolled, and Finish publishes it under that name. So a reader sees
// only whole files, of records that a checkpoint covers.
//
// Start at writer.go. buffer.go is what runs on the workers, write.go is Write, and
// publish.go is Finish. pieces.go is for state that another machine may have to finish.
package roll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format"
	"github.com/weir/weir/internal/rehearsal"
	"github.com/weir/weir/internal/stream"
	"github.com/weir/weir/record"
)

// MostOpen is how many partitions have a draft at once.
const MostOpen = 1000

// Policy says when a draft is rolled before the run ends. A zero is no limit.
type Policy struct {
	Size  int64
	Every time.Duration
}

// OrDefault returns p, or if that is zero the policy of a sink that has to roll.
func (p Policy) OrDefault() Policy { return cmp.Or(p, Policy{128 << 20, 5 * time.Minute}) }

// Partition is one level of folders.
type Partition[T any] struct {
	Name  string
	Value connector.Derive[T, record.Value]
}

// Output describes a series of files.
type Output[T any] struct {
	// Description names the output in errors and in saved state.
	Description string
	// Name is the one that the files' names are made from, as in "orders.csv.gz".
	Name   string
	Format format.Format[T]
	// Compression is the key of that name.
	Compression string
	// Policy, if it is zero, gives the first file Name itself.
	Policy     Policy
	Partitions []Partition[T]
	// LongestName is how many bytes a name may have, with its folders.
	LongestName int
}

// Store is where the files go. Its names are relative, with slashes.
type Store interface {
	// Publish makes a local file appear under a name, whole and durably. It may take
	// the local file away. again says that an earlier attempt may have got some way,
	// or succeeded. If the name holds other bytes, the error is [fs.ErrExist].
	Publish(ctx context.Context, local, name string, again bool) error
	// Stamp describes a published file. It returns nil if there is none.
	Stamp(ctx context.Context, name string) (*Stamp, error)
	// Remove removes the files, in the output's folder and its partitions, that match.
	Remove(ctx context.Context, match func(name string) bool) error
}

// Stamp tells a file from another that has taken its name.
type Stamp struct {
	Size     int64  `json:"size"`
	Checksum uint32 `json:"checksum"`
}

func (s *Stamp) is(other *Stamp) bool { return s != nil && other != nil && *s == *other }

// Info returns all but the Path.
func (o *Output[T]) Info() connector.SinkInfo {
	encoder, err := o.newEncoder("") // Open reports the error
	return connector.SinkInfo{Description: o.Description, ExactlyOnce: true, Stages: true, Learns: err == nil && encoder.Learns()}
}

func (o *Output[T]) compression() string { return stream.CompressionOf(o.Name, o.Compression) }
func (o *Output[T]) single() bool        { return o.Policy == Policy{} }

// Check reports what is wrong with o, without looking at any file.
func (o *Output[T]) Check() error {
	switch {
	case o.Policy.Size < 0 || o.Policy.Every < 0:
		return errors.New("roll: size and every cannot be negative")
	case len(o.Name)+numberingSize > min(longestPart, o.LongestName):
		return errors.New("the name is too long to add a file's time and number to it")
	case stream.ContainerOf(o.Format, o.Name) != nil && o.compression() != stream.None:
		return errors.New("this format compresses its own contents; remove compression, and any suffix such as .gz")
	}
	for i, p := range o.Partitions {
		switch {
		case !partitionName.MatchString(p.Name) || utf8.RuneCountInString(p.Name) > 100:
			return fmt.Errorf("partition_by: the name %q must start with a letter, and have at most 100 letters, digits, _ and -", p.Name)
		case slices.ContainsFunc(o.Partitions[:i], func(q Partition[T]) bool { return q.Name == p.Name }):
			return fmt.Errorf("partition_by: the name %q is there twice", p.Name)
		case p.Value == nil:
			return fmt.Errorf("partition_by: %q has no value", p.Name)
		}
	}
	return nil
}

func (o *Output[T]) newEncoder(state string) (format.Encoder[T], error) {
	return stream.NewEncoder(o.Format, o.Description, o.Name, state)
}

// Rehearse is the part of [rehearsal.Sink] that needs no store.
func (o *Output[T]) Rehearse(samples []rehearsal.Sample[T], reject func(int, error)) (notes []string, err error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	encoder, err := o.newEncoder("")
	if err != nil {
		return nil, err
	}
	b := newBuffer(&writer[T]{Output: o, encoder: encoder})
	for i, sample := range samples {
		if err := b.Add(sample.Value, sample); err != nil {
			reject(i, err)
		}
	}
	if len(b.pieces) > 0 && !o.single() {
		notes = append(notes, "files get names like "+b.pieces[0].folder+numbered(o.Name, time.Now().Unix(), 1, newOwner()))
	}
	if len(b.pieces) > max(20, len(samples)/2) {
		notes = append(notes, fmt.Sprintf("%d records fall into %d partitions; past %d open ones, files are rolled early and get small", len(samples), len(b.pieces), MostOpen))
	}
	return notes, nil
}
