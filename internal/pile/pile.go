// Package pile hands out parts of a slice that is emptied and used again.
package pile

// Take returns n more items of a pile. They stay in place when it grows.
func Take[E any](pile *[]E, n int) []E {
	if len(*pile)+n > cap(*pile) {
		*pile = make([]E, 0, 2*cap(*pile)+n)
	}
	*pile = (*pile)[:len(*pile)+n]
	return (*pile)[len(*pile)-n:]
}
