//go:build integration

package clickhouse_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/connector/clickhouse"
	"github.com/weir/weir/record"
	"github.com/weir/weir/test/rig"
	"github.com/weir/weir/test/servers"
	"github.com/weir/weir/weirtest"
)

var runningTests = []func(*testing.T){
	testAColumnAddedWhileRunningIsPickedUp,
	testKeysGoWhereADistributedTableWouldPutThem,
	testBatchesKeepTheirLimitsAndSeveralAreInFlight,
	testTheLastRowOfAKeyWins,
	testAReplicaThatFailsIsPassedOver,
	testUnauthorizedOnTheSecondOfThreeBatches,
	testDownAtShutdown,
	testTLS,
	testTooManyPartsIsWaitedOut,
	testDeadLettersInATable,
}

func testAColumnAddedWhileRunningIsPickedUp(t *testing.T) {
	d := newDatabase(t, ids)
	p, source := weirtest.New(t), new(weirtest.Source[record.Record])
	// Without checkpoints, only batch.every can send the rows.
	p.CheckpointInterval = time.Hour
	config := clickhouse.Config{URL: []string{d.server.URL}, Table: d.name + ".t", Batch: clickhouse.Batch{Every: 10 * time.Millisecond}}
	weir.To(weir.From(p, source), clickhouse.Sink[record.Record](config))
	run, sent := weirtest.Start(t, p), 0
	send := func(text string) {
		var r record.Record
		if err := r.UnmarshalJSON([]byte(text)); err != nil {
			t.Fatal(err)
		}
		source.Send("0", r)
		sent++
		rig.Await(t, text, func() bool { return d.query("SELECT count() FROM $db.t") == fmt.Sprint(sent) })
	}
	send(`{"id":1,"early":1}`)
	d.query("ALTER TABLE $db.t ADD COLUMN late UInt8")
	send(`{"id":2,"late":7}`)
	d.expect("SELECT late FROM $db.t ORDER BY id", "0\n7")
	d.query("ALTER TABLE $db.t ADD COLUMN early UInt8")
	rig.Await(t, "a field that came before its column", func() bool {
		send(`{"id":3,"early":1}`)
		return d.query("SELECT max(early) FROM $db.t") == "1"
	})
	d.query("ALTER TABLE $db.t ADD COLUMN price Decimal(9,1)")
	send(`{"id":5,"price":1}`)
	d.query("ALTER TABLE $db.t MODIFY COLUMN price Decimal(9,2)")
	rig.Await(t, "a column's new type", func() bool {
		send(`{"id":6,"price":1.25}`)
		return d.query("SELECT countIf(price = 1.25) FROM $db.t") != "0"
	})
	if err := run.Stop(); err != nil {
		t.Fatal(err)
	}
}

// second returns the addresses of two shards, which are two databases.
func (d *database) second(other *database) (first, second string) {
	return d.server.URL + "?database=" + d.name, other.server.URL + "?database=" + other.name
}

func testKeysGoWhereADistributedTableWouldPutThem(t *testing.T) {
	for key, hash := range map[string]string{"id": "id", "name": "xxHash64(name)"} {
		a, b := newDatabase(t), newDatabase(t)
		first, second := a.second(b)
		a.write("in.ndjson", numbered(0, 1000))
		a.pipeline(fmt.Sprintf("shards: [%q, %q], table: t, create: true, key: %s", first, second, key), exact+"steps:\n  - set:\n      name: concat('n', id)\n")
		a.weir(0, "run")
		for i, d := range []*database{a, b} {
			d.expect("SELECT groupUniqArray("+hash+" % 2) FROM $db.t", fmt.Sprintf("[%d]", i))
		}
		a.expect("SELECT count() + (SELECT count() FROM "+b.name+".t) FROM $db.t", "1000")
	}

	type row struct{ ID int32 }
	a, b, p := newDatabase(t, ids), newDatabase(t, ids), weirtest.New(t)
	first, second := a.second(b)
	config := clickhouse.Config{Shards: [][]string{{first}, {second}}, Table: "t"}
	weir.To(weir.From(p, weirtest.SourceOf(row{1}, row{2}, row{3})), clickhouse.KeyedSink(config, connector.By(func(r row) int32 { return r.ID })))
	if err := p.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	a.expect("SELECT id FROM $db.t", "2")
	b.expect("SELECT id FROM $db.t", "1\n3")
}

