package record

import (
	"strings"
	"unicode/utf8"
	"unsafe"
)

// Parser reads JSON without allocating, once it has seen a text of the same
// form. It checks all of the syntax but builds only what is used: numbers keep
// their digits, and a nested field that nobody looks into stays as bytes.
//
// When a name is repeated in an object, the last value wins. Half of a
// surrogate pair becomes U+FFFD. Nesting is limited to 1,000 levels.
//
// The zero Parser is ready to use. It and its values serve one goroutine.
type Parser struct {
	root    *site
	learned int // about how many bytes root's tree holds

	top     Record
	values  slab[Value]
	records slab[Record]
	spans   slab[span]
	text    slab[byte]

	loose    bool // white space, or an escape that AppendJSON would not write, was seen
	err      error
	failedAt int
}

// maxLearned bounds what a parser keeps between texts, when names never repeat.
const maxLearned = 1 << 20

// Parse reads the value at the start of text. It returns how many bytes the
// value and the white space around it take up or, with an error, the index of
// the mistake. The value is valid until text changes or Parse is called again.
func (p *Parser) Parse(text []byte) (Value, int, error) {
	if p.root == nil || p.learned > maxLearned {
		*p = Parser{root: new(site)}
	}
	p.values.reset()
	p.records.reset()
	p.spans.reset()
	p.text.reset()
	s := borrow(text)
	var v Value
	var end int
	if at(s, 0) == '{' { // as nearly all are, which spares them two calls
		p.top.shape, p.top.values, end = p.object(s, 0, p.root, 0)
		v = Object(&p.top)
	} else {
		v, end = p.value(s, p.skipSpace(s, 0), p.root, 0)
	}
	if end == failed {
		return Value{}, p.failedAt, p.err
	}
	return v, p.skipSpace(s, end), nil
}

// slab hands out memory that stays in place until the next reset.
type slab[T any] struct{ buf []T }

func (s *slab[T]) reset() { s.buf = s.buf[:0] }

func (s *slab[T]) take(n int, learned *int) []T {
	if len(s.buf)+n > cap(s.buf) {
		s.buf = make([]T, 0, 2*cap(s.buf)+n)
		*learned += cap(s.buf) * int(unsafe.Sizeof(*new(T))) / 8 // big texts are rare, and cheap to relearn
	}
	start := len(s.buf)
	s.buf = s.buf[:start+n]
	return s.buf[start : start+n : start+n]
}

// span is a list or object in a top-level field, which is parsed on first use.
type span struct {
	text   string
	loose  bool // text differs from what AppendJSON writes
	value  Value
	parser *Parser
	site   *site
}

func (s *span) parsed() Value {
	if s.value.IsNull() {
		// A field that one record needs, the next will too: from now on it is
		// built in the first pass.
		s.site.used = true
		s.value, _ = s.parser.nested(s.text, 0, s.site, 1)
	}
	return s.value
}

func (p *Parser) value(s string, i int, here *site, depth int) (Value, int) {
	switch c := at(s, i); {
	case c == '"':
		return p.string(s, i)
	case c != '{' && c != '[':
		return p.scanWord(s, i)
	case depth == 1:
		return p.span(s, i, here)
	default:
		return p.nested(s, i, here, depth)
	}
}

func (p *Parser) string(s string, i int) (Value, int) {
	end, escaped := p.skipString(s, i)
	switch {
	case end == failed:
		return Value{}, failed
	case escaped:
		return Text(p.unquote(s[i:end])), end
	default:
		return stringValue(KindText, s[i+1:end-1], verbatim), end
	}
}

// unquote decodes a string whose syntax has been checked.
func (p *Parser) unquote(quoted string) string {
	s := quoted[1 : len(quoted)-1]
	next := strings.IndexByte(s, '\\')
	if next < 0 {
		return s
	}
	out := p.text.take(len(s), &p.learned)[:0]
	for ; next >= 0; next = strings.IndexByte(s, '\\') {
		r, size := unescape(s[next:])
		out, s = utf8.AppendRune(append(out, s[:next]...), r), s[next+size:]
	}
	return borrow(append(out, s...))
}

func (p *Parser) span(s string, i int, here *site) (Value, int) {
	sp := &p.spans.take(1, &p.learned)[0]
	*sp = span{parser: p, site: here}
	p.loose = false
	var end int
	if here.used {
		sp.value, end = p.nested(s, i, here, 1)
	} else {
		end = p.skip(s, i, 1)
	}
	if end == failed {
		return Value{}, failed
	}
	sp.text, sp.loose = s[i:end], p.loose
	kind := KindList
	if s[i] == '{' {
		kind = KindObject
	}
	return Value{ptr: unsafe.Pointer(sp), tag: tag(kind) | verbatim}, end
}

func (p *Parser) nested(s string, i int, here *site, depth int) (Value, int) {
	switch {
	case depth >= maxDepth:
		return Value{}, p.tooDeep(s, i)
	case s[i] == '[':
		return p.list(s, i, here, depth)
	}
	shape, values, end := p.object(s, i, here, depth)
	if end == failed {
		return Value{}, failed
	}
	if here.listed {
		values = p.keep(values)
	}
	r := &p.records.take(1, &p.learned)[0]
	*r = Record{shape, values}
	return Object(r), end
}

// keep moves values out of a site's scratch space, which the next item of an
// enclosing list will use.
func (p *Parser) keep(values []Value) []Value {
	kept := p.values.take(len(values), &p.learned)
	copy(kept, values)
	return kept
}

func (p *Parser) list(s string, i int, here *site, depth int) (Value, int) {
	if here.items == nil {
		here.items = p.newSite(true)
	}
	here.scratch = here.scratch[:0]
	for first := true; ; first = false {
		var more bool
		if i, more = p.nextItem(s, i, first, ']'); !more {
			return List(p.keep(here.scratch)), i
		}
		var v Value
		if v, i = p.value(s, i, here.items, depth+1); i == failed {
			return v, failed
		}
		here.scratch = append(here.scratch, v)
	}
}
