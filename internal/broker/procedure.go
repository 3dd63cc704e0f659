package broker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// callTimeout is more than a partition takes to drop a follower that is behind.
const callTimeout = 15 * time.Second

type outcome struct {
	Code    int16  `json:"code"`
	Message string `json:"message"`
}

// procedure is a function that a node runs for any other.
type procedure[T any] struct {
	node  *Node
	path  string
	local func(context.Context, T) error
}

func offer[T any](n *Node, path string, local func(context.Context, T) error) procedure[T] {
	n.calls.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		var request T
		var o outcome
		err := json.NewDecoder(r.Body).Decode(&request)
		if err == nil {
			err = local(r.Context(), request)
		}
		if err != nil {
			o.Code, o.Message = explain(err)
		}
		_ = json.NewEncoder(w).Encode(o) // the caller finds out
	})
	return procedure[T]{n, path, local}
}

func explain(err error) (code int16, message string) {
	if known, ok := errors.AsType[*kerr.Error](err); ok {
		return known.Code, string(bytes.TrimPrefix([]byte(err.Error()), []byte(known.Error()+": ")))
	}
	return kerr.UnknownServerError.Code, err.Error()
}

// call wraps unreachable in the error if the node does not answer.
func (p procedure[T]) call(ctx context.Context, node int32, request T, unreachable error) error {
	if node == p.node.config.NodeID {
		return p.local(ctx, request)
	} else if node < 0 {
		return unreachable
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var o outcome
	if err := p.node.calls.post(ctx, node, p.path, request, &o); err != nil {
		return fmt.Errorf("%w: %s", unreachable, err.Error())
	} else if o.Code != 0 {
		return fmt.Errorf("%w: %s", kerr.ErrorForCode(o.Code), o.Message)
	}
	return nil
}
