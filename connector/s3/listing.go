package s3

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/minio/minio-go/v7"

	"github.com/weir/weir/internal/roll"
	"github.com/weir/weir/internal/stream"
)

// version is an object as a listing saw it.
type version struct {
	key, etag string
	size      int64
}

func versionOf(info minio.ObjectInfo) version { return version{info.Key, info.ETag, info.Size} }

// lister finds the objects that a source's URL stands for.
type lister struct {
	*client
	address string   // of the bucket, in the form of outputs
	outputs []string // of the pipeline
	unknown stream.UnknownNames
}

// wildcards returns where in the key the first one is, or -1.
func (l *lister) wildcards() int { return strings.IndexAny(l.key, "*?[{") }

// prefix returns what the keys of a glob or a folder start with.
func (l *lister) prefix() string {
	switch i := l.wildcards(); {
	case i >= 0:
		literal, _, _ := strings.Cut(l.key[:i], `\`)
		return literal
	case l.key == "" || strings.HasSuffix(l.key, "/"):
		return l.key
	}
	return l.key + "/"
}

// matches reports whether the URL stands for a key, if there is such an object.
func (l *lister) matches(key string) bool {
	prefix := l.prefix()
	switch {
	case key == l.key:
		return true
	case !strings.HasPrefix(key, prefix):
		return false
	}
	// Names that start with a dot are hidden, unless the URL spells out that dot.
	below := "/" + key[strings.LastIndexByte(prefix, '/')+1:]
	if strings.Count(below, "/.") > strings.Count("/"+l.key[min(len(l.key), strings.LastIndexByte(prefix, '/')+1):], "/.") {
		return false
	}
	return l.wildcards() < 0 || doublestar.MatchUnvalidated(l.key, key)
}

func (l *lister) isOutput(key string) bool {
	return slices.ContainsFunc(l.outputs, func(output string) bool {
		return roll.InSeries(output, l.address+key, func(folder string) bool { return folder == path.Dir(output) })
	})
}

// find returns the objects in the order of their keys.
func (l *lister) find(ctx context.Context) (found []version, err error) {
	// One object takes no permission to list. Some stores answer for a folder as for an
	// empty object, and Amazon denies a missing one to those who may not list.
	var exact *minio.ObjectInfo
	var denied error
	if l.key != l.prefix() && !strings.Contains(l.key, "*") {
		if exact, denied = l.stat(ctx, l.key); denied != nil && code(denied) != minio.AccessDenied {
			return nil, denied
		} else if exact != nil && exact.Size > 0 {
			return []version{versionOf(*exact)}, nil
		}
	}
	if l.wildcards() >= 0 && !doublestar.ValidatePattern(l.key) {
		return nil, fmt.Errorf("%s: no such object, and as a glob it has a bracket or brace that is not closed", l.location)
	}
	if err := l.list(ctx, l.prefix(), func(info minio.ObjectInfo) {
		marker := info.Size == 0 && (strings.HasSuffix(info.Key, "/") || path.Base(info.Key) == "_SUCCESS")
		if !marker && l.matches(info.Key) && !l.isOutput(info.Key) {
			found = append(found, versionOf(info))
		}
	}); err != nil {
		return nil, err
	}
	// Directory buckets list in no order.
	slices.SortFunc(found, func(a, b version) int { return strings.Compare(a.key, b.key) })
	if l.wildcards() < 0 {
		found = stream.WithKnownFormat(&l.unknown, found, func(v version) string { return l.url(v.key) })
	}
	switch {
	case len(found) > 0 || path.Ext(l.key) == "":
	case exact != nil:
		found = []version{versionOf(*exact)}
	case denied != nil && l.wildcards() < 0:
		// An object that counted as gone would lose its position, and be read again.
		return nil, fmt.Errorf("%w; if url is a prefix, end it with /", denied)
	}
	return found, nil
}

// nothing explains an empty listing.
func (l *lister) nothing() error {
	switch {
	case l.unknown.Any():
		return fmt.Errorf("%s: no key under this prefix tells a format; set format", l.location)
	case l.wildcards() < 0 && l.key != l.prefix():
		return fmt.Errorf("%s: no such object, and none under %s; for keys that only start like that, add *; to wait for some, set follow: true", l.location, l.prefix())
	}
	return fmt.Errorf("%s: no object matches; to wait for some, set follow: true", l.location)
}
