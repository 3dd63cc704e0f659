package rig

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// Await polls until done is true, and fails the test after a minute.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for giveUp, tick := time.Now().Add(time.Minute), time.Tick(10*time.Millisecond); !done(); <-tick {
		if time.Now().After(giveUp) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Process is weir in the background. The end of the test kills it.
type Process struct {
	*exec.Cmd
	t     testing.TB
	ended chan struct{}

	mu   sync.Mutex
	said strings.Builder
}

// Start runs weir in dir.
func Start(t testing.TB, dir string, args ...string) *Process {
	t.Helper()
	p := &Process{Cmd: Command(t, dir, args...), t: t, ended: make(chan struct{})}
	p.Stdout, p.Stderr = p, p
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.Wait() // Exits looks at how
		close(p.ended)
	}()
	t.Cleanup(func() {
		if <-p.ended; t.Failed() {
			t.Logf("weir %v ended with %v, and said:\n%.5000s", args, p.ProcessState, p.Said())
		}
	})
	return p
}

func (p *Process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.said.Write(b)
}

// Said returns all that p has printed so far.
func (p *Process) Said() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.said.String()
}

// Says waits until p has printed a match of pattern, and returns that.
func (p *Process) Says(pattern string) (match string) {
	p.t.Helper()
	expression := regexp.MustCompile(pattern)
	Await(p.t, pattern, func() bool {
		match = expression.FindString(p.Said())
		return match != ""
	})
	return match
}

// Send sends a signal, and returns p.
func (p *Process) Send(signal os.Signal) *Process {
	p.t.Helper()
	if err := p.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
	return p
}

// Exits waits for the end, and checks the exit code, which is -1 after a kill.
func (p *Process) Exits(code int) {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(time.Minute):
		p.t.Fatal("weir does not end")
	}
	if got := p.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("exit code %d, and not %d", got, code)
	}
}
