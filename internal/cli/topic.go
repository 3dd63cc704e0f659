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

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/kafka"
)

func topicCommand() *cobra.Command {
	cmd := family("topic", "Create, list, describe, alter and delete topics, on any Kafka")
	brokers := addBrokerFlags(cmd)
	cmd.AddCommand(topicCreate(brokers), topicList(brokers), topicDescribe(brokers), topicAlter(brokers), topicDelete(brokers))
	return cmd
}

func oneTopic(cmd *cobra.Command, args []string) error {
	if err := oneArgument("one topic")(cmd, args); err != nil {
		return err
	}
	return kafka.CheckTopicName(args[0])
}

func topicCreate(brokers *brokerFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "create TOPIC", Short: "Create a topic", Args: oneTopic,
		Example: "  weir topic create orders --partitions 6 --replicas 3 --config retention.ms=86400000",
	}
	partitions := addNumberFlag(cmd, "partitions", 1, math.MaxInt32, "how many partitions (default: the broker's choice)")
	replicas := addNumberFlag(cmd, "replicas", 1, math.MaxInt16, "how many copies of each (default: the broker's choice)")
	ifNotExists := cmd.Flags().Bool("if-not-exists", false, "succeed, and change nothing, if the topic exists")
	var settings pairs
	cmd.Flags().Var(&settings, "config", "a setting of the topic; may be repeated")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		configs := map[string]*string{}
		for _, setting := range settings {
			configs[setting[0]] = &setting[1]
		}
		return brokers.ask(func(ctx context.Context, client *kgo.Client) error {
			made, err := kadm.NewClient(client).CreateTopic(ctx, int32(*partitions), int16(*replicas), configs, args[0])
			switch {
			case err == nil:
				newTerminal().say("created topic " + args[0])
			case *ifNotExists && errors.Is(err, kerr.TopicAlreadyExists):
				return nil
			}
			return kafka.Refusal("topic", args[0], err, made.ErrMessage)
		})
	}
	return cmd
}

func topicList(brokers *brokerFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the topics", Args: cobra.NoArgs}
	internal := cmd.Flags().Bool("internal", false, "include the broker's own topics")
	return reporting(cmd, brokers, func(ctx context.Context, client *kgo.Client, _ []string) ([]kafka.Topic, error) {
		topics, err := kafka.ListTopics(ctx, client)
		return slices.DeleteFunc(topics, func(t kafka.Topic) bool { return t.Internal && !*internal }), err
	}, func(w io.Writer, topics []kafka.Topic) {
		fmt.Fprintln(w, "TOPIC\tPARTITIONS\tREPLICAS")
		for _, t := range topics {
			fmt.Fprintf(w, "%s\t%d\t%d\n", t.Name, t.Partitions, t.Replicas)
		}
	})
}

type topicReport struct {
	Name       string            `json:"name"`
	Partitions []partitionReport `json:"partitions"`
	Configs    map[string]string `json:"configs"`
}

type partitionReport struct {
	Partition int32   `json:"partition"`
	Leader    int32   `json:"leader"`
	Replicas  []int32 `json:"replicas"`
	InSync    []int32 `json:"in_sync"`
	Start     *int64  `json:"start"`
	End       *int64  `json:"end"`
}

func topicDescribe(brokers *brokerFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "describe TOPIC", Short: "Show a topic's partitions, offsets and settings", Args: oneTopic}
	defaults := cmd.Flags().Bool("defaults", false, "include the settings that the topic takes from the broker")
	return reporting(cmd, brokers, func(ctx context.Context, client *kgo.Client, args []string) (topicReport, error) {
		return describeTopic(ctx, client, args[0], *defaults)
	}, func(w io.Writer, t topicReport) {
		fmt.Fprintln(w, "PARTITION\tLEADER\tREPLICAS\tIN SYNC\tSTART\tEND")
		for _, p := range t.Partitions {
			fmt.Fprintf(w, "%d\t%d\t%s\t%s\t%s\t%s\n", p.Partition, p.Leader, commaList(p.Replicas), commaList(p.InSync), orDash(p.Start), orDash(p.End))
		}
		if len(t.Configs) > 0 {
			fmt.Fprintln(w, "\nCONFIG\tVALUE")
		}
		for _, name := range slices.Sorted(maps.Keys(t.Configs)) {
			fmt.Fprintf(w, "%s\t%s\n", name, t.Configs[name])
		}
	})
}

