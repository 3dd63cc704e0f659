//go:build integration

// Package clients tests the built-in log with unmodified Kafka clients.
package clients

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/broker"
	"github.com/weir/weir/test/servers"
)

// scratch holds the compiled Java classes, and the libraries that a killed JVM leaves behind.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "weir-clients"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // it is in the temporary folder
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patience ends when a step must be stuck, however busy the machine is.
func patience(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

var compileJava = sync.OnceValues(func() ([]byte, error) {
	return servers.Java("com.sun.tools.javac.Main", "-proc:none", "-d", scratch, "testdata/Client.java", "testdata/WordCount.java").CombinedOutput()
})

// java runs a class of testdata.
func java(t *testing.T, class string, args ...string) *exec.Cmd {
	t.Helper()
	if said, err := compileJava(); err != nil {
		t.Fatalf("javac: %v\n%s", err, said)
	}
	cmd := servers.Java(class, args...)
	cmd.Args[slices.Index(cmd.Args, "-cp")+1] += string(os.PathListSeparator) + scratch
	cmd.Args = slices.Insert(cmd.Args, 1, "-Djava.io.tmpdir="+scratch)
	return cmd
}

func python(args ...string) *exec.Cmd {
	return servers.Python(append([]string{"testdata/client.py"}, args...)...)
}

// attempt runs cmd to its end with the given lines of input.
func attempt(t *testing.T, cmd *exec.Cmd, input ...string) (stdout, stderr string, err error) {
	t.Helper()
	var out, errs strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(strings.Join(input, "\n")+"\n"), &out, &errs
	must(t, cmd.Start())
	defer context.AfterFunc(patience(t), func() { _ = cmd.Process.Kill() })()
	err = cmd.Wait()
	return out.String(), errs.String(), err
}

// run is an attempt that must succeed. It returns the lines of the output.
func run(t *testing.T, cmd *exec.Cmd, input ...string) []string {
	t.Helper()
	stdout, stderr, err := attempt(t, cmd, input...)
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, stderr)
	}
	if stderr != "" {
		t.Log(stderr)
	}
	return strings.Split(strings.TrimSuffix(stdout, "\n"), "\n")
}

// process is a program that runs beside the test.
type process struct {
	input io.Closer
	lines *bufio.Scanner
	kill  func()
}

func start(t *testing.T, cmd *exec.Cmd) process {
	t.Helper()
	input, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = t.Output()
	must(t, cmd.Start())
	kill := sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // it may have ended already
		_ = cmd.Wait()
	})
	context.AfterFunc(patience(t), kill)
	t.Cleanup(kill)
	return process{input, bufio.NewScanner(output), kill}
}

// startNode is for settings that brokertest does not have. It returns the node's address.
func startNode(t *testing.T, config broker.Config) string {
	t.Helper()
	config.Dir, config.NodeID, config.Listen = t.TempDir(), 1, "127.0.0.1:0"
	config.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	node, err := broker.Start(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { must(t, node.Close()) })
	return node.Addr
}

func connect(t *testing.T, addr string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(addr), kgo.AlwaysRetryEOF())...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func create(t *testing.T, addr string, partitions int32, topics ...string) {
	t.Helper()
	created, err := kadm.NewClient(connect(t, addr)).CreateTopics(patience(t), partitions, 1, nil, topics...)
	must(t, err)
	must(t, created.Error())
}

// write makes each line a record's key and its value.
func write(t *testing.T, client *kgo.Client, topic string, lines []string) {
	t.Helper()
	var records []*kgo.Record
	for _, line := range lines {
		records = append(records, &kgo.Record{Topic: topic, Key: []byte(line), Value: []byte(line)})
	}
	must(t, client.ProduceSync(patience(t), records...).FirstErr())
}

// take polls until it has count records or more.
func take(t *testing.T, client *kgo.Client, count int) (records []*kgo.Record) {
	t.Helper()
	for ctx := patience(t); len(records) < count; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatalf("after %d of %d records: %v", len(records), count, err)
		}
		records = append(records, fetches.Records()...)
	}
	return records
}

func values(records []*kgo.Record) (lines []string) {
	for _, record := range records {
		lines = append(lines, string(record.Value))
	}
	return lines
}

// committed returns the sum of a group's offsets.
func committed(t *testing.T, addr, group string) (sum int) {
	t.Helper()
	offsets, err := kadm.NewClient(connect(t, addr)).FetchOffsets(kadm.RequireStable(patience(t)), group)
	must(t, err)
	must(t, offsets.Error())
	offsets.Each(func(o kadm.OffsetResponse) { sum += int(o.At) })
	return sum
}

// numbered returns lines that shrink even one by one, since clients send as it is what does not.
func numbered(prefix string, count int) (lines []string) {
	for i := range count {
		lines = append(lines, fmt.Sprintf("%s %d %s", prefix, i, strings.Repeat("z", 200)))
	}
	return lines
}

// same compares in any order.
func same(t *testing.T, got, want []string) {
	t.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		t.Fatalf("got %d lines, want %d:\n%.60q\n%.60q", len(got), len(want), got, want)
	}
}
