package avro

import (
	"reflect"
	"unsafe"
)

// chunk hands out zero values of a type, which share an allocation.
type chunk struct {
	of         reflect.Type // a slice of them
	size       uintptr
	first      unsafe.Pointer
	used, room int
}

// chunkSize is small enough that keeping one value pins little.
const chunkSize = 8 << 10

func newChunk(of reflect.Type) chunk { return chunk{of: reflect.SliceOf(of), size: of.Size()} }

func (c *chunk) take(n int) unsafe.Pointer {
	if c.used+n > c.room {
		return c.renew(n)
	}
	c.used += n
	return unsafe.Add(c.first, uintptr(c.used-n)*c.size)
}

func (c *chunk) renew(n int) unsafe.Pointer {
	room := chunkSize / int(max(c.size, 1))
	if n > room/4 {
		return reflect.MakeSlice(c.of, n, n).UnsafePointer()
	}
	c.first, c.used, c.room = reflect.MakeSlice(c.of, room, room).UnsafePointer(), n, room
	return c.first
}

// grow returns a copy of s with room for n more.
func (c *chunk) grow(s sliceHeader, n int) sliceHeader {
	larger := reflect.MakeSlice(c.of, s.length, 2*s.length+n)
	reflect.Copy(larger, reflect.SliceAt(c.of.Elem(), s.first, s.length))
	return sliceHeader{larger.UnsafePointer(), s.length, larger.Cap()}
}
