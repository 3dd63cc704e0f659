package cast

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/weir/weir/record"
)

func (t Type) fromNumber(v record.Value) (record.Value, problem) {
	if v.Kind() == record.KindBool {
		if t == Boolean {
			return v, none
		}
		n := int64(0)
		if v.Bool() {
			n = 1
		}
		v = record.Int(n)
	}
	switch {
	case t == Boolean:
		return record.Bool(v.Float() != 0), none
	case t.kind == record.KindFloat:
		return t.float(v.Float())
	case v.Kind() == record.KindFloat:
		return t.fromFloat(v)
	default:
		return t.fromFixed(Rescale(Exact(v), int(t.scale)))
	}
}

func (t Type) fromFloat(v record.Value) (record.Value, problem) {
	digits, spelled := v.Digits()
	if spelled && t.kind == record.KindDecimal {
		return t.parseDecimal(digits, true)
	}
	f := v.Float()
	switch {
	case t.kind == record.KindDecimal:
		f = math.Round(f * math.Pow10(int(t.scale)))
	case spelled && math.Abs(f) >= 1<<53: // the float has lost digits
		return t.parseInteger(digits, false)
	default:
		f = math.RoundToEven(f)
	}
	switch abs := math.Abs(f); {
	case abs < 1<<63:
		return t.fromFixed(record.Fixed{Small: int64(f), Scale: int(t.scale)})
	case abs < 1e38:
		n, _ := big.NewFloat(f).Int(nil)
		return t.fromFixed(FromBig(n, int(t.scale)))
	default:
		return v, outOfRange
	}
}

// fromFixed takes a number that has t's scale.
func (t Type) fromFixed(d record.Fixed) (record.Value, problem) {
	switch n := d.Small; {
	case t.kind == record.KindDecimal:
		if Fits(d, int(t.size)) {
			return record.Decimal(d), none
		}
	case d.Big != nil:
		if t == UBigInt && d.Big.IsUint64() {
			return record.Uint(d.Big.Uint64()), none
		}
	case t.unsigned && n >= 0 && n>>t.size == 0, !t.unsigned && n>>(t.size-1) == n>>63:
		return record.Int(n), none
	}
	return record.Value{}, outOfRange
}

func (t Type) float(f float64) (record.Value, problem) {
	if t.size == 64 || math.IsInf(f, 0) || math.IsNaN(f) {
		return record.Float(f), none
	}
	single := float64(float32(f))
	if math.IsInf(single, 0) {
		return record.Value{}, outOfRange
	}
	// Records hold only doubles. This one prints as the single would: 0.1, not 0.10000000149.
	var buf [32]byte
	f, _ = strconv.ParseFloat(string(strconv.AppendFloat(buf[:0], single, 'e', -1, 32)), 64)
	return record.Float(f), none
}

func (t Type) parseInteger(s string, cell bool) (record.Value, problem) {
	if v, ok := record.Number(s); ok && v.Kind() == record.KindInt {
		return t.fromFixed(record.Fixed{Small: v.Int()})
	} else if ok && v.Kind() == record.KindUint && t == UBigInt {
		return record.Uint(v.Uint()), none
	}
	if !cell && len(s) > 2 && s[0] == '0' && (s[1]|0x20 == 'x' || s[1]|0x20 == 'b') && s[2] != '_' {
		n, err := strconv.ParseUint(s, 0, 64)
		if errors.Is(err, strconv.ErrSyntax) {
			return record.Value{}, malformed
		} else if err != nil {
			return record.Value{}, outOfRange
		}
		return t.fromFixed(Exact(record.Uint(n)))
	}
	d, rounded, p := parseFixed(s, 0, cell)
	switch {
	case p != none:
		return record.Value{}, p
	case rounded && cell:
		return record.Value{}, notWhole
	case rounded && t.unsigned && s[0] == '-':
		return record.Value{}, outOfRange
	default:
		return t.fromFixed(d)
	}
}

func (t Type) parseDecimal(s string, cell bool) (record.Value, problem) {
	d, _, p := parseFixed(s, int(t.scale), cell)
	if p != none {
		return record.Value{}, p
	}
	return t.fromFixed(d)
}

