package format

import "context"

// Messages reads and writes values that come one at a time, as in Kafka. It is
// safe for concurrent use; the functions that it returns serve one goroutine, and
// ctx bounds the calls that they make to a schema registry.
//
// Their errors are bad records, unless connector.Transient or connector.Fatal
// marks them. If the first value decides how the others are written, a format says
// so with a method Learns() bool.
type Messages[T any] interface {
	// NewUnmarshaler returns a function that decodes a message. It does not change
	// data. A dynamic record may borrow data, and other memory until the next call;
	// a value of any other type is safe to keep.
	NewUnmarshaler(ctx context.Context) func(data []byte) (T, error)
	// NewMarshaler returns a function that appends a message to dst, or returns dst
	// as it was and an error. subject is where a registry keeps the schema, as in
	// "orders-value".
	NewMarshaler(ctx context.Context, subject string) func(dst []byte, v T) ([]byte, error)
}

// Codec is a format for both files and messages.
type Codec[T any] interface {
	Format[T]
	Messages[T]
}
