package cli

import (
	"context"
	"io"
	"os"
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
