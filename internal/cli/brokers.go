package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/kafka"
)

// brokerPatience is how long a command waits for a cluster that it has reached once.
const brokerPatience = 30 * time.Second

// brokerFlags are the flags of every command that talks to a Kafka.
type brokerFlags struct{ kafka.Connection }

// addBrokerFlags gives the flags to a command and those below it.
func addBrokerFlags(cmd *cobra.Command) *brokerFlags {
	f, flags := new(brokerFlags), cmd.PersistentFlags()
	flags.StringSliceVar(&f.Brokers, "brokers", []string{"127.0.0.1:9092"}, "one or more brokers, as `HOST:PORT`,...")
	flags.BoolVar(&f.TLS, "tls", false, "connect with TLS")
	flags.StringVar(&f.CAFile, "tls-ca", "", "connect with TLS, and trust the PEM certificates in `FILE`")
	flags.StringVar(&f.User, "user", "", "log in as `NAME`, with the password in WEIR_PASSWORD")
	flags.StringVar(&f.Mechanism, "sasl", "", "log in by `MECHANISM`: scram-sha-256 (default), scram-sha-512 or plain")
	cmd.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if f.Password = os.Getenv("WEIR_PASSWORD"); f.User != "" && f.Password == "" {
			return usage(cmd, "--user needs a password in the environment variable WEIR_PASSWORD")
		}
		if _, err := f.Options(); err != nil {
			return usage(cmd, err.Error())
		}
		return nil
	}
	return f
}

// ask connects, and gives work a limited time. Any error is the command's failure.
func (f *brokerFlags) ask(work func(context.Context, *kgo.Client) error) error {
	return f.stream(func(ctx context.Context, client *kgo.Client) error {
		ctx, cancel := context.WithTimeout(ctx, brokerPatience)
		defer cancel()
		return work(ctx, client)
	})
}

// stream is ask without the limit.
func (f *brokerFlags) stream(work func(context.Context, *kgo.Client) error) error {
	client, err := f.Connect(context.Background(), kgo.RetryTimeout(5*time.Second))
	if err != nil {
		return failed(f.Diagnose(context.Background(), err))
	}
	defer client.Close()
	return failed(work(context.Background(), client))
}

// untilInterrupt returns a context that is done at the first SIGINT or SIGTERM. The
// second has its usual effect.
func untilInterrupt(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// family returns a command that only holds others.
func family(use, short string) *cobra.Command {
	return &cobra.Command{Use: use + " COMMAND", Short: short, RunE: func(cmd *cobra.Command, args []string) error {
		var names []string
		for _, child := range cmd.Commands() {
			names = append(names, child.Name())
		}
		problem := "expected one of " + strings.Join(names, ", ")
		if len(args) > 0 {
			problem = fmt.Sprintf("unknown command %q; %s", args[0], problem)
		}
		return usage(cmd, problem)
	}}
}

// reporting makes a command print what find returns.
func reporting[T any](cmd *cobra.Command, brokers *brokerFlags, find func(context.Context, *kgo.Client, []string) (T, error), show func(io.Writer, T)) *cobra.Command {
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return brokers.ask(func(ctx context.Context, client *kgo.Client) error {
			found, err := find(ctx, client, args)
			if err != nil {
				return err
			}
			return printReport(*asJSON, found, show)
		})
	}
	return cmd
}

func addJSONFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

// printReport prints JSON, or text through show, in which tabs separate columns.
func printReport[T any](asJSON bool, report T, show func(io.Writer, T)) error {
	if asJSON {
		return writeJSON(os.Stdout, report)
	}
	var text bytes.Buffer
	show(&text, report)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, printable(text.String()))
	return table.Flush()
}

// orDash shows a number that may be unknown.
func orDash(n *int64) string {
	if n == nil {
		return "-"
	}
	return strconv.FormatInt(*n, 10)
}

func commaList(numbers []int32) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ",")
}

func counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// pairs is a flag that is given once for each NAME=VALUE.
type pairs [][2]string

func (p *pairs) String() string { return "" }
func (p *pairs) Type() string   { return "NAME=VALUE" }

func (p *pairs) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok || name == "" {
		return errors.New("write it as NAME=VALUE")
	}
	*p = append(*p, [2]string{name, value})
	return nil
}

// positionFlag is a place in a topic.
type positionFlag struct{ kafka.Position }

const positionHelp = "earliest, latest, an offset, a time such as 2026-03-01T12:00:00Z, or an age such as 2h"

func (p *positionFlag) String() string { return "" }
func (p *positionFlag) Type() string   { return "POSITION" }

func (p *positionFlag) Set(text string) (err error) {
	p.Position, err = kafka.ParsePosition(text, time.Now())
	return err
}

// numberFlag is a whole number within limits, or -1 if it is not given.
type numberFlag struct{ n, least, most int64 }

func addNumberFlag(cmd *cobra.Command, name string, least, most int64, help string) *int64 {
	f := &numberFlag{-1, least, most}
	cmd.Flags().Var(f, name, help)
	return &f.n
}

func (f *numberFlag) String() string { return "" }
func (f *numberFlag) Type() string   { return "N" }

func (f *numberFlag) Set(text string) (err error) {
	if f.n, err = strconv.ParseInt(text, 10, 64); err != nil || f.n < f.least || f.n > f.most {
		return fmt.Errorf("it must be a whole number from %d to %d", f.least, f.most)
	}
	return nil
}
