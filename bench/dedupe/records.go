package main

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
)

// repeatEvery is how many new ids come between two repeats.
const repeatEvery = 100

// ids is the input. Each record is a function of its id's number, so nothing is kept.
type ids struct {
	path      string
	ascending bool
	count     int // of distinct ones
}

func (in *ids) appendRecord(dst []byte, n int) []byte {
	if dst = append(dst, `{"id":`...); in.ascending {
		return append(strconv.AppendInt(dst, int64(n), 10), "}\n"...)
	}
	var source rand.PCG
	source.Seed(1, uint64(n))
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], source.Uint64())
	binary.BigEndian.PutUint64(raw[8:], source.Uint64())
	dst = hex.AppendEncode(append(dst, '"'), raw[:4])
	for _, part := range [...][]byte{raw[4:6], raw[6:8], raw[8:10], raw[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), part)
	}
	return append(dst, "\"}\n"...)
}

// add appends some repeats, and then new ids with more repeats among them. A repeat is of any earlier id.
func (in *ids) add(repeats, fresh int) error {
	file, err := os.OpenFile(in.path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o666)
	if err != nil {
		return err
	}
	out, random := bufio.NewWriterSize(file, 1<<20), rand.New(rand.NewPCG(2, uint64(in.count)))
	write := func(n int) { _, _ = out.Write(in.appendRecord(out.AvailableBuffer(), n)) } // Flush has the error
	for range repeats {
		write(random.IntN(in.count))
	}
	for range fresh {
		write(in.count)
		if in.count++; in.count%repeatEvery == 0 {
			write(random.IntN(in.count))
		}
	}
	return errors.Join(out.Flush(), file.Sync(), file.Close())
}

// check wants each id once, in order.
func (in *ids) check(output string) error {
	file, err := os.Open(output)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	var want []byte
	lines, n := bufio.NewScanner(file), 0
	for ; lines.Scan(); n++ {
		if want = in.appendRecord(want[:0], n); string(lines.Bytes()) != string(want[:len(want)-1]) {
			return fmt.Errorf("%s:%d is %s, and should be %s", output, n+1, lines.Bytes(), want)
		}
	}
	if lines.Err() == nil && n != in.count {
		return fmt.Errorf("%s has %d records, and should have %d", output, n, in.count)
	}
	return lines.Err()
}
