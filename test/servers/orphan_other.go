//go:build !linux

package servers

import (
	"os/exec"
	"syscall"
)

func dieWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = new(syscall.SysProcAttr) }
