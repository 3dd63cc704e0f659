package test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/brokertest"
	"github.com/weir/weir/test/rig"
)

func (s logShell) latest() {
	s.exits(0, "produce @", "old\n", "")
	s.prints("consume @ --group @ --from latest --until-end", "")
	s.exits(0, "produce @", "new\n", "")
	s.prints("consume @ --group @ --from latest --until-end", "new\n")
}

func (s logShell) growth() {
	s.exits(0, "produce @", "a\n", "")
	consumer := rig.Command(s, "", s.args("consume @ --count 2")...)
	stdout, err := consumer.StdoutPipe()
	must(s, err)
	must(s, consumer.Start())
	defer time.AfterFunc(time.Minute, func() { _ = consumer.Process.Kill() }).Stop()
	lines := bufio.NewReader(stdout)
	first, _ := lines.ReadString('\n')
	s.exits(0, "topic alter @ --partitions 2", "", "")
	s.comesTo("topic describe @ --json", `"partition":1,"leader":1`)
	s.exits(0, "produce @ --partition 1", "b\n", "")
	if second, _ := lines.ReadString('\n'); first+second != "a\nb\n" {
		s.Errorf("got %q and %q", first, second)
	}
	must(s, consumer.Wait())
}

// Each line is either in the topic or still in the pipe.
func (s logShell) interrupted() {
	const line = "0123456789\n"
	s.create("")
	r, w, err := os.Pipe()
	must(s, err)
	producer := rig.Command(s, "", s.args("produce @")...)
	producer.Stdin = r
	must(s, producer.Start())
	const chunks, each = 200, 1000
	go func() {
		for n := range chunks {
			if n == chunks/4 { // more than a pipe holds, so it is reading
				_ = producer.Process.Signal(os.Interrupt)
			}
			_, _ = w.WriteString(strings.Repeat(line, each)) // the count shows a failure
		}
		_ = w.Close()
	}()
	must(s, producer.Wait())
	rest, err := io.ReadAll(r)
	must(s, err)
	must(s, r.Close())
	if len(rest)%len(line) != 0 {
		s.Errorf("it left part of a line: %.30q", rest)
	}
	s.exits(0, "topic describe @ --json", "", fmt.Sprintf(`"end":%d}`, chunks*each-len(rest)/len(line)))
}

func TestLogCommandsWaitForABrokerThatIsStarting(t *testing.T) {
	broker := brokertest.Start(t)
	broker.Stop()
	s := logShell{t, broker.Addr, "early"}
	var said bytes.Buffer
	producer := rig.Command(s, "", s.args("produce @")...)
	producer.Stdin, producer.Stderr = strings.NewReader("a\n"), &said
	must(t, producer.Start())
	exited := make(chan error, 1)
	go func() { exited <- producer.Wait() }()
	select {
	case err := <-exited:
		t.Fatalf("it gave up: %v: %s", err, &said)
	case <-time.After(500 * time.Millisecond): // the outage
	}
	broker.Restart()
	must(t, <-exited)
	s.prints("consume @ --until-end", "a\n")
}