func testBatchesKeepTheirLimitsAndSeveralAreInFlight(t *testing.T) {
	d := newDatabase(t, ids, "SYSTEM STOP MERGES $db.t")
	third := make(chan struct{})
	d.write("in.ndjson", numbered(0, 1000))
	d.pipeline(d.through(func(n int64, _ func()) int {
		if n == 3 {
			close(third)
		}
		<-third
		return 0
	})+", batch: {rows: 300}, in_flight: 3", "")
	d.weir(0, "run")
	const parts = "SELECT count() FROM $db.t GROUP BY _part ORDER BY 1"
	d.expect(parts, "100\n300\n300\n300")
	d.query("TRUNCATE TABLE $db.t")
	d.pipeline(plain+", batch: {size: 4800}", "")
	d.weir(0, "run --fresh")
	d.expect(parts, "400\n600")
}

func testTheLastRowOfAKeyWins(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE $db.t (k UInt8, id UInt64, d UInt8 DEFAULT 1) ENGINE = ReplacingMergeTree ORDER BY k")
	d.write("in.ndjson", `{"id":1,"d":2}`+"\n"+`{"id":2}`+"\n"+`{"id":3,"d":2}`+"\n")
	d.pipeline(d.through(func(n int64, _ func()) int { return map[int64]int{2: http.StatusServiceUnavailable}[n] }), "")
	d.weir(0, "run")
	d.expect("SELECT id FROM $db.t FINAL", "3")
}

func testAReplicaThatFailsIsPassedOver(t *testing.T) {
	d := newDatabase(t, ids)
	var failures atomic.Int64
	broken := d.front(func(int64, func()) int { failures.Add(1); return http.StatusServiceUnavailable })
	broken.Start()
	d.write("in.ndjson", numbered(0, 100))
	d.pipeline("table: $db.t, in_flight: 1, batch: {rows: 5}, url: ['$url', '"+broken.URL+"']", "")
	d.weir(0, "run", "not replicated")
	if d.expect(counts, "100\t100"); failures.Load() == 0 {
		t.Error("the second replica had no turn")
	}
}

func testUnauthorizedOnTheSecondOfThreeBatches(t *testing.T) {
	d, p, source := newDatabase(t, ids), weirtest.New(t), new(weirtest.Source[struct{ ID int }])
	front := d.front(func(n int64, _ func()) int { return map[int64]int{2: http.StatusUnauthorized}[n] })
	front.Start()
	p.CheckpointInterval = 10 * time.Millisecond
	config := clickhouse.Config{URL: []string{front.URL}, Table: d.name + ".t", Batch: clickhouse.Batch{Rows: 1}}
	weir.To(weir.From(p, source), clickhouse.Sink[struct{ ID int }](config))
	run := weirtest.Start(t, p)
	source.Send("0", struct{ ID int }{1})
	rig.Await(t, "the first commit", func() bool { return source.Committed("0") == 1 })
	source.Send("0", struct{ ID int }{2})
	source.Send("0", struct{ ID int }{3})
	if err := run.Wait(); err == nil || !strings.Contains(err.Error(), "401") || source.Committed("0") != 1 {
		t.Errorf("%d are committed: %v", source.Committed("0"), err)
	}
}

