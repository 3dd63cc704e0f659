package cli

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/kafka"
)

type consumeFlags struct {
	brokers          *brokerFlags
	from             positionFlag
	group            string
	partition, count *int64
	json, untilEnd   bool
}

func consumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's records, on any Kafka",
		Long: "Print the value of each committed record of a topic on a line, on any Kafka.\n\n" +
			"With --group it commits what it has printed, and the next run goes on from there.",
		Example: "  weir consume orders --from 1h --until-end --json",
		Args:    oneTopic,
	}
	f, flags := consumeFlags{brokers: addBrokerFlags(cmd)}, cmd.Flags()
	flags.Var(&f.from, "from", "start at "+positionHelp+" (default earliest); a group's committed offsets come first")
	flags.StringVar(&f.group, "group", "", "read as a member of the consumer group `NAME`")
	flags.BoolVar(&f.json, "json", false, "print each record's partition, offset, timestamp, key, headers and value as JSON")
	flags.BoolVar(&f.untilEnd, "until-end", false, "stop at the topic's present end")
	f.partition = addNumberFlag(cmd, "partition", 0, math.MaxInt32, "read this partition only")
	f.count = addNumberFlag(cmd, "count", 1, math.MaxInt64, "stop after N records")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if f.group != "" && *f.partition >= 0 {
			return usage(cmd, "a group shares out the partitions itself, so --partition cannot go with --group")
		}
		return f.brokers.stream(func(ctx context.Context, admin *kgo.Client) error { return f.consume(ctx, admin, args[0]) })
	}
	return cmd
}

func (f consumeFlags) consume(ctx context.Context, admin *kgo.Client, name string) error {
	topic, starts, err := resolveIn(ctx, admin, name, *f.partition, f.from.Position)
	if err != nil {
		return err
	}
	p := &recordPrinter{consumeFlags: f, out: newTerminal(), left: *f.count, escape: isTerminal(os.Stdout)}
	if f.untilEnd {
		if p.end, err = kafka.FindEnd(ctx, admin, topic, f.group, starts); err != nil || p.done() {
			return err
		}
	}
	if p.client, err = f.brokers.Connect(ctx, append(p.options(name, starts), kgo.WithHooks(new(kafka.Outages).Tell(p.out.warn)))...); err != nil {
		return err
	}
	defer p.client.CloseAllowingRebalance()
	signal.Ignore(syscall.SIGPIPE) // so that it can still commit and leave
	reading, stop := untilInterrupt(ctx)
	defer stop()
	if f.group == "" && *f.partition < 0 && !f.untilEnd {
		go kafka.FollowGrowth(reading, admin, p.client, topic)
	}
	if err = p.run(reading); errors.Is(err, syscall.EPIPE) {
		err = nil // its reader, such as head, has seen enough
	}
	if f.group == "" {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, brokerPatience)
	defer cancel()
	return cmp.Or(err, kafka.Refusal("committing for group", f.group, p.commit(ctx), ""))
}

func (p *recordPrinter) options(topic string, starts kafka.Offsets) []kgo.Opt {
	if p.group != "" {
		joining := kafka.Joining(p.group, map[string]kafka.Offsets{topic: starts}, func() { p.settled.Store(true) })
		return append(joining, kgo.AutoCommitMarks(), kgo.AutoCommitInterval(time.Second))
	}
	partitions := map[int32]kgo.Offset{}
	for partition, offset := range starts {
		partitions[partition] = kgo.NewOffset().At(offset)
	}
	return append(kafka.Consuming(), kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: partitions}))
}

// recordPrinter is one run of weir consume.
type recordPrinter struct {
	consumeFlags
	client *kgo.Client
	out    *terminal
	end    *kafka.End // nil without --until-end
	left   int64      // negative without --count
	escape bool
	text   []byte

	settled atomic.Bool // see kafka.Joining
}

// done reports whether --until-end is met. A member with nothing to read still
// commits where it starts, for the next run.
func (p *recordPrinter) done() bool {
	return p.end != nil && p.end.Reached() && (p.group == "" || p.settled.Load())
}

func (p *recordPrinter) run(ctx context.Context) error {
	const quiet = 250 * time.Millisecond
	for heard := time.Now(); p.left != 0 && ctx.Err() == nil && !p.done(); {
		poll, cancel := context.WithTimeout(ctx, quiet)
		fetches := p.client.PollRecords(poll, 1000)
		cancel()
		err := cmp.Or(p.print(fetches.Records()), p.check(fetches))
		p.client.AllowRebalance()
		if err != nil {
			return err
		}
		if p.end != nil && fetches.NumRecords() == 0 {
			err = p.end.Probe(ctx)
		}
		if err == nil {
			heard = time.Now()
		} else if time.Since(heard) > brokerPatience {
			return err
		}
	}
	return nil
}

// print marks records for the commit only once they are written.
func (p *recordPrinter) print(records []*kgo.Record) error {
	p.text = p.text[:0]
	taken := records[:0]
	for _, r := range records {
		if p.left == 0 && !r.Attrs.IsControl() {
			break
		}
		if p.end != nil && !p.end.Admit(r) {
			p.client.PauseFetchPartitions(map[string][]int32{r.Topic: {r.Partition}})
			continue
		}
		if taken = append(taken, r); r.Attrs.IsControl() {
			continue
		}
		if p.left--; p.json {
			p.text = append(kafka.AppendJSON(p.text, r), '\n')
		} else {
			p.text = append(append(p.text, r.Value...), '\n')
		}
	}
	if p.escape {
		p.text = []byte(printable(string(p.text)))
	}
	if len(p.text) > 0 {
		if _, err := os.Stdout.Write(p.text); err != nil {
			return err
		}
	}
	p.client.MarkCommitRecords(taken...)
	return nil
}

// check returns the first error that the client will not get over, and warns of others.
func (p *recordPrinter) check(fetches kgo.Fetches) error {
	for _, e := range fetches.Errors() {
		switch {
		case errors.Is(e.Err, context.DeadlineExceeded), errors.Is(e.Err, context.Canceled):
		case kafka.Passing(e.Err):
			p.out.warn(e.Err.Error())
		case e.Topic == "":
			return kafka.Refusal("group", p.group, e.Err, "")
		default:
			return kafka.Refusal("topic", e.Topic, e.Err, "")
		}
	}
	return nil
}

// commit waits out a rebalance, which refuses commits for a moment.
func (p *recordPrinter) commit(ctx context.Context) error {
	for {
		if err := p.client.CommitMarkedOffsets(ctx); !errors.Is(err, kerr.RebalanceInProgress) {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
