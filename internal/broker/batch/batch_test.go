package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var sample = []Record{
	{Offset: 0, Timestamp: 50, Key: []byte("a"), Value: bytes.Repeat([]byte("v"), 300)},
	{Offset: 1, Timestamp: 90, Key: []byte{}, Headers: []Header{{[]byte("h"), nil}, {[]byte{}, []byte{}}}},
	{Offset: 2, Timestamp: 10, Value: []byte{}},
}

func valid() Batch {
	return Build(Producer{ID: 7, Epoch: 2, Sequence: 40, Transactional: true}, sample)
}

func with(c Compression, data []byte) Batch {
	b := slices.Concat(valid()[:HeaderSize], data)
	b[attributesAt+1] |= byte(c)
	return b.seal()
}

// everyCodec returns the sample in each codec, and in the Java client's snappy.
func everyCodec(t testing.TB) (all []Batch) {
	for c := None; c <= Zstd; c++ {
		b, err := valid().Compress(c)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, b)
	}
	framed := append(slices.Clone(xerial), 0, 0, 0, 1, 0, 0, 0, 1)
	for part := range slices.Chunk(valid()[HeaderSize:], 100) {
		block := snappy.Encode(nil, part)
		framed = append(be.AppendUint32(framed, uint32(len(block))), block...)
	}
	return append(all, with(Snappy, framed))
}

func wantRecords(t *testing.T, b Batch, want ...Record) {
	t.Helper()
	err := b.Each(func(r Record) error {
		if len(r.Headers) == 0 {
			r.Headers = nil
		}
		if len(want) == 0 || !reflect.DeepEqual(r, want[0]) {
			t.Fatalf("codec %d: got %+v, want the first of %+v", b.Compression(), r, want)
		}
		want = want[1:]
		return nil
	})
	if err != nil || len(want) > 0 || !b.Intact() {
		t.Fatalf("codec %d: %d records are missing: %v", b.Compression(), len(want), err)
	}
}

func TestRecordsSurviveEveryCodecAndFilter(t *testing.T) {
	for _, b := range everyCodec(t) {
		if _, err := Check(b, false); err != nil {
			t.Fatal(err)
		}
		wantRecords(t, b, sample...)
		some, err := b.Filter(func(r Record) bool { return r.Offset == 0 })
		if err != nil || some.LastOffset() != 2 || some.MaxTimestamp() != 50 || some.Compression() != b.Compression() {
			t.Fatalf("filtered to %x: %v", some, err)
		}
		wantRecords(t, some, sample[0])
		wantRecords(t, b.Emptied())
	}
}

func TestAnotherLibraryReadsWhatIsBuilt(t *testing.T) {
	b := Marker(7, 2, true, 9, 1234)
	b.Place(100, 3)
	var k kmsg.RecordBatch
	var r kmsg.Record
	var key kmsg.ControlRecordKey
	var value kmsg.EndTxnMarker
	if err := errors.Join(k.ReadFrom(b), r.ReadFrom(k.Records), key.ReadFrom(r.Key), value.ReadFrom(r.Value)); err != nil {
		t.Fatal(err)
	}
	got := []int64{k.FirstOffset, int64(k.PartitionLeaderEpoch), int64(k.Attributes), k.MaxTimestamp, k.ProducerID, int64(k.ProducerEpoch), int64(k.FirstSequence), int64(value.CoordinatorEpoch)}
	if !slices.Equal(got, []int64{100, 3, 0x30, 1234, 7, 2, -1, 9}) || key.Type != kmsg.ControlRecordKeyTypeCommit {
		t.Fatalf("got %v, %v", got, key)
	}
	if !b.Commits() || b.CoordinatorEpoch() != 9 || Marker(7, 2, false, 9, 0).Commits() {
		t.Fatal("a marker does not read back")
	}
}

func TestCheckRefuses(t *testing.T) {
	set := func(at int, value ...byte) Batch {
		b := valid()
		copy(b[at:], value)
		return b.seal()
	}
	flipped := valid()
	flipped[100] ^= 1
	huge := valid()
	be.PutUint32(huge[lengthAt:], 1<<32-1)
	bomb, err := with(None, make([]byte, maxDecompressed+1)).Compress(Zstd)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		b    Batch
		want error
	}{
		"nothing":          {nil, kerr.InvalidRecord},
		"half a batch":     {valid()[:70], kerr.InvalidRecord},
		"two batches":      {append(valid(), valid()...), kerr.InvalidRecord},
		"4 GiB":            {huge, kerr.CorruptMessage},
		"wrong CRC":        {flipped, kerr.CorruptMessage},
		"old format":       {set(magicAt, 1), kerr.InvalidRecord},
		"base offset":      {set(7, 1), kerr.InvalidRecord},
		"count":            {set(countAt+3, 2), kerr.InvalidRecord},
		"offset delta":     {set(HeaderSize+4, 2), kerr.InvalidRecord},
		"missing record":   {with(None, nil), kerr.InvalidRecord},
		"trailing bytes":   {append(valid(), 0).seal(), kerr.InvalidRecord},
		"control":          {set(attributesAt+1, controlBit), kerr.InvalidRecord},
		"append time":      {set(attributesAt+1, logAppendTimeBit), kerr.InvalidTimestamp},
		"no sequence":      {set(baseSequenceAt, 0xff), kerr.InvalidRecord},
		"no producer":      {set(producerIDAt, 0xff), kerr.InvalidRecord},
		"unknown codec":    {with(5, nil), kerr.UnsupportedCompressionType},
		"not gzip":         {with(Gzip, []byte("plain")), kerr.InvalidRecord},
		"snappy too large": {with(Snappy, binary.AppendUvarint(nil, 1<<30)), kerr.MessageTooLarge},
		"zstd too large":   {bomb, kerr.MessageTooLarge},
	} {
		if _, err := Check(c.b, false); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	if _, err := Check(valid(), true); !errors.Is(err, kerr.InvalidRecord) {
		t.Errorf("a null key: got %v", err)
	}
}

func TestCheckFixesTheLargestTimestampWithoutAllocating(t *testing.T) {
	b := valid()
	allocations := testing.AllocsPerRun(10, func() {
		be.PutUint64(b[maxTimestampAt:], 1<<64-1)
		if _, err := Check(b.seal(), false); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 || !bytes.Equal(b, valid()) {
		t.Fatalf("%v allocations, and the timestamp is %d", allocations, b.MaxTimestamp())
	}
}

func FuzzCheck(f *testing.F) {
	for _, b := range everyCodec(f) {
		f.Add([]byte(b))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		data = slices.Clone(data)
		b, err := Check(data, false)
		if err != nil && len(data) >= HeaderSize {
			b, err = Check(Batch(data).seal(), false) // The CRC would hide the records from the fuzzer.
		}
		if _, coded := errors.AsType[*kerr.Error](err); coded {
			return
		}
		n := int32(0)
		if err := errors.Join(err, b.Each(func(Record) error { n++; return nil })); err != nil || n != b.Count() || !b.Intact() {
			t.Fatalf("an accepted batch has %d of %d records: %v", n, b.Count(), err)
		}
	})
}

func BenchmarkCheck(b *testing.B) {
	data := Build(NoProducer, slices.Repeat([]Record{{Value: make([]byte, 100)}}, 500))
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		if _, err := Check(data, false); err != nil {
			b.Fatal(err)
		}
	}
}
