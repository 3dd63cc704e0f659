package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weir/weir/bench/internal/measure"
	"github.com/weir/weir/test/servers"
)

// server is a running broker. Its figures come from Linux.
type server struct {
	name, addr string
	pid        int
	startup    time.Duration
	stop       func()
}

func startWeir(w measure.Workspace, addr string) (*server, error) {
	cmd := exec.Command(w.Path("weir"), "serve", "--data", w.Path("weir-data"), "--listen", addr, "--http", ":0")
	said, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	line, _ := bufio.NewReader(said).ReadString('\n')
	s := &server{name: "Weir", pid: cmd.Process.Pid, startup: time.Since(start), stop: func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	}}
	go func() { _, _ = io.Copy(os.Stderr, said) }()
	if s.addr = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line); s.addr == "" {
		s.stop()
		return nil, errors.New(line)
	}
	return s, nil
}

func startKafka(w measure.Workspace, heap string) (*server, error) {
	dir := w.Path("kafka-data")
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o777)); err != nil {
		return nil, err
	}
	kafka, err := servers.StartKafka(servers.KafkaConfig{Dir: dir, Heap: heap, Properties: []string{
		"socket.send.buffer.bytes=-1", "socket.receive.buffer.bytes=-1", // the kernel sizes them, as it does Weir's
		"log.cleaner.dedupe.buffer.size=4194304", // the default would fill a small heap
		// A run's data must be gone before the next. At 0, Kafka's deleter would spin.
		"log.segment.delete.delay.ms=250", "log.initial.task.delay.ms=0",
	}})
	if err != nil {
		return nil, err
	}
	return &server{"Apache Kafka", kafka.Addr, kafka.Pid, kafka.Startup, kafka.Stop}, nil
}

// cpu reads the process's CPU-time clock, whose id is made as clock_getcpuclockid does.
func (s *server) cpu() time.Duration {
	var t unix.Timespec
	if err := unix.ClockGettime(int32(^s.pid<<3|2), &t); err != nil {
		panic(fmt.Sprint(s.name, " has ended: ", err))
	}
	return time.Duration(t.Nano())
}

func (s *server) peakMiB() int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid))
	kib, _ := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	return kib >> 10
}
