package file

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/weir/weir/format"
)

// boxed is a container of lines, for names that end in .box: "<", the lines, and ">".
// Like an Avro file, one without its end gives the records that it has.
type boxed struct{ format.Format[string] }

func (boxed) Contains(name string) bool { return strings.HasSuffix(name, ".box") }

func (b boxed) NewEncoder(name string, state []byte) (format.Encoder[string], error) {
	encoder, err := b.Format.NewEncoder(name, state)
	if b.Contains(name) {
		return boxer{encoder}, err
	}
	return encoder, err
}

type boxer struct{ format.Encoder[string] }

func (boxer) Pack(file io.Writer, draft io.Reader) error {
	_, err := io.Copy(file, io.MultiReader(strings.NewReader("<"), draft, strings.NewReader(">")))
	return err
}

func (boxed) NewUnpacker(_ string, file io.ReaderAt, size int64, state []byte) (format.Unpacker[string], error) {
	data, err := io.ReadAll(io.NewSectionReader(file, 0, size))
	text, ok := strings.CutPrefix(string(data), "<")
	if err != nil || !ok {
		return nil, errors.Join(errors.New("this is no box"), err)
	}
	u := &unboxer{lines: strings.Split(text, "\n")}
	u.next, _ = strconv.Atoi(string(state))
	return u, nil
}

type unboxer struct {
	lines []string
	next  int
}

func (u *unboxer) Next(int) (format.Block[string], error) {
	switch last := len(u.lines) - 1; {
	case u.next < last:
		u.next++
		return format.Block[string]{Decoder: &oneLine{u.lines[u.next-1 : u.next]}, First: int64(u.next - 1), State: []byte(strconv.Itoa(u.next))}, nil
	case u.lines[last] == ">":
		return format.Block[string]{}, io.EOF
	}
	return format.Block[string]{}, fmt.Errorf("the box has no end: %w", io.EOF)
}

func (*unboxer) Close() {}

type oneLine struct{ left []string }

func (d *oneLine) Next() (line string, _ error) {
	if len(d.left) == 0 {
		return "", io.EOF
	}
	line, d.left = d.left[0], nil
	return line, nil
}

func (*oneLine) Span() (int, int) { return 0, 0 }
func (*oneLine) Close()           {}
