package kafka

import (
	"errors"
	"fmt"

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
	if errors.As(err, new(*kgo.ErrDataLoss)) {
		return true
	}
	code, answered := errors.AsType[*kerr.Error](err)
	return errors.As(err, new(*kgo.ErrGroupSession)) &&
		(!answered || code.Retriable || code == kerr.UnknownMemberID || code == kerr.IllegalGeneration || code == kerr.RebalanceInProgress)
}
