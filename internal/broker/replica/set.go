// Package replica keeps one node's partitions in step with the metadata.
package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/broker/meta"
	"github.com/weir/weir/internal/broker/storage"
	"github.com/weir/weir/internal/disk"
)

// Set is the partitions in one folder.
type Set struct {
	files disk.FS
	dir   string
	log   *slog.Logger
	view  atomic.Pointer[View]
}

// NewSet returns a set without partitions.
func NewSet(files disk.FS, dir string, log *slog.Logger) *Set {
	s := &Set{files: files, dir: dir, log: log}
	s.view.Store(&View{Image: new(meta.Image)})
	return s
}

// View returns the latest view.
func (s *Set) View() *View { return s.view.Load() }

// folder returns a topic's folder. Its name is there for people, and cut so that
// it fits; the id alone decides.
func (s *Set) folder(t *meta.Topic) string {
	return s.files.PathJoin(s.dir, fmt.Sprintf("%.200s-%v", t.Name, t.ID))
}

// Apply opens, configures and removes logs as image says. Calls come one at a time.
// A log that cannot be opened is reported, and gives errors; the others are served.
func (s *Set) Apply(image *meta.Image) {
	old := s.View()
	view := &View{image, make(map[string]*Topic, len(image.Topics)), make(map[meta.ID]*Topic, len(image.Topics))}
	var opening []func()
	for name, topic := range image.Topics {
		t := old.byID[topic.ID]
		if t == nil || t.Topic != topic {
			t = s.update(t, topic, &opening)
		}
		view.byName[name], view.byID[topic.ID] = t, t
	}
	sideBySide(opening)
	s.view.Store(view)
	for id, t := range old.byID {
		if view.byID[id] == nil {
			s.remove(t)
		}
	}
	if old.byID == nil {
		s.sweep(view)
	}
}

func (s *Set) update(old *Topic, topic *meta.Topic, opening *[]func()) *Topic {
	settings, invalid := meta.ParseSettings(topic.Configs)
	t := &Topic{topic, settings, make([]opened, len(topic.Partitions))}
	kept := 0
	if old != nil {
		kept = copy(t.logs, old.logs)
	}
	for i := range t.logs {
		switch o := &t.logs[i]; {
		case i >= kept:
			*opening = append(*opening, func() {
				if o.err = invalid; o.err == nil {
					o.log, o.err = storage.Open(s.files, s.files.PathJoin(s.folder(topic), strconv.Itoa(i)), settings.Config, s.log)
				}
				if o.err != nil {
					s.log.Error(fmt.Sprintf("partition %d of %s is offline: %v", i, topic.Name, o.err))
				}
			})
		case o.log != nil && settings != old.Settings:
			o.log.SetConfig(settings.Config)
		}
	}
	return t
}

// sideBySide runs calls that mostly wait for the disk.
func sideBySide(calls []func()) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range min(len(calls), 16) {
		group.Go(func() {
			for i := next.Add(1); i <= int64(len(calls)); i = next.Add(1) {
				calls[i-1]()
			}
		})
	}
	group.Wait()
}

// remove need not be durable: sweep deletes what a crash brings back.
func (s *Set) remove(t *Topic) {
	for _, o := range t.logs {
		if o.log != nil {
			o.log.Abandon()
		}
	}
	if err := s.files.RemoveAll(s.folder(t.Topic)); err != nil {
		s.log.Warn(fmt.Sprintf("the deleted topic %s is still on the disk, until the next start: %v", t.Name, err))
	}
}

// sweep finishes the deletions that a crash cut short.
func (s *Set) sweep(view *View) {
	names, _ := s.files.List(s.dir) // there may be none yet
	for _, name := range names {
		var id meta.ID
		path := s.files.PathJoin(s.dir, name)
		switch err := id.UnmarshalText([]byte(name[strings.LastIndexByte(name, '-')+1:])); {
		case err == nil && view.byID[id] != nil:
		case err == nil && slices.Contains(view.Image.Deleted, id):
			if err := s.files.RemoveAll(path); err != nil {
				s.log.Warn(fmt.Sprintf("%s is left of a deleted topic, and cannot be removed: %v", path, err))
			}
		default:
			s.log.Warn(path + " belongs to no topic, and is left alone")
		}
	}
}

// Clean applies retention and compaction to every log at each interval, until ctx
// is done. Compaction may take long, so those logs have their own turn.
func (s *Set) Clean(ctx context.Context, interval time.Duration) {
	var cleaners sync.WaitGroup
	for _, compacted := range []bool{false, true} {
		cleaners.Go(func() {
			for {
				select {
				case <-time.After(interval):
					s.clean(ctx, compacted)
				case <-ctx.Done():
					return
				}
			}
		})
	}
	cleaners.Wait()
}

func (s *Set) clean(ctx context.Context, compacted bool) {
	s.View().Each(func(t *Topic, index int32, log *storage.Log) {
		if t.Settings.Compact != compacted || ctx.Err() != nil {
			return
		}
		if err := log.Clean(ctx, time.Now()); err != nil && ctx.Err() == nil && s.View().TopicByID(t.ID) != nil {
			s.log.Error(fmt.Sprintf("cleaning partition %d of %s: %v", index, t.Name, err))
		}
	})
}

// Close syncs and closes every log.
func (s *Set) Close() (err error) {
	var mu sync.Mutex
	var closing []func()
	s.View().Each(func(_ *Topic, _ int32, log *storage.Log) {
		closing = append(closing, func() {
			failure := log.Close()
			mu.Lock()
			defer mu.Unlock()
			err = errors.Join(err, failure)
		})
	})
	sideBySide(closing)
	return err
}
