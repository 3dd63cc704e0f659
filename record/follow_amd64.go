//go:build !purego

package record

import "golang.org/x/sys/cpu"

var vectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

// follow does what [Parser.object] does, with vector instructions, for one or more gaps from s[i] on. It stops
// before a gap that does not match, or whose value is neither plain ASCII text nor a number of up to 16 digits
// without an exponent. It returns the size in memory of the gaps that it has passed, and the index after their values.
//
// Assembly has no write barriers, so it leaves each value's pointer alone and notes that index in the gap.
// It reads past the end of s, but not past the end of that page of memory, and no result depends on those bytes.
//
//go:noescape
func follow(gaps []gap, values *Value, s string, i int) (bytes, next int)
