package wire

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"hash"
	"regexp"
	"strings"
	"sync"
)

// This file is the server's side of RFC 5802 as Kafka's clients speak it, which
// libraries do not: they normalise no names or passwords, and librdkafka before
// 2.6.1 repeats its half of the nonce.

var mechanisms = map[string]func() hash.Hash{"SCRAM-SHA-256": sha256.New, "SCRAM-SHA-512": sha512.New}

const iterations = 4096 // Kafka's default

// Users is who may connect.
type Users struct {
	secret []byte // salts come from it, for unknown users too
	// salted holds the salted passwords by user and mechanism, each worked out at first use.
	salted map[[2]string]func() ([]byte, error)
}

// NewUsers returns the users with the given passwords.
func NewUsers(passwords map[string]string) *Users {
	u := &Users{[]byte(rand.Text()), map[[2]string]func() ([]byte, error){}}
	for user, password := range passwords {
		for name, h := range mechanisms {
			u.salted[[2]string{user, name}] = sync.OnceValues(func() ([]byte, error) {
				return pbkdf2.Key(h, password, u.salt(user), iterations, h().Size())
			})
		}
	}
	return u
}

func (u *Users) salt(user string) []byte { return sign(sha256.New, u.secret, user) }

func sign(h func() hash.Hash, key []byte, message string) []byte {
	mac := hmac.New(h, key)
	mac.Write([]byte(message))
	return mac.Sum(nil)
}

// scram is one exchange.
type scram struct {
	users                             *Users
	mechanism                         string
	user, binding, nonce, firstRounds string
}

var (
	clientFirst = regexp.MustCompile(`^([ny],(?:a=([^,]*))?,)(n=([^,]+),r=([^,]+)(?:,.*)?)$`)
	clientFinal = regexp.MustCompile(`^(c=([^,]+),r=([^,]+)(?:,.*)?),p=([^,]+)$`)
	encoding    = base64.StdEncoding
)

func (s *scram) first(message string) (string, error) {
	m := clientFirst.FindStringSubmatch(message)
	if m == nil || m[2] != "" && m[2] != m[4] {
		return "", violation("authentication failed: the first SCRAM message is malformed")
	}
	s.user = strings.NewReplacer("=2C", ",", "=3D", "=").Replace(m[4])
	s.binding, s.nonce = encoding.EncodeToString([]byte(m[1])), m[5]+rand.Text()
	answer := fmt.Sprintf("r=%s,s=%s,i=%d", s.nonce, encoding.EncodeToString(s.users.salt(s.user)), iterations)
	s.firstRounds = m[3] + "," + answer
	return answer, nil
}

func (s *scram) final(message string) (string, error) {
	refusal := violationf("authentication failed for %.100q: the user or the password is wrong", s.user)
	m, h, lookUp := clientFinal.FindStringSubmatch(message), mechanisms[s.mechanism], s.users.salted[[2]string{s.user, s.mechanism}]
	if m == nil || m[2] != s.binding || !strings.HasSuffix(m[3], s.nonce) || lookUp == nil {
		return "", refusal
	}
	salted, err := lookUp()
	if err != nil {
		return "", err
	}
	all, proof, stored := s.firstRounds+","+m[1], sign(h, salted, "Client Key"), h()
	stored.Write(proof)
	subtle.XORBytes(proof, proof, sign(h, stored.Sum(nil), all))
	if !hmac.Equal([]byte(encoding.EncodeToString(proof)), []byte(m[4])) {
		return "", refusal
	}
	return "v=" + encoding.EncodeToString(sign(h, sign(h, salted, "Server Key"), all)), nil
}
