package clickhouse

import (
	"fmt"
	"strconv"
	"strings"
)

// quote returns text between marks, so that SQL reads nothing else into it.
func quote(text string, mark byte) string {
	out := []byte{mark}
	for _, c := range []byte(text) {
		switch {
		case c == mark || c == '\\':
			out = append(out, '\\', c)
		case c < ' ':
			out = fmt.Appendf(out, `\x%02X`, c)
		default:
			out = append(out, c)
		}
	}
	return string(append(out, mark))
}

func identifier(name string) string { return quote(name, '`') }
func literal(text string) string    { return quote(text, '\'') }

// unquote reads the quoted text that starts s.
func unquote(s string) (text, rest string, ok bool) {
	var out []byte
	for i := 1; i < len(s); i++ {
		c := s[i]
		if c == s[0] {
			return string(out), s[i+1:], true
		}
		if c == '\\' && i+1 < len(s) {
			i++
			if c = s[i]; c == 'x' && i+2 < len(s) {
				n, _ := strconv.ParseUint(s[i+1:i+3], 16, 8) // ClickHouse takes any two characters too
				c, i = byte(n), i+2
			} else if at := strings.IndexByte("0bfnrt", c); at >= 0 {
				c = "\x00\b\f\n\r\t"[at]
			}
		}
		out = append(out, c)
	}
	return "", "", false
}

// cutName reads the name that starts s: one in backticks, or what comes before any
// of the characters in ends.
func cutName(s, ends string) (name, rest string, ok bool) {
	if strings.HasPrefix(s, "`") {
		return unquote(s)
	}
	end := strings.IndexAny(s+ends, ends)
	return s[:end], s[end:], end > 0
}

// tableName has no database if the session's is meant.
type tableName struct{ database, name string }

func cutTableName(s, ends string) (t tableName, rest string, ok bool) {
	if t.name, rest, ok = cutName(s, ends+"."); ok && strings.HasPrefix(rest, ".") {
		t.database = t.name
		t.name, rest, ok = cutName(rest[1:], ends+".")
	}
	return t, rest, ok
}

func parseTableName(s string) (tableName, error) {
	t, rest, ok := cutTableName(s, "")
	if !ok || rest != "" || t.name == "" {
		return t, fmt.Errorf("table %q is not a name or database.name; a part with a dot in it goes in backticks", s)
	}
	return t, nil
}

// String returns t as SQL.
func (t tableName) String() string {
	if t.database == "" {
		return identifier(t.name)
	}
	return identifier(t.database) + "." + identifier(t.name)
}

// where returns the condition that finds t in a system table.
func (t tableName) where(column string) string {
	database := "currentDatabase()"
	if t.database != "" {
		database = literal(t.database)
	}
	return fmt.Sprintf(" WHERE database = %s AND %s = %s", database, column, literal(t.name))
}

// arguments splits what a type has in parentheses at its outermost commas.
func arguments(s string) (args []string) {
	depth, start := 0, 0
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '\'', '`':
			_, rest, _ := unquote(s[i:])
			i = len(s) - len(rest) - 1
		case '(':
			depth++
		case ')':
			depth--
		case ',':
			if depth == 0 {
				args, start = append(args, strings.TrimSpace(s[start:i])), i+1
			}
		}
	}
	if last := strings.TrimSpace(s[start:]); last != "" {
		args = append(args, last)
	}
	return args
}
