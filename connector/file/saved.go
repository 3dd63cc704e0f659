package file

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/weir/weir/internal/stream"
)

// The JSON forms of position and extent are stored formats.
const savedVersion = 1

// progress says how far a file had been read when it had its saved size.
type progress int

const (
	partly progress = iota
	toHead          // all but an unfinished last record, which waits
	toEnd
)

// position is what a source saves for one file.
type position struct {
	Version int `json:"v"`
	// Name is where the file was last seen. First, if that differs, is where it
	// was first seen, which is the name that its format goes by.
	Name  savedName `json:"name"`
	First savedName `json:"first,omitempty"`
	stamp
	// Born, if it is not 0, tells the file from a later one with the same inode.
	Born     int64    `json:"born,omitempty"`
	Progress progress `json:"progress,omitempty"`
	// Moved says that the file was rotated away and is yet to be read to its end.
	Moved bool `json:"moved,omitempty"`
	// Skip, while the cursor is still at the start, counts bytes of the file whose
	// records are not wanted. SkipTail is the checksum of their [stream.Tail].
	Skip     int64  `json:"skip,omitempty"`
	SkipTail uint32 `json:"skip_tail,omitempty"`
	stream.Cursor
	// Binary takes the cursor's place in a binary file.
	Binary *binaryCursor `json:"binary,omitempty"`
}

// binaryCursor is a place in the file of a [format.Container].
type binaryCursor struct {
	State string `json:"state,omitempty"`
	// Checksum is of both ends of the file's first Size bytes.
	Size     int64  `json:"size"`
	Checksum uint32 `json:"checksum"`
}

// stamp tells, without reading, that a file is as it was. It has no device
// number, since those change from boot to boot.
type stamp struct {
	Inode    uint64 `json:"inode"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
	// Recent says that another write could still have got the same Modified.
	Recent bool `json:"recent,omitempty"`
}

func (s stamp) same(other stamp) bool {
	return s.Inode == other.Inode && s.Size == other.Size && s.Modified == other.Modified
}

// blank reports whether p knows nothing of its file's content.
func (p *position) blank() bool { return p.Offset == 0 && p.Skip == 0 && p.Binary == nil }

func (p *position) firstName() string {
	if p.First != "" {
		return string(p.First)
	}
	return string(p.Name)
}

func decodePosition(saved []byte) (position, error) {
	var p position
	err := decode(saved, &p)
	if err == nil && (p.Name == "" || p.Skip < 0 || p.Progress < partly || p.Progress > toEnd || !p.Valid() || p.Binary != nil && p.Binary.Size < 0) {
		err = errDamaged
	}
	return p, err
}

// extent is what a sink saves: how much of its file a checkpoint covers.
type extent struct {
	Version     int       `json:"v"`
	Name        savedName `json:"name"`
	Compression string    `json:"compression"`
	Length      int64     `json:"length"`
	// Tail is the checksum of the [stream.Tail] before Length.
	Tail uint32 `json:"tail"`
	// Closed says that the pipeline wrote nothing past Length.
	Closed bool `json:"closed,omitempty"`
	// Unended says that somebody left the last line without its newline.
	Unended bool `json:"unended,omitempty"`
	// Started says that the header is written, and Encoder is the encoder's state.
	Started bool   `json:"started,omitempty"`
	Encoder string `json:"encoder,omitempty"`
}

func decodeExtent(saved []byte) (extent, error) {
	var e extent
	err := decode(saved, &e)
	if err == nil && (e.Name == "" || e.Length < 0) {
		err = errDamaged
	}
	return e, err
}

var errDamaged = errors.New("the saved state is damaged, or is not that of a file; start over with --fresh or weir reset")

func encode[S position | extent](state S) []byte {
	// Numbers, text and savedName always encode.
	saved, _ := json.Marshal(state)
	return saved
}

func decode[S position | extent](saved []byte, state *S) error {
	var head struct {
		Version int `json:"v"`
	}
	switch err := json.Unmarshal(saved, &head); {
	case err == nil && head.Version > savedVersion:
		return fmt.Errorf("the saved state has version %d, from a newer Weir; use that, or start over with --fresh or weir reset", head.Version)
	case err != nil || head.Version != savedVersion || json.Unmarshal(saved, state) != nil:
		return errDamaged
	}
	return nil
}

// savedName is a name that survives JSON even if it is not UTF-8.
type savedName string

func (n savedName) MarshalText() ([]byte, error) {
	quoted := strconv.AppendQuote(nil, string(n))
	return quoted[1 : len(quoted)-1], nil
}

func (n *savedName) UnmarshalText(text []byte) error {
	name, err := strconv.Unquote(`"` + string(text) + `"`)
	*n = savedName(name)
	return err
}
