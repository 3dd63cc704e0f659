//go:build !linux

package file

import "os"

func born(*os.File) int64 { return 0 }
