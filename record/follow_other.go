//go:build !amd64 || purego

package record

var vectors = false

func follow(_ []gap, _ *Value, _ string, i int) (bytes, next int) { return 0, i }
