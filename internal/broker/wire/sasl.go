package wire

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// authenticate answers a handshake, and then holds the exchange that follows it.
func (c *conn) authenticate(h header, r *kmsg.SASLHandshakeRequest) error {
	answer := &kmsg.SASLHandshakeResponse{Version: r.Version}
	if c.authenticated {
		answer.ErrorCode = kerr.IllegalSaslState.Code
		return c.reply(h, answer)
	}
	answer.SupportedMechanisms = slices.Sorted(maps.Keys(mechanisms))
	if mechanisms[r.Mechanism] == nil {
		answer.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		_ = c.reply(h, answer) // the connection ends either way
		return violationf("the SASL mechanism %.40q is not supported; use SCRAM-SHA-256 or SCRAM-SHA-512", r.Mechanism)
	}
	if err := c.reply(h, answer); err != nil {
		return err
	}
	exchange := &scram{users: c.server.Users, mechanism: r.Mechanism}
	for _, step := range []func(string) (string, error){exchange.first, exchange.final} {
		if err := c.saslStep(r.Version == 0, step); err != nil {
			return err
		}
	}
	c.authenticated = true
	return nil
}

// saslStep answers one message. After a handshake of version 0 they come bare.
func (c *conn) saslStep(bare bool, step func(string) (string, error)) error {
	frame, err := readFrame(c.in, false)
	if err != nil {
		return err
	}
	defer frame.free()
	if bare {
		message, err := step(string(frame.bytes))
		if err == nil {
			_, err = c.Write(kbin.AppendBytes(nil, []byte(message)))
		}
		return err
	}
	h, request, _ := decode(frame.bytes, c.server.versions)
	r, ok := request.(*kmsg.SASLAuthenticateRequest)
	if !ok {
		return violationf("%s came during SASL authentication", h.key.Name())
	}
	message, err := step(string(r.SASLAuthBytes))
	answer := &kmsg.SASLAuthenticateResponse{Version: r.Version, SASLAuthBytes: []byte(message)}
	if err == nil {
		return c.reply(h, answer)
	}
	answer.ErrorCode, answer.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new(err.Error())
	_ = c.reply(h, answer)
	return err
}
