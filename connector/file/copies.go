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

// withoutCopies holds back such copies, and newer versions of files that a lane
// still has. Matching hands them to the original's entry later, and reading them
// now would repeat every line.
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
		if slices.ContainsFunc(byName[f.name], func(e *entry) bool { return r.continues(ctx, f, e.position.Load()) }) {
			return true
		}
		c, seen := before[f.id]
		if !seen || c.size != f.Size {
			c = copying{f.Size, time.Now()}
		}
		for _, origin := range origins(f.name) {
			for _, e := range byName[origin] {
				// In this order, a truncation between the two tests is caught too.
				if time.Since(c.since) < grace && r.alike(ctx, f, e) || r.hasLostFile(ctx, e) {
					r.copies[f.id] = c
					return true
				}
			}
		}
		return false
	})
}

// alike reports whether f starts as e's file does, as far as f goes.
func (r *reader[T]) alike(ctx context.Context, f found, e *entry) bool {
	start := func(f found) (start []byte) {
		// What cannot be read yet is no difference.
		_ = r.withText(ctx, f, func(_ *input, text *stream.Text) (err error) {
			start, err = io.ReadAll(io.LimitReader(text, 64<<10))
			return err
		})
		return start
	}
	original := start(r.asItIsNow(e.file))
	return len(original) > 0 && bytes.HasPrefix(original, start(f))
}

// hasLostFile reports whether what e has read is no longer under e's name.
func (r *reader[T]) hasLostFile(ctx context.Context, e *entry) bool {
	return r.verify(ctx, r.asItIsNow(e.file), e.position.Load()) != nil
}

// asItIsNow brings the size of a file that a lane has up to date.
func (r *reader[T]) asItIsNow(f found) found {
	if info, err := os.Stat(r.root.path(f.name)); err == nil {
		f.Size = info.Size()
	}
	return f
}
