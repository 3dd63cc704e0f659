package file

import (
	"bytes"
	"context"
	"io"
	"os"
	"slices"
	"time"

	"github.com/weir/weir/internal/stream"
)

// copying is a new file that may be the copy that log rotation makes before it
// truncates or removes the original.
type copying struct {
	size  int64
	since time.Time // it has had that size
}

// withoutCopies holds back such copies. Matching hands them to the original's
// entry later, and reading them now would repeat every line.
func (r *reader[T]) withoutCopies(ctx context.Context, fresh []found, entries []*entry) []found {
	before := r.copies
	r.copies = map[identity]copying{}
	if !r.live || len(fresh) == 0 {
		return fresh
	}
	byName := map[string][]*entry{}
	for _, e := range entries {
		at := e.position.Load()
		byName[string(at.Name)] = append(byName[string(at.Name)], e)
		if at.First != "" {
			byName[string(at.First)] = append(byName[string(at.First)], e)
		}
	}
	return slices.DeleteFunc(fresh, func(f found) bool {
		c, seen := before[f.id]
		if !seen || c.size != f.Size {
			c = copying{f.Size, time.Now()}
		}
		for _, origin := range origins(f.name) {
			for _, e := range byName[origin] {
				// In this order, a truncation between the two tests is caught too.
				if time.Since(c.since) < grace && r.alike(f, e.file) || r.hasLostFile(ctx, e) {
					r.copies[f.id] = c
					return true
				}
			}
		}
		return false
	})
}

// alike reports whether f could be a copy of original that is still being made.
func (r *reader[T]) alike(f, original found) bool {
	start := r.start(original.name)
	return len(start) > 0 && bytes.HasPrefix(start, r.start(f.name))
}

// start returns the first 64 KiB of a file's text, or what can be read of them.
func (r *reader[T]) start(name string) []byte {
	file, err := os.Open(r.root.path(name))
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	text, err := stream.OpenText(file, r.options(name, "", r.env))
	if err != nil {
		return nil
	}
	defer text.Close()
	start, _ := io.ReadAll(io.LimitReader(text, 64<<10))
	return start
}

// hasLostFile reports whether what e has read is no longer under e's name.
func (r *reader[T]) hasLostFile(ctx context.Context, e *entry) bool {
	info, err := os.Stat(r.root.path(e.file.name))
	if err != nil {
		return true
	}
	f := newFound(e.file.name, info)
	if f.id != e.file.id {
		return true
	}
	holds, _ := r.holds(ctx, f, e.position.Load())
	return !holds
}
