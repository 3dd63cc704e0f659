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
	cmd := &cobra.Command{Use: "alter TOPIC", Short: "Change a topic's settings or replicas, or add partitions", Args: oneTopic}
	partitions := addNumberFlag(cmd, "partitions", 1, math.MaxInt32, "grow to N partitions; keys then land in other partitions than before")
	replicas := addNumberFlag(cmd, "replicas", 1, math.MaxInt16, "keep N copies of each partition, and wait until they are made")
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
		if len(changes) == 0 && *partitions < 0 && *replicas < 0 {
			return usage(cmd, "nothing to change; give --partitions, --replicas, --config or --unset")
		}
		return topicChange{args[0], *partitions, *replicas, changes}.apply(brokers)
	}
	return cmd
}

// topicChange has -1 for a number that is to stay.
type topicChange struct {
	name                 string
	partitions, replicas int64
	configs              []kadm.AlterConfig
}

// apply checks both numbers before it changes anything, and grows the topic last, since that cannot be undone.
func (c topicChange) apply(brokers *brokerFlags) error {
	var topic kafka.Topic
	err := brokers.ask(func(ctx context.Context, client *kgo.Client) (err error) {
		if topic, err = kafka.FindTopic(ctx, client, c.name); err == nil && c.partitions > 0 && c.partitions < int64(topic.Partitions) {
			return fmt.Errorf("topic %q has %d partitions, and a topic can only grow", c.name, topic.Partitions)
		}
		return err
	})
	switch {
	case err != nil:
	case c.replicas < 0:
		err = brokers.ask(c.configure)
	default:
		err = failed(brokers.move(func(ctx context.Context, m *mover) error {
			plan, err := m.cluster.Replicate(c.name, int(c.replicas))
			if err == nil {
				err = brokers.ask(c.configure)
			}
			if err == nil {
				err = m.carry(ctx, plan)
			}
			if err == nil {
				m.out.say(fmt.Sprintf("topic %s has %s", c.name, counted(c.replicas, "replica")))
			}
			return err
		}))
	}
	if err != nil || c.partitions <= int64(topic.Partitions) {
		return err
	}
	return brokers.ask(func(ctx context.Context, client *kgo.Client) error {
		answers, err := kadm.NewClient(client).UpdatePartitions(ctx, int(c.partitions), c.name)
		if err = cmp.Or(err, answers[c.name].Err); err == nil {
			newTerminal().say(fmt.Sprintf("grew topic %s from %d to %d partitions", c.name, topic.Partitions, c.partitions))
		}
		return kafka.Refusal("topic", c.name, err, answers[c.name].ErrMessage)
	})
}

func (c topicChange) configure(ctx context.Context, client *kgo.Client) error {
	if len(c.configs) == 0 {
		return nil
	}
	answers, err := kadm.NewClient(client).AlterTopicConfigs(ctx, c.configs, c.name)
	answer, missing := answers.On(c.name, nil)
	if err = cmp.Or(err, missing, answer.Err); err == nil {
		newTerminal().say(fmt.Sprintf("changed %s of topic %s", counted(len(c.configs), "setting"), c.name))
	}
	return kafka.Refusal("topic", c.name, err, answer.ErrMessage)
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
