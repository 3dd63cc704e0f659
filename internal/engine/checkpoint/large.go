package checkpoint

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/disk"
)

// A stored value starts with one of these bytes. Large ones, such as a sink's rows,
// last for one checkpoint, and Pebble would copy each several times.
const (
	inline byte = iota // the value follows
	inFile             // its CRC-32C follows, and the name of its file
)

const largeSize = 128 << 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// large is the folder of large values. A file is durable before a commit refers to
// it, and is removed after the one that no longer does.
type large struct {
	files  disk.FS
	folder string
	names  map[Key]string
	stale  []string
}

// store returns what stands for value in Pebble.
func (l *large) store(key Key, value []byte) ([]byte, error) {
	if old, ok := l.names[key]; ok {
		delete(l.names, key)
		l.stale = append(l.stale, old)
	}
	if len(value) < largeSize {
		return append([]byte{inline}, value...), nil
	}
	name := rand.Text()
	if err := disk.MakeDir(l.files, l.folder); err != nil {
		return nil, err
	}
	file, err := l.files.Create(l.files.PathJoin(l.folder, name), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	// It goes through a buffer, because a vfs.File may change what it is given.
	if _, err = io.CopyBuffer(struct{ io.Writer }{file}, struct{ io.Reader }{bytes.NewReader(value)}, make([]byte, largeSize)); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	l.names[key] = name
	return append(binary.BigEndian.AppendUint32([]byte{inFile}, crc32.Checksum(value, castagnoli)), name...), disk.SyncDir(l.files, l.folder)
}

// load returns a copy of the value that stored stands for.
func (l *large) load(key Key, stored []byte) ([]byte, error) {
	switch {
	case len(stored) > 0 && stored[0] == inline:
		return append([]byte{}, stored[1:]...), nil
	case len(stored) < 5 || stored[0] != inFile:
		return nil, errors.New("a value is in a form that this version does not know")
	}
	l.names[key] = string(stored[5:])
	path := l.files.PathJoin(l.folder, l.names[key])
	file, err := l.files.Open(path)
	if err != nil {
		return nil, err
	}
	value, err := io.ReadAll(file)
	if err = errors.Join(err, file.Close()); err == nil && crc32.Checksum(value, castagnoli) != binary.BigEndian.Uint32(stored[1:]) {
		err = fmt.Errorf("%s is damaged", path)
	}
	return value, err
}

// findStale follows the loading of all values.
func (l *large) findStale() error {
	names, err := l.files.List(l.folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	used := slices.Collect(maps.Values(l.names))
	l.stale = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(used, name) })
	return err
}

// removeStale follows a commit.
func (l *large) removeStale() {
	for _, name := range l.stale {
		_ = l.files.Remove(l.files.PathJoin(l.folder, name)) // the next run tries again
	}
	l.stale = nil
}
