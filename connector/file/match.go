package file

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/weir/weir/internal/stream"
)

// matching says which file each entry's text is in now.
type matching struct {
	follow bool
	files  []found
	// claimed holds the files that an entry has. Two names of one file are two
	// inputs, except when following: there one is a link to the current log.
	claimed    map[claim]bool
	kept, lost []*entry
}

type claim struct {
	id   identity
	name string
}

func (m *matching) claimOf(f found) claim {
	if m.follow {
		return claim{id: f.id}
	}
	return claim{f.id, f.name}
}

// unclaimed claims and returns the files that are new.
func (m *matching) unclaimed() []found {
	var fresh []found
	for _, f := range m.files {
		if !m.claimed[m.claimOf(f)] {
			m.claimed[m.claimOf(f)] = true
			fresh = append(fresh, f)
		}
	}
	return fresh
}

func (r *reader[T]) match(ctx context.Context) (*matching, error) {
	m := &matching{follow: r.config.Follow, claimed: map[claim]bool{}}
	for _, e := range r.entries {
		if e.busy.Load() {
			m.kept, m.claimed[m.claimOf(e.file)] = append(m.kept, e), true
		} else {
			m.lost = append(m.lost, e)
		}
	}
	err := r.listAndMatch(ctx, m)
	if err == nil && m.follow && len(m.lost) > 0 {
		// A listing misses a file that is renamed just then.
		err = r.listAndMatch(ctx, m)
	}
	// A file that has left the path is let go once it has been read to its end.
	m.kept = slices.DeleteFunc(m.kept, func(e *entry) bool {
		at := e.position.Load()
		over := e.scan == r.scans && e.file.outside && at.Progress == toEnd && at.same(e.file.stamp)
		if over {
			r.gone = append(r.gone, e.id)
		}
		return over
	})
	return m, err
}

// listAndMatch finds files for the lost entries. All get their turn at the best
// evidence before any tries the next best.
func (r *reader[T]) listAndMatch(ctx context.Context, m *matching) (err error) {
	if m.files, err = r.lister.list(); err != nil {
		return err
	}
	byName := map[string]found{}
	for _, f := range m.files {
		byName[f.name] = f
	}
	try := func(candidates func(at *position) []found) {
		m.lost = slices.DeleteFunc(m.lost, func(e *entry) bool {
			for _, f := range candidates(e.position.Load()) {
				if err != nil || m.claimed[m.claimOf(f)] {
					continue
				}
				var taken bool
				if taken, err = r.take(ctx, e, f, byName); taken {
					m.kept, m.claimed[m.claimOf(f)] = append(m.kept, e), true
					return true
				}
			}
			return false
		})
	}
	underItsName := func(sameInode bool) func(*position) []found {
		return func(at *position) []found {
			if f, ok := byName[string(at.Name)]; ok && (f.Inode == at.Inode) == sameInode {
				return []found{f}
			}
			return nil
		}
	}

	try(underItsName(true))
	if len(m.lost) == 0 {
		return err
	}
	byInode, byOrigin := r.elsewhere(m, byName)
	try(func(at *position) []found {
		return slices.DeleteFunc(slices.Clone(byInode[at.Inode]), func(f found) bool {
			name := string(at.Name)
			rotated := strings.HasPrefix(f.name, name) || slices.Contains(origins(f.name), name)
			// With nothing read, an inode that was used again would pass for a rename.
			return f.name == name && !f.outside || at.blank() && !rotated
		})
	})
	try(underItsName(false))
	try(func(at *position) []found {
		if at.blank() {
			return nil
		}
		return slices.Concat(byOrigin[string(at.Name)], byOrigin[string(at.First)])
	})
	return err
}