func testDownAtShutdown(t *testing.T) {
	for _, delivery := range []string{"", exact} {
		d := newDatabase(t, ids)
		d.write("in.ndjson", numbered(0, 100))
		d.pipeline(d.through(func(int64, func()) int { return http.StatusServiceUnavailable }), delivery+"checkpoint: {drain_timeout: 200ms}")
		p := rig.Start(t, d.dir, "run", "p.yaml")
		p.Says("503")
		p.Send(syscall.SIGTERM).Exits(1)
		// Saved rows must land although the guarantee and the table have changed.
		d.query("ALTER TABLE $db.t ADD COLUMN added UInt8 FIRST")
		d.pipeline(plain, "")
		d.weir(0, "run")
		d.weir(0, "run")
		d.expect(counts, "100\t100")
	}
}

func testTooManyPartsIsWaitedOut(t *testing.T) {
	d := newDatabase(t, ids+", parts_to_throw_insert = 2", "SYSTEM STOP MERGES $db.t")
	d.write("in.ndjson", numbered(0, 50))
	d.pipeline(plain+", in_flight: 1, batch: {rows: 10}", "")
	p := rig.Start(t, d.dir, "run", "p.yaml")
	p.Says("Too many parts")
	d.query("ALTER TABLE $db.t RESET SETTING parts_to_throw_insert")
	p.Exits(0)
	d.expect(counts, "50\t50")
}

func testDeadLettersInATable(t *testing.T) {
	d := newDatabase(t, ids)
	d.pipeline(plain, exact+"dead_letter: {clickhouse: {url: $url, table: $db.dead, create: true}}")
	d.write("in1.ndjson", `{"id":-1}`+"\n")
	d.weir(0, "run")
	d.write("in2.ndjson", "{broken\n")
	d.weir(0, "run")
	d.expect("SELECT step, record, raw FROM $db.dead ORDER BY number", "sink\t{\"id\":-1}\t\\N\ndecode\t\\N\t{broken")
}

func testTLS(t *testing.T) {
	d := newDatabase(t, ids)
	front := d.front(func(int64, func()) int { return 0 })
	front.StartTLS()
	d.write("in.ndjson", numbered(0, 3))
	d.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	d.pipeline("table: $db.t, url: "+front.URL, "")
	d.weir(1, "run", "ca_file")
	d.pipeline("table: $db.t, ca_file: ca.pem, url: "+front.URL, "")
	d.weir(0, "run")
	d.expect(counts, "3\t3")
}

// The old server checks what the front of the new engine does not: HTTP, and the
// frames' checksums.
func TestARealServer(t *testing.T) {
	server, err := servers.StartOldClickHouse(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	d := databaseOn(t, server, "CREATE TABLE $db.t (id UInt64, text String, tags Array(String), d UInt8 DEFAULT 7) ENGINE = MergeTree ORDER BY id")
	// The long text takes several frames.
	d.write("in.ndjson", numbered(0, 50_000)+`{"id":50000,"tags":["a"],"text":"`+strings.Repeat("0123456789", 300_000)+`"}`+"\n")
	d.pipeline(plain+", user: writer, password: wrong-secret", "")
	if said := d.weir(1, "run", "Wrong password"); strings.Contains(said, "wrong-secret") {
		t.Errorf("the password is shown:\n%s", said)
	}
	keys := "table: $db.t, url: " + strings.Replace(server.URL, "//", "//writer:s3cret@", 1)
	d.pipeline(keys+", settings: {no_such_setting: 1}", "")
	d.weir(1, "run", "no_such_setting")
	d.pipeline(keys, exact)
	d.weir(1, "run", "needs ClickHouse 24.8")
	d.pipeline(keys, "")
	if said := d.weir(0, "run") + d.weir(0, "check"); strings.Contains(said, "s3cret") {
		t.Errorf("the password is shown:\n%s", said)
	}
	d.expect("SELECT count(), sum(id), sum(length(text)), sum(length(tags)), min(d) FROM $db.t", "50001\t1250025000\t3000000\t1\t7")
}