func (t Type) parseFloat(s string, cell bool) (record.Value, problem) {
	if cell && t == Double {
		if v, ok := record.FloatNumber(s); ok {
			return v, none
		}
	}
	n, ok := splitNumber(s, cell)
	switch word := n.unsigned; {
	case ok:
		f, _ := strconv.ParseFloat(strings.ReplaceAll(s, "_", ""), 64) // out of range gives ±Inf
		return t.float(f)
	case strings.EqualFold(word, "nan"):
		return record.Float(math.NaN()), none
	case !strings.EqualFold(word, "inf") && !strings.EqualFold(word, "infinity"):
		return record.Value{}, malformed
	case n.negative:
		return record.Float(math.Inf(-1)), none
	default:
		return record.Float(math.Inf(1)), none
	}
}

// numeral is the parts of a number in decimal notation.
type numeral struct {
	negative        bool
	unsigned        string // all that follows the sign
	whole, fraction string
	exponent        int
}

func splitNumber(s string, cell bool) (n numeral, ok bool) {
	n.negative, s = cutSign(s)
	n.unsigned = s
	n.whole, s = cutDigits(s, cell)
	if s != "" && s[0] == '.' {
		n.fraction, s = cutDigits(s[1:], cell)
	}
	if s != "" && s[0]|0x20 == 'e' {
		negative, rest := cutSign(s[1:])
		var digits string
		if digits, s = cutDigits(rest, cell); digits == "" {
			return n, false
		}
		for i := range len(digits) {
			n.exponent = min(n.exponent*10+int(digits[i]-'0'), 1<<26)
		}
		if negative {
			n.exponent = -n.exponent
		}
	}
	return n, s == "" && len(n.whole)+len(n.fraction) > 0
}

func cutSign(s string) (negative bool, rest string) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[0] == '-', s[1:]
	}
	return false, s
}

// cutDigits drops the underscores between digits, unless plain is set.
func cutDigits(s string, plain bool) (digits, rest string) {
	i, grouped := 0, false
	for ; i < len(s); i++ {
		if !plain && s[i] == '_' && i > 0 && i+1 < len(s) && isDigit(s[i+1]) {
			grouped = true
		} else if !isDigit(s[i]) {
			break
		}
	}
	if grouped {
		return strings.ReplaceAll(s[:i], "_", ""), s[i:]
	}
	return s[:i], s[i:]
}

// parseFixed reads a number to the given scale, rounding half away from zero.
func parseFixed(s string, scale int, cell bool) (d record.Fixed, rounded bool, p problem) {
	n, ok := splitNumber(s, cell)
	if !ok {
		return d, false, malformed
	}
	written := len(n.whole) + len(n.fraction)
	keep := len(n.whole) + n.exponent + scale
	var buf [MaxDigits]byte
	kept, up := buf[:0], false
	for i := 0; i < written || i < keep && len(kept) > 0; i++ {
		c := byte('0')
		if i < len(n.whole) {
			c = n.whole[i]
		} else if i < written {
			c = n.fraction[i-len(n.whole)]
		}
		switch {
		case i >= keep:
			up, rounded = up || i == keep && c >= '5', rounded || c != '0'
		case len(kept) == MaxDigits:
			return d, false, outOfRange
		case len(kept) > 0 || c != '0':
			kept = append(kept, c)
		}
	}
	d = fromDigits(kept, up, scale)
	if n.negative {
		d = Negate(d)
	}
	return d, rounded, none
}

func fromDigits(digits []byte, addOne bool, scale int) record.Fixed {
	var carry int64
	if addOne {
		carry = 1
	}
	if len(digits) > smallDigits {
		n, _ := new(big.Int).SetString(string(digits), 10)
		return FromBig(n.Add(n, big.NewInt(carry)), scale)
	}
	var n int64
	for _, c := range digits {
		n = n*10 + int64(c-'0')
	}
	return record.Fixed{Small: n + carry, Scale: scale}
}

// ExactNumber reads a number without an exponent as an integer or, if it has a
// point or is too large, as a decimal with the scale that it is written in.
func ExactNumber(s string) (record.Value, bool) {
	n, ok := splitNumber(s, true)
	if !ok || len(n.fraction) > MaxDigits || strings.ContainsAny(s, "eE") {
		return record.Value{}, false
	}
	d, _, p := parseFixed(s, len(n.fraction), true)
	switch {
	case p != none:
		return record.Value{}, false
	case len(n.whole) < len(n.unsigned) || d.Big != nil && !d.Big.IsUint64():
		return record.Decimal(d), true
	case d.Big != nil:
		return record.Uint(d.Big.Uint64()), true
	default:
		return record.Int(d.Small), true
	}
}
