package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/weir/weir/bench/internal/measure"
	"github.com/weir/weir/test/servers"
)

// server is a running broker, of one node or more. Its figures come from Linux, and are those of all together.
type server struct {
	name, addr string
	pids       []int
	startup    time.Duration
	stop       func()
}

// startWeir gives each node two of the addresses.
func startWeir(w measure.Workspace, addrs []string) (*server, error) {
	var peers []string
	for i := range *nodes {
		peers = append(peers, fmt.Sprint(i+1, "@", addrs[2*i+1]))
	}
	var commands []*exec.Cmd
	s, start, ready := &server{name: "Weir", addr: addrs[0]}, time.Now(), make(chan error, *nodes)
	s.stop = func() {
		for _, cmd := range commands {
			_ = cmd.Process.Signal(syscall.SIGTERM)
			_ = cmd.Wait()
		}
	}
	for i := range *nodes {
		cmd := exec.Command(w.Path("weir"), "serve", "--node-id", fmt.Sprint(i+1), "--data", fmt.Sprint(w.Path("weir-data"), "/", i+1), "--listen", addrs[2*i], "--http", ":0")
		if *nodes > 1 {
			cmd.Args = append(cmd.Args, "--peers", strings.Join(peers, ","))
		}
		said, err := cmd.StderrPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			s.stop()
			return nil, err
		}
		commands, s.pids = append(commands, cmd), append(s.pids, cmd.Process.Pid)
		go awaitReady(said, ready)
	}
	for range *nodes {
		if err := <-ready; err != nil {
			s.stop()
			return nil, err
		}
	}
	s.startup = time.Since(start)
	return s, nil
}

func awaitReady(said io.Reader, ready chan<- error) {
	outcome := errors.New("weir serve has ended")
	for lines := bufio.NewScanner(said); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "ready") {
			outcome = nil
			ready <- nil
		} else {
			fmt.Fprintln(os.Stderr, lines.Text())
		}
	}
	if outcome != nil {
		ready <- outcome
	}
}

func startKafka(w measure.Workspace, heap string) (*server, error) {
	dir := w.Path("kafka-data")
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o777)); err != nil {
		return nil, err
	}
	kafkas, err := servers.StartKafkaCluster(servers.KafkaConfig{Dir: dir, Heap: heap, Properties: []string{
		"socket.send.buffer.bytes=-1", "socket.receive.buffer.bytes=-1", // the kernel sizes them, as it does Weir's
		"log.cleaner.dedupe.buffer.size=4194304", // the default would fill a small heap
		// A run's data must be gone before the next. At 0, Kafka's deleter would spin.
		"log.segment.delete.delay.ms=250", "log.initial.task.delay.ms=0",
	}}, *nodes)
	if err != nil {
		return nil, err
	}
	s := &server{name: "Apache Kafka", addr: kafkas[0].Addr, stop: func() {
		for _, kafka := range kafkas {
			kafka.Stop()
		}
	}}
	for _, kafka := range kafkas {
		s.pids, s.startup = append(s.pids, kafka.Pid), max(s.startup, kafka.Startup)
	}
	return s, nil
}

func (s *server) cpu() (sum time.Duration) {
	for _, pid := range s.pids {
		used, err := measure.CPU(pid)
		if err != nil {
			panic(fmt.Sprint(s.name, " has ended: ", err))
		}
		sum += used
	}
	return sum
}

func (s *server) peakMiB() (sum int64) {
	for _, pid := range s.pids {
		bytes, err := measure.PeakRSS(pid)
		if err != nil {
			panic(fmt.Sprint(s.name, " has ended: ", err))
		}
		sum += bytes
	}
	return sum >> 20
}
