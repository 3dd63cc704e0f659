// Package ordered tests ordered reads of real files, topics and objects.
package ordered

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// epoch is the Unix time of the record with the number 0. Each other is a second later.
const epoch = 1_700_000_000

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func line(n int) string { return fmt.Sprintf(`{"n":%d,"ts":%d}`+"\n", n, epoch+n) }

// series returns count numbers, a step apart.
func series(from, step, count int) (numbers []int) {
	for i := range count {
		numbers = append(numbers, from+i*step)
	}
	return numbers
}

func lines(numbers ...int) string {
	var text strings.Builder
	for _, n := range numbers {
		text.WriteString(line(n))
	}
	return text.String()
}

func write(t testing.TB, dir, name, text string) {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, []byte(text), 0o666))
}

// read returns "" for a file that is not there yet.
func read(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return string(text)
}

var number = regexp.MustCompile(`"n":(\d+)`)

func numbers(text string) (all []int) {
	for _, match := range number.FindAllStringSubmatch(text, -1) {
		n, _ := strconv.Atoi(match[1])
		all = append(all, n)
	}
	return all
}

// holds checks that text has just these records, in this order.
func holds(t testing.TB, text string, want ...int) {
	t.Helper()
	if got := numbers(text); !slices.Equal(got, want) {
		i := 0
		for i < min(len(got), len(want)) && got[i] == want[i] {
			i++
		}
		t.Fatalf("there are %d records for %d; from %d on they are %v, and not %v", len(got), len(want), i, got[i:min(i+10, len(got))], want[i:min(i+10, len(want))])
	}
}

// encoded returns the records in the format of a name.
func encoded(t testing.TB, name string, numbers []int) string {
	t.Helper()
	dir := rig.Project(t, "source: {file: {path: in.json}}\nsink: {file: {path: "+name+"}}")
	write(t, dir, "in.json", lines(numbers...))
	rig.Run(t, dir, 0, "run", "p.yaml")
	return read(dir, name)
}

const metrics = `http://\S+/metrics`

func scrape(t testing.TB, url string) string {
	t.Helper()
	response, err := http.Get(url)
	must(t, err)
	page, err := io.ReadAll(response.Body)
	must(t, errors.Join(err, response.Body.Close()))
	return string(page)
}

var extensions = []string{".json", ".csv", ".json.gz", ".csv.zst", ".parquet", ".avro"}
