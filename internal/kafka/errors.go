package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// refusal is a broker's error in words that say more than its code's.
type refusal struct {
	message string
	code    error
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.code }

// Refusal names what a broker's error is about, as in kind "topic" and name
// "orders". It prefers the broker's own message, if it sent one, and wraps err.
func Refusal(kind, name string, err error, message string) error {
	code, ok := errors.AsType[*kerr.Error](err)
	switch {
	case err == nil:
		return nil
	case !ok:
		return fmt.Errorf("%s %q: %w", kind, name, err)
	case code == kerr.GroupIDNotFound, kind == "topic" && code == kerr.UnknownTopicOrPartition:
		return refusal{fmt.Sprintf("%s %q does not exist", kind, name), err}
	case code == kerr.TopicAlreadyExists:
		return refusal{fmt.Sprintf("%s %q already exists", kind, name), err}
	case message == "":
		message = code.Description
	}
	return refusal{fmt.Sprintf("%s %q: %s (%s)", kind, name, message, code.Message), err}
}

// Passing reports whether a consumer goes on by itself after an error of a poll.
func Passing(err error) bool {
	return errors.As(err, new(*kgo.ErrDataLoss)) || errors.As(err, new(*kgo.ErrGroupSession)) && (!Lasting(err) || Rebalancing(err))
}

// Rebalancing reports whether a group refused a request because its members have
// changed, or are changing.
func Rebalancing(err error) bool {
	return errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.RebalanceInProgress)
}

type final struct{ error }

func (f final) Unwrap() error { return f.error }

// Final makes err a [Lasting] one.
func Final(err error) error { return final{err} }

// Lasting reports whether a request will fail again until somebody changes a setting.
func Lasting(err error) bool {
	if code, answered := errors.AsType[*kerr.Error](err); answered && !code.Retriable {
		return code != kerr.UnknownServerError
	}
	// An alert from the other side of a TLS connection has no type of its own.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return true
	}
	return errors.As(err, new(final)) || errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError))
}
