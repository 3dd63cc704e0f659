//go:build integration

package clickhouse_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/test/rig"
)

var exactTests = []func(*testing.T){
	testKillsAndARestartOfTheServer,
	testAnInsertWhoseAnswerIsLostLandsOnce,
	testNewRowsNeverGetAnOldToken,
	testACheckpointMayHoldMoreInsertsThanTheWindow,
	testRefusedRowsAreFoundAndTheOthersLand,
	testABatchThatWasSplitIsNeverSentWholeAgain,
	testALargeBatchIsRefusedWhole,
	testTooManyPartitionsAreSplit,
	testARefusalStoresNoPartitionAndGoesByNoValue,
	testAnInsertTooLargeForAProxyIsHalved,
	testAViewThatFailsStopsTheRunAndRepeatsNoRow,
	testExactlyOnceIsRefusedWhereItCannotBeKept,
}

func testKillsAndARestartOfTheServer(t *testing.T) {
	const perRound = 4000
	for _, delivery := range []string{"exactly_once", "at_least_once"} {
		t.Run(delivery, func(t *testing.T) {
			d := newDatabase(t, "CREATE TABLE $db.t (id UInt64) ENGINE = MergeTree PARTITION BY id % 2 ORDER BY id"+window)
			// Where it is set, the server is killed as the next insert goes in.
			var restart atomic.Pointer[chan error]
			d.pipeline(d.through(func(_ int64, pass func()) int {
				if restarted := restart.Swap(nil); restarted != nil {
					pass()
					*restarted <- d.server.Restart()
					return http.StatusBadGateway
				}
				return 0
			})+", batch: {rows: 1500}", "delivery: "+delivery+"\ncheckpoint: {interval: 20ms}\nlimits: {memory: 1MiB}\n")
			restarted := make(chan error, 1)
			rounds := rig.Kills{
				Count: map[string]int{"exactly_once": 30, "at_least_once": 12}[delivery],
				Command: func(round int) *exec.Cmd {
					d.write(fmt.Sprintf("in%04d.ndjson", round), numbered((round-1)*perRound, round*perRound))
					return rig.Command(t, d.dir, "run", "p.yaml")
				},
				Disturb: func() {
					restart.Store(&restarted)
					if err := <-restarted; err != nil {
						t.Error(err)
					}
				},
				Written: func() int { n, _ := strconv.Atoi(d.query("SELECT count() FROM $db.t")); return n },
			}.Run(t)
			if d.expect("SELECT uniqExact(id) FROM $db.t", fmt.Sprint(rounds*perRound)); delivery == "exactly_once" {
				d.expect("SELECT count() FROM $db.t", fmt.Sprint(rounds*perRound))
			}
		})
	}
}

func testAnInsertWhoseAnswerIsLostLandsOnce(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE $db.t (id UInt64) ENGINE = MergeTree PARTITION BY id % 3 ORDER BY id"+window,
		"CREATE MATERIALIZED VIEW $db.v ENGINE = SummingMergeTree ORDER BY k"+window+" AS SELECT 1 AS k, count() AS n FROM $db.t")
	d.write("in.ndjson", numbered(0, 100_000))
	d.pipeline(d.through(func(n int64, pass func()) int {
		pass()
		return map[int64]int{1: http.StatusBadGateway, 3: http.StatusGatewayTimeout}[n]
	})+", batch: {rows: 50000}", exact)
	d.weir(0, "run", "502")
	d.expect(counts, "100000\t100000")
	d.expect("SELECT sum(n) FROM $db.v", "100000")
}

func testNewRowsNeverGetAnOldToken(t *testing.T) {
	for _, delivery := range []string{"", exact} {
		d := newDatabase(t, ids)
		d.pipeline(plain, delivery)
		d.write("in1.ndjson", numbered(0, 10))
		d.weir(0, "run")
		d.write("in2.ndjson", numbered(0, 10))
		d.weir(0, "run")
		d.weir(0, "run --fresh")
		d.expect(counts, "40\t10")
	}
}

func testACheckpointMayHoldMoreInsertsThanTheWindow(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE $db.t (id UInt64) ENGINE = MergeTree ORDER BY id SETTINGS non_replicated_deduplication_window = 2")
	d.write("in.ndjson", numbered(0, 20))
	d.pipeline(d.through(func(n int64, pass func()) int {
		pass()
		return map[int64]int{15: http.StatusForbidden}[n]
	})+", batch: {rows: 1}, in_flight: 1", exact)
	d.weir(1, "run", "403")
	d.weir(0, "run")
	d.expect(counts, "20\t20")
}

const constrained = "CREATE TABLE $db.t (id UInt64, j JSON(n UInt8), CONSTRAINT lucky CHECK id != 613) ENGINE = MergeTree ORDER BY id" + window

