package file

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/weir/weir/internal/disk"
	"github.com/weir/weir/internal/roll"
)

// store is a folder as a [roll.Store].
type store struct {
	files disk.FS
	root  root
	dir   string
}

func (s store) explain(name, action string, err error) error {
	if err == nil {
		return nil
	}
	return disk.Explain(s.root.name(filepath.Join(s.dir, name)), action, err)
}

func (s store) Publish(_ context.Context, local, name string, _ bool) (err error) {
	to := filepath.Join(s.dir, name)
	// A consumer may remove a folder that it has emptied, at any moment.
	for range 3 {
		if err = disk.MakeDir(s.files, filepath.Dir(to)); err == nil {
			err = disk.RenameNew(s.files, local, to)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	// After a power cut, a file can have both its old name and its new one.
	if err == nil || errors.Is(err, fs.ErrExist) && s.alike(local, to) {
		if err = disk.SyncDir(s.files, filepath.Dir(to)); isGone(err) {
			return nil
		}
	}
	return s.explain(name, "write", err)
}

// alike reports whether two files can be read, and hold the same bytes.
func (s store) alike(a, b string) bool {
	digest := func(path string) []byte {
		file, err := s.files.Open(path)
		if err != nil {
			return nil
		}
		sum := sha256.New()
		if _, err := io.Copy(sum, file); cmp.Or(err, file.Close()) != nil {
			return nil
		}
		return sum.Sum(nil)
	}
	first := digest(a)
	return first != nil && bytes.Equal(first, digest(b))
}

func (s store) Stamp(_ context.Context, name string) (*roll.Stamp, error) {
	file, err := s.files.Open(filepath.Join(s.dir, name))
	if isGone(err) {
		return nil, nil
	} else if err != nil {
		return nil, s.explain(name, "read", err)
	}
	var stamp roll.Stamp
	info, err := file.Stat()
	if err == nil {
		stamp.Size = info.Size()
		stamp.Checksum, err = checksumEnds(file, stamp.Size)
	}
	if err = cmp.Or(err, file.Close()); err != nil {
		return nil, s.explain(name, "read", err)
	}
	return &stamp, nil
}

func (s store) Remove(ctx context.Context, match func(string) bool) error {
	_, err := s.removeIn(ctx, "", match)
	return err
}

// removeIn reports whether it has emptied the folder.
func (s store) removeIn(ctx context.Context, folder string, match func(string) bool) (emptied bool, err error) {
	names, err := s.files.List(filepath.Join(s.dir, folder))
	if isGone(err) {
		return false, nil
	} else if err != nil {
		return false, s.explain(folder, "list", err)
	}
	removed := 0
	for _, base := range names {
		name := path.Join(folder, base)
		full := filepath.Join(s.dir, name)
		if match(name) {
			if err := s.files.Remove(full); err != nil && !isGone(err) {
				return false, s.explain(name, "remove", err)
			}
			removed++
		} else if roll.IsPartition(base) {
			if emptied, err := s.removeIn(ctx, name, match); err != nil {
				return false, err
			} else if emptied && s.files.Remove(full) == nil {
				removed++
			}
		}
	}
	if removed == 0 {
		return false, ctx.Err()
	}
	return removed == len(names), s.explain(folder, "sync", disk.SyncDir(s.files, filepath.Join(s.dir, folder)))
}

// removeGrown removes a growing file, if it is still the one that saved describes.
func (s store) removeGrown(name string, saved extent) error {
	file, err := s.files.Open(filepath.Join(s.dir, name))
	if err != nil {
		return nil //nolint:nilerr // it is no longer the pipeline's concern
	}
	own := saved.Length > 0 && disk.TryLock(file) && hasTail(file, saved.Length, saved.Tail)
	if err = disk.CloseLocked(file); err == nil && own {
		err = s.files.Remove(filepath.Join(s.dir, name))
	}
	return s.explain(name, "remove", err)
}
