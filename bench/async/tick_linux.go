package main

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// sharpenTimers wakes the process often until it ends. An idle Go process waits in whole
// milliseconds, which would make the service slower than it claims.
func sharpenTimers() error {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK)
	if err != nil {
		return err
	}
	ticks, every := os.NewFile(uintptr(fd), "ticks"), unix.NsecToTimespec(int64(500*time.Microsecond))
	go func() {
		var count [8]byte
		for err := error(nil); err == nil; {
			_, err = ticks.Read(count[:])
		}
	}()
	return unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Interval: every, Value: every}, nil)
}
