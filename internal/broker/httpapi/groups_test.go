package httpapi_test

import (
	"fmt"

	"github.com/weir/weir/internal/kafka"
)

type consumer struct {
	api
	member string
	cursor int64
}

func (a api) join(query string) *consumer {
	a.Helper()
	r := a.expect(200, "", "POST", "/v1/groups/"+a.name+"/join?topic="+a.name+query, "")
	return &consumer{api: a, member: decode[struct{ Member string }](a.T, r.body).Member}
}

func (a api) group() kafka.Group {
	a.Helper()
	group, err := kafka.DescribeGroup(a.Context(), a.client, a.name)
	must(a.T, err)
	return group
}

func (a api) hasCommitted(want string) {
	a.Helper()
	committed, err := kafka.Committed(a.Context(), a.client, a.name)
	if got := fmt.Sprint(committed[a.name]); err != nil || got != want {
		a.Fatalf("committed %s, want %s: %v", got, want, err)
	}
}

func (c *consumer) path(verb string) string {
	return fmt.Sprintf("/v1/groups/%s/%s?member=%s", c.name, verb, c.member)
}

func (c *consumer) at(verb string) string { return fmt.Sprint(c.path(verb), "&cursor=", c.cursor) }

func (c *consumer) poll(query string) []row {
	c.Helper()
	got := decode[struct {
		Cursor  int64
		Records []row
	}](c.T, c.expect(200, "", "POST", c.at("poll")+query, "").body)
	c.cursor = got.Cursor
	return got.Records
}

// takes polls for one record.
func (c *consumer) takes(want string) {
	c.Helper()
	if got := values(c.poll("&limit=1&wait=1m")); got != want {
		c.Fatalf("polled %s, want %s", got, want)
	}
}

func (c *consumer) commit(status int) {
	c.Helper()
	c.expect(status, "", "POST", c.at("commit"), "")
}

func lostAnswer(a api) {
	a.expect(404, "does not exist", "POST", "/v1/groups/g/join?topic="+a.name, "")
	a.expect(400, "topics", "POST", "/v1/groups/g/join", "")
	a.expect(200, "", "POST", a.records, "1\n2\n3")
	c := a.join("")
	c.takes("1")
	a.expect(200, `"value":2`, "POST", c.at("poll")+"&limit=1", "") // this answer never arrives
	a.hasCommitted("map[0:0]")
	c.commit(200)
	a.hasCommitted("map[0:1]")
	c.takes("2")
	c.takes("3")
	a.expect(409, "old_cursor", "POST", c.path("commit")+"&cursor=1", "")
	a.expect(400, "never given", "POST", c.path("commit")+"&cursor=99", "")
	a.expect(400, "cursor is missing", "POST", c.path("commit"), "")
	a.expect(404, "unknown_member", "POST", "/v1/groups/other/poll?member="+c.member, "")
	if g := a.group(); len(g.Members) != 1 || g.Members[0].Client != "weir-http" || g.Lag != 2 {
		a.Errorf("%+v", g)
	}
	a.expect(200, "", "POST", c.path("leave"), "")
	c.commit(404)
	a.hasCommitted("map[0:1]")
	a.join("").takes("2")
}

func joinAtLatest(a api) {
	a.expect(200, "", "POST", a.records, "1")
	c := a.join("&from=latest")
	a.hasCommitted("map[0:1]")
	a.expect(200, "", "POST", a.records, "2")
	c.takes("2")
	a.expect(200, "", "POST", c.path("leave"), "")
	a.join("&from=latest").takes("2")
}

func remadeTopic(a api) {
	a.expect(200, "", "POST", a.records, "1")
	c := a.join("")
	c.takes("1")
	_, err := a.admin.DeleteTopic(a.Context(), a.name)
	must(a.T, err)
	a.await("deletion", func() bool { return a.partitions() == 0 })
	a.create(1, nil)
	a.expect(200, "", "POST", a.records, "2")
	a.expect(404, "unknown_member", "POST", c.at("poll")+"&wait=1m", "")
	if g := a.group(); len(g.Members) != 0 {
		a.Errorf("%+v", g)
	}
	a.join("").takes("2")
}

func rebalance(a api) {
	a.create(2, nil)
	a.expect(200, "", "POST", a.records+"?partition=0", "0")
	a.expect(200, "", "POST", a.records+"?partition=1", "1")
	first := a.join("")
	for n := 0; n < 2; {
		n += len(first.poll(""))
	}
	second := a.join("")
	moved := second.poll("&wait=1m")
	if len(moved) != 1 {
		a.Fatalf("the second member got %v", moved)
	}
	a.expect(409, "partitions_lost", "POST", first.at("commit"), "")
	first.commit(409)
	a.hasCommitted("map[0:0 1:0]")
	if again := first.poll("&wait=0s"); len(again) != 0 {
		a.Errorf("got %v again", again)
	}
	first.commit(200)
	a.hasCommitted(fmt.Sprintf("map[0:%d 1:%d]", moved[0].Partition, 1-moved[0].Partition))
	second.commit(200)
	a.hasCommitted("map[0:1 1:1]")
}

func eviction(a api) {
	a.expect(200, "", "POST", a.records, "1")
	c := a.join("&timeout=2s")
	c.takes("1")
	c.poll("&wait=2500ms") // a poll that waits is a sign of life
	c.poll("&wait=0s")
	a.await("the eviction", func() bool { return len(a.group().Members) == 0 })
	c.commit(404)
	a.hasCommitted("map[0:0]")
}

func closing(a api) {
	a.create(1, nil)
	c := a.join("")
	replies := make(chan reply, 3)
	go func() { replies <- a.try("GET", a.records+"?wait=1m", "") }()
	for range 2 {
		go func() { replies <- a.try("POST", c.at("poll")+"&wait=1m", "") }()
	}
	if r := <-replies; r.status != 200 {
		a.Errorf("the poll that another interrupted got %d %s", r.status, r.body)
	}
	a.server.Close()
	for range 2 {
		if r := <-replies; r.status != 200 && r.status != 503 {
			a.Errorf("a waiting request got %d %s", r.status, r.body)
		}
	}
	a.expect(503, "stopping", "POST", a.records, "1")
	if g := a.group(); len(g.Members) != 0 {
		a.Errorf("%+v", g)
	}
}
