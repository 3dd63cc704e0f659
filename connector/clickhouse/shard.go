package clickhouse

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/connector"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/trust"
)

const (
	// A replica that fails rests for firstRest, and twice as long after each failed trial.
	firstRest, longestRest = time.Second, 30 * time.Second
	// longestAnswer bounds what is read of a response.
	longestAnswer = 16 << 20
)

// shard is the servers that hold the same rows.
type shard struct {
	client   *http.Client
	replicas []*replica
	version  [2]int
	knows    map[string]bool // which of the insertSettings

	mu   sync.Mutex
	next int
}

type replica struct {
	address        url.URL // without user and query
	params         url.Values
	user, password string

	rest  time.Duration // 0 while it works
	until time.Time
}

func newShards(config Config) ([]*shard, error) {
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second, MaxIdleConnsPerHost: max(config.InFlight, 4) + 1, DisableCompression: true,
		IdleConnTimeout: 2500 * time.Millisecond, // some servers hang up after 3 s
	}
	var err error
	if transport.TLSClientConfig, err = trust.Config(config.CAFile); err != nil {
		return nil, fmt.Errorf("ca_file: %w", err)
	}
	client := &http.Client{Transport: transport, Timeout: config.Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	addresses, err := config.shards()
	shards := make([]*shard, len(addresses))
	for i, replicas := range addresses {
		shards[i] = &shard{client: client}
		for _, u := range replicas {
			params := config.params(u)
			password, _ := u.User.Password()
			shards[i].replicas = append(shards[i].replicas, &replica{
				address: url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}, params: params,
				user:     cmp.Or(config.User, u.User.Username(), params.Get("user")),
				password: cmp.Or(config.Password, password, params.Get("password")),
			})
			params.Del("user")
			params.Del("password")
		}
	}
	return shards, err
}

func (s *shard) hosts() (hosts []string) {
	for _, r := range s.replicas {
		hosts = append(hosts, r.address.Host)
	}
	return hosts
}

func (s *shard) String() string { return strings.Join(s.hosts(), " and ") }

// greet learns what the server can do.
func (s *shard) greet(ctx context.Context) error {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(insertSettings)) {
		names = append(names, literal(name))
	}
	found, err := selectRows[struct{ Version, Name string }](ctx, s,
		"SELECT version() AS version, name FROM system.settings WHERE name IN ("+strings.Join(names, ", ")+")")
	if err != nil || len(found) == 0 {
		return cmp.Or(err, fmt.Errorf("%s does not answer as ClickHouse does; check the url", s))
	}
	s.knows = map[string]bool{}
	for _, setting := range found {
		s.knows[setting.Name] = true
	}
	_, err = fmt.Sscanf(found[0].Version, "%d.%d", &s.version[0], &s.version[1])
	return err
}

func (s *shard) atLeast(year, month int) bool {
	return slices.Compare(s.version[:], []int{year, month}) >= 0
}

func selectRows[R any](ctx context.Context, s *shard, query string) (rows []R, err error) {
	answer, err := s.call(ctx, nil, [][]byte{[]byte(query + " FORMAT JSONEachRow")})
	for decoder := json.NewDecoder(bytes.NewReader(answer)); err == nil && decoder.More(); {
		var row R
		if decoder.Decode(&row) != nil {
			return nil, fmt.Errorf("%s does not answer as ClickHouse does; check the url", s)
		}
		rows = append(rows, row)
	}
	return rows, err
}

// call makes a request, and after a transient error tries the other replicas that
// do not rest.
func (s *shard) call(ctx context.Context, params url.Values, body [][]byte) (answer []byte, err error) {
	for attempt := range s.replicas {
		r := s.pick(attempt == 0)
		if r == nil {
			break
		}
		answer, err = s.post(ctx, r, params, body)
		failed := fault.KindOf(err, fault.Fatal) == fault.Transient
		if s.note(r, failed); !failed {
			break
		}
	}
	return answer, err
}

// pick returns the next replica that does not rest. If all do, it returns nil, or
// when one is needed the one whose rest ends first.
func (s *shard) pick(needed bool) *replica {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for range s.replicas {
		r := s.replicas[s.next]
		if s.next = (s.next + 1) % len(s.replicas); !r.until.After(now) {
			r.until = now.Add(r.rest) // one that has failed gets a single trial
			return r
		}
	}
	if !needed {
		return nil
	}
	return slices.MinFunc(s.replicas, func(a, b *replica) int { return a.until.Compare(b.until) })
}

func (s *shard) note(r *replica, failed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if failed {
		r.rest = min(max(2*r.rest, firstRest), longestRest)
	} else {
		r.rest = 0
	}
	r.until = time.Now().Add(r.rest)
}

func (s *shard) post(ctx context.Context, r *replica, params url.Values, body [][]byte) ([]byte, error) {
	address, all := r.address, maps.Clone(r.params)
	maps.Copy(all, params)
	address.RawQuery = strings.ReplaceAll(all.Encode(), "+", "%20")
	reader := net.Buffers(slices.Clone(body))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), &reader)
	if err != nil {
		return nil, err
	}
	for _, part := range body {
		request.ContentLength += int64(len(part))
	}
	if request.Header.Set("User-Agent", "weir"); r.user != "" || r.password != "" {
		request.SetBasicAuth(cmp.Or(r.user, "default"), r.password)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, transportError(address.Host, err)
	}
	answer, err := io.ReadAll(io.LimitReader(response.Body, longestAnswer))
	err = errors.Join(err, response.Body.Close())
	// A server that fails after its 200 tells why, and then breaks the connection.
	if failure := answerError(address.Host, response, answer); failure != nil {
		return nil, failure
	} else if err != nil {
		return nil, connector.Transient(fmt.Errorf("%s: %w", address.Host, err))
	}
	return answer, nil
}
