package state

import "slices"

// filter is a Bloom filter of a range's stored and frozen cells in areaState. It answers for
// a new key with one access to memory, where the store would search each of its levels.
// It is not saved. Reads that find nothing in the store pay for building it, and for building
// it again when it has filled up, which also sheds the cells that are gone.
type filter struct {
	words        []uint64 // nil lets everything pass
	tried        bool
	built, added int      // how many cells the last build found, and how many came since
	frozen       []uint32 // hashes that a build would not find in the store yet
}

const (
	builtBits, fewBits, leastBits = 32, 10, 4 // for each cell: after a build, before the next, and to be of use

	buildPerMiss = 128 // in sweepCost, and about twice what the miss cost
	buildStep    = 2048
)

func (f *filter) locate(hash uint32) (word *uint64, bits uint64) {
	mixed := uint64(hash) * 0x9e3779b97f4a7c15
	return &f.words[uint64(hash)*uint64(len(f.words))>>32], 1<<(mixed>>58) | 1<<(mixed>>52&63) | 1<<(mixed>>46&63) | 1<<(mixed>>40&63)
}

func (f *filter) excludes(hash uint32) bool {
	if f.words == nil {
		return false
	}
	word, bits := f.locate(hash)
	return *word&bits != bits
}

func (f *filter) add(hashes []uint32) {
	for i := 0; f.words != nil && i < len(hashes); i++ {
		word, bits := f.locate(hashes[i])
		*word |= bits
	}
}

func (f *filter) isWorn() bool {
	return !f.tried || f.added > f.built/2 && (f.built+f.added)*fewBits > 64*len(f.words)
}

// build is the scan for one range's next filter.
type build struct {
	filter   *filter // nil if there is no scan
	from, to []byte
	hashes   []uint32
	credit   int
}

// filterWords is the largest size of a range's filter.
func (s *Shard) filterWords() int { return int(s.tableMemory() / 2 / 8 / int64(len(s.ranges))) }

// missed follows a read that found nothing in the store.
func (s *Shard) missed(keyRange uint8) error {
	b := &s.build
	if f := &s.rangeAt(keyRange).filter; b.filter == nil {
		if !f.isWorn() || s.filterWords() == 0 {
			return nil
		}
		b.filter, b.hashes = f, slices.Clone(f.frozen)
		b.from, b.to = appendPrefix(nil, s.o.Step, keyRange, areaState), appendPrefix(nil, s.o.Step, keyRange, areaState+1)
	}
	if b.credit += buildPerMiss; b.credit < buildStep {
		return nil
	}
	var rest []byte
	err := s.o.Store.Scan(b.from, b.to, func(key, value []byte) bool {
		if b.credit -= sweepCost(value); b.credit < 0 && string(key) != string(b.from) {
			rest = slices.Clone(key)
			return false
		}
		b.hashes = append(b.hashes, hashOf(key))
		return true
	})
	if err != nil {
		return fatal(err)
	}
	if b.from = rest; rest == nil {
		s.install(min(len(b.hashes)*builtBits/64+8, s.filterWords()))
	}
	s.limitBuild()
	return nil
}

// limitBuild gives up on a range that has too many cells for the memory.
func (s *Shard) limitBuild() {
	b, most := &s.build, min(s.filterWords()*64/leastBits, int(s.o.Memory/8))
	if len(b.hashes) > most {
		slices.Sort(b.hashes) // each freeze repeats the cells that change often
		if b.hashes = slices.Compact(b.hashes); len(b.hashes) > most/4*3 {
			s.install(0)
		}
	}
}

func (s *Shard) install(words int) {
	b, f := &s.build, s.build.filter
	s.filterSize += 8 * int64(words-len(f.words))
	s.fitTable()
	f.words, f.tried, f.built, f.added = nil, true, len(b.hashes), 0
	if words > 0 {
		f.words = make([]uint64, words)
	}
	f.add(b.hashes)
	b.filter, b.hashes = nil, nil
}

// freezeFilter follows a freeze, which has filled f.frozen.
func (s *Shard) freezeFilter(f *filter) {
	if f.add(f.frozen); s.build.filter == f {
		s.build.hashes = append(s.build.hashes, f.frozen...)
		s.limitBuild()
	}
}
