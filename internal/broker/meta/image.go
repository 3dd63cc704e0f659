// Package meta is a cluster's metadata, and the rules for changing it.
//
// A [Command] looks at an [Image] and decides on a [Change]. Only changes are
// stored, so a later version with other rules still reads the same history.
package meta

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// ID tells a topic from an earlier one of the same name.
type ID [16]byte

// NewID returns a random ID.
func NewID() (id ID) {
	_, _ = rand.Read(id[:]) // it never fails
	return id
}

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *ID) UnmarshalText(text []byte) error {
	if len(text) != 2*len(id) {
		return fmt.Errorf("%q is no id", text)
	}
	_, err := hex.Decode(id[:], text)
	return err
}

// Node is a member of the cluster.
type Node struct {
	ID int32 `json:"id"`
	// Disk identifies its data directory, and Epoch counts its starts.
	Disk  ID    `json:"disk"`
	Epoch int64 `json:"epoch"`
}

// Topic never changes once it is in an image.
type Topic struct {
	Name       string            `json:"name"`
	ID         ID                `json:"id"`
	Partitions []Partition       `json:"partitions"`
	Configs    map[string]string `json:"configs,omitempty"` // those that were set
}

// Partition says where a partition is kept.
type Partition struct {
	Replicas    []int32 `json:"replicas"`
	InSync      []int32 `json:"in_sync"`
	Leader      int32   `json:"leader"`
	LeaderEpoch int32   `json:"leader_epoch"`
}

// Image is the metadata at one point of its history. It never changes, and the
// zero Image is the beginning.
type Image struct {
	ClusterID string
	Nodes     map[int32]Node
	Topics    map[string]*Topic
	// Deleted holds the topics that were deleted last, so that a node removes only
	// data that it knows to be unwanted.
	Deleted        []ID
	NextProducerID int64
}

const deletionsKept = 10_000

// Change is one step from an image to the next. What it holds replaces what was there.
type Change struct {
	Version        int      `json:"version"`
	ClusterID      string   `json:"cluster_id,omitempty"`
	Nodes          []Node   `json:"nodes,omitempty"`
	Topics         []*Topic `json:"topics,omitempty"`
	Deleted        []ID     `json:"deleted,omitempty"`
	NextProducerID int64    `json:"next_producer_id,omitempty"`
}

// changeVersion is the version of the stored form.
const changeVersion = 1

// Encode returns the stored form of c.
func (c Change) Encode() []byte {
	c.Version = changeVersion
	text, _ := json.Marshal(c) // nothing in it can fail
	return text
}

// DecodeChange reads what Encode returned.
func DecodeChange(text []byte) (c Change, err error) {
	if err = json.Unmarshal(text, &c); c.Version > changeVersion {
		return c, fmt.Errorf("the metadata is of version %d, from a newer version of Weir", c.Version)
	}
	return c, err
}

// Apply returns the image that follows im.
func (im *Image) Apply(c Change) *Image {
	next := &Image{
		ClusterID: im.ClusterID, Nodes: map[int32]Node{}, Topics: make(map[string]*Topic, len(im.Topics)+len(c.Topics)),
		Deleted: append(slices.Clip(im.Deleted), c.Deleted...), NextProducerID: max(im.NextProducerID, c.NextProducerID),
	}
	if c.ClusterID != "" {
		next.ClusterID = c.ClusterID
	}
	next.Deleted = next.Deleted[max(len(next.Deleted)-deletionsKept, 0):]
	maps.Copy(next.Nodes, im.Nodes)
	for _, node := range c.Nodes {
		next.Nodes[node.ID] = node
	}
	maps.Copy(next.Topics, im.Topics)
	maps.DeleteFunc(next.Topics, func(_ string, t *Topic) bool { return slices.Contains(c.Deleted, t.ID) })
	for _, t := range c.Topics {
		next.Topics[t.Name] = t
	}
	return next
}

// Whole returns the change that makes im of the zero Image.
func (im *Image) Whole() Change {
	return Change{
		ClusterID: im.ClusterID, Nodes: slices.Collect(maps.Values(im.Nodes)), Topics: slices.Collect(maps.Values(im.Topics)),
		Deleted: im.Deleted, NextProducerID: im.NextProducerID,
	}
}