func describeTopic(ctx context.Context, client *kgo.Client, name string, defaults bool) (topicReport, error) {
	report := topicReport{Name: name, Configs: map[string]string{}}
	topic, err := kafka.FindTopic(ctx, client, name)
	if err != nil {
		return report, err
	}
	starts, ends, err := kafka.Bounds(ctx, client, name)
	if err != nil { // the rest is what shows why
		newTerminal().warn("some offsets are unknown: " + err.Error())
	}
	for _, p := range topic.Placement {
		report.Partitions = append(report.Partitions, partitionReport{p.Partition, p.Leader, p.Replicas, p.ISR, starts.Of(p.Partition), ends.Of(p.Partition)})
	}
	configs, err := kafka.Configs(ctx, client, name)
	for _, config := range configs {
		if !config.Sensitive && (defaults || config.Source == kmsg.ConfigSourceDynamicTopicConfig) {
			report.Configs[config.Key] = config.MaybeValue()
		}
	}
	return report, err
}

func topicAlter(brokers *brokerFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "alter TOPIC", Short: "Change a topic's settings, or add partitions", Args: oneTopic}
	partitions := addNumberFlag(cmd, "partitions", 1, math.MaxInt32, "grow to N partitions; keys then land in other partitions than before")
	unset := cmd.Flags().StringArray("unset", nil, "put the setting `NAME` back to its default; may be repeated")
	var settings pairs
	cmd.Flags().Var(&settings, "config", "a setting to change; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var changes []kadm.AlterConfig
		for _, setting := range settings {
			changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: setting[0], Value: &setting[1]})
		}
		for _, name := range *unset {
			changes = append(changes, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: name})
		}
		if len(changes) == 0 && *partitions < 0 {
			return usage(cmd, "nothing to change; give --partitions, --config or --unset")
		}
		return brokers.ask(func(ctx context.Context, client *kgo.Client) error {
			return alterTopic(ctx, client, args[0], *partitions, changes)
		})
	}
	return cmd
}

// alterTopic grows the topic last, since that cannot be undone.
func alterTopic(ctx context.Context, client *kgo.Client, name string, partitions int64, changes []kadm.AlterConfig) error {
	topic, err := kafka.FindTopic(ctx, client, name)
	if err != nil {
		return err
	}
	if partitions > 0 && partitions < int64(topic.Partitions) {
		return fmt.Errorf("topic %q has %d partitions, and a topic can only grow", name, topic.Partitions)
	}
	admin, out := kadm.NewClient(client), newTerminal()
	if len(changes) > 0 {
		answers, err := admin.AlterTopicConfigs(ctx, changes, name)
		answer, missing := answers.On(name, nil)
		if err := cmp.Or(err, missing, answer.Err); err != nil {
			return kafka.Refusal("topic", name, err, answer.ErrMessage)
		}
		out.say(fmt.Sprintf("changed %s of topic %s", counted(int64(len(changes)), "setting"), name))
	}
	if partitions > int64(topic.Partitions) {
		answers, err := admin.UpdatePartitions(ctx, int(partitions), name)
		if err := cmp.Or(err, answers[name].Err); err != nil {
			return kafka.Refusal("topic", name, err, answers[name].ErrMessage)
		}
		out.say(fmt.Sprintf("grew topic %s from %d to %d partitions", name, topic.Partitions, partitions))
	}
	return nil
}

func topicDelete(brokers *brokerFlags) *cobra.Command {
	return &cobra.Command{
		Use: "delete TOPIC", Short: "Delete a topic and all its records", Args: oneTopic,
		RunE: func(_ *cobra.Command, args []string) error {
			return brokers.ask(func(ctx context.Context, client *kgo.Client) error {
				answer, err := kadm.NewClient(client).DeleteTopic(ctx, args[0])
				if err == nil {
					newTerminal().say("deleted topic " + args[0])
				}
				return kafka.Refusal("topic", args[0], err, answer.ErrMessage)
			})
		},
	}
}
