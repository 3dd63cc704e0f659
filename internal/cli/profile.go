package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime/pprof"
)

// profiled runs f. If WEIR_CPU_PROFILES names a folder, it leaves a new profile of that there.
func profiled(f func() error) error {
	dir := os.Getenv("WEIR_CPU_PROFILES")
	if dir == "" {
		return f()
	}
	file, err := os.CreateTemp(dir, "weir-*.pprof")
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		return fmt.Errorf("WEIR_CPU_PROFILES must name a folder that can be written to: %w", err)
	}
	err = f()
	pprof.StopCPUProfile()
	return errors.Join(err, file.Close())
}
