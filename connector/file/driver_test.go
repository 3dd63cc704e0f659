package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/format"
	"github.com/weir/weir/format/lines"
	"github.com/weir/weir/internal/stream"
)

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantError(t tester, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v; want one with %q", err, part)
		}
	}
}

func pack(t tester, compression, text string) string {
	t.Helper()
	data, err := stream.Compress(nil, []byte(text), compression)
	must(t, err)
	return string(data)
}

// byName is a format of lines that knows only some names.
type byName struct{ format.Format[string] }

func (f byName) NewSplitter(name string, state []byte) (format.Splitter[string], error) {
	if !slices.Contains([]string{".txt", ".log"}, filepath.Ext(name)) && name != "" {
		return nil, format.ErrUnknownName
	}
	return f.Format.NewSplitter(name, state)
}

// project is a folder, and a pipeline that commits after every batch.
type project[T any] struct {
	t      tester
	config SourceConfig
	format format.Format[T]
	env    connector.SourceEnv

	mu      sync.Mutex
	saved   map[string][]byte
	got     []string
	metas   []connector.Meta
	history []checkpoint
	log     bytes.Buffer
	added   []string
	err     error

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	queue   chan struct{} // closed when the last queued lane has ended
	active  map[string]bool
	forget  map[string]bool
}

type checkpoint struct {
	saved map[string][]byte
	count int
}

func newProject(t tester, dir string, config SourceConfig) *project[string] {
	return projectOf[string](t, dir, config, byName{lines.Text()})
}

func projectOf[T any](t tester, dir string, config SourceConfig, f format.Format[T]) *project[T] {
	config.Dir = dir
	return &project[T]{t: t, config: config, format: f, saved: map[string][]byte{}, env: connector.SourceEnv{BatchSize: 64}}
}

func (p *project[T]) path(name string) string { return filepath.Join(p.config.Dir, name) }

func (p *project[T]) write(name, text string) {
	must(p.t, os.MkdirAll(filepath.Dir(p.path(name)), 0o777))
	must(p.t, os.WriteFile(p.path(name), []byte(text), 0o666))
}

func (p *project[T]) append(name, text string) {
	file, err := os.OpenFile(p.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	must(p.t, err)
	_, err = file.WriteString(text)
	must(p.t, errors.Join(err, file.Close()))
}

func (p *project[T]) content(name string) string {
	data, err := os.ReadFile(p.path(name))
	must(p.t, err)
	return string(data)
}

func (p *project[T]) rename(from, to string) { must(p.t, os.Rename(p.path(from), p.path(to))) }
func (p *project[T]) remove(name string)     { must(p.t, os.Remove(p.path(name))) }

// Write takes the log.
func (p *project[T]) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(line)
}

func (p *project[T]) open() (connector.Reader[T], error) {
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.err, p.added, p.queue, p.active, p.forget = nil, nil, nil, map[string]bool{}, map[string]bool{}
	p.env.Saved, p.env.Log = maps.Clone(p.saved), slog.New(slog.NewTextHandler(p, nil))
	return Source(p.config, p.format).Open(p.ctx, p.env)
}

func (p *project[T]) launch(reader connector.Reader[T]) {
	p.running.Go(func() { p.fail(errors.Join(reader.Run(p.ctx, p), reader.Close())) })
}

func (p *project[T]) start() {
	p.t.Helper()
	reader, err := p.open()
	must(p.t, err)
	p.launch(reader)
}

func (p *project[T]) wait() error {
	p.running.Wait()
	p.cancel()
	return p.err
}

func (p *project[T]) stop() {
	p.t.Helper()
	p.cancel()
	must(p.t, p.wait())
}

func (p *project[T]) run() error {
	reader, err := p.open()
	if err == nil {
		p.launch(reader)
	}
	return errors.Join(err, p.wait())
}

// take returns what has been read since it was last called.
func (p *project[T]) take() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	got := p.got
	p.got = nil
	return got
}

func (p *project[T]) wantRun(records ...string) {
	p.t.Helper()
	must(p.t, p.run())
	if got := p.take(); !slices.Equal(got, records) {
		p.t.Fatalf("got %.200q; want %.200q", got, records)
	}
}

// wantWarnings checks that there was one warning for each text, and forgets them.
func (p *project[T]) wantWarnings(texts ...string) {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	got := slices.Collect(strings.Lines(p.log.String()))
	if p.log.Reset(); !slices.EqualFunc(got, texts, strings.Contains) {
		p.t.Fatalf("got warnings %q; want %q", got, texts)
	}
}

func (p *project[T]) wantSaved(ids ...string) {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if got := slices.Sorted(maps.Keys(p.saved)); !slices.Equal(got, ids) {
		p.t.Fatalf("saved lanes are %q; want %q", got, ids)
	}
}

func (p *project[T]) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil && !errors.Is(err, context.Canceled) {
		p.err = errors.Join(p.err, err)
		p.cancel()
	}
}

func (p *project[T]) Add(spec connector.LaneSpec[T]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.active[spec.ID] || p.forget[spec.ID] {
		p.err = fmt.Errorf("lane %s was added while active or forgotten", spec.ID)
	}
	p.active[spec.ID], p.added = true, append(p.added, spec.ID)
	if p.saved[spec.ID] == nil && spec.Start != nil {
		p.saved[spec.ID] = spec.Start
	}
	position, before, done := p.saved[spec.ID], p.queue, make(chan struct{})
	if spec.Queued {
		p.queue = done
	}
	p.running.Go(func() {
		defer close(done)
		if spec.Queued && before != nil {
			<-before
		}
		lane, err := spec.Open(p.ctx, position)
		if p.fail(err); err == nil {
			p.fail(errors.Join(p.drive(spec.ID, lane), lane.Close()))
		}
	})
}

func (p *project[T]) drive(id string, lane connector.Lane[T]) error {
	for p.ctx.Err() == nil {
		batch, err := lane.Poll(p.ctx)
		switch {
		case errors.Is(err, io.EOF):
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.active, id)
			return nil
		case err == nil && batch.Records == nil && batch.Position == nil:
			err = lane.Wait(p.ctx)
		case err == nil:
			p.commit(id, batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *project[T]) commit(id string, batch connector.Batch[T]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for batch.Records != nil {
		v, err := batch.Records.Next()
		if errors.Is(err, io.EOF) {
			batch.Records.Close()
			break
		}
		text := fmt.Sprint(v)
		if err != nil {
			text = "bad: " + string(batch.Records.Raw())
		}
		p.got, p.metas = append(p.got, text), append(p.metas, batch.Records.Meta())
	}
	if batch.Position != nil {
		p.saved[id] = batch.Position
	}
	if len(p.saved) < 50 {
		p.history = append(p.history, checkpoint{maps.Clone(p.saved), len(p.got)})
	}
}

func (p *project[T]) Listed() {}

func (p *project[T]) Revoke(context.Context, string) error { return errors.ErrUnsupported }

func (p *project[T]) Forget(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.active[id] {
		p.err = fmt.Errorf("lane %s was forgotten while active", id)
	}
	p.forget[id] = true
	delete(p.saved, id)
}
