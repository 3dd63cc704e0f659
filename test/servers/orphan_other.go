//go:build !linux

package servers

import "os/exec"

func dieWithParent(*exec.Cmd) {}
