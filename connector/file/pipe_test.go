package file

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format/lines"
	"github.com/weir/weir/internal/stream"
)

// replace puts one end of a new pipe in the place of standard input or output,
// and returns the other.
func replace(t *testing.T, standard **os.File) *os.File {
	near, far, err := os.Pipe()
	must(t, err)
	if standard == &os.Stdout {
		near, far = far, near
	}
	old := *standard
	*standard = near
	t.Cleanup(func() {
		*standard = old
		_, _ = near.Close(), far.Close()
	})
	return far
}

func TestStandardInput(t *testing.T) {
	for _, compression := range []string{stream.None, stream.Zstd} {
		far := replace(t, &os.Stdin)
		_, err := far.WriteString(pack(t, compression, "\ufeffa\nb"))
		must(t, errors.Join(err, far.Close()))
		p := newProject(t, t.TempDir(), SourceConfig{Path: "-"})
		p.wantRun("a", "b")
		if p.wantSaved(); Source(p.config, p.format).Info().Replayable || p.metas[1].Position() != "stdin:2" {
			t.Errorf("replayable, or at %+v", p.metas[1])
		}
	}
	far := replace(t, &os.Stdin)
	_, err := far.WriteString("a\x00b\x00c\x00d\x00")
	must(t, err)
	if err := newProject(t, t.TempDir(), SourceConfig{Path: "-"}).run(); err == nil || !strings.HasPrefix(err.Error(), "stdin: this looks like UTF-16") {
		t.Errorf("got %v", err)
	}
}

func TestFIFOFromSinkToSource(t *testing.T) {
	p := newProject(t, t.TempDir(), SourceConfig{Path: "fifo"})
	must(t, syscall.Mkfifo(p.path("fifo"), 0o600))
	sink := Sink(SinkConfig{Path: p.path("fifo"), Compression: stream.Gzip}, lines.Text())
	if info := sink.Info(); !info.Ephemeral || info.ExactlyOnce || Source(p.config, p.format).Info().Replayable {
		t.Errorf("info: %+v", info)
	}
	stopped, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := sink.Open(stopped, connector.SinkEnv{}); !errors.Is(err, context.Canceled) {
		t.Errorf("without a reader: %v", err)
	}
	p.start()
	w, err := sink.Open(t.Context(), connector.SinkEnv{})
	must(t, err)
	must(t, errors.Join(put(t.Context(), w, "a", "b"), w.Close(), p.wait()))
	if !slices.Equal(p.got, []string{"a", "b"}) {
		t.Errorf("got %q", p.got)
	}
}

func TestPipeBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := io.Pipe()
		lane, err := newPipeLane(lines.Text(), stream.Options{BatchSize: 100}, func() (io.ReadCloser, error) { return near, nil }, nil)
		must(t, err)
		var sizes []int
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			for ctx.Err() == nil {
				if batch, _ := lane.Poll(ctx); batch.Size > 0 {
					sizes = append(sizes, batch.Size)
				} else {
					_ = lane.Wait(ctx)
				}
			}
			_ = lane.Close()
		}()
		defer cancel()
		send := func(text string, times int, gap time.Duration, want ...int) {
			t.Helper()
			for range times {
				_, err := io.WriteString(far, text)
				must(t, err)
				advance(gap)
			}
			if !slices.Equal(sizes, want) {
				t.Fatalf("batches of %v bytes; want %v", sizes, want)
			}
			sizes = nil
		}
		send("a\n", 2, linger, 2, 2)
		send("half", 1, time.Hour)
		send("\n", 1, linger, 5)
		send("123456789\n", 205, time.Millisecond, slices.Repeat([]int{100}, 20)...)
		send("", 1, linger, 50)
		send("a\n", 5, linger/5, 10)
	})
}

func TestStandardOutput(t *testing.T) {
	far := replace(t, &os.Stdout)
	w, err := Sink(SinkConfig{Path: "-"}, lines.Text()).Open(t.Context(), connector.SinkEnv{})
	must(t, err)
	must(t, put(t.Context(), w, "a", "b"))
	got := make([]byte, 4)
	if _, err := io.ReadFull(far, got); err != nil || string(got) != "a\nb\n" {
		t.Errorf("got %q, %v", got, err)
	}
	must(t, far.Close())
	if err := put(t.Context(), w, "c"); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("got %v", err)
	}
	must(t, w.Close())
}

func TestEmptyCompressedStandardOutputIsValid(t *testing.T) {
	far := replace(t, &os.Stdout)
	w, err := Sink(SinkConfig{Path: "-", Compression: stream.Gzip}, lines.Text()).Open(t.Context(), connector.SinkEnv{})
	must(t, err)
	state, err := w.Prepare(t.Context(), true)
	must(t, errors.Join(err, w.Finish(t.Context(), state), w.Close(), os.Stdout.Close()))
	if got, err := io.ReadAll(far); err != nil || string(got) != pack(t, stream.Gzip, "") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestBlockedWriteHangsNothing(t *testing.T) {
	far := replace(t, &os.Stdout)
	w, err := Sink(SinkConfig{Path: "-"}, lines.Text()).Open(t.Context(), connector.SinkEnv{})
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = far.Read(make([]byte, 1))
		cancel()
	}()
	if err := put(ctx, w, strings.Repeat("x", 4<<20)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	must(t, w.Close())
}

func TestDeviceIsEphemeral(t *testing.T) {
	sink := Sink(SinkConfig{Path: os.DevNull, Dir: filepath.Dir(t.TempDir())}, lines.Text())
	w, err := sink.Open(t.Context(), connector.SinkEnv{})
	must(t, err)
	must(t, errors.Join(put(t.Context(), w, "a"), w.Close()))
	if info := sink.Info(); !info.Ephemeral || info.ExactlyOnce || info.Path != "" {
		t.Errorf("info: %+v", info)
	}
}
