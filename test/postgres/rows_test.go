//go:build integration

package postgres

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"

	"github.com/weir/weir/test/rig"
)

var rowTests = map[string]func(*database){
	"one row of 1,000 breaks a constraint": func(d *database) {
		var records []string
		for n := range 1000 {
			records = append(records, fmt.Sprintf(`{"n":%d,"extra":"kept"}`, n))
		}
		for _, delivery := range []string{"delivery: at_least_once\n", "delivery: exactly_once\n"} {
			d.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (n int CONSTRAINT lucky CHECK (n <> 613))")
			d.has(d.run(d.project("table: t", delivery, records...), 1), `in.json:614: .*lucky.*add a dead_letter`)
			d.gives("SELECT count(*) FROM t", "0")
			dir := d.project("table: t", delivery+letters, records...)
			d.has(d.run(dir, 0), "written 999, filtered 0, rejected 1")
			d.gives("SELECT count(*), count(DISTINCT n) FROM t", "999|999")
			d.has(d.letters(dir), `^{"number":1,.*lucky.*"position":"in.json:614".*"record":{"n":613,"extra":"kept"}}\n$`)
			d.exec("ALTER TABLE t DROP CONSTRAINT lucky")
			d.run(dir, 0, "--replay", "bad.json")
			d.gives("SELECT count(*), count(DISTINCT n) FROM t", "1000|1000")
		}
	},

	"deferred constraints and triggers refuse single rows": func(d *database) {
		d.exec(`CREATE TABLE t (n int UNIQUE DEFERRABLE INITIALLY DEFERRED);
			CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN IF NEW.n = 3 THEN RAISE 'no threes'; END IF; RETURN NEW; END $$;
			CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()`)
		dir := d.project("table: t", letters, `{"n":1}`, `{"n":1}`, `{"n":2}`, `{"n":3}`, `{"other":4}`)
		d.run(dir, 0)
		d.gives("SELECT n FROM t ORDER BY n", "1", "2")
		d.has(d.letters(dir), `duplicate key.*in.json:2.*\n.*no threes.*\n.*no field of the record has a column`)
	},

	"missing fields get defaults, and in an upsert are left alone": func(d *database) {
		const table = `CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL, tier text DEFAULT 'low', userid int, twice int GENERATED ALWAYS AS (id * 2) STORED)`
		d.exec(table)
		d.run(d.project("table: t", "", `{"name":"a","userId":5,"twice":0}`, `{"id":7,"name":"b","tier":null}`), 0)
		d.gives("SELECT * FROM t ORDER BY id", "1|a|low|5|2", "7|b|NULL|NULL|14")
		dir := d.project("table: t, key: id", letters, `{"id":1,"tier":"high"}`, `{"id":7}`, `{"id":8,"name":"c"}`, `{"id":9}`, `{"name":"d"}`)
		d.run(dir, 0)
		d.gives("SELECT * FROM t ORDER BY id", "1|a|high|5|2", "7|b|NULL|NULL|14", "8|c|low|NULL|16")
		d.has(d.letters(dir), `^[^\n]*not-null.*in.json:4.*\n.*the key .\"id.\" is null or missing[^\n]*\n$`)
	},

	"upserts and deletes have the effect of their order": func(d *database) {
		// A numeric has several spellings, so only the server can tell its keys apart.
		for of, spellings := range map[string][]string{"int": {"%d"}, "numeric": {"%d", "%d.0"}} {
			d.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (a int, k " + of + ", b int DEFAULT -1, part text, PRIMARY KEY (part, k))")
			random, model := rand.New(rand.NewPCG(2, 0)), map[int][2]string{}
			dir := d.project("table: t, key: [k, part], delete_when: gone", "")
			for range 4 {
				var records []string
				for n := range 150 {
					k := random.IntN(30)
					fields := map[string]any{"part": "p", "k": json.RawMessage(fmt.Sprintf(spellings[random.IntN(len(spellings))], k))}
					row, exists := model[k]
					if !exists {
						row = [2]string{"NULL", "-1"}
					}
					for i, name := range []string{"a", "b"} {
						switch random.IntN(4) {
						case 0:
						case 1:
							fields[name], row[i] = nil, "NULL"
						default:
							fields[name], row[i] = n, fmt.Sprint(n)
						}
					}
					if model[k] = row; random.IntN(5) == 0 {
						fields["gone"], fields["a"] = true, "never looked at"
						delete(model, k)
					}
					text, _ := json.Marshal(fields)
					records = append(records, string(text))
				}
				d.feed(dir, records...)
				d.run(dir, 0)
				var want []string
				for _, k := range slices.Sorted(maps.Keys(model)) {
					want = append(want, fmt.Sprint(k, "|", model[k][0], "|", model[k][1]))
				}
				d.gives("SELECT k::int, a, b FROM t ORDER BY k", want...)
			}
		}
	},

	"a delete keeps its place where it can cascade": func(d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t ON DELETE CASCADE); INSERT INTO t VALUES (1, NULL), (2, NULL), (3, 1), (4, 3)")
		d.run(d.project("table: t, key: id, delete_when: gone", "", `{"id":3,"parent":2}`, `{"id":1,"gone":true}`), 0)
		d.gives("SELECT id FROM t ORDER BY id", "2", "3", "4")
	},

	"a record without its key is bad before there is a table": func(d *database) {
		d.has(d.run(d.project("table: t, create: true, key: id", "delivery: exactly_once", `{"idd":1}`), 1), `in.json:1: .*"id" is null or missing`)
		d.has(d.run(d.project("table: t, create: true, key: id", "delivery: exactly_once\n"+letters, `{"idd":1}`), 0), "rejected 1")
	},

	"partitions, views and row security": func(d *database) {
		user := d.exec("SELECT current_schema()")
		d.exec(strings.ReplaceAll(`CREATE TABLE t (n int PRIMARY KEY, v text) PARTITION BY RANGE (n); CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
			CREATE VIEW v AS SELECT n FROM t; CREATE TABLE guarded (n int); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY; CREATE POLICY open ON guarded USING (true);
			CREATE USER @ PASSWORD 'x'; GRANT USAGE ON SCHEMA @ TO @; GRANT INSERT ON guarded TO @`, "@", user))
		dir := d.project("table: t, key: n", letters, `{"n":1}`, `{"n":10}`)
		d.run(dir, 0)
		d.has(d.letters(dir), "no partition")
		d.run(d.project("table: "+user+".v", "", `{"n":2}`), 0)
		d.gives("SELECT n FROM t ORDER BY n", "1", "2")

		limited := *d
		limited.url = strings.Replace(d.url, "postgres:hunter2", user+":x", 1)
		d.run(limited.project("table: guarded", "", `{"n":3}`), 0)
		d.gives("SELECT n FROM guarded", "3")
		d.has(d.run(limited.project("table: guarded", "delivery: exactly_once", `{"n":4}`), 1), `run: CREATE TABLE .*weir_progress`)
		d.has(rig.Run(d, limited.project("table: t", "", `{"n":4}`), 1, "check", "p.yaml", "--connect"), `right to INSERT|permission denied`)
	},

	"a column added while running is picked up": func(d *database) {
		d.exec("CREATE TABLE t (n int)")
		dir := rig.Project(d, "source: {file: {path: in.json, follow: true}}\nsink: {postgres: {url: '"+d.url+"', table: t}}\ncheckpoint: {interval: 10ms}")
		d.feed(dir, `{"n":1,"late":1}`)
		p := rig.Start(d, dir, "run", "p.yaml")
		p.Says(`"late" has no column`)
		d.exec("ALTER TABLE t ADD late int, ALTER n TYPE text")
		d.feed(dir, `{"n":2,"late":2}`)
		rig.Await(d, "the row", func() bool { return d.exec("SELECT count(*) FROM t") == "2" })
		p.Send(syscall.SIGTERM).Exits(0)
		d.gives("SELECT * FROM t ORDER BY n", "1|NULL", "2|2")
	},

	"a table takes dead letters of every sort": func(d *database) {
		dir := rig.Project(d, "source: {file: {path: in.json}}\nsteps: [filter: 1 / n > 0]\ncheckpoint: {interval: 1ms}\n"+
			"dead_letter: {postgres: {url: '"+d.url+"', table: bad, create: true}}")
		for _, record := range []string{"broken", `{"n":"\u0000"}`, "\x00", `{"n":{"a":1}}`} {
			d.feed(dir, `{"n":1}`, record)
			d.run(dir, 0)
		}
		d.gives("SELECT number, raw, raw_base64, record, meta::json->>'line' FROM bad ORDER BY 1",
			"1|broken|NULL|NULL|2", `2|NULL|NULL|{"n":"\u0000"}|4`, "3|NULL|AA==|NULL|6", `4|NULL|NULL|{"n":{"a":1}}|8`)
	},

	"mistakes are named": func(d *database) {
		d.exec("CREATE TABLE orders (id int, total int NOT NULL)")
		d.has(d.run(d.project("table: order", "", "{}"), 1), `does not exist; did you mean "orders"`)
		d.has(d.run(d.project("table: orders, key: id", "", "{}"), 1), `run: CREATE UNIQUE INDEX ON "s\d+"."orders" \("id"\)`)
		d.has(d.run(d.project("table: orders, delete_when: x", "", "{}"), 2), `needs a key`)
		d.has(d.run(d.project("table: orders", "delivery: exactly_once", `{"id":1,"total":"x"}`), 1), `in.json:1: .*column "total": "x" does not fit integer`)
		said := rig.Run(d, d.project("table: orders", "", `{"id":1,"totl":5}`, `{"id":1.5}`), 1, "check", "p.yaml", "--connect")
		d.has(said, `"totl" has no column, and is left out; did you mean "total"(.*\n)+.*in.json:1: .*"total" cannot be null\n.*in.json:2: .*1.5 does not fit`)
		for _, password := range []string{"s3cret", "s3cret%zz"} {
			wrong := *d
			wrong.url = strings.Replace(d.url, "hunter2", password, 1)
			said, _ := rig.Command(d, wrong.project("table: orders", "", "{}"), "run", "p.yaml").CombinedOutput()
			if d.has(string(said), "authentication failed|url is not valid"); strings.Contains(string(said), "s3cret") {
				d.Errorf("the password is in: %s", said)
			}
		}
	},

	"a right that is taken away stops the run, and commits nothing more": func(d *database) {
		user := d.exec("SELECT current_schema()")
		d.exec(strings.ReplaceAll(`CREATE TABLE t (n int); CREATE USER @ PASSWORD 'x'; GRANT USAGE ON SCHEMA @ TO @; GRANT SELECT, INSERT ON t TO @`, "@", user))
		url := strings.Replace(d.url, "postgres:hunter2", user+":x", 1)
		dir := rig.Project(d, "source: {file: {path: in.json, follow: true}}\nsink: {postgres: {url: '"+url+"', table: t}}\ncheckpoint: {interval: 10ms}\n"+letters)
		d.feed(dir, `{"n":1}`)
		p := rig.Start(d, dir, "run", "p.yaml")
		rig.Await(d, "the row", func() bool { return d.exec("SELECT count(*) FROM t") == "1" })
		d.exec("REVOKE INSERT ON t FROM " + user)
		d.feed(dir, `{"n":2}`, `{"n":3}`)
		p.Exits(1)
		d.exec("GRANT INSERT ON t TO " + user)
		d.run(dir, 0, "--until-end")
		d.gives("SELECT n FROM t ORDER BY n", "1", "2", "3")
	},
}
