// Package saved spells the states of splitters and encoders: a tag that names
// the format and its version, such as csv/1, and then any details as JSON.
package saved

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Encode returns the state with the given details, which JSON can represent.
func Encode(tag string, details any) []byte {
	text, err := json.Marshal(details)
	if err != nil {
		panic(err)
	}
	return append([]byte(tag+" "), text...)
}

// Check refuses a state with another tag. An empty state is a stream's start.
func Check(tag string, state []byte) error {
	if got, _, _ := bytes.Cut(state, []byte(" ")); len(state) > 0 && string(got) != tag {
		return fmt.Errorf("the saved progress is for the format %.20q, not %q; change the format back, or start over with --fresh", got, tag)
	}
	return nil
}

// Decode fills in details, which an empty state leaves as they are.
func Decode(tag string, state []byte, details any) error {
	if err := Check(tag, state); err != nil || len(state) == 0 {
		return err
	}
	if err := json.Unmarshal(state[len(tag):], details); err != nil {
		return Damaged(tag)
	}
	return nil
}

// Damaged returns the error for a state that no splitter or encoder wrote.
func Damaged(tag string) error {
	return fmt.Errorf("the saved progress of the format %q is damaged; start over with --fresh", tag)
}
