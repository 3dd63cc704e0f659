package roll

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/internal/stream"
	"github.com/weir/weir/record"
)

const (
	// longestPart is how many bytes file systems allow between two slashes.
	longestPart = 255
	// numberingSize is the most that numbered adds to a name.
	numberingSize = len("_20060102T150405Z_1000000000_") + ownerSize
	ownerSize     = 10
	// nullValue is how Hive spells null.
	nullValue = "__HIVE_DEFAULT_PARTITION__"
)

var (
	partitionName = regexp.MustCompile(`^\pL[\pL\pN_-]*$`)
	validOwner    = regexp.MustCompile(`^[a-z2-7]{10}$`)
	numbering     = regexp.MustCompile(`^_\d{8}T\d{6}Z_\d{6,}_([a-z2-7]{10})$`)
	ofProcess     = regexp.MustCompile(`^_process\d+$`)
)

// newOwner returns the word that sets one pipeline's files apart from all others.
func newOwner() string { return strings.ToLower(rand.Text()[:ownerSize]) }

func split(name string) (stem, extensions string) {
	plain := stream.TrimCompression(name)
	stem = strings.TrimSuffix(plain, path.Ext(plain))
	return stem, name[len(stem):]
}

// numbered returns the name of one file of a series. An underscore sorts after a
// dot, so it comes after the name itself.
func numbered(name string, unixTime, number int64, owner string) string {
	stem, extensions := split(name)
	return fmt.Sprintf("%s_%s_%06d_%s%s", stem, time.Unix(unixTime, 0).UTC().Format("20060102T150405Z"), number, owner, extensions)
}

// addedTo returns what base has between name's stem and its extensions, or "".
func addedTo(name, base string) string {
	stem, extensions := split(name)
	base, starts := strings.CutPrefix(base, stem)
	if base, ends := strings.CutSuffix(base, extensions); starts && ends {
		return base
	}
	return ""
}

// ownerOf returns who wrote a file of name's series, or "" if base is none of those.
func ownerOf(name, base string) string {
	if match := numbering.FindStringSubmatch(addedTo(name, base)); match != nil {
		return match[1]
	}
	return ""
}

// OfProcess returns the name of the growing file of one of several processes.
func OfProcess(name, number string) string {
	stem, extensions := split(name)
	return stem + "_process" + number + extensions
}

// InSeries reports whether file is one that a sink with the path output may have rolled,
// or that another process grows. isOutputFolder tells the folder that output is in.
func InSeries(output, file string, isOutputFolder func(folder string) bool) bool {
	if added := addedTo(path.Base(output), path.Base(file)); !numbering.MatchString(added) && !ofProcess.MatchString(added) {
		return false
	}
	folder := path.Dir(file)
	for !isOutputFolder(folder) {
		if !IsPartition(path.Base(folder)) {
			return false
		}
		folder = path.Dir(folder)
	}
	return true
}

// IsPartition reports whether a folder's name is that of a partition.
func IsPartition(base string) bool { return strings.Contains(base, "=") }

// appendValue appends a partition's value, given as text, with the escapes that Hive,
// Spark and DuckDB undo. Spark undoes them byte by byte, so letters stay as they are.
func appendValue(dst []byte, v record.Value, text []byte) []byte {
	const hex = "0123456789ABCDEF"
	if v.IsNull() {
		return append(dst, nullValue...)
	}
	likeNull := string(text) == nullValue || len(text) == 4 && bytes.EqualFold(text, []byte("null"))
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		plain := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || r == '_' || r == '.' ||
			r >= utf8.RuneSelf && r != utf8.RuneError && unicode.IsPrint(r)
		for _, c := range text[i : i+size] {
			if plain && (i > 0 || !likeNull) {
				dst = append(dst, c)
			} else {
				dst = append(dst, '%', hex[c>>4], hex[c&15])
			}
		}
		i += size
	}
	return dst
}
