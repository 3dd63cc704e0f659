package servers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/weir/weir/internal/port"
)

// process is a server that can be killed, and started again as it was.
type process struct {
	name    string
	log     string           // the file for its output
	command func() *exec.Cmd // makes each start's command
	ready   func(context.Context) error
	// quit, if set, takes the place of SIGKILL, for a server whose children would outlive that.
	quit os.Signal

	cmd    *exec.Cmd
	exited chan struct{}
}

// start returns once ready has returned nil.
func (p *process) start() error {
	output, err := os.OpenFile(p.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	cmd, exited := p.command(), make(chan struct{})
	cmd.Stdout, cmd.Stderr = output, output
	err = cmd.Start()
	_ = output.Close() // the server has its own descriptor
	if err != nil {
		return err
	}
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // it ends by being killed
		close(exited)
	}()
	if err := p.await(); err != nil {
		p.Stop()
		said, _ := os.ReadFile(p.log)
		return fmt.Errorf("starting %s: %w\n%s", p.name, err, said)
	}
	return nil
}

func (p *process) await() error {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	for {
		err := p.ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Stop kills the server and waits for its end.
func (p *process) Stop() {
	_ = p.cmd.Process.Signal(cmp.Or(p.quit, os.Kill)) // it may have ended already
	<-p.exited
}

// Restart kills the server, if it runs, and starts it on the same data and ports.
func (p *process) Restart() error {
	p.Stop()
	return p.start()
}

func freeAddrs(n int) ([]string, error) {
	var addrs []string
	for len(addrs) < n {
		addr, err := port.Free()
		if err != nil {
			return nil, err
		}
		if !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs, nil
}
