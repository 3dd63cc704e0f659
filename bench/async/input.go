package main

import (
	"bufio"
	"container/heap"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"time"
)

// call is a record of the input. Seq counts a key's records from 0, and Millis is how
// long the service is to take.
type call struct {
	Key    int `json:"key"`
	Seq    int `json:"seq"`
	Millis int `json:"ms"`
}

func (c call) line() string {
	return fmt.Sprintf(`{"key":%d,"seq":%d,"ms":%d}`+"\n", c.Key, c.Seq, c.Millis)
}

func (c call) takes() time.Duration { return time.Duration(c.Millis) * time.Millisecond }

// result is a record of the output.
type result struct {
	call
	Answer struct {
		Key, Seq int
		At       int64 // when the service answered, in Unix nanoseconds
	}
}

// makeCalls returns calls with random keys, always the same, which vary may change.
func makeCalls(count int, vary func(i int, c *call)) []call {
	random, calls, seqs := rand.New(rand.NewPCG(1, 0)), make([]call, count), make([]int, keys)
	for i := range calls {
		c := &calls[i]
		if c.Key, c.Millis = random.IntN(keys), int(latency.Milliseconds()); vary != nil {
			vary(i, c)
		}
		c.Seq = seqs[c.Key]
		seqs[c.Key]++
	}
	return calls
}

func writeCalls(path string, calls []call) error {
	var text []byte
	for _, c := range calls {
		text = append(text, c.line()...)
	}
	return os.WriteFile(path, text, 0o666)
}

// checkOutput wants each call once, with its own answer, and in its key's order.
func checkOutput(path string, calls []call) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }() // it was only read
	due, count := make([][]call, keys), 0
	for _, c := range calls {
		due[c.Key] = append(due[c.Key], c)
	}
	for lines := bufio.NewScanner(f); lines.Scan(); count++ {
		var r result
		if json.Unmarshal(lines.Bytes(), &r) != nil || r.Key < 0 || r.Key >= keys || len(due[r.Key]) == 0 || r.call != due[r.Key][0] ||
			r.Answer.Key != r.Key || r.Answer.Seq != r.Seq || r.Answer.At == 0 {
			return fmt.Errorf("%s:%d is wrong or out of order: %s", path, count+1, lines.Bytes())
		}
		due[r.Key] = due[r.Key][1:]
	}
	if count != len(calls) {
		return fmt.Errorf("%s has %d of %d records", path, count, len(calls))
	}
	return nil
}

// idealTime is what a scheduler takes that sees the whole input, costs nothing, and gives
// each free slot to the oldest call whose key is free. It cannot know which calls are slow.
func idealTime(calls []call) (now time.Duration) {
	var ready, running queue
	next, last := make([]int, len(calls)), make([]int, keys)
	for i, c := range calls {
		if c.Seq == 0 {
			heap.Push(&ready, item{int64(i), i})
		} else {
			next[last[c.Key]] = i
		}
		last[c.Key] = i
	}
	for len(ready)+len(running) > 0 {
		for len(ready) > 0 && len(running) < concurrency {
			i := heap.Pop(&ready).(item).call
			heap.Push(&running, item{int64(now + calls[i].takes()), i})
		}
		for now = time.Duration(running[0].rank); len(running) > 0 && running[0].rank == int64(now); {
			if i := next[heap.Pop(&running).(item).call]; i != 0 {
				heap.Push(&ready, item{int64(i), i})
			}
		}
	}
	return now
}

type item struct {
	rank int64
	call int
}

// queue is a heap with the least rank first.
type queue []item

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].rank < q[j].rank }
func (q queue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(x any)        { *q = append(*q, x.(item)) }

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
