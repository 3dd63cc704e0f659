// Package test tests the weir command as a whole.
package test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weir/weir/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: map[string]func(*testscript.TestScript, bool, []string){
		// exits CODE ARGS... runs weir, and checks its exit code.
		"exits": func(ts *testscript.TestScript, _ bool, args []string) {
			if code := exitCode(ts.Exec("weir", args[1:]...)); strconv.Itoa(code) != args[0] {
				ts.Fatalf("exit code %d", code)
			}
		},
		// append FILE LINE...
		"append": func(ts *testscript.TestScript, _ bool, args []string) {
			f, err := os.OpenFile(ts.MkAbs(args[0]), os.O_APPEND|os.O_WRONLY, 0)
			ts.Check(err)
			_, err = f.WriteString(strings.Join(args[1:], "\n") + "\n")
			ts.Check(errors.Join(err, f.Close()))
		},
	}})
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	} else if err != nil {
		return -1
	}
	return 0
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// awaitPage asks for a page until it matches all patterns.
func awaitPage(t *testing.T, url string, patterns ...string) string {
	t.Helper()
	giveUp := time.Now().Add(time.Minute)
	for {
		response, err := http.Get(url)
		must(t, err)
		body, err := io.ReadAll(response.Body)
		must(t, errors.Join(err, response.Body.Close()))
		page, missing := fmt.Sprintf("%d\n%s", response.StatusCode, body), ""
		for _, pattern := range patterns {
			if !regexp.MustCompile("(?m)" + pattern).MatchString(page) {
				missing = pattern
			}
		}
		if missing == "" {
			return page
		}
		if time.Now().After(giveUp) {
			t.Fatalf("%s never had %s:\n%s", url, missing, page)
		}
	}
}
