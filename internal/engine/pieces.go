package engine

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/weir/weir/internal/engine/checkpoint"
	"github.com/weir/weir/internal/engine/state"
)

// pieces gathers what sinks do with their [connector.Pieces].
type pieces struct {
	mu    sync.Mutex
	edits checkpoint.Edits
}

func (p *pieces) take() *checkpoint.Edits {
	p.mu.Lock()
	defer p.mu.Unlock()
	edits := p.edits
	p.edits = checkpoint.Edits{}
	return &edits
}

// sinkPieces is one sink's [connector.Pieces].
type sinkPieces struct {
	run  *Run
	sink string
}

func (p sinkPieces) cell(name string) []byte {
	cell := binary.AppendUvarint(partitionPrefix(p.run.epoch.home(), areaPieces), uint64(len(p.sink)))
	return append(append(cell, p.sink...), name...)
}

func (p sinkPieces) edit(change func(*checkpoint.Edits)) {
	all := &p.run.epoch.pieces
	all.mu.Lock()
	defer all.mu.Unlock()
	before := all.edits.Size()
	change(&all.edits)
	p.run.hold(all.edits.Size() - before)
}

func (p sinkPieces) Put(name string, data []byte) {
	p.edit(func(edits *checkpoint.Edits) { edits.Set(p.cell(name), data) })
}

func (p sinkPieces) Drop(prefix string) {
	p.edit(func(edits *checkpoint.Edits) { edits.DeleteRange(p.cell(prefix), state.PrefixEnd(p.cell(prefix))) })
}

func (p sinkPieces) Each(prefix string, visit func(name string, data []byte) error) (failure error) {
	from := p.cell(prefix)
	err := p.run.authority.Scan(from, state.PrefixEnd(from), func(cell, data []byte) bool {
		failure = visit(string(cell[len(from)-len(prefix):]), data)
		return failure == nil
	})
	return errors.Join(failure, err)
}
