// Package request makes HTTP requests for records: it fills in a URL, keeps to a
// rate, tries again, and sorts failures into a pipeline's kinds of error. None of its
// errors holds a secret.
package request

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/weir/weir/connector"
)

// NotFoundError is the error of a 404.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

// Unanswered marks the error of a request that got no answer. It is transient, unless
// only a change of settings can help. It loses the URL, which may hold a secret.
func Unanswered(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return connector.Fatal(fmt.Errorf("%w; to trust your own authority, name its certificate in SSL_CERT_FILE", err))
	case errors.Is(err, http.ErrSchemeMismatch):
		return connector.Fatal(fmt.Errorf("%w; write http:// in the address", err))
	}
	return connector.Transient(err)
}

// MayPass reports whether a later request may get another status.
func MayPass(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return true
	}
	return status >= 500
}

// retryAfter returns the pause that a Retry-After asks for, in seconds or as a date.
func retryAfter(header string) time.Duration {
	const longest = 10 * time.Minute
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, longest.Seconds()) * float64(time.Second))
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(time.Until(date), longest)
	}
	return 0
}
