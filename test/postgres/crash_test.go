//go:build integration

package postgres

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"

	"github.com/weir/weir/test/rig"
)

// kills feeds numbers through 30 kills and a crash of the server. Each 500th breaks a constraint.
func (d *database) kills(delivery string) (dir string, sent int) {
	const step = 5000
	d.exec("CREATE TABLE t (n int CHECK (n % 500 > 0))")
	dir = d.project("table: t", letters+"checkpoint: {interval: 5ms}\nlimits: {memory: 256KiB}\ndelivery: "+delivery)
	written := func() int {
		n, _ := strconv.Atoi(d.exec("SELECT count(*) FROM t"))
		return n
	}
	rig.Kills{Count: 30, Written: written, Command: func(round int) *exec.Cmd {
		var records []string
		for ; sent < round*step; sent++ {
			records = append(records, fmt.Sprintf(`{"n":%d}`, sent))
		}
		d.feed(dir, records...)
		return rig.Command(d, dir, "run", "p.yaml")
	}, Disturb: func() {
		before := written()
		rig.Await(d, "a write", func() bool { return written() > before })
		d.must(d.server.Restart())
	}}.Run(d)
	return dir, sent
}

func (d *database) refusedOnce(dir string, want int) {
	records, distinct := regexp.MustCompile(`"record":{"n":\d+}`).FindAllString(d.letters(dir), -1), map[string]bool{}
	for _, record := range records {
		distinct[record] = true
	}
	if len(records) != want || len(distinct) != want {
		d.Errorf("there are %d letters for %d records, and not %d", len(records), len(distinct), want)
	}
}

var crashTests = map[string]func(*database){
	"exactly once through 30 kills and a restart": func(d *database) {
		dir, sent := d.kills("exactly_once")
		d.gives("SELECT count(*), count(DISTINCT n) FROM t", fmt.Sprintf("%d|%[1]d", sent-sent/500))
		d.refusedOnce(dir, sent/500)
	},

	"at least once through 30 kills and a restart": func(d *database) {
		dir, sent := d.kills("at_least_once")
		d.gives("SELECT count(DISTINCT n) FROM t", fmt.Sprint(sent-sent/500))
		d.refusedOnce(dir, sent/500)
	},

	"down at SIGTERM": func(d *database) {
		for _, delivery := range []string{"at_least_once", "exactly_once"} {
			d.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (n int)")
			dir := rig.Project(d, "source: {file: {path: in.json, follow: true}}\nsink: {postgres: {url: '"+d.url+"', table: t}}\n"+
				"checkpoint: {interval: 10ms, drain_timeout: 500ms}\ndelivery: "+delivery)
			d.feed(dir, `{"n":1}`)
			p := rig.Start(d, dir, "run", "p.yaml")
			rig.Await(d, "the row", func() bool { return d.exec("SELECT count(*) FROM t") == "1" })
			d.server.Stop()
			d.feed(dir, `{"n":2}`)
			p.Says("trying again")
			p.Send(syscall.SIGTERM).Exits(1)
			d.must(d.server.Restart())
			d.run(dir, 0, "--until-end")
			d.gives("SELECT DISTINCT n FROM t ORDER BY n", "1", "2")
		}
	},
}
