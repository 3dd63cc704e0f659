package httpapi_test

import (
	"fmt"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/kafka"
)

func postAndRead(a api) {
	a.expect(404, "does not exist", "GET", a.records, "")
	a.expect(200, `"partition":0,"offsets":[0]}`, "POST", a.records+"?key=a%26b", "{\n  \"n\": 12345678901234567890.0\n}\n")
	a.expect(200, `"offsets":[1,2,3]}`, "POST", a.records+"?key=", "\ufeffnull\r\n\r\n\"<é>\"\r\n[1, 2]")
	a.reads("", `{"n":12345678901234567890.0} null "<é>" [1, 2]`, "4")
	a.reads("?partition=0&offset=2&limit=1", `"<é>"`, "3")
	a.reads("?offset=latest", "", "4")
	a.reads("?offset=4&wait=10ms", "", "4")
	a.reads("?offset=2001-01-01&limit=1", `{"n":12345678901234567890.0}`, "1")
	for _, at := range []string{"2999-03-01T12:00:00+01:00", "2999-03-01T12:00:00.5%2B01:00", "2999-03-01+12:00+01:00", "2999-03-01+12:00"} {
		a.reads("?offset="+at, "", "4")
	}
	a.expect(200, `"key":"a&b"`, "GET", a.records+"?limit=1", "")
	a.expect(200, `"key":""`, "GET", a.records+"?offset=1", "")
	a.expect(416, "starts at 0 and ends at 4", "GET", a.records+"?offset=5", "")
	a.expect(200, `{"name":"`+a.name+`","partitions":1,"replicas":1`, "GET", "/v1/topics", "")
	a.expect(200, `"port":`+a.addr[strings.LastIndex(a.addr, ":")+1:], "GET", "/v1/brokers", "")

	var cut kadm.Offsets
	cut.AddOffset(a.name, 0, 3, -1)
	_, err := a.admin.DeleteRecords(a.Context(), cut)
	must(a.T, err)
	a.expect(416, "starts at 3", "GET", a.records+"?offset=0", "")
	a.reads("", "[1, 2]", "4")
}

func refusals(a api) {
	a.create(2, map[string]*string{"max.message.bytes": new("2000")})
	post := a.records + "?partition=0"
	a.expect(400, "line 3: the value that starts here is not JSON", "POST", post, "1\n2\n{\"a\":\n4")
	a.expect(400, "line 2: the value that starts here is not UTF-8", "POST", post, "1\n\"\xff\"")
	a.expect(400, "--data-binary", "POST", post, "{}{}")
	a.expect(400, "empty", "POST", post, " \n")
	a.expect(400, "not JSON", "POST", post, strings.Repeat("[", 1<<20))
	a.expect(413, "record 2 has 1902 bytes", "POST", post, "1\n\""+strings.Repeat("x", 1900)+`"`)
	a.expect(413, "10000 records", "POST", post, strings.Repeat("1\n", 10_001))
	a.expect(413, "8 MiB", "POST", post, strings.Repeat(" ", 8<<20+1))
	a.expect(400, `did you mean \"key\"`, "POST", a.records+"?kye=1", "1")
	a.expect(400, "more than once", "POST", a.records+"?key=1&key=2", "1")
	a.expect(404, "no partition 2", "POST", a.records+"?partition=2", "1")
	a.expect(400, "cannot name a topic", "POST", "/v1/topics/..%2Fup/records", "1")
	a.reads("?partition=0", "", "0")

	a.expect(400, "has 2 partitions", "GET", a.records, "")
	for _, query := range []string{"limit=0", "limit=10001", "wait=5", "wait=61s", "offset=-1", "partition=x", "%zz"} {
		a.expect(400, "bad_request", "GET", a.records+"?"+query, "")
	}
	a.expect(404, "unknown_route", "GET", "/v1/nothing", "")
	if allowed := a.expect(405, "", "PUT", a.records, "").header.Get("Allow"); allowed != "GET, POST" {
		a.Errorf("Allow: %s", allowed)
	}
	// The limit is on a batch, so a post above it goes in several.
	a.expect(200, ",9]}", "POST", post, strings.Repeat(`"`+strings.Repeat("x", 1898)+"\"\n", 10))
}

func keysLandWhereJavaPutsThem(a api) {
	a.create(7, nil)
	// The hashes are those that the tests of Kafka's Utils.murmur2 expect.
	for key, hash := range map[string]int32{"21": -973932308, "foobar": -790332482, "abc": 479470107, "a-little-bit-long-string": -985981536} {
		a.expect(200, fmt.Sprintf(`"partition":%d,`, hash&0x7fffffff%7), "POST", a.records+"?key="+key, "1")
	}
}

