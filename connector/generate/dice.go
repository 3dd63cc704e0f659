package generate

import "math/rand/v2"

// dice are the choices of one record. They take no more than the generator's raw
// output, which no Go release changes.
type dice struct{ pcg rand.PCG }

func (d *dice) start(seed uint64, number int64) {
	d.pcg.Seed(seed, uint64(number)*0x9e3779b97f4a7c15) // spreads neighbours apart
}

func (d *dice) below(n int) int64 { return int64(d.pcg.Uint64() % uint64(n)) }

func pick[T any](d *dice, from []T) T { return from[d.below(len(from))] }
