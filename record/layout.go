package record

import (
	"slices"
	"strings"
	"unsafe"
)

// This file is how a Parser reads objects. Records from one producer spell the
// bytes between their values (`,"status":`) the same way, so the parser compares
// those with the last object's and scans only the values.

// site is one place in a text's tree, such as the field shipping.
type site struct {
	used    bool // somebody looked inside
	listed  bool // it is in a list, so one text may come here many times
	last    *layout
	layouts map[string]*layout // by their gaps, joined
	fields  map[string]*site   // by quoted name
	items   *site

	scratch []Value
	joined  []byte
	names   []string
}

// layout is one spelling of an object, without its values.
type layout struct {
	gaps  []gap  // what comes before each value
	end   string // what comes after the last
	loose bool
	shape *Shape
	slots []int // where each value goes, if a name is repeated
}

type gap struct {
	head  [32]byte // the start of text
	mask  uint64   // has a bit for each byte of text, up to one more than head has
	found int      // where follow has found the value
	text  string
	name  string // quoted
	site  *site  // set when the value first is a list or object
	odd   bool   // the last value was no text or number, so follow is not worth a call
}

// matches reports whether s has g's text at i.
func (g *gap) matches(s string, i int) bool {
	n, head := len(g.text), unsafe.String(&g.head[0], len(g.head))
	switch {
	case n > 16 || i+16 > len(s):
		return strings.HasPrefix(s[i:], g.text)
	case n <= 8:
		return (load8(s, i)^load8(head, 0))<<(64-8*uint(n)) == 0
	}
	return load8(s, i) == load8(head, 0) && load8(s, i+n-8) == load8(head, n-8)
}

func (p *Parser) newSite(listed bool) *site {
	p.learned += int(unsafe.Sizeof(site{}))
	return &site{listed: listed}
}

func (p *Parser) field(parent *site, name string) *site {
	child := parent.fields[name]
	if child == nil {
		if parent.fields == nil {
			parent.fields = map[string]*site{}
		}
		child = p.newSite(parent.listed)
		parent.fields[strings.Clone(name)] = child
		p.learned += len(name)
	}
	return child
}

// object reads the object at s[i]. The values are in here's scratch space.
func (p *Parser) object(s string, i int, here *site, depth int) (*Shape, []Value, int) {
	l := here.last
	if l == nil {
		return p.otherObject(s, i, here, depth, nil)
	}
	values := here.scratch[:len(l.gaps)] // the scratch space once held this layout, and only grows
	for n := 0; n < len(l.gaps); n++ {
		if vectors && !l.gaps[n].odd {
			var bytes int
			bytes, i = follow(l.gaps[n:], &values[n], s, i)
			if n += point(&l.gaps[n], &values[n], bytes, s); n == len(l.gaps) {
				break
			}
		}
		g := &l.gaps[n]
		if !g.matches(s, i) {
			return p.otherObject(s, i, here, depth, l.gaps[:n])
		}
		i += len(g.text)
		c := at(s, i)
		switch g.odd = c > '9'; {
		case c == '"':
			if end := plainEnd(s, i+1); at(s, end) == '"' {
				values[n], i = stringValue(KindText, s[i+1:end], verbatim), end+1
				continue
			}
			values[n], i = p.string(s, i)
		case c-'1' < 9 && i+16 <= len(s):
			// The short way for a positive integer of up to 16 digits.
			w := load8(s, i)
			digits := countDigits(w)
			number := readDigits(w, digits)
			if digits == 8 {
				w = load8(s, i+8)
				more := countDigits(w)
				number, digits = number*powersOfTen[more]+readDigits(w, more), 8+more
			}
			if next := at(s, i+digits); next == ',' || next == '}' {
				values[n], i = stringValue(KindInt, s[i:i+digits], verbatim), i+digits
				values[n].num = number
				continue
			}
			values[n], i = p.scanWord(s, i)
		case c <= ' ':
			return p.otherObject(s, i-len(g.text), here, depth, l.gaps[:n])
		case c == '{' || c == '[':
			if g.site == nil {
				g.site = p.field(here, g.name)
			}
			if depth == 0 { // which spares most a call
				values[n], i = p.span(s, i, g.site)
			} else {
				values[n], i = p.nested(s, i, g.site, depth+1)
			}
		default:
			values[n], i = p.scanWord(s, i)
		}
		if i == failed {
			return nil, nil, failed
		}
	}
	if (len(l.end) > 1 || at(s, i) != '}') && !strings.HasPrefix(s[i:], l.end) {
		return p.otherObject(s, i, here, depth, l.gaps)
	}
	p.loose = p.loose || l.loose
	return l.shape, l.place(values), i + len(l.end)
}

