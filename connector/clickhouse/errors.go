package clickhouse

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/weir/weir/connector"
)

const (
	noSuchColumn     = 16
	tooManyParts     = 252
	brokenConstraint = 469
)

// transientCodes are those of the server's errors that may pass.
var transientCodes = map[int]string{
	3: "UNEXPECTED_END_OF_FILE", 23: "CANNOT_READ_FROM_ISTREAM", 32: "ATTEMPT_TO_READ_AFTER_EOF", 33: "CANNOT_READ_ALL_DATA",
	40: "CHECKSUM_DOESNT_MATCH", 75: "CANNOT_WRITE_TO_FILE_DESCRIPTOR", 76: "CANNOT_OPEN_FILE", 95: "CANNOT_READ_FROM_SOCKET",
	96: "CANNOT_WRITE_TO_SOCKET", 159: "TIMEOUT_EXCEEDED", 173: "CANNOT_ALLOCATE_MEMORY", 198: "DNS_ERROR", 201: "QUOTA_EXCEEDED",
	202: "TOO_MANY_SIMULTANEOUS_QUERIES", 203: "NO_FREE_CONNECTION", 209: "SOCKET_TIMEOUT", 210: "NETWORK_ERROR",
	225: "NO_ZOOKEEPER", 236: "ABORTED", 241: "MEMORY_LIMIT_EXCEEDED", 242: "TABLE_IS_READ_ONLY", 243: "NOT_ENOUGH_SPACE",
	244: "UNEXPECTED_ZOOKEEPER_ERROR", tooManyParts: "TOO_MANY_PARTS", 254: "NO_ACTIVE_REPLICAS", 265: "NO_AVAILABLE_REPLICA",
	279: "ALL_CONNECTION_TRIES_FAILED", 285: "TOO_FEW_LIVE_REPLICAS", 286: "UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE",
	289: "REPLICA_IS_NOT_IN_QUORUM", 319: "UNKNOWN_STATUS_OF_INSERT", 364: "RECEIVED_ERROR_TOO_MANY_REQUESTS",
	369: "ALL_REPLICAS_ARE_STALE", 394: "QUERY_WAS_CANCELLED", 415: "ALL_REPLICAS_LOST", 425: "SYSTEM_ERROR",
	439: "CANNOT_SCHEDULE_TASK", 473: "DEADLOCK_AVOIDED", 499: "S3_ERROR", 519: "NO_REMOTE_SHARD_AVAILABLE",
	574: "DISTRIBUTED_TOO_MANY_PENDING_BYTES", 667: "NOT_INITIALIZED", 692: "TOO_MANY_MUTATIONS", 733: "TABLE_IS_BEING_RESTARTED",
	745: "SERVER_OVERLOADED", 749: "TCP_CONNECTION_LIMIT_REACHED", 762: "HTTP_CONNECTION_LIMIT_REACHED",
	999: "KEEPER_EXCEPTION", 1000: "POCO_EXCEPTION",
}

// dataCodes are those of the errors that some row is to blame for: it breaks a
// constraint, its JSON is refused, or a default cannot be computed of it.
var dataCodes = map[int]string{
	6: "CANNOT_PARSE_TEXT", 26: "CANNOT_PARSE_QUOTED_STRING", 27: "CANNOT_PARSE_INPUT_ASSERTION_FAILED", 38: "CANNOT_PARSE_DATE",
	41: "CANNOT_PARSE_DATETIME", 69: "ARGUMENT_OUT_OF_BOUND", 70: "CANNOT_CONVERT_TYPE", 72: "CANNOT_PARSE_NUMBER",
	117: "INCORRECT_DATA", 131: "TOO_LARGE_STRING_SIZE", 153: "ILLEGAL_DIVISION", 190: "SIZES_OF_ARRAYS_DONT_MATCH",
	321: "VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE", 349: "CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN", 376: "CANNOT_PARSE_UUID",
	395: "FUNCTION_THROW_IF_VALUE_IS_NON_ZERO", 407: "DECIMAL_OVERFLOW", 467: "CANNOT_PARSE_BOOL", brokenConstraint: "VIOLATED_CONSTRAINT",
	675: "CANNOT_PARSE_IPV4", 676: "CANNOT_PARSE_IPV6", 691: "UNKNOWN_ELEMENT_OF_ENUM",
}

// serverError is an exception of the server's.
type serverError struct {
	host, text string
	code       int
	inView     bool
	tooLarge   bool // for a proxy in front of it
}

func (e *serverError) Error() string { return e.host + ": " + e.text }

// tooManyPartitions shares its code with too many parts, but will not pass.
func (e *serverError) tooManyPartitions() bool {
	return e.code == tooManyParts && strings.Contains(e.text, "Too many partitions")
}

// refusal reports whether err says that nothing was inserted, and that fewer of the
// rows might be. When a view fails, the table itself may have got them.
func refusal(err error) bool {
	e, ok := errors.AsType[*serverError](err)
	return ok && (dataCodes[e.code] != "" || e.tooManyPartitions() || e.tooLarge) && !e.inView
}

var (
	exception  = regexp.MustCompile(`(?ms)^(?:\{"exception": ")?(Code: (\d+)[.,] .*)`)
	quotedText = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.)*'`)
)

// answerError returns what a response says went wrong, or nil.
func answerError(host string, response *http.Response, body []byte) error {
	status := response.StatusCode
	code, _ := strconv.Atoi(response.Header.Get("X-ClickHouse-Exception-Code")) // 0 is none
	if found := exception.FindSubmatch(body); found != nil {
		code, _ = strconv.Atoi(string(found[2]))
		body = found[1]
	}
	if code != 0 {
		own := body
		if code == brokenConstraint { // its message shows the row
			own = quotedText.ReplaceAll(body, nil)
		}
		e := &serverError{host: host, text: summarize(body), code: code, inView: bytes.Contains(own, []byte("while pushing to view"))}
		if transientCodes[code] != "" && !e.tooManyPartitions() {
			return connector.Transient(e)
		}
		return e
	}
	if status == http.StatusOK {
		return nil
	}
	if status == http.StatusRequestEntityTooLarge {
		return &serverError{host: host, text: response.Status, tooLarge: true}
	}
	err := fmt.Errorf("%s: %s: %s", host, response.Status, summarize(body))
	if status >= http.StatusInternalServerError || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests {
		return connector.Transient(err)
	}
	return err
}

// summarize puts a message on one line. Of a long one it keeps both ends.
func summarize(body []byte) string {
	const kept = 400
	text, _, _ := strings.Cut(string(body), "Stack trace")
	if text = strings.Join(strings.Fields(text), " "); len(text) > 2*kept {
		text = text[:kept] + " … " + text[len(text)-kept:]
	}
	return strings.ToValidUTF8(text, "")
}

func transportError(host string, err error) error {
	if outer, ok := errors.AsType[*url.Error](err); ok {
		err = outer.Err // the URL holds the whole query
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%s: %w; if the server has an authority of its own, name its file in ca_file", host, err)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return fmt.Errorf("%s: %w; start the url with http://, or use the port for HTTPS", host, err)
	}
	return connector.Transient(fmt.Errorf("%s: %w", host, err))
}
