//go:build integration

package postgres

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/weir/weir/brokertest"
	"github.com/weir/weir/test/rig"
)

// mirror returns a pipeline from a topic to the table t, and a function that fills the topic.
func (d *database) mirror(keys, more string) (dir string, produce func(line string, flags ...string)) {
	addr := brokertest.Start(d).Addr
	dir = rig.Project(d, fmt.Sprintf("name: m\nsource: {kafka: {brokers: %s, topics: in, session_timeout: 6s}}\n"+
		"sink: {postgres: {url: '%s', table: t, key: id, %s}}\n%s", addr, d.url, keys, more))
	return dir, func(line string, flags ...string) {
		cmd := rig.Command(d, dir, append([]string{"produce", "in", "--brokers", addr, "--key", "k"}, flags...)...)
		cmd.Stdin = strings.NewReader(line + "\n")
		d.must(cmd.Run())
	}
}

var topicTests = map[string]func(*database){
	"a process that wakes does not undo its successor's upserts": func(d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, v int)")
		dir, produce := d.mirror("", "checkpoint: {interval: 1h}")
		text, err := os.ReadFile(filepath.Join(dir, "p.yaml"))
		d.must(err)
		// The second sink shows that the first has the row.
		both := strings.Replace(string(text), "sink: {postgres: {", "sinks:\n  show: {file: {path: '-'}}\n  table: {postgres: {", 1)
		d.must(os.WriteFile(filepath.Join(dir, "p.yaml"), []byte(both), 0o666))
		produce(`{"id":1,"v":1}`)
		frozen := rig.Start(d, dir, "run", "p.yaml")
		frozen.Says(`"v":1`)
		frozen.Send(syscall.SIGSTOP)
		produce(`{"id":1,"v":2}`)
		d.run(dir, 0, "--until-end")
		d.gives("SELECT v FROM t", "2")
		frozen.Send(syscall.SIGTERM).Send(syscall.SIGCONT).Exits(0)
		d.gives("SELECT v FROM t", "2")
	},

	"a delete that is refused is replayed as a delete": func(d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE child (id int REFERENCES t); INSERT INTO t VALUES (1); INSERT INTO child VALUES (1)")
		dir, produce := d.mirror(`delete_when: "meta('headers').op = 'd'"`, letters)
		produce(`{"id":1}`, "--header", "op=d")
		d.has(d.run(dir, 0, "--until-end"), "rejected 1")
		d.exec("DELETE FROM child")
		d.run(dir, 0, "--replay", "bad.json")
		d.gives("SELECT count(*) FROM t", "0")
	},
}