// elsewhere sets aside the lost entries whose files have only left the path,
// and indexes the files that the others may have become.
func (r *reader[T]) elsewhere(m *matching, byName map[string]found) (byInode map[uint64][]found, byOrigin map[string][]found) {
	files, searched := slices.Clip(m.files), map[string]bool{}
	m.lost = slices.DeleteFunc(m.lost, func(e *entry) bool {
		at := e.position.Load()
		if _, listed := byName[string(at.Name)]; !listed && !at.Moved && r.scans == 1 {
			if _, err := os.Stat(r.root.path(string(at.Name))); err == nil {
				return true // its position stays saved, in case the path changes back
			}
		}
		if dir := filepath.Dir(string(at.Name)); m.follow && !searched[dir] {
			searched[dir] = true
			files = append(files, slices.DeleteFunc(r.lister.beside(dir), func(f found) bool { return byName[f.name].name != "" })...)
		}
		return false
	})
	byInode, byOrigin = map[uint64][]found{}, map[string][]found{}
	for _, f := range files {
		if !m.claimed[m.claimOf(f)] {
			byInode[f.Inode] = append(byInode[f.Inode], f)
			for _, origin := range origins(f.name) {
				byOrigin[origin] = append(byOrigin[origin], f)
			}
		}
	}
	return byInode, byOrigin
}

// origins returns the names from which log rotation makes name: "app.log" for
// "app.log.1", "app-2025-01-31.log" and "app.log.gz".
func origins(name string) []string {
	plain := stream.TrimCompression(name)
	base, ext := stream.TrimRotation(plain), filepath.Ext(plain)
	names := []string{plain, base, stream.TrimRotation(strings.TrimSuffix(plain, ext)) + ext}
	if plain == base+".2" && plain != name {
		names = append(names, base+".1") // logrotate's delaycompress
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(origin string) bool { return origin == name })
}

// take gives f to e if f starts with what e has read.
func (r *reader[T]) take(ctx context.Context, e *entry, f found, byName map[string]found) (bool, error) {
	at := *e.position.Load()
	renamed, passed := f.name != string(at.Name), false
	if at.Progress == partly || !at.same(f.stamp) {
		holds, err := r.holds(ctx, f, &at)
		if err != nil {
			return false, err
		}
		// The copy lacks the lines that came just before the truncation, and those
		// may have been read. Then all of the copy has been, too.
		truncated := r.scans > 1 && renamed && f.Inode != at.Inode && byName[string(at.Name)].Inode == at.Inode
		switch {
		case holds:
			at.Progress = partly
		case truncated && f.Size < at.Offset && r.startsLike(ctx, f, &at):
			if at, err = r.skipAll(ctx, f, at); err != nil {
				return false, err
			}
			at.stamp, at.Progress, passed = f.stamp, partly, true
			if f.outside {
				at.Progress = toEnd
			}
		default:
			return false, nil
		}
	}
	if renamed {
		at.First, at.Name = savedName(at.firstName()), savedName(f.name)
		at.Moved = r.config.Follow && !passed && (at.Progress != toEnd || f.outside)
		e.unsaved = true
	}
	e.file, e.scan = f, r.scans
	e.position.Store(&at)
	return true, nil
}

// holds reports whether f starts with what has been read up to at.
func (r *reader[T]) holds(ctx context.Context, f found, at *position) (bool, error) {
	if at.blank() {
		return true, nil
	}
	in, _, err := openInput(ctx, r.root, f)
	if err == nil {
		defer in.close()
		if at.Skip > 0 && hasTail(in.file, at.Skip, at.SkipTail) {
			return true, nil
		}
		var text *stream.Text
		if text, err = stream.OpenText(in, r.options(f.name, "", r.env)); err == nil {
			defer text.Close()
			err = text.Verify(at.Cursor)
		}
	}
	// A file that cannot be read now must not pass for one that was replaced.
	if _, system := errors.AsType[syscall.Errno](err); system && !f.outside {
		return false, named(f.name, "read", err)
	}
	return err == nil && at.Skip == 0, ctx.Err()
}

func (r *reader[T]) startsLike(ctx context.Context, f found, at *position) bool {
	in, _, err := openInput(ctx, r.root, f)
	if err != nil {
		return false
	}
	defer in.close()
	text, err := stream.OpenText(in, r.options(f.name, "", r.env))
	if err != nil {
		return false
	}
	defer text.Close()
	return text.Plain && text.StartsLike(at.Cursor)
}
