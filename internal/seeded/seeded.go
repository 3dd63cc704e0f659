// Package seeded makes property tests repeatable.
package seeded

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

// Check is [rapid.Check] with a fixed seed, unless -rapid.seed gives another.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		if err := flag.Set("rapid.seed", "1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}
