package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/weir/weir/internal/disk"
	"github.com/weir/weir/internal/roll"
	"github.com/weir/weir/internal/stream"
	"github.com/weir/weir/internal/suggest"
)

// identity is the same for all names of one file, while it exists.
type identity struct{ device, inode uint64 }

// found is a file as a listing saw it.
type found struct {
	name string
	id   identity
	stamp
	// outside says that the source's path does not match the file.
	outside bool
}

// coarsestClock is the longest tick of a file system's modification times.
const coarsestClock = 2 * time.Second

func newFound(name string, info fs.FileInfo) found {
	f := found{name: name, stamp: stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}}
	f.Recent = time.Since(info.ModTime()) < coarsestClock
	if sys, ok := info.Sys().(*syscall.Stat_t); ok {
		f.id, f.Inode = identity{uint64(sys.Dev), sys.Ino}, sys.Ino //nolint:unconvert // Dev is signed on darwin
	}
	return f
}

// lister finds the files that a source's path stands for.
type lister struct {
	root    root
	path    string
	outputs []string
	unknown stream.UnknownNames
}

// list returns the files in name order.
func (l *lister) list() ([]found, error) {
	path := l.root.path(l.path)
	info, err := os.Stat(path)
	switch {
	case l.writes()(path, info):
		return nil, fmt.Errorf("%s: the pipeline also writes there, and would read its own output; change one of the paths", l.root.name(path))
	case err == nil && info.IsDir():
		files, err := l.glob(path, "**")
		return stream.WithKnownFormat(&l.unknown, files, func(f found) string { return f.name }), err
	case err == nil:
		return l.describe([]string{path})
	case l.isGlob():
		if !doublestar.ValidatePattern(l.path) {
			return nil, fmt.Errorf("%s: no such file, and as a glob it has a bracket or brace that is not closed", l.path)
		}
		base, pattern := doublestar.SplitPattern(filepath.Clean(l.path))
		return l.glob(l.root.path(base), pattern)
	case isGone(err):
		return nil, nil
	}
	return nil, disk.Explain(l.root.name(path), "read", err)
}

func (l *lister) isGlob() bool { return strings.ContainsAny(l.path, "*?[{") }

func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (l *lister) glob(dir, pattern string) ([]found, error) {
	options := []doublestar.GlobOption{doublestar.WithNoHidden(), doublestar.WithFailOnIOErrors()}
	if strings.Contains(pattern, "**") {
		// A link to a folder could lead in a circle.
		options = append(options, doublestar.WithNoFollow())
	}
	paths, err := doublestar.Glob(folder(dir), pattern, options...)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, disk.Explain(l.root.name(pathErr.Path), "list", err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", l.path, err)
	}
	for i, path := range paths {
		paths[i] = filepath.Join(dir, path)
	}
	slices.Sort(paths)
	return l.describe(slices.Compact(paths))
}

// folder is [os.DirFS] for names that need not be UTF-8, in which nothing lies
// below a plain file.
type folder string

func (f folder) Open(name string) (fs.File, error) { return os.Open(filepath.Join(string(f), name)) }

func (f folder) Stat(name string) (fs.FileInfo, error) {
	info, err := os.Stat(filepath.Join(string(f), name))
	if isGone(err) {
		err = fs.ErrNotExist
	}
	return info, err
}

func (f folder) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(filepath.Join(string(f), name))
	if isGone(err) {
		err = nil
	}
	return entries, err
}

// beside returns all files in a folder, where a rotated file may have gone.
func (l *lister) beside(dir string) []found {
	// A folder that cannot be listed is like one from which the file has gone.
	files, _ := l.glob(l.root.path(dir), "*")
	for i := range files {
		files[i].outside = true
	}
	return files
}

// describe returns those of paths that are plain files and no outputs.
func (l *lister) describe(paths []string) ([]found, error) {
	files, writes := make([]found, 0, len(paths)), l.writes()
	for _, path := range paths {
		switch info, err := os.Stat(path); {
		case isGone(err):
		case err != nil:
			return nil, disk.Explain(l.root.name(path), "read", err)
		case info.Mode().IsRegular() && !writes(path, info):
			files = append(files, newFound(l.root.name(path), info))
		}
	}
	return files, nil
}

// writes returns a test for the pipeline's outputs, their rolled files and what lies
// below them, whatever links lead there.
func (l *lister) writes() func(path string, info fs.FileInfo) bool {
	var outputs []fs.FileInfo
	for _, path := range l.outputs {
		if info, err := os.Stat(path); err == nil {
			outputs = append(outputs, info)
		}
	}
	isOutput := func(path string, info fs.FileInfo) bool {
		return slices.Contains(l.outputs, path) ||
			slices.ContainsFunc(outputs, func(output fs.FileInfo) bool { return os.SameFile(output, info) })
	}
	known := map[string]bool{}
	var within func(dir string) bool
	within = func(dir string) bool {
		is, ok := known[dir]
		if !ok {
			info, _ := os.Stat(dir)
			is = isOutput(dir, info) || dir != filepath.Dir(dir) && within(filepath.Dir(dir))
			known[dir] = is
		}
		return is
	}
	return func(path string, info fs.FileInfo) bool {
		return isOutput(path, info) || within(filepath.Dir(path)) || slices.ContainsFunc(l.outputs, func(output string) bool {
			return roll.InSeries(output, path, func(folder string) bool { return sameFolder(folder, filepath.Dir(output)) })
		})
	}
}

func sameFolder(a, b string) bool {
	if a == b {
		return true
	}
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// nothing explains an empty listing.
func (l *lister) nothing() error {
	path := l.root.path(l.path)
	name := l.root.name(path)
	if _, err := os.Stat(path); err == nil {
		if l.unknown.Any() {
			return fmt.Errorf("%s: no name in this folder tells a format; set format", name)
		}
		return fmt.Errorf("%s: the folder has no files to read; to wait for some, set follow: true", name)
	}
	problem := "no such file or folder"
	if l.isGlob() {
		problem = "no file matches"
	}
	hint := l.nearest(path)
	if hint == "" {
		hint = fmt.Sprintf(" (looked for %s); to wait for it, set follow: true", path)
	}
	return fmt.Errorf("%s: %s%s", name, problem, hint)
}

// nearest suggests a spelling for the first part of path that does not exist.
func (l *lister) nearest(path string) string {
	for missing := path; missing != filepath.Dir(missing); missing = filepath.Dir(missing) {
		entries, err := os.ReadDir(filepath.Dir(missing))
		if err != nil {
			continue
		}
		var names []string
		for _, entry := range entries {
			names = append(names, entry.Name())
			if ext := filepath.Ext(entry.Name()); l.isGlob() && ext != "" {
				names = append(names, "*"+ext)
			}
		}
		if near := suggest.Nearest(filepath.Base(missing), names); near != "" && near != filepath.Base(missing) {
			return fmt.Sprintf("; did you mean %q?", l.root.name(filepath.Join(filepath.Dir(missing), near, path[len(missing):])))
		}
		break
	}
	return ""
}
