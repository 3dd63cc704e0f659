//go:build integration

package clickhouse_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/connector/clickhouse"
	"github.com/weir/weir/internal/rehearsal"
	"github.com/weir/weir/record"
	"github.com/weir/weir/weirtest"
)

var columnTests = []func(*testing.T){
	testEveryTypeMakesTheRoundTrip,
	testAValueThatDoesNotFitIsABadRecord,
	testDefaultsAreLeftToTheServer,
	testNamesAndValuesStayData,
	testCreateFromRecords,
	testStructsFromGo,
	testATombstoneIsSkipped,
	testCheckComparesSamplesWithTheTable,
}

// Each has a value as JSON, and as the server must then show it.
var columnTypes = []struct{ typ, in, shown string }{
	{"Int8", `-128`, `-128`}, {"Int16", `-32768`, `-32768`}, {"Int32", `2147483647`, `2147483647`}, {"Int64", `9007199254740993`, `9007199254740993`},
	{"UInt8", `255`, `255`}, {"UInt16", `65535`, `65535`}, {"UInt32", `4294967295`, `4294967295`}, {"UInt64", `18446744073709551615`, `18446744073709551615`},
	{"UInt64", `7`, `7`}, {"Int128", `-170141183460469231731687303715884105728`, `-170141183460469231731687303715884105728`},
	{"UInt128", `"340282366920938463463374607431768211455"`, `340282366920938463463374607431768211455`}, {"Int256", `-2`, `-2`},
	{"UInt256", `1` + strings.Repeat("0", 77), `1` + strings.Repeat("0", 77)},
	{"Float32", `0.1`, `0.1`}, {"Float64", `1e-300`, `1e-300`}, {"Bool", `true`, `true`},
	{"Decimal32(2)", `-12.34`, `-12.34`}, {"Decimal64(9)", `123456789.123456789`, `123456789.123456789`},
	{"Decimal(38, 18)", `-1234567890.123456789`, `-1234567890.123456789`}, {"Decimal256(40)", `-1.5`, `-1.5`},
	{"String", `"é✓"`, `é✓`}, {"FixedString(2)", `"ab"`, `ab`},
	{"Date", `"2149-06-06"`, `2149-06-06`}, {"Date32", `"1900-01-01"`, `1900-01-01`},
	{"DateTime('Europe/Berlin')", `"2026-01-01T00:00:00Z"`, `2026-01-01 01:00:00`},
	{"DateTime64(9, 'UTC')", `1772000000123`, `2026-02-25 06:13:20.123000000`}, {"DateTime64(3, 'UTC')", `"1960-01-01 00:00:00.25"`, `1960-01-01 00:00:00.250`},
	{"UUID", `"00112233-4455-6677-8899-aabbccddeeff"`, `00112233-4455-6677-8899-aabbccddeeff`},
	{`Enum8('it\'s, (so' = -1, 'b' = 2)`, `"it's, (so"`, `it's, (so`}, {"Enum16('a' = 1, 'b' = 300)", `"b"`, `b`},
	{"IPv4", `"192.0.2.1"`, `192.0.2.1`}, {"IPv6", `"2001:db8::1"`, `2001:db8::1`},
	{"Nullable(Int32)", `null`, `\N`}, {"Nullable(String)", `""`, ``}, {"Nullable(Enum8('a' = 5))", `null`, `\N`},
	{"LowCardinality(String)", `"a"`, `a`}, {"LowCardinality(String)", `""`, ``}, {"LowCardinality(Nullable(String))", `null`, `\N`},
	{"LowCardinality(Nullable(String))", `""`, ``}, {"LowCardinality(FixedString(3))", `"abc"`, `abc`},
	{"Array(LowCardinality(String))", `[]`, `[]`}, {"Array(Array(LowCardinality(Nullable(String))))", `[["a",null],[],["a"]]`, `[['a',NULL],[],['a']]`},
	{"Map(LowCardinality(String), Array(UInt8))", `{"a":[1],"b":[]}`, `{'a':[1],'b':[]}`}, {"Map(UInt8, Nullable(Date))", `{"1":null}`, `{1:NULL}`},
	{"Tuple(UInt8, String)", `[1,"a"]`, `(1,'a')`}, {"Tuple(`a b` LowCardinality(String), c Tuple(d IPv4))", `{"c":{"d":"192.0.2.1"},"a b":"x"}`, `('x',('192.0.2.1'))`},
	{"JSON", `{"a":{"b":1},"c":"x"}`, `{"a":{"b":1},"c":"x"}`}, {"JSON(a UInt8, max_dynamic_paths = 8)", `{"a":1}`, `{"a":1}`},
	{"Array(JSON)", `[{"a":1}]`, `['{"a":1}']`}, {"Array(JSON)", `[]`, `[]`},
	{"SimpleAggregateFunction(max, UInt8)", `3`, `3`}, {"Point", `[1,2]`, `(1,2)`},
}

