package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Guard passes on the requests that carry the bearer token.
//
// If token is empty, it refuses instead what a web page could make its visitor's
// browser send: a request from another origin, and one for a host name that the
// page's owner may have pointed at this machine. Addresses, localhost and the given
// hosts are not such names.
func Guard(token string, next http.Handler, hosts ...string) http.Handler {
	want := sha256.Sum256([]byte(token)) // so that not even its length shows in the timing
	hosts = append([]string{"localhost"}, hosts...)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case token != "" && !bears(r, want):
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(http.StatusUnauthorized, "unauthorized", "send the server's token in the header Authorization: Bearer TOKEN").answer().write(w)
		case token == "" && !ownHost(r.Host, hosts):
			refuse(http.StatusForbidden, "forbidden", "a server without a token does not answer for host %.100q; use its address, or start it with that host in --advertise, or with a token", r.Host).answer().write(w)
		case token == "" && !ownOrigin(r):
			refuse(http.StatusForbidden, "forbidden", "a server without a token does not answer web pages from elsewhere").answer().write(w)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func bears(r *http.Request, want [sha256.Size]byte) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got := sha256.Sum256([]byte(strings.TrimSpace(token)))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

func ownHost(hostPort string, hosts []string) bool {
	name := (&url.URL{Host: hostPort}).Hostname()
	_, err := netip.ParseAddr(name)
	return err == nil || slices.ContainsFunc(hosts, func(host string) bool { return strings.EqualFold(host, name) })
}

func ownOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return origin == "" || strings.EqualFold(origin, "http://"+r.Host) || strings.EqualFold(origin, "https://"+r.Host)
}
