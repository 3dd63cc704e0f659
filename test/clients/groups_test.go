//go:build integration

package clients

import (
	"regexp"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/brokertest"
	"github.com/weir/weir/test/servers"
)

func member(t *testing.T, addr string, properties ...string) process {
	t.Helper()
	args := []string{"member", "events", "bootstrap.servers=" + addr, "group.id=members", "heartbeat.interval.ms=200"}
	return start(t, java(t, "Client", append(args, properties...)...))
}

// says checks the start of the next line, and returns what the pattern matched.
func (p process) says(t *testing.T, pattern string) []string {
	t.Helper()
	p.lines.Scan()
	match := regexp.MustCompile("^" + pattern).FindStringSubmatch(p.lines.Text())
	if match == nil {
		t.Fatalf("got %q, want %s", p.lines.Text(), pattern)
	}
	return match
}

func TestACooperativeRebalanceMovesOnlyWhatItMust(t *testing.T) {
	t.Parallel()
	const cooperative = "partition.assignment.strategy=org.apache.kafka.clients.consumer.CooperativeStickyAssignor"
	addr := brokertest.Start(t).Addr
	create(t, addr, 4, "events")
	first := member(t, addr, cooperative)
	first.says(t, `assigned \[0, 1, 2, 3]`)

	second := member(t, addr, cooperative)
	moved := regexp.QuoteMeta(first.says(t, `revoked (\[\d, \d])`)[1])
	second.says(t, "assigned "+moved)

	must(t, second.input.Close())
	second.says(t, "revoked "+moved)
	first.says(t, "assigned "+moved)
}

func TestAStaticMemberReturnsWithoutARebalance(t *testing.T) {
	t.Parallel()
	addr := brokertest.Start(t).Addr
	create(t, addr, 4, "events")
	static := func(id string) process { return member(t, addr, "group.instance.id="+id, "session.timeout.ms=600000") }
	leader := static("a")
	leader.says(t, `assigned \[0, 1, 2, 3]`)
	follower := static("b")
	generation := follower.says(t, `assigned \[2, 3] in (\d+)$`)[1] + "$"
	leader.says(t, `revoked \[0, 1, 2, 3]`)
	leader.says(t, `assigned \[0, 1] in `+generation)

	leader.kill()
	static("a").says(t, `assigned \[0, 1] in `+generation)

	static("b").says(t, `assigned \[2, 3] in `+generation)
	follower.says(t, "fenced")
}

func TestOffsetsCommitAndAbortWithTheirTransaction(t *testing.T) {
	t.Parallel()
	for name, program := range map[string]func(*testing.T, ...string){
		"java":   func(t *testing.T, args ...string) { run(t, java(t, "Client", args...)) },
		"python": func(t *testing.T, args ...string) { run(t, python(args...)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			addr := brokertest.Start(t).Addr
			create(t, addr, 3, "from", "to")
			lines := numbered("line", 50)
			write(t, connect(t, addr), "from", lines)
			copyAnd := func(end string, wantCommitted int) {
				program(t, "copy", "from", "to", strconv.Itoa(len(lines)), end, "bootstrap.servers="+addr, "group.id=copiers", "transactional.id=copier")
				if got := committed(t, addr, "copiers"); got != wantCommitted {
					t.Fatalf("after the %s the offsets add up to %d, want %d", end, got, wantCommitted)
				}
			}
			copyAnd("abort", 0)
			copyAnd("commit", len(lines))
			same(t, values(take(t, connect(t, addr, kgo.ConsumeTopics("to")), 2*len(lines))), append(lines, lines...))
			same(t, run(t, servers.Kcat("-C", "-b", addr, "-t", "to", "-X", "isolation.level=read_committed", "-e", "-q")), lines)
		})
	}
}