func testRefusedRowsAreFoundAndTheOthersLand(t *testing.T) {
	for _, delivery := range []string{"", exact} {
		d := newDatabase(t, constrained)
		d.write("in.ndjson", `{"id":0,"j":{"n":"many"}}`+"\n"+numbered(1, 1000))
		d.pipeline(plain, delivery+deadLetters+"limits: {memory: 1MiB}")
		d.weir(0, "run")
		d.weir(0, "run")
		d.expect(counts, "998\t998")
		letters := d.read("dead.ndjson")
		if contains(t, letters, `"in.ndjson:614"`, `"record":{"id":613`, "lucky", `"in.ndjson:1"`, `{"n":"many"}`); strings.Count(letters, "\n") != 2 {
			t.Errorf("not two letters:\n%s", letters)
		}
	}
}

func testABatchThatWasSplitIsNeverSentWholeAgain(t *testing.T) {
	d := newDatabase(t, constrained)
	d.write("in.ndjson", numbered(0, 1000))
	d.pipeline(plain, exact)
	d.weir(1, "run", "in.ndjson:614", "lucky")
	d.query("ALTER TABLE $db.t DROP CONSTRAINT lucky")
	d.weir(0, "run")
	d.expect(counts, "1000\t1000")
}

// The server would by itself store such a batch in two blocks, and keep the first.
func testALargeBatchIsRefusedWhole(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE $db.t (id UInt64, CONSTRAINT c CHECK id != 1299999) ENGINE = MergeTree ORDER BY id"+window)
	d.write("in.ndjson", numbered(0, 1_300_000))
	d.pipeline(plain+", batch: {rows: 2000000}", exact+"on_error: skip\ncheckpoint: {interval: 1h}")
	d.weir(0, "run")
	d.expect(counts, "1299999\t1299999")
}

func testTooManyPartitionsAreSplit(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE $db.t (id UInt64) ENGINE = MergeTree PARTITION BY id ORDER BY id"+window)
	d.write("in.ndjson", numbered(0, 12))
	d.pipeline(plain+", settings: {max_partitions_per_insert_block: 5}", exact)
	d.weir(0, "run")
	d.expect(counts, "12\t12")
}

func testARefusalStoresNoPartitionAndGoesByNoValue(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE $db.t (id UInt64, s String, CONSTRAINT c CHECK length(s) < 5) ENGINE = MergeTree PARTITION BY id ORDER BY intDiv(10, 7 - id)"+window)
	d.pipeline(plain, exact+"on_error: skip")
	d.write("in1.ndjson", numbered(0, 8))
	d.weir(0, "run")
	d.write("in2.ndjson", `{"id":9,"s":"it's: while pushing to view v"}`)
	d.weir(0, "run", "rejected 1")
	d.expect(counts, "7\t7")
}

func testAnInsertTooLargeForAProxyIsHalved(t *testing.T) {
	d := newDatabase(t, ids)
	d.write("in.ndjson", numbered(0, 10))
	d.pipeline(d.through(func(n int64, _ func()) int { return map[int64]int{1: http.StatusRequestEntityTooLarge}[n] }), exact)
	d.weir(0, "run")
	d.expect(counts, "10\t10")
}

func testAViewThatFailsStopsTheRunAndRepeatsNoRow(t *testing.T) {
	d := newDatabase(t, ids, "CREATE MATERIALIZED VIEW $db.v ENGINE = MergeTree ORDER BY n"+window+" AS SELECT throwIf(id = 5) AS n FROM $db.t")
	d.write("in.ndjson", numbered(0, 10))
	d.pipeline(plain, exact+deadLetters)
	d.weir(1, "run", "while pushing to view")
	d.query("DROP TABLE $db.v")
	d.weir(0, "run")
	d.expect(counts, "10\t10")
}

func testExactlyOnceIsRefusedWhereItCannotBeKept(t *testing.T) {
	const bare = " (id UInt64) ENGINE = MergeTree ORDER BY id"
	for _, c := range []struct {
		keys, says string
		statements []string
	}{
		{plain, "window of 0", []string{"CREATE TABLE $db.t" + bare}},
		{plain, "at least 800", []string{"CREATE TABLE $db.t" + bare + " PARTITION BY id SETTINGS non_replicated_deduplication_window = 100"}},
		{plain, "a materialized view fills", []string{ids, "CREATE TABLE $db.`its target`" + bare, "CREATE MATERIALIZED VIEW $db.`v w` TO $db.`its target` AS SELECT id FROM $db.t"}},
		{plain, "a materialized view fills", []string{ids, "CREATE MATERIALIZED VIEW $db.v" + bare + " AS SELECT id FROM $db.t"}},
		{plain, "only MergeTree tables", []string{"CREATE TABLE $db.t (id UInt64) ENGINE = Memory"}},
		{plain + ", create: {engine: Log}", "only MergeTree tables", nil},
		{"url: ['$url', '$url'], table: $db.t", "use ReplicatedMergeTree", []string{ids}},
	} {
		d := newDatabase(t, c.statements...)
		d.write("in.ndjson", numbered(0, 1))
		d.pipeline(c.keys, exact)
		d.weir(1, "check --connect", c.says)
		if _, statement, found := strings.Cut(d.weir(1, "run", c.says), "run: "); found {
			d.query(strings.Split(statement, "\n")[0])
			d.weir(0, "run")
			d.expect(counts, "1\t1")
		} else if !strings.Contains(c.says, "MergeTree") {
			t.Errorf("%s: no statement is given", c.says)
		}
	}
}
