// Package file reads and writes local files, and standard input and output.
//
// [Source] reads a file, a glob or a folder, once or as it grows, and a later
// run reads only what is new. [Sink] writes one file or a series of them, exactly
// once. Both handle gzip and zstd.
package file

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// standard is the path of standard input or output.
const standard = "-"

func checkPath(path string) error {
	switch {
	case path == "":
		return errors.New(`path is missing; give a file's name, or "-"`)
	case strings.ContainsRune(path, 0):
		return fmt.Errorf("path %q holds a NUL character", path)
	}
	return nil
}

// root turns paths into names, which stay the same when a project is moved.
type root struct {
	dir string
	// keepsAbsolute says that names under dir stay absolute too, because dir is
	// only where the process happens to run.
	keepsAbsolute bool
	// climbs says that names outside dir are relative too, as the path is.
	climbs bool
}

func newRoot(dir, path string) root {
	r := root{dir: dir, keepsAbsolute: dir == "" && filepath.IsAbs(path), climbs: !filepath.IsAbs(path)}
	// Without a working directory, opening any relative path fails and says so.
	if abs, err := filepath.Abs(dir); err == nil {
		r.dir = abs
	}
	return r
}

func (r root) path(name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(r.dir, name)
}

func (r root) name(path string) string {
	path = r.path(path)
	if name, err := filepath.Rel(r.dir, path); err == nil && !r.keepsAbsolute && (r.climbs || filepath.IsLocal(name)) {
		return name
	}
	return path
}

// isPipe reports whether path can be read or written only once, front to back.
func (r root) isPipe(path string) bool {
	if path == standard {
		return true
	}
	path = r.path(path)
	// These may lead to a plain file, but to another one in each run.
	if strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/") {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}
