package engine

import (
	"sync/atomic"
	"time"
)

// If no worker finishes a batch for patience, lanes that have none at work get a
// spare, so that a step that hangs for one lane does not stop the others.
const (
	patience = 100 * time.Millisecond
	spares   = 64
)

// pool is a run's workers.
type pool struct {
	jobs     chan *job // unbuffered, so that lanes take turns
	spares   chan *Worker
	finished atomic.Int64
}

func (r *Run) startWorkers() {
	for range spares {
		r.pool.spares <- &Worker{run: r}
	}
	for range r.config.Workers {
		r.spawn(&r.workers, func() {
			w := &Worker{run: r}
			for j := range r.pool.jobs {
				w.do(j)
			}
		})
	}
}

// assign returns once a worker has taken j.
func (r *Run) assign(j *job) {
	for busy := j.lane.busy; ; {
		finished := r.pool.finished.Load()
		select {
		case r.pool.jobs <- j:
			busy.Add(1)
			return
		case <-time.After(patience):
		}
		if busy.Load() > 0 || r.pool.finished.Load() != finished {
			continue
		}
		select {
		case w := <-r.pool.spares:
			busy.Add(1)
			r.spawn(&r.workers, func() {
				w.do(j)
				r.pool.spares <- w
			})
			return
		default:
		}
	}
}
