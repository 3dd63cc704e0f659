package state

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/engine/checkpoint"
)

func BenchmarkCachedKey(b *testing.B) {
	s := openShard(b, openStore(b, checkpoint.InMemory(), 0), 64<<20)
	var v View
	keys, hashes := make([][]byte, 1024), make([]uint64, 1024)
	for i := range keys {
		keys[i] = fmt.Append(nil, "user", i)
		hashes[i] = Hash(keys[i])
	}
	slot, value := Slot{Name: "count"}, []byte{1, 2}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		v.Begin(s, keys[i%1024], hashes[i%1024], 0)
		v.Value(slot)
		v.SetValue(slot, value)
		v.Apply()
	}
}

// BenchmarkNewKeys is what dedupe does, with commits beside it. Give it -benchtime=4000000x.
func BenchmarkNewKeys(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 2))
	for name, next := range map[string]func([]byte, int) []byte{
		"ascending": func(dst []byte, i int) []byte { return strconv.AppendInt(dst, 1e8+int64(i), 10) },
		"random": func(dst []byte, _ int) []byte {
			for range 3 {
				dst = strconv.AppendUint(dst, rng.Uint64()>>16|1<<47, 16)
			}
			return dst
		},
	} {
		b.Run(name, func(b *testing.B) {
			store := openStore(b, checkpoint.InDir(b.TempDir()), 64<<20)
			s, before := openShard(b, store, 64<<20), cpuTime(b)
			var v View
			var key []byte
			var commit sync.WaitGroup
			slot := Slot{Name: "seen", Expiry: time.Hour}
			for i := 0; b.Loop(); i++ {
				key = next(key[:0], i)
				v.Begin(s, key, Hash(key), int64(i))
				if _, seen := v.Value(slot); seen || v.Err() != nil {
					b.Fatal(seen, v.Err())
				}
				v.SetValue(slot, nil)
				if v.Apply(); i%4096 == 0 && s.Crowded() {
					commit.Wait()
					edits, committed := s.Freeze()
					commit.Go(func() {
						if err := store.Commit(nil, edits); err != nil {
							b.Error(err)
						}
						committed()
					})
				}
			}
			commit.Wait()
			b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N), "cpu-ns/op")
		})
	}
}

func cpuTime(b *testing.B) int64 {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}
