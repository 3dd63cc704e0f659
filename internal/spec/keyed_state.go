package spec

import (
	"crypto/sha256"
	"fmt"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/record"
)

// This file has what the keyed steps share.

type recordCall = weir.Call[record.Value, record.Record]

// check refuses a key that is given and empty. n is nil if it is not given.
func (k key) check(n *config.Node) error {
	if n != nil && len(k) == 0 {
		return n.Errorf("expected an expression, or a list of them")
	}
	return nil
}

// group keys a stream. With no expressions, every record has the key null. name is that of the setting.
func (k key) group(in stream, name string, redact redactor) weir.Keyed[record.Value, record.Record] {
	if len(k) == 0 {
		return weir.Unordered(in)
	}
	return weir.KeyFrom(in, k.explained(name, redact))
}

// explained is like value, but its errors name the setting and hold no secret.
//
//go:noinline // or its closure would inline nothing
func (k key) explained(name string, redact redactor) connector.Derive[record.Record, record.Value] {
	return func() func(record.Record, connector.Origin) (record.Value, error) {
		value := k.value()()
		return func(r record.Record, from connector.Origin) (record.Value, error) {
			v, err := value(r, from)
			if err != nil {
				return v, redact.error(fmt.Errorf("%s: %w", name, err))
			}
			return v, nil
		}
	}
}

// stateVersion stands for what a step's saved state depends on. It is a hash, since variables
// may have put secrets into the expressions.
func stateVersion(kind string, k key, contents string) weir.Option {
	h := sha256.New()
	for _, e := range k {
		fmt.Fprintln(h, e.Normal())
	}
	fmt.Fprintf(h, "\n%s", contents)
	return weir.Version(fmt.Sprintf("%s-%x", kind, h.Sum(nil)[:8]))
}
