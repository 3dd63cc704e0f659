package expr

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/record"
)

var hashFunctions = []*function{
	{names: "md5", args: "text blob", doc: "The MD5 hash, in hexadecimal",
		run: func(c *call) record.Value { sum := md5.Sum(c.blob()); return c.hexText(sum[:]) }},
	{names: "sha1", args: "text blob", doc: "The SHA-1 hash",
		run: func(c *call) record.Value { sum := sha1.Sum(c.blob()); return c.hexText(sum[:]) }},
	{names: "sha256", args: "text blob", doc: "The SHA-256 hash",
		run: func(c *call) record.Value { sum := sha256.Sum256(c.blob()); return c.hexText(sum[:]) }},
	{names: "md5_number_lower", args: "text blob", doc: "Half of the MD5 hash as an unsigned integer, for sampling and sharding", run: md5Number},
	{names: "hex to_hex", args: "x hexable", doc: "The bytes of text or a blob, or an integer, in hexadecimal", run: toHex},
	{names: "unhex from_hex", args: "text", doc: "The blob in hexadecimal text", run: fromHex},
	{names: "base64 to_base64", args: "blob", doc: "A blob, or the bytes of text, in base64",
		run: func(c *call) record.Value { return c.newText(base64.StdEncoding.AppendEncode(c.bytes.free, c.blob())) }},
	{names: "from_base64", args: "text", doc: "The blob in base64 text", run: fromBase64},
	{names: "encode", args: "text", doc: "The text's UTF-8 bytes as a blob", run: func(c *call) record.Value { return record.Bytes(c.blob()) }},
	{names: "decode", args: "blob", doc: "A blob of UTF-8 as text", run: func(c *call) record.Value { return c.checkedText(record.Text(c.text(0))) }},
	{names: "url_encode", args: "text", doc: "With `%XX` for all but letters, digits and `-_.~`", run: urlEncode},
	{names: "url_decode", args: "text", doc: "With each `%XX` decoded", run: urlDecode},
}

const upperHex = "0123456789ABCDEF"

// blob returns the bytes of the first argument.
func (c *call) blob() []byte { return bytesOf(c.text(0)) }

func (c *call) hexText(sum []byte) record.Value {
	return c.newText(hex.AppendEncode(c.bytes.free, sum))
}

func (c *call) checkedText(v record.Value) record.Value {
	if !utf8.ValidString(v.Text()) {
		return c.failf("the bytes are not UTF-8")
	}
	return v
}

func md5Number(c *call) record.Value {
	sum := md5.Sum(c.blob())
	return record.Uint(binary.LittleEndian.Uint64(sum[8:]))
}

func toHex(c *call) record.Value {
	b := hex.AppendEncode(c.bytes.free, c.blob())
	if v := c.args[0]; integers.has(v.Kind()) {
		b = strconv.AppendUint(b, uint64(v.Int())|v.Uint(), 16)
	}
	for i, digit := range b {
		if digit >= 'a' {
			b[i] -= 'a' - 'A'
		}
	}
	return c.newText(b)
}

func fromHex(c *call) record.Value {
	digits := c.text(0)
	if len(digits)%2 == 1 {
		digits = "0" + digits
	}
	b, err := hex.AppendDecode(c.bytes.free, bytesOf(digits))
	if err != nil {
		return c.failf("the text is not hexadecimal")
	}
	return c.newBlob(b)
}

func fromBase64(c *call) record.Value {
	b, err := base64.StdEncoding.AppendDecode(c.bytes.free, c.blob())
	if err != nil {
		return c.failf("the text is not base64 with padding")
	}
	return c.newBlob(b)
}

func urlEncode(c *call) record.Value {
	b := c.bytes.free
	for _, x := range c.blob() {
		if (x|0x20)-'a' < 26 || x-'0' <= 9 || strings.IndexByte("-_.~", x) >= 0 {
			b = append(b, x)
		} else {
			b = append(b, '%', upperHex[x>>4], upperHex[x&15])
		}
	}
	return c.newText(b)
}

// urlDecode leaves a % that starts no escape as it is.
func urlDecode(c *call) record.Value {
	b := c.bytes.free
	for s := c.blob(); len(s) > 0; s = s[1:] {
		if s[0] == '%' && len(s) > 2 {
			if decoded, err := hex.AppendDecode(b, s[1:3]); err == nil {
				b, s = decoded, s[2:]
				continue
			}
		}
		b = append(b, s[0])
	}
	return c.checkedText(c.newText(b))
}
