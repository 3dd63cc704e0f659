package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/drain"
	"github.com/weir/weir/internal/kafka"
)

type produceFlags struct {
	brokers     *brokerFlags
	key         []byte
	keyField    string
	headers     []kgo.RecordHeader
	partition   *int64
	compression kgo.CompressionCodec
}

func produceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "produce TOPIC",
		Short: "Write each line of standard input to a topic, on any Kafka",
		Long: "Write each line of standard input to a topic, on any Kafka.\n\n" +
			"It exits with 0 only when every line that it read is acknowledged. A key lands where the Java client puts it.",
		Example: "  weir produce orders --key-field customer.id < orders.ndjson",
		Args:    oneTopic,
	}
	f, flags := produceFlags{brokers: addBrokerFlags(cmd)}, cmd.Flags()
	var headers pairs
	key := flags.String("key", "", "give every record this `KEY`")
	flags.StringVar(&f.keyField, "key-field", "", "take each record's key from this JSON `FIELD`, such as id or customer.id")
	flags.Var(&headers, "header", "a header for every record; may be repeated")
	f.partition = addNumberFlag(cmd, "partition", 0, math.MaxInt32, "write to this partition, whatever the key")
	compression := flags.String("compression", "snappy", "compress with `CODEC`: none, gzip, snappy, lz4 or zstd")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var known bool
		f.compression, known = map[string]kgo.CompressionCodec{
			"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
			"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
		}[*compression]
		switch {
		case !known:
			return usage(cmd, "--compression must be none, gzip, snappy, lz4 or zstd")
		case flags.Changed("key") && f.keyField != "":
			return usage(cmd, "give --key or --key-field, not both")
		case flags.Changed("key"):
			f.key = []byte(*key)
		}
		for _, header := range headers {
			f.headers = append(f.headers, kgo.RecordHeader{Key: header[0], Value: []byte(header[1])})
		}
		return f.brokers.stream(func(ctx context.Context, admin *kgo.Client) error { return f.produce(ctx, admin, args[0]) })
	}
	return cmd
}

func (f produceFlags) produce(ctx context.Context, admin *kgo.Client, name string) error {
	topic, err := kafka.EnsureTopic(ctx, admin, name)
	if err == nil && *f.partition >= 0 {
		err = topic.Has(*f.partition)
	}
	if err != nil {
		return err
	}
	out, rules := newTerminal(), kafka.FindRules(ctx, admin, name)
	options := []kgo.Opt{
		kgo.DefaultProduceTopic(name), kgo.ProducerBatchMaxBytes(rules.BatchLimit), kgo.ProducerBatchCompression(f.compression),
		kgo.MaxBufferedBytes(max(32<<20, int(rules.BatchLimit))), kgo.WithHooks(new(kafka.Outages).Tell(out.warn)),
		kgo.RecordDeliveryTimeout(brokerPatience), kgo.AllowIdempotentProduceCancellation(),
	}
	if *f.partition >= 0 {
		options = append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	}
	client, err := f.brokers.Connect(ctx, options...)
	if err != nil {
		return err
	}
	defer client.Close()

	interrupted, stop := untilInterrupt(ctx)
	defer stop()
	reading, stopReading := context.WithCancel(interrupted)
	defer stopReading()
	var sent, acknowledged atomic.Int64
	var refused atomic.Pointer[error]
	err = eachLine(reading, rules.Room(), func(n int, line []byte) error {
		if f.keyField != "" && len(bytes.TrimSpace(line)) == 0 {
			return nil
		}
		r := &kgo.Record{Key: f.key, Value: bytes.Clone(line), Headers: f.headers, Partition: int32(*f.partition)}
		if f.keyField != "" {
			var err error
			if r.Key, err = keyIn(line, f.keyField); err != nil {
				return err
			}
		}
		switch size := kafka.Size(r); {
		case refused.Load() != nil:
			return errEnough
		case rules.NeedsKey && r.Key == nil:
			return fmt.Errorf("the record has no key, and topic %q is compacted; give --key, or a --key-field that is not null", name)
		case size > rules.Room():
			return fmt.Errorf("with its key and headers the record has %d bytes, and %d fit; raise the topic's max.message.bytes", size, rules.Room())
		}
		sent.Add(1)
		client.Produce(ctx, r, func(_ *kgo.Record, err error) {
			if err == nil {
				acknowledged.Add(1)
			} else if refused.CompareAndSwap(nil, new(fmt.Errorf("standard input:%d: %w", n, kafka.Refusal("topic", name, err, "")))) {
				stopReading()
			}
		})
		return nil
	})
	err = cmp.Or(err, client.Flush(ctx))
	if first := refused.Load(); first != nil {
		return fmt.Errorf("%w\n%d of the %s sent were acknowledged", *first, acknowledged.Load(), counted(sent.Load(), "record"))
	}
	out.say(fmt.Sprintf("wrote %s to %s", counted(acknowledged.Load(), "record"), name))
	return err
}

var errEnough = errors.New("stopped reading")

// eachLine calls use with each line of standard input, without its line ending,
// until the input ends, or ctx is done and all that was read is used. A line is
// only valid during the call.
func eachLine(ctx context.Context, longest int, use func(n int, line []byte) error) error {
	lines := bufio.NewReaderSize(drain.Reader(os.Stdin, ctx.Done()), longest+len("\r\n"))
	for n := 1; ; n++ {
		line, err := lines.ReadSlice('\n')
		ended := errors.Is(err, io.EOF) || errors.Is(err, drain.ErrDrained)
		switch {
		case ended && len(line) == 0:
			return nil
		case ended && ctx.Err() != nil: // the same signal may have cut off the pipe's writer
			err = fmt.Errorf("stopped before the end of this line came; %s of it went unwritten", counted(len(line), "byte"))
		case errors.Is(err, bufio.ErrBufferFull):
			err = fmt.Errorf("the line is longer than %d bytes; raise the topic's max.message.bytes", longest)
		case n == 1 && (bytes.HasPrefix(line, []byte("\xff\xfe")) || bytes.HasPrefix(line, []byte("\xfe\xff"))):
			err = errors.New("the input is UTF-16; convert it to UTF-8")
		case err == nil, errors.Is(err, io.EOF):
			if n == 1 {
				line = bytes.TrimPrefix(line, []byte("\ufeff"))
			}
			err = use(n, bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")))
		}
		if err != nil {
			return fmt.Errorf("standard input:%d: %w", n, err)
		}
	}
}

// keyIn returns a field of a JSON object as a key: text without its quotes, nil
// for null, and anything else as it is written.
func keyIn(object []byte, path string) ([]byte, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(object, &fields); errors.As(err, new(*json.SyntaxError)) {
		return nil, fmt.Errorf("--key-field needs JSON: %w", err)
	}
	value, ok := fields[path]
	if outer, inner, nested := strings.Cut(path, "."); !ok && nested && fields[outer] != nil {
		return keyIn(fields[outer], inner)
	}
	switch {
	case !ok:
		return nil, fmt.Errorf("there is no field %q to take the key from", path)
	case value[0] == 'n':
		return nil, nil
	case value[0] == '"':
		var text string
		err := json.Unmarshal(value, &text)
		return []byte(text), err
	}
	return value, nil
}
