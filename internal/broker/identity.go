package broker

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/broker/meta"
	"github.com/weir/weir/internal/disk"
)

// What a data directory holds.
const (
	identityFile  = "node.json"
	lockFile      = "lock"
	controllerDir = "controller"
	topicsDir     = "topics"
)

// identity says whose a data directory is.
type identity struct {
	Version  int     `json:"version"`
	Node     int32   `json:"node"`
	Disk     meta.ID `json:"disk"`
	Checksum uint32  `json:"checksum"`
}

const identityVersion = 1

func (id identity) checksum() uint32 {
	return crc32.ChecksumIEEE(fmt.Append(nil, id.Version, id.Node, id.Disk))
}

// raftID includes the disk, so that a node which was wiped is a stranger to its peers.
func (id identity) raftID() uint64 {
	return uint64(id.Node)<<32 | uint64(binary.BigEndian.Uint32(id.Disk[:])|1)
}

// claim returns a data directory's identity, and gives a new one its own.
func claim(files disk.FS, dir string, node int32) (id identity, err error) {
	path := files.PathJoin(dir, identityFile)
	f, err := files.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := files.Stat(files.PathJoin(dir, controllerDir)); err == nil {
			return id, fmt.Errorf("%s is missing; put it back", path)
		}
		id = identity{Version: identityVersion, Node: node, Disk: meta.NewID()}
		id.Checksum = id.checksum()
		return id, id.write(files, path)
	} else if err != nil {
		return id, err
	}
	text, err := io.ReadAll(io.LimitReader(f, 1<<10))
	if err = errors.Join(err, f.Close()); err != nil {
		return id, err
	}
	switch err := json.Unmarshal(text, &id); {
	case id.Version > identityVersion:
		return id, fmt.Errorf("%s is from a newer version of Weir", dir)
	case err != nil || id.Checksum != id.checksum():
		return id, fmt.Errorf("%s is damaged", path)
	case id.Node != node:
		return id, fmt.Errorf("%s belongs to node %d; start with --node-id %[2]d", dir, id.Node)
	}
	return id, nil
}

func (id identity) write(files disk.FS, path string) error {
	f, err := files.Create(path+".new", vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(f).Encode(id), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := files.Rename(path+".new", path); err != nil {
		return err
	}
	return disk.SyncDir(files, files.PathDir(path))
}