func concurrentPosts(a api) {
	a.create(1, nil)
	replies := make([]reply, 50)
	var posts sync.WaitGroup
	for i := range replies {
		posts.Go(func() { replies[i] = a.try("POST", a.records, fmt.Sprintf("%d.1\n%d.2", i, i)) })
	}
	posts.Wait()
	want := make([]string, 2*len(replies))
	for i, r := range replies {
		offsets := decode[struct{ Offsets []int }](a.T, r.body).Offsets
		if len(offsets) != 2 || offsets[0] >= offsets[1] {
			a.Fatal(r.body)
		}
		want[offsets[0]], want[offsets[1]] = fmt.Sprint(i, ".1"), fmt.Sprint(i, ".2")
	}
	a.reads("", strings.Join(want, " "), "100")
}

func changedTopic(a api) {
	a.create(1, nil)
	a.expect(200, "[0]", "POST", a.records, "1")
	_, err := a.admin.UpdatePartitions(a.Context(), 2, a.name)
	must(a.T, err)
	a.await("growth", func() bool { return a.partitions() == 2 })
	a.expect(200, "[0]", "POST", a.records+"?partition=1", "2")
	_, err = a.admin.DeleteTopic(a.Context(), a.name)
	must(a.T, err)
	a.await("deletion", func() bool { return a.partitions() == 0 })
	a.create(2, nil)
	a.expect(200, "[0]", "POST", a.records+"?partition=1", "3")
	a.reads("?partition=1", "3", "1")
}

func transactions(a api) {
	a.create(1, nil)
	a.transact("1", kgo.TryAbort)
	a.transact("2", kgo.TryCommit)
	a.transact("3", kgo.TryAbort)
	a.reads("", "2", "6")
	a.reads("?offset=3", "", "6")

	c := a.join("")
	c.takes("2")
	a.await("a commit past the last marker", func() bool {
		c.poll("&wait=10ms")
		c.commit(200)
		return a.group().Lag == 0
	})
}

func waitingReads(a api) {
	const most = 256
	a.create(1, nil)
	replies := make(chan reply)
	for range most + 1 {
		go func() { replies <- a.try("GET", a.records+"?wait=1m", "") }()
	}
	if r := <-replies; r.status != 429 || r.header.Get("Retry-After") == "" {
		a.Errorf("the read past the limit got %d %s", r.status, r.body)
	}
	a.expect(200, "", "POST", a.records, "7")
	for range most {
		if r := <-replies; !strings.Contains(r.body, `"value":7}`) {
			a.Errorf("a waiting read got %d %s", r.status, r.body)
		}
	}
	a.reads("", "7", "1")
}

func keylessPosts(a api) {
	a.create(1, map[string]*string{"cleanup.policy": new("compact,delete")})
	var posts sync.WaitGroup
	for i := range 100 {
		posts.Go(func() {
			query, status, saying := "?key=", 200, "offsets"
			if i%4 == 0 {
				query, status, saying = "", 400, "?key="
			}
			if r := a.try("POST", a.records+query, "1"); r.status != status || !strings.Contains(r.body, saying) {
				a.Errorf("%q: %d %s", query, r.status, r.body)
			}
		})
	}
	posts.Wait()
}

// One fetch holds all of these batches, each of which grows to nearly 1 MB.
func wellCompressed(a api) {
	const each = 24
	a.create(2, nil)
	producer := a.connect(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	value := []byte(strings.Repeat("x", 900_000))
	for i := range int32(2 * each) {
		must(a.T, producer.ProduceSync(a.Context(), &kgo.Record{Topic: a.name, Partition: i % 2, Value: value}).FirstErr())
	}
	topic, err := kafka.FindTopic(a.Context(), a.client, a.name)
	must(a.T, err)
	for enough, want := range map[int]int{1: 1, 2: 2, 100: 5} {
		if records, next, err := kafka.Read(a.Context(), a.client, topic, 0, 3, enough, 0); len(records) != want || next != int64(3+want) || err != nil {
			a.Errorf("for %d records it unpacked %d, up to %d: %v", enough, len(records), next, err)
		}
	}
	rationed := a.connect(append(kafka.Rationing(2<<20), kgo.ConsumeTopics(a.name))...)
	if n := rationed.PollFetches(a.Context()).NumRecords(); n != 3 {
		a.Errorf("a consumer unpacked %d records at once", n)
	}
	c := a.join("")
	for next := [2]int64{}; next != [2]int64{each, each}; {
		rows := c.poll("&wait=1m")
		if len(rows) == 0 {
			a.Fatalf("nothing came after %v", next)
		}
		for _, r := range rows {
			if r.Offset != next[r.Partition] {
				a.Fatalf("after %v came offset %d of partition %d", next, r.Offset, r.Partition)
			}
			next[r.Partition]++
		}
	}
}
