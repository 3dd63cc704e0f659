package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/weir/weir/bench/internal/measure"
)

// report is what the service saw.
type report struct {
	Calls int64
	// Faults counts calls that were malformed, out of their key's order, or came while
	// the key had another.
	Faults int64
	// Latency is the mean time from reading a call of the usual kind to answering it.
	Latency time.Duration
	// Hung is when the call that hangs came, in Unix nanoseconds.
	Hung int64
	CPU  time.Duration
}

// service answers GET /KEY/SEQ/MILLIS after that long. It speaks only as much HTTP as
// that takes, since it shares the machine with what is measured.
type service struct {
	// turns has twice the number of a key's finished calls, plus 1 during one.
	turns                             [keys]atomic.Int64
	calls, faults, usual, spent, hung atomic.Int64
}

// serve prints its address, and at the end of its standard input a report.
func serve() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err = errors.Join(err, sharpenTimers()); err != nil {
		return err
	}
	s := new(service)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.talk(conn)
		}
	}()
	out := json.NewEncoder(os.Stdout)
	err = out.Encode(listener.Addr().String())
	_, inErr := io.Copy(io.Discard, os.Stdin)
	mean := time.Duration(s.spent.Load() / max(s.usual.Load(), 1))
	return errors.Join(err, inErr, out.Encode(report{Calls: s.calls.Load(), Faults: s.faults.Load(), Latency: mean, Hung: s.hung.Load()}))
}

func (s *service) talk(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	in := bufio.NewReader(conn)
	var body, answer []byte
	for {
		line, err := in.ReadSlice('\n')
		c, valid := parseCall(line)
		for err == nil && len(line) > len("\r\n") {
			line, err = in.ReadSlice('\n')
		}
		if err != nil {
			return
		}
		came := time.Now()
		if s.calls.Add(1); !valid || !s.turns[c.Key].CompareAndSwap(int64(2*c.Seq), int64(2*c.Seq+1)) {
			s.faults.Add(1)
		}
		if c.takes() == hang {
			s.hung.Store(came.UnixNano())
		}
		time.Sleep(c.takes())
		s.turns[c.Key].Store(int64(2*c.Seq + 2))
		now := time.Now()
		if c.takes() == latency {
			s.usual.Add(1)
			s.spent.Add(int64(now.Sub(came)))
		}
		body = fmt.Appendf(body[:0], `{"key":%d,"seq":%d,"at":%d}`, c.Key, c.Seq, now.UnixNano())
		answer = strconv.AppendInt(append(answer[:0], "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: "...), int64(len(body)), 10)
		answer = append(append(answer, "\r\n\r\n"...), body...)
		if _, err := conn.Write(answer); err != nil {
			return
		}
	}
}

func parseCall(line []byte) (c call, valid bool) {
	path, _, _ := bytes.Cut(bytes.TrimPrefix(line, []byte("GET /")), []byte(" "))
	for _, number := range [...]*int{&c.Key, &c.Seq, &c.Millis} {
		digits, rest, _ := bytes.Cut(path, []byte("/"))
		n, err := strconv.Atoi(string(digits))
		if *number, path = n, rest; err != nil || n < 0 || c.Key >= keys {
			return call{}, false
		}
	}
	return c, true
}

// withService runs client against a service in a new process, which must get that many
// calls and find no fault.
func withService(calls int, client func(addr string) error) (r report, _ error) {
	self, err := os.Executable()
	cmd := measure.Command([]string{"GOMAXPROCS=1"}, self, "-serve")
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(err, inErr, outErr); err != nil {
		return r, err
	}
	if err := cmd.Start(); err != nil {
		return r, err
	}
	var addr string
	said := json.NewDecoder(out)
	if err = said.Decode(&addr); err == nil {
		err = client(addr)
	}
	err = errors.Join(err, in.Close(), said.Decode(&r))
	used, endErr := measure.Finish(cmd, time.Now(), "")
	if r.CPU = used.CPU; err == nil && (r.Faults > 0 || r.Calls != int64(calls)) {
		err = fmt.Errorf("the service got %d calls for %d records, and %d were out of order or overlapped", r.Calls, calls, r.Faults)
	}
	return r, errors.Join(err, endErr)
}
