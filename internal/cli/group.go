package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/kafka"
)

func groupCommand() *cobra.Command {
	cmd := family("group", "List, describe, reset and delete consumer groups, on any Kafka")
	brokers := addBrokerFlags(cmd)
	cmd.AddCommand(groupList(brokers), groupDescribe(brokers), groupReset(brokers), groupDelete(brokers))
	return cmd
}

func groupList(brokers *brokerFlags) *cobra.Command {
	type listed struct {
		Name  string `json:"name"`
		State string `json:"state"`
	}
	cmd := &cobra.Command{Use: "list", Short: "List the groups", Args: cobra.NoArgs}
	return reporting(cmd, brokers, func(ctx context.Context, client *kgo.Client, _ []string) ([]listed, error) {
		found, err := kadm.NewClient(client).ListGroups(ctx)
		groups := []listed{}
		for _, g := range found.Sorted() {
			groups = append(groups, listed{g.Group, g.State})
		}
		return groups, err
	}, func(w io.Writer, groups []listed) {
		fmt.Fprintln(w, "GROUP\tSTATE")
		for _, g := range groups {
			fmt.Fprintf(w, "%s\t%s\n", g.Name, g.State)
		}
	})
}

func groupDescribe(brokers *brokerFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "describe GROUP", Short: "Show a group's members, and its lag in each partition", Args: oneArgument("one group")}
	return reporting(cmd, brokers, func(ctx context.Context, client *kgo.Client, args []string) (kafka.Group, error) {
		return kafka.DescribeGroup(ctx, client, args[0])
	}, showGroup)
}

func showGroup(w io.Writer, g kafka.Group) {
	fmt.Fprintf(w, "%s: %s, %s, lag %d\n", g.Name, g.State, counted(len(g.Members), "member"), g.Lag)
	if len(g.Members) > 0 {
		fmt.Fprintln(w, "\nMEMBER\tCLIENT\tHOST\tPARTITIONS")
	}
	for _, m := range g.Members {
		var owned []string
		for _, topic := range slices.Sorted(maps.Keys(m.Partitions)) {
			owned = append(owned, topic+":"+commaList(m.Partitions[topic]))
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", m.ID, m.Client, m.Host, cmp.Or(strings.Join(owned, " "), "-"))
	}
	if len(g.Partitions) > 0 {
		fmt.Fprintln(w, "\nTOPIC\tPARTITION\tCOMMITTED\tEND\tLAG\tMEMBER")
	}
	for _, p := range g.Partitions {
		fmt.Fprintf(w, "%s\t%d\t%s\t%s\t%s\t%s\n", p.Topic, p.Partition, orDash(p.Committed), orDash(p.End), orDash(p.Lag), cmp.Or(p.Member, "-"))
	}
}

type groupResetFlags struct {
	to        positionFlag
	topics    []string
	partition *int64
	dryRun    bool
}

type offsetMove struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      *int64 `json:"from"`
	To        int64  `json:"to"`
}

func groupReset(brokers *brokerFlags) *cobra.Command {
	var f groupResetFlags
	cmd := &cobra.Command{
		Use: "reset GROUP --to POSITION", Short: "Move the offsets of a group that has no members", Args: oneArgument("one group"),
		Example: "  weir group reset billing --to 2026-03-01T12:00:00Z --dry-run",
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("to") {
				return usage(cmd, "--to is missing; it takes "+positionHelp)
			}
			return nil
		},
	}
	cmd.Flags().Var(&f.to, "to", positionHelp)
	cmd.Flags().StringSliceVar(&f.topics, "topic", nil, "the `TOPIC` to move in; may be repeated (default: all with a committed offset)")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the new offsets, and change nothing")
	f.partition = addNumberFlag(cmd, "partition", 0, math.MaxInt32, "move in this partition only")
	return reporting(cmd, brokers, func(ctx context.Context, client *kgo.Client, args []string) ([]offsetMove, error) {
		return f.reset(ctx, client, args[0])
	}, func(w io.Writer, moves []offsetMove) {
		fmt.Fprintln(w, "TOPIC\tPARTITION\tFROM\tTO")
		for _, m := range moves {
			fmt.Fprintf(w, "%s\t%d\t%s\t%d\n", m.Topic, m.Partition, orDash(m.From), m.To)
		}
	})
}

func (f groupResetFlags) reset(ctx context.Context, client *kgo.Client, name string) ([]offsetMove, error) {
	group, err := kafka.FindGroup(ctx, client, name)
	switch {
	case errors.Is(err, kerr.GroupIDNotFound) && len(f.topics) > 0: // this sets where a new group starts
	case err != nil:
		return nil, err
	case len(group.Members) > 0:
		return nil, groupInUse(name)
	}
	moves, err := f.plan(ctx, client, name)
	if err != nil {
		return nil, err
	}
	if f.dryRun {
		newTerminal().say("dry run: nothing is changed")
		return moves, nil
	}
	var offsets kadm.Offsets
	for _, m := range moves {
		offsets.AddOffset(m.Topic, m.Partition, m.To, -1)
	}
	err = kadm.NewClient(client).CommitAllOffsets(ctx, name, offsets)
	if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.RebalanceInProgress) { // one joined meanwhile
		return nil, groupInUse(name)
	}
	return moves, kafka.Refusal("group", name, err, "")
}

func (f groupResetFlags) plan(ctx context.Context, client *kgo.Client, group string) ([]offsetMove, error) {
	committed, err := kafka.Committed(ctx, client, group)
	if err != nil {
		return nil, err
	}
	names := slices.Compact(slices.Sorted(slices.Values(f.topics)))
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(committed))
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("group %q has committed no offsets; name a topic with --topic", group)
	}
	var moves []offsetMove
	for _, name := range names {
		_, targets, err := resolveIn(ctx, client, name, *f.partition, f.to.Position)
		if err != nil {
			return nil, err
		}
		for _, partition := range slices.Sorted(maps.Keys(targets)) {
			moves = append(moves, offsetMove{name, partition, committed[name].Of(partition), targets[partition]})
		}
	}
	return moves, nil
}

// resolveIn returns a position's offset in one partition, or in all if that is -1.
func resolveIn(ctx context.Context, client *kgo.Client, name string, partition int64, position kafka.Position) (kafka.Topic, kafka.Offsets, error) {
	topic, err := kafka.FindTopic(ctx, client, name)
	if err == nil && partition >= 0 {
		err = topic.Has(partition)
	}
	if err != nil {
		return topic, nil, err
	}
	offsets, err := position.Resolve(ctx, client, name)
	maps.DeleteFunc(offsets, func(p int32, _ int64) bool { return partition >= 0 && int64(p) != partition })
	return topic, offsets, err
}

func groupInUse(name string) error {
	return fmt.Errorf("group %q has members; stop them first (\"weir group describe\" lists them)", name)
}

func groupDelete(brokers *brokerFlags) *cobra.Command {
	return &cobra.Command{
		Use: "delete GROUP", Short: "Delete a group that has no members, with its offsets", Args: oneArgument("one group"),
		RunE: func(_ *cobra.Command, args []string) error {
			return brokers.ask(func(ctx context.Context, client *kgo.Client) error {
				answer, err := kadm.NewClient(client).DeleteGroup(ctx, args[0])
				switch {
				case err == nil:
					newTerminal().say("deleted group " + args[0])
				case errors.Is(err, kerr.NonEmptyGroup):
					return groupInUse(args[0])
				}
				return kafka.Refusal("group", args[0], err, answer.ErrMessage)
			})
		},
	}
}
