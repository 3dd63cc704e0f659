package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir/internal/disk"
	"github.com/weir/weir/internal/disk/crashfs"
)

func TestStoresMatchAMapAndRestoreLeavesThemOut(t *testing.T) {
	for name, open := range map[string]Opener{"directory": InDir("/state"), "memory": InMemory(), "temporary": Temporary()} {
		t.Run(name, func(t *testing.T) {
			a, model, rng := mustOpen(disk.With(t.Context(), crashfs.New()), t, open), map[string]string{}, rand.New(rand.NewPCG(1, 1))
			key := func() string { // some are equal in what a sortKey holds
				return strings.Repeat("\xff", 18*rng.IntN(2)) + fmt.Sprint(rng.IntN(30)) + strings.Repeat("\x00", rng.IntN(2))
			}
			changes := Changes{{Kind: Lane}: []byte("l"), {Kind: Sink}: []byte("s")}
			for round := range 60 {
				edits := []*Edits{{}, nil, {}}
				for i := range 60 {
					switch e, k, other := edits[i/30*2], key(), key(); rng.IntN(30) {
					case 0:
						e.DeleteRange([]byte(k), []byte(other))
						maps.DeleteFunc(model, func(m, _ string) bool { return k <= m && m < other })
					case 1, 2, 3, 4, 5:
						e.Delete([]byte(k))
						delete(model, k)
					default:
						model[k] = strings.Repeat(fmt.Sprint(round, i), rng.IntN(3))
						e.Set([]byte(k), []byte(model[k]))
					}
				}
				if err := a.Commit(changes, edits...); err != nil {
					t.Fatal(err)
				}
				for range 20 {
					from, to := key(), key()
					want, has := model[from]
					if got, ok, err := a.Get([]byte(">"), []byte(from)); err != nil || ok != has || string(got) != ">"+want {
						t.Fatalf("%q is %q, %v, %v; want %q", from, got, ok, err, want)
					}
					var got []string
					err := a.Scan([]byte(from), []byte(to), func(k, v []byte) bool {
						got = append(got, string(k))
						return string(v) == model[string(k)]
					})
					keys := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(k string) bool { return k < from || k >= to })
					if err != nil || !slices.Equal(got, keys) {
						t.Fatalf("from %q to %q are %q, %v; want %q", from, to, got, err, keys)
					}
				}
			}
			if got, err := a.Restore(); errors.Join(err, a.Close()) != nil || !maps.EqualFunc(got, changes, bytes.Equal) {
				t.Errorf("restored %q, %v", got, err)
			}
		})
	}
}

func TestTemporaryUsesAFolderOnlyFromTheFirstEditsUntilClose(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	a, edits := mustOpen(t.Context(), t, Temporary()), new(Edits)
	expect := func(want int, err error) {
		t.Helper()
		if files, _ := os.ReadDir(folder); err != nil || len(files) != want {
			t.Error(files, err)
		}
	}
	expect(0, a.Commit(Changes{{Kind: Sink}: {1}}, nil, edits))
	edits.Set([]byte("k"), nil)
	expect(1, a.Commit(nil, edits))
	expect(0, a.Close())
	if _, _, err := a.Get(nil, []byte("k")); err == nil {
		t.Error("a read after Close has no error")
	}
}

func TestReadersSeeWholeCommitsAndThenTheFullDisk(t *testing.T) {
	for room := int64(30); room < 90; room += 11 {
		files := crashfs.New()
		var writes atomic.Int64
		writes.Store(-1000)
		a := mustOpen(disk.With(t.Context(), files.Before(func(op errorfs.Op) error {
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileClose && writes.Add(1) > room {
				return syscall.ENOSPC
			}
			return nil
		})), t, InDir("/state"))
		writes.Store(0)
		var readers sync.WaitGroup
		readers.Go(func() {
			var err error
			for err == nil {
				var seen []byte
				err = a.Scan(nil, nil, func(_, value []byte) bool {
					seen = append(seen, value[0])
					return true
				})
				if err == nil && len(seen) > 0 && (len(seen) != 2 || seen[0] != seen[1]) {
					t.Errorf("a scan saw the commits %v", seen)
				}
			}
			if !errors.Is(err, syscall.ENOSPC) {
				t.Error(err)
			}
		})
		for n, err := byte(1), error(nil); err == nil; n++ {
			var edits Edits
			edits.Set([]byte("a"), bytes.Repeat([]byte{n}, 150_000))
			edits.Set([]byte("b"), []byte{n})
			err = a.Commit(Changes{{Kind: Sink}: {n}}, &edits)
		}
		readers.Wait()
		a = mustOpen(disk.With(t.Context(), files.Crash(50, rand.New(rand.NewPCG(uint64(room), 0)))), t, InDir("/state"))
		saved, restoreErr := a.Restore()
		b, ok, err := a.Get(nil, []byte("b"))
		if err = errors.Join(err, restoreErr, a.Close()); err != nil || !ok || !bytes.Equal(b, saved[Key{Kind: Sink}]) {
			t.Errorf("keyed state is of commit %v, and the rest is %v: %v", b, saved, err)
		}
	}
}

func TestRemovingARangeFreesItsSpaceAtOnce(t *testing.T) {
	folder, value := t.TempDir(), make([]byte, 64<<10)
	a, edits, removal := mustOpen(t.Context(), t, InDir(folder)), new(Edits), new(Edits)
	for i := range byte(50) {
		_, _ = rand.NewChaCha8([32]byte{i}).Read(value)
		edits.Set([]byte{i}, value)
	}
	removal.DeleteRange(nil, []byte{50})
	if err := errors.Join(a.Commit(nil, edits), a.(*dir).db.Flush(), a.Commit(Changes{{Kind: Sink}: {1}}, removal), a.Close()); err != nil {
		t.Fatal(err)
	}
	tables, _ := filepath.Glob(filepath.Join(folder, database, "*.sst"))
	for _, table := range tables {
		if info, err := os.Stat(table); err != nil || info.Size() > int64(len(value)) {
			t.Errorf("%s is left: %v", table, err)
		}
	}
	if saved := restore(t.Context(), t, InDir(folder)); len(saved) != 1 {
		t.Errorf("restored %v", saved)
	}
}

func TestDamagedKeyedStateIsAnErrorOfTheRead(t *testing.T) {
	folder := t.TempDir()
	a, edits := mustOpen(t.Context(), t, InDir(folder)), new(Edits)
	for i := range 3000 {
		edits.Set(fmt.Append(nil, i), fmt.Append(nil, i*i))
	}
	if err := errors.Join(a.Commit(nil, edits), a.(*dir).db.Flush(), a.Close()); err != nil {
		t.Fatal(err)
	}
	tables, _ := filepath.Glob(filepath.Join(folder, database, "*.sst"))
	data, err := os.ReadFile(tables[0])
	data[20] ^= 1
	if err = errors.Join(err, os.WriteFile(tables[0], data, 0o666)); err != nil {
		t.Fatal(err)
	}
	a = mustOpen(t.Context(), t, InDir(folder))
	if _, _, err := a.Get(nil, []byte("0")); err == nil || !strings.Contains(err.Error(), "checksum mismatch") {
		t.Errorf("got %v", err)
	}
	if err := a.Close(); err != nil {
		t.Error(err)
	}
}