// point completes the values that follow has read, and counts them. Indexes would take twice as long.
func point(g *gap, v *Value, bytes int, s string) (n int) {
	for offset := 0; offset < bytes; offset, n = offset+int(unsafe.Sizeof(*g)), n+1 {
		found := (*gap)(unsafe.Add(unsafe.Pointer(g), offset)).found
		(*Value)(unsafe.Add(unsafe.Pointer(v), n*int(unsafe.Sizeof(*v)))).ptr = unsafe.Add(unsafe.Pointer(unsafe.StringData(s)), found)
	}
	return n
}

// otherObject reads the rest of an object that has followed the last layout only
// as far as matched.
func (p *Parser) otherObject(s string, i int, here *site, depth int, matched []gap) (*Shape, []Value, int) {
	const separator = 0 // no gap holds it
	here.scratch, here.joined, here.names = here.scratch[:len(matched)], here.joined[:0], here.names[:0]
	for n := range matched {
		here.joined = append(append(here.joined, matched[n].text...), separator)
		here.names = append(here.names, matched[n].name)
	}
	for {
		name, next := p.nextMember(s, i, len(here.scratch) == 0)
		if next == failed {
			return nil, nil, failed
		}
		here.joined = append(here.joined, s[i:next]...)
		if i = next; name == "" {
			break
		}
		var child *site
		if c := at(s, i); c == '{' || c == '[' {
			child = p.field(here, name)
		}
		var v Value
		if v, i = p.value(s, i, child, depth+1); i == failed {
			return nil, nil, failed
		}
		here.scratch, here.joined, here.names = append(here.scratch, v), append(here.joined, separator), append(here.names, name)
	}
	l := here.layouts[string(here.joined)]
	if l == nil {
		joined := string(here.joined)
		l = p.newLayout(strings.Split(joined, string(rune(separator))), here.names)
		if here.layouts == nil {
			here.layouts = map[string]*layout{}
		}
		here.layouts[joined] = l
	}
	here.last = l
	p.loose = p.loose || l.loose
	return l.shape, l.place(here.scratch), i
}

func (p *Parser) newLayout(gaps, quoted []string) *layout {
	l := &layout{gaps: make([]gap, len(quoted)), end: gaps[len(quoted)], slots: make([]int, len(quoted))}
	l.loose = strings.ContainsAny(l.end, " \t\r\n")
	var names []string
	slots := make(map[string]int, len(quoted))
	for n, q := range quoted {
		g := &l.gaps[n]
		g.text, g.name = gaps[n], strings.Clone(q)
		copy(g.head[:], g.text)
		g.mask = 1<<min(len(g.text), len(g.head)+1) - 1
		// A name must be as loose here as it is to skip, or how a value is written
		// would depend on whether an earlier one was looked into.
		var skipper Parser
		skipper.skipString(q, 0)
		l.loose = l.loose || len(g.text) > len(q)+2 || skipper.loose
		name := strings.Clone(p.unquote(q))
		if _, repeated := slots[name]; !repeated {
			slots[name], names = len(names), append(names, name)
		}
		l.slots[n] = slots[name]
		p.learned += 4*len(g.text) + 2*int(unsafe.Sizeof(*g))
	}
	if len(names) == len(quoted) {
		l.slots = nil
	}
	l.shape = NewShape(names...)
	return l
}

// place drops the values that a repeated name replaces.
func (l *layout) place(values []Value) []Value {
	if l.slots == nil {
		return values
	}
	for n, slot := range l.slots {
		values[slot] = values[n]
	}
	return slices.Clip(values[:len(l.shape.names)])
}