func testEveryTypeMakesTheRoundTrip(t *testing.T) {
	var columns, fields, shown, want []string
	for i, c := range columnTypes {
		columns, fields = append(columns, fmt.Sprintf("c%d %s", i, c.typ)), append(fields, fmt.Sprintf(`"c%d":%s`, i, c.in))
		shown, want = append(shown, fmt.Sprintf("toString(c%d)", i)), append(want, c.shown)
	}
	d := newDatabase(t, "CREATE TABLE $db.t (id UInt8, "+strings.Join(columns, ", ")+", CONSTRAINT c CHECK id != 3) ENGINE = MergeTree ORDER BY id")
	row := func(id int) string { return fmt.Sprintf(`{"id":%d,%s}`+"\n", id, strings.Join(fields, ",")) }
	d.write("in.ndjson", row(1)+`{"id":2}`+"\n"+row(3)+row(4))
	d.pipeline(plain, deadLetters)
	d.weir(0, "run")
	// The refused row was rebuilt from its columns, and must give the same ones again.
	d.query("ALTER TABLE $db.t DROP CONSTRAINT c")
	d.weir(0, "run --replay "+d.dir+"/dead.ndjson")
	line := strings.Join(want, "\t")
	d.expect("SELECT "+strings.Join(shown, ", ")+" FROM $db.t WHERE id != 2 FORMAT TabSeparatedRaw", line+"\n"+line+"\n"+line)
	// A missing field gives what the server itself would have put there.
	d.query("INSERT INTO $db.t (id) SELECT 5")
	d.expect("SELECT * EXCEPT id FROM $db.t WHERE id = 2", d.query("SELECT * EXCEPT id FROM $db.t WHERE id = 5"))
}

func testAValueThatDoesNotFitIsABadRecord(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE $db.t (name String, n UInt8, v Variant(String, UInt8)) ENGINE = MergeTree ORDER BY n")
	d.write("in.ndjson", `{"name":"a","n":1}`+"\n"+`{"name":"b","n":300}`+"\n"+`{"name":"c","n":3}`+"\n"+`{"other":1}`+"\n")
	d.pipeline(plain, "")
	d.weir(1, "run", "in.ndjson:2", `column "n": 300 does not fit UInt8`)
	d.pipeline(plain, deadLetters)
	d.weir(0, "run")
	d.expect("SELECT name, n FROM $db.t ORDER BY n", "a\t1\nc\t3")
	contains(t, d.read("dead.ndjson"), `{"name":"b","n":300}`, "no field of the record")
	d.write("in2.ndjson", `{"v":1}`)
	d.weir(1, "run", "Variant", "cannot be written")
}

func testDefaultsAreLeftToTheServer(t *testing.T) {
	d := newDatabase(t, `CREATE TABLE $db.t (id UInt8, d UInt8 DEFAULT id + 10, n Nullable(UInt8) DEFAULT 5, m UInt8 MATERIALIZED id + 20,
		a UInt8 ALIAS id + 30, e String EPHEMERAL, size UInt8 DEFAULT length(e), status String) ENGINE = MergeTree ORDER BY id`)
	d.write("in.ndjson", `{"id":1,"d":0,"m":1,"a":1,"staus":"x"}`+"\n"+`{"id":2,"n":null,"staus":"x"}`+"\n"+`{"id":3,"d":null,"e":"four"}`+"\n")
	d.pipeline(plain, "")
	if said := d.weir(0, "run", `did you mean "status"`, "computes that column"); strings.Count(said, "staus") != 1 {
		t.Errorf("not one warning:\n%s", said)
	}
	d.expect("SELECT id, d, n, m, a, size FROM $db.t ORDER BY id", "1\t0\t5\t21\t31\t0\n2\t12\t\\N\t22\t32\t0\n3\t13\t5\t23\t33\t4")
}

