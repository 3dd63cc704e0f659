package file

import (
	"cmp"
	"context"
	"errors"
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
