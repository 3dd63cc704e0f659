package engine

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/internal/fault"
)

// admit passes what the sequencer hands out to deliver, until the last checkpoint is done.
func (r *Run) admit(deliver func(message) error) error {
	var stopped error // by a bad record
	if deliver = r.tracking(deliver); r.ending.unfinished {
		var err error
		if stopped, err = r.finishClosing(deliver); err != nil {
			return err
		}
	}
	alarm := time.NewTimer(time.Hour)
	defer alarm.Stop()
	for r.ctx.Err() == nil && !r.sequencer.complete() {
		var err error
		select {
		case <-r.ticker.C: // it comes before the next batch, which may be slow
			r.sequencer.tick()
		default:
		}
		room := r.hasRoom()
		switch m := r.sequencer.next(room); {
		case m.job != nil && m.job.lane != nil:
			stopped, err = r.admitJob(m.job, func(p *part) error { return deliver(message{part: p}) })
		case m.watermark != nil && *m.watermark == closing:
			if r.closes() {
				r.timeGoesOn, err = false, deliver(m)
			}
		case m != message{}:
			err = deliver(m)
		default:
			if alarm.Stop(); room && r.sequencer.merger != nil {
				alarm.Reset(r.sequencer.wake(time.Now()))
			}
			select {
			case <-alarm.C:
			case <-r.ticker.C:
				r.sequencer.tick()
			case <-r.sequencer.changed:
			case <-r.ctx.Done():
			}
		}
		if err != nil {
			return errors.Join(stopped, err)
		}
	}
	if r.sequencer.complete() {
		return stopped
	}
	return errors.Join(stopped, context.Cause(r.ctx))
}

// admitJob delivers a batch's parts. If a bad record stops the run, it ends the input, so
// that what came before the batch is committed and the next run starts with it. If the batch
// will not be read again, its records up to the bad one are delivered first.
func (r *Run) admitJob(j *job, deliver func(*part) error) (stopped, err error) {
	begun, err := r.earlyParts(j, deliver)
	if err != nil {
		return nil, err
	}
	if j.err == nil {
		if err := j.lastParts(deliver); err != nil {
			return nil, err
		}
		r.meter.read(j.lane.input, 0, 0, j.size)
		r.sequencer.written()
		return nil, nil
	}
	if !r.countBad(j.err) {
		return nil, j.err
	}
	r.stopReading()
	if !j.lane.input.info.Replayable || r.config.State == nil && !r.config.Share {
		err = j.lastParts(deliver)
	} else if begun {
		return nil, j.err
	}
	r.sequencer.close()
	return j.err, err
}

// countBad reports whether a job's error is a bad record, and counts it if so.
func (r *Run) countBad(err error) bool {
	bad, ok := err.(badRecord) //nolint:errorlint // a fatal error may wrap another pipeline's
	if ok {
		r.meter.failed(bad.letter.Step, fault.BadRecord)
	}
	return ok
}

// earlyParts delivers what j's worker hands over, until that is done. A part takes its
// share of the budget with it.
func (r *Run) earlyParts(j *job, deliver func(*part) error) (begun bool, err error) {
	for more := true; more && err == nil; {
		var p *part
		select {
		case p, more = <-j.early:
		case <-r.ctx.Done():
			return begun, context.Cause(r.ctx)
		}
		if p != nil {
			begun, err = true, deliver(p)
		}
	}
	return begun, err
}

// lastParts follows earlyParts.
func (j *job) lastParts(deliver func(*part) error) (err error) {
	for len(j.parts) > 0 && err == nil {
		p := j.parts[0]
		j.parts = j.parts[1:]
		err = deliver(p)
	}
	return err
}