func testNamesAndValuesStayData(t *testing.T) {
	d := newDatabase(t, ids)
	names := []string{"a`) SELECT 1 --", `b\`, "c'&query=x#", "d\n\t%20+é", "{e:String}", "f.g"}
	row := map[string]string{}
	for _, name := range names {
		row[name] = name + "'); DROP TABLE t"
	}
	text, _ := json.Marshal(row)
	d.write("in.ndjson", string(text))
	d.pipeline("url: $url, create: true, table: \"$db.`x'; y.\\\\`z`\"", exact)
	d.weir(0, "run")
	d.expect("SELECT name FROM system.tables WHERE database = '$db' ORDER BY name FORMAT TabSeparatedRaw", "t\nx'; y.`z")
	var got map[string]string
	if err := json.Unmarshal([]byte(d.query("SELECT * FROM $db.`x'; y.\\`z` FORMAT JSONEachRow")), &got); err != nil || fmt.Sprint(got) != fmt.Sprint(row) {
		t.Errorf("got %q: %v", got, err)
	}
}

const describe = "SELECT arrayStringConcat(groupArray(name || ' ' || type), '; ') FROM system.columns WHERE database = '$db' FORMAT TabSeparatedRaw"

func testCreateFromRecords(t *testing.T) {
	d := newDatabase(t)
	d.write("in.ndjson", `{"id":1,"at":"2026-01-01T00:00:00Z","p":1,"tags":["a"],"o":{"a":1},"none":null}`+"\n"+
		`{"id":2,"at":"2026-02-01T00:00:00Z","p":1.5,"ok":true}`+"\n"+`{"id":null}`+"\n")
	d.pipeline(plain, "")
	d.weir(1, "run", "does not exist", "create: true")
	d.pipeline(plain+", create: {order_by: idd}", "")
	d.weir(1, "run", `did you mean "id"`)
	d.pipeline(plain+", create: {order_by: id, engine: ReplacingMergeTree PARTITION BY toYYYYMM(at) SETTINGS index_granularity = 64}", exact+deadLetters)
	d.weir(0, "check --connect", "CREATE TABLE", "in.ndjson:3")
	d.expect("SHOW TABLES FROM $db", "")
	d.weir(0, "run")
	d.expect(describe, "id Int64; at DateTime64(6, 'UTC'); p Nullable(Float64); tags Array(String); o JSON; none Nullable(String); ok Nullable(Bool)")
	d.expect("SELECT id, p, o.a FROM $db.t ORDER BY id", "1\t1\t1\n2\t1.5\t\\N")
	contains(t, d.read("dead.ndjson"), `"record":{"id":null}`)
}

func testStructsFromGo(t *testing.T) {
	type place struct{ City string }
	type score struct {
		Customer string
		Points   int32 `weir:"score"`
		Share    *float32
		At       time.Time
		Place    place
		Counts   map[string]uint8
	}
	d := newDatabase(t)
	p, at := weirtest.New(t), time.Unix(1772000000, 1000)
	config := clickhouse.Config{URL: []string{d.server.URL}, Table: d.name + ".t", Create: &clickhouse.Create{OrderBy: []string{"customer"}}}
	weir.To(weir.From(p, weirtest.SourceOf(score{"a", 1, new(float32(0.5)), at, place{"Oslo"}, map[string]uint8{"x": 1}}, score{At: at})), clickhouse.Sink[score](config))
	if err := p.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	d.expect(describe, "customer String; score Int32; share Nullable(Float32); at DateTime64(6, 'UTC'); place Tuple(city String); counts Map(String, UInt8)")
	d.expect("SELECT * FROM $db.t ORDER BY score", "\t0\t\\N\t2026-02-25 06:13:20.000001\t('')\t{}\na\t1\t0.5\t2026-02-25 06:13:20.000001\t('Oslo')\t{'x':1}")
}

func testATombstoneIsSkipped(t *testing.T) {
	d := newDatabase(t, ids)
	w, err := clickhouse.Sink[record.Record](clickhouse.Config{URL: []string{d.server.URL}, Table: d.name + ".t"}).Open(t.Context(), connector.SinkEnv{Host: idleHost{}})
	if err != nil {
		t.Fatal(err)
	}
	err = w.NewBuffer().Add(record.Record{}, rehearsal.Sample[int]{From: connector.Meta{Message: &connector.Message{Tombstone: true}}})
	if w.Close() != nil || err != connector.ErrSkip { //nolint:errorlint // it must not be wrapped
		t.Errorf("got %v", err)
	}
}

type idleHost struct{ connector.SinkHost }

func testCheckComparesSamplesWithTheTable(t *testing.T) {
	d := newDatabase(t, ids)
	d.write("in.ndjson", `{"id":1,"extra":2}`+"\n")
	d.pipeline(plain, exact)
	d.weir(0, "check --connect", `"extra" is not written`)
	d.write("in.ndjson", `{"id":-1}`+"\n")
	d.weir(1, "check --connect", "in.ndjson:1", "-1 does not fit UInt64")
	d.expect(counts, "0\t0")
}
