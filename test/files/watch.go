// Package files tests rolled files with the weir command, and lets the tests of other
// stores do the same.
package files

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/weir/weir/test/rig"
)

// Order is what the tests read of a generated order.
type Order struct {
	ID     int64  `json:"order_id" parquet:"order_id,optional"`
	Status string `json:"status" parquet:"status,optional"`
}

// Decode returns the orders of a whole file, which is Parquet, or JSON that may be gzipped.
func Decode(name string, data []byte) (orders []Order, err error) {
	switch path.Ext(name) {
	case ".parquet":
		return parquet.Read[Order](bytes.NewReader(data), int64(len(data)))
	case ".gz":
		text, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		if data, err = io.ReadAll(text); err != nil {
			return nil, err
		}
	}
	for line := range bytes.Lines(data) {
		var o Order
		if err := json.Unmarshal(line, &o); err != nil || line[len(line)-1] != '\n' {
			return nil, errors.Join(errors.New("a line is not whole"), err)
		}
		orders = append(orders, o)
	}
	return orders, nil
}

// Store is where a pipeline writes.
type Store struct {
	// List returns the size of each file that a reader would see, by name.
	List func() (map[string]int64, error)
	Read func(name string) ([]byte, error)
}

// Folder returns the store of a local folder.
func Folder(dir string) Store {
	return Store{
		Read: func(name string) ([]byte, error) { return os.ReadFile(filepath.Join(dir, name)) },
		List: func() (map[string]int64, error) {
			sizes := map[string]int64{}
			names, err := filepath.Glob(filepath.Join(dir, "[^.]*", "*"))
			for _, name := range names {
				info, err := os.Stat(name)
				if err != nil {
					return nil, err
				}
				sizes[name[len(dir)+1:]] = info.Size()
			}
			return sizes, err
		},
	}
}

// watcher reads each file as soon as it appears, and never again.
type watcher struct {
	Store
	t testing.TB

	mu     sync.Mutex
	sizes  map[string]int64
	orders map[string][]Order
}

func (w *watcher) look() (files int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	sizes, err := w.List()
	for name, size := range sizes {
		if seen, known := w.sizes[name]; known {
			if seen != size {
				w.t.Errorf("%s had %d bytes, and now has %d", name, seen, size)
			}
			continue
		}
		data, err := w.Read(name)
		if err != nil {
			return len(w.sizes), err
		}
		w.sizes[name] = int64(len(data))
		if w.orders[name], err = Decode(name, data); err != nil {
			w.t.Errorf("%s was seen before it was whole: %v", name, err)
		}
	}
	return len(w.sizes), err
}

// Kill sends generated orders to a sink that partitions by status, through 30 kills
// and a disturbance. It checks that a reader of the store gets each once, in order.
func Kill(t *testing.T, sink string, store Store, disturb func()) (dir string) {
	const perRound = 2500
	dir = rig.Project(t, "source: {generate: {kind: orders, count: '${COUNT}', rate: 25000/s}}\ncheckpoint: {interval: 10ms}\nlimits: {memory: 8MiB}\nsink: "+sink)
	w := &watcher{Store: store, t: t, sizes: map[string]int64{}, orders: map[string][]Order{}}
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(50 * time.Millisecond):
				_, _ = w.look() // the store may be down
			}
		}
	})
	defer watching.Wait()
	defer close(done)
	look := func() int {
		files, err := w.look()
		if err != nil {
			t.Fatal(err)
		}
		return files
	}
	rounds := rig.Kills{Count: 30, Disturb: disturb, Written: look, Command: func(round int) *exec.Cmd {
		cmd := rig.Command(t, dir, "run", "p.yaml")
		cmd.Env = append(os.Environ(), fmt.Sprint("COUNT=", round*perRound))
		return cmd
	}}.Run(t)
	files := look()
	var ids []int64
	last := map[string]int64{}
	for _, name := range slices.Sorted(maps.Keys(w.orders)) {
		for _, o := range w.orders[name] {
			if before, ok := last[o.Status]; !strings.HasPrefix(name, "status="+o.Status+"/") || ok && o.ID <= before {
				t.Fatalf("%s has %+v, after %d", name, o, before)
			}
			ids, last[o.Status] = append(ids, o.ID), o.ID
		}
	}
	WantEachOnce(t, ids, rounds*perRound)
	if now, err := store.List(); err != nil || !maps.Equal(now, w.sizes) {
		t.Fatalf("%d files were seen, and %d are left: %v", files, len(now), err)
	}
	t.Logf("%d records in %d files", len(ids), files)
	return dir
}

// WantEachOnce checks that ids are count consecutive numbers.
func WantEachOnce(t testing.TB, ids []int64, count int) {
	t.Helper()
	slices.Sort(ids)
	if distinct := len(slices.Compact(slices.Clone(ids))); len(ids) != count || distinct != count || ids[count-1]-ids[0] != int64(count-1) {
		t.Fatalf("got %d records, %d of them distinct; want %d", len(ids), distinct, count)
	}
}
