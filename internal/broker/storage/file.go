package storage

import (
	"container/list"
	"errors"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/disk"
)

// maxOpen is how many files all logs together keep open between uses.
const maxOpen = 1024

// handles is shared by all logs, because the limit on descriptors is the process's.
var handles struct {
	sync.Mutex
	kept list.List // Of *file, most recently used first.
}

var errRetired = errors.New("the file is no longer part of the log")

// file is opened when it is needed, and closed when others need the room.
type file struct {
	files    disk.FS
	name     string
	writable bool

	opening sync.Mutex
	retired bool

	// Under the lock of handles.
	handle *handle
	place  *list.Element
}

// handle stays open until its last user releases it, even if the file is deleted.
type handle struct {
	vfs.File
	users int
}

func (f *file) acquire() (*handle, error) {
	if h := f.kept(); h != nil {
		return h, nil
	}
	f.opening.Lock()
	defer f.opening.Unlock()
	if f.retired {
		return nil, errRetired
	}
	if h := f.kept(); h != nil {
		return h, nil
	}
	h := &handle{users: 2} // The caller and the list.
	var err error
	if f.writable {
		h.File, err = f.files.OpenReadWrite(f.name, vfs.WriteCategoryUnspecified)
	} else {
		h.File, err = f.files.Open(f.name)
	}
	if err != nil {
		return nil, err
	}
	var evicted *handle
	handles.Lock()
	f.handle, f.place = h, handles.kept.PushFront(f)
	if handles.kept.Len() > maxOpen {
		evicted = handles.kept.Back().Value.(*file).forget()
	}
	handles.Unlock()
	evicted.release()
	return h, nil
}

func (f *file) kept() *handle {
	handles.Lock()
	defer handles.Unlock()
	if f.handle != nil {
		f.handle.users++
		handles.kept.MoveToFront(f.place)
	}
	return f.handle
}

func (f *file) forget() *handle {
	h := f.handle
	if h != nil {
		handles.kept.Remove(f.place)
		f.handle, f.place = nil, nil
	}
	return h
}

// reopen makes the next user open the file anew.
func (f *file) reopen() { f.close(false) }

// retire refuses new users. It comes before the file is deleted.
func (f *file) retire() { f.close(true) }

func (f *file) close(retire bool) {
	f.opening.Lock()
	defer f.opening.Unlock()
	f.retired = f.retired || retire
	handles.Lock()
	h := f.forget()
	handles.Unlock()
	h.release()
}

func (h *handle) release() {
	if h == nil {
		return
	}
	handles.Lock()
	h.users--
	last := h.users == 0
	handles.Unlock()
	if last {
		_ = h.Close() // Durability rests on syncs, never on this.
	}
}
