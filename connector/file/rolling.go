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

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/disk"
	"github.com/weir/weir/internal/rehearsal"
	"github.com/weir/weir/internal/roll"
)

// longestName is how many bytes a rolled file's name may have with its partitions.
const longestName = 1024

// rollingSink writes a series of files in the folder of its path.
type rollingSink[T any] struct {
	plain  *sink[T]
	path   string
	output roll.Output[T]
}

func newRollingSink[T any](s *sink[T], partitions []Partition[T]) *rollingSink[T] {
	r := &rollingSink[T]{plain: s, path: s.root.path(s.config.Path)}
	r.output = roll.Output[T]{
		Description: s.name(), Name: filepath.Base(r.path), Format: s.format, Compression: s.config.Compression,
		Policy: roll.Policy(s.config.Roll), LongestName: longestName,
	}
	for _, p := range partitions {
		r.output.Policy, r.output.Partitions = r.output.Policy.OrDefault(), append(r.output.Partitions, roll.Partition[T](p))
	}
	return r
}

// Check reports what is wrong with the sink as a whole.
func (s *rollingSink[T]) Check() error {
	if s.plain.root.isPipe(s.plain.config.Path) {
		return errors.New("roll, partition_by and binary formats need files, and " + s.plain.name() + " is none; give a file's path")
	}
	return cmp.Or(s.plain.config.Check(), s.output.Check())
}

func (s *rollingSink[T]) Info() connector.SinkInfo {
	info := s.output.Info()
	info.Path, info.Local = s.path, true
	return info
}

func (s *rollingSink[T]) Rehearse(_ context.Context, _ connector.SinkEnv, samples []rehearsal.Sample[T], reject func(int, error)) ([]string, error) {
	if err := cmp.Or(s.Check(), writable(filepath.Join(filepath.Dir(s.path), ".weir-drafts"))); err != nil {
		return nil, err
	}
	return s.output.Rehearse(samples, reject)
}

func (s *rollingSink[T]) Open(ctx context.Context, env connector.SinkEnv) (connector.Writer[T], error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	if env.Processes == 0 {
		return s.open(ctx, env)
	}
	// The heir is no process's slot, so that the saved drafts are published once, whichever are free.
	open := func(ctx context.Context, _ string, env connector.SinkEnv) (connector.Writer[T], error) {
		return s.open(ctx, env)
	}
	return (&slots[T]{sink: s.plain, env: env, heir: "alone-" + checksumName(env.Saved), open: open}).takeFirstFree(ctx)
}

func (s *rollingSink[T]) open(ctx context.Context, env connector.SinkEnv) (connector.Writer[T], error) {
	to := store{disk.From(ctx), s.plain.root, filepath.Dir(s.path)}
	if err := disk.MakeDir(to.files, to.dir); err != nil {
		return nil, disk.Explain(s.output.Description, "make its folder", err)
	}
	// A rename must not cross file systems, so the drafts are kept beside the files.
	w, err := s.output.Open(ctx, env, to, roll.Place{Dir: to.dir})
	if former, notOne := decodeExtent(env.Saved); err == nil && notOne == nil {
		if env.Fresh && to.root.path(string(former.Name)) == s.path {
			return &successor[T]{w, func() error { return to.removeGrown(s.output.Name, former) }}, nil
		} else if !env.Fresh {
			return &successor[T]{w, func() error { return cutFormer(to.files, to.root, &former) }}, nil
		}
	}
	return w, err
}

// successor is the writer of a sink that wrote one growing file in its last run.
type successor[T any] struct {
	connector.Writer[T]
	settle func() error // deals with that file
}

func (w *successor[T]) Finish(ctx context.Context, state []byte) error {
	if settle := w.settle; settle != nil {
		if err := settle(); err != nil {
			return err
		}
		w.settle = nil
	}
	return w.Writer.Finish(ctx, state)
}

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
