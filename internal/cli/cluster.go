package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/kafka"
)

func clusterCommand() *cobra.Command {
	cmd := family("cluster", "Show a cluster's health, balance it and remove nodes, on any Kafka")
	brokers := addBrokerFlags(cmd)
	cmd.AddCommand(clusterStatus(brokers), clusterBalance(brokers), clusterRemove(brokers))
	return cmd
}

type clusterReport struct {
	ID              string            `json:"id"`
	Controller      int32             `json:"controller"`
	Nodes           []kafka.Node      `json:"nodes"`
	Offline         []kafka.Partition `json:"offline"`
	UnderReplicated []kafka.Partition `json:"under_replicated"`
	Moving          []kafka.Partition `json:"moving"`
	Healthy         bool              `json:"healthy"`
	Verdict         string            `json:"verdict"`
}

func clusterStatus(brokers *brokerFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show the nodes and the partitions in trouble; exit with 1 unless all is well", Args: cobra.NoArgs}
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		admin := brokers.Admin()
		defer admin.Close()
		c, err := admin.Survey(context.Background())
		if err != nil {
			return failed(err)
		}
		r := clusterReport{ID: c.ID, Controller: c.Controller, Nodes: append([]kafka.Node{}, c.Nodes...)}
		if r.Verdict, r.Healthy = c.Verdict(); c.Partitions != nil {
			r.Offline, r.UnderReplicated, r.Moving = c.Where(kafka.Partition.Offline), c.Where(kafka.Partition.UnderReplicated), c.Where(kafka.Partition.Moving)
		}
		if err = printReport(*asJSON, r, showCluster); err == nil && !r.Healthy {
			err = errReported
		}
		return failed(err)
	}
	return cmd
}

func showCluster(w io.Writer, r clusterReport) {
	fmt.Fprintf(w, "cluster %s, controller %s\n", cmp.Or(r.ID, "unknown"), nodeOrNone(r.Controller))
	if len(r.Nodes) > 0 {
		fmt.Fprintln(w, "\nNODE\tADDRESS\tSTATE\tROLE\tLEADS\tKEEPS")
	}
	for _, n := range r.Nodes {
		state, counts := "down", "-\t-"
		if n.Up {
			state = "up"
		}
		if r.Offline != nil { // the partitions are known
			counts = fmt.Sprint(n.Leads, "\t", n.Keeps)
		}
		fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%s\n", n.ID, cmp.Or(n.Address, "-"), state, cmp.Or(n.Role, "-"), counts)
	}
	showPartitions(w, "OFFLINE", r.Offline)
	showPartitions(w, "UNDER-REPLICATED", r.UnderReplicated)
	showPartitions(w, "MOVING", r.Moving)
	fmt.Fprintf(w, "\n%s\n", r.Verdict)
}

func showPartitions(w io.Writer, title string, partitions []kafka.Partition) {
	const most = 10
	if len(partitions) > 0 {
		fmt.Fprintf(w, "\n%s\tPARTITION\tLEADER\tREPLICAS\tIN SYNC\n", title)
	}
	// The users' topics come before the broker's own, which are many.
	own := func(p kafka.Partition) int { return len(p.Topic) - len(strings.TrimPrefix(p.Topic, "__")) }
	partitions = slices.SortedStableFunc(slices.Values(partitions), func(a, b kafka.Partition) int { return own(a) - own(b) })
	for _, p := range partitions[:min(len(partitions), most)] {
		replicas := commaList(p.Replicas)
		if p.Moving() {
			replicas += " to " + commaList(p.Target)
		}
		fmt.Fprintf(w, "%s\t%d\t%s\t%s\t%s\n", p.Topic, p.Index, nodeOrNone(p.Leader), replicas, cmp.Or(commaList(p.InSync), "-"))
	}
	if len(partitions) > most {
		fmt.Fprintf(w, "and %d more, which --json lists\n", len(partitions)-most)
	}
}

func nodeOrNone(id int32) string {
	if id == kafka.None {
		return "none"
	}
	return fmt.Sprint(id)
}

// planFlags are those of a command that moves partitions.
type planFlags struct{ dryRun, asJSON *bool }

func addPlanFlags(cmd *cobra.Command) planFlags {
	return planFlags{cmd.Flags().Bool("dry-run", false, "show the moves, and change nothing"), addJSONFlag(cmd)}
}

// print shows the moves if they were asked for.
func (f planFlags) print(out *terminal, plan kafka.Plan) error {
	if *f.dryRun {
		defer out.say("dry run: " + describePlan(plan) + "; nothing is changed")
	} else if !*f.asJSON {
		return nil
	}
	return printReport(*f.asJSON, append([]kafka.Move{}, plan.Moves...), func(w io.Writer, moves []kafka.Move) {
		fmt.Fprintln(w, "TOPIC\tPARTITION\tFROM\tTO")
		for _, m := range moves {
			fmt.Fprintf(w, "%s\t%d\t%s\t%s\n", m.Topic, m.Index, commaList(m.From), commaList(m.To))
		}
	})
}

func clusterBalance(brokers *brokerFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "balance", Short: "Even out replicas and leaders over the nodes that are up", Args: cobra.NoArgs}
	flags := addPlanFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		return failed(brokers.move(func(ctx context.Context, m *mover) error {
			if stuck := m.cluster.Stuck(); len(stuck) > 0 {
				m.out.warn(fmt.Sprintf(`leaving alone %s with a replica on a node that is down; see "weir cluster status"`, counted(len(stuck), "partition")))
			}
			plan := m.cluster.Balance()
			if err := flags.print(m.out, plan); err != nil || *flags.dryRun {
				return err
			}
			if err := m.carry(ctx, plan); err != nil {
				return err
			}
			if err := m.prefer(ctx); err != nil {
				return err
			}
			m.out.say("the cluster is balanced")
			return nil
		}))
	}
	return cmd
}

func clusterRemove(brokers *brokerFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "remove NODE", Short: "Move a node's partitions to the others and remove it, after asking", Args: oneArgument("one node's number")}
	flags, yes := addPlanFlags(cmd), cmd.Flags().Bool("yes", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, err := strconv.ParseUint(args[0], 10, 31)
		if err != nil {
			return usage(cmd, fmt.Sprintf(`%.50q is not a node's number, from 0 to %d; "weir cluster status" lists them`, args[0], math.MaxInt32))
		}
		if !*yes && !*flags.dryRun && !isTerminal(os.Stdin) {
			return usage(cmd, "there is no terminal to ask on; add --yes")
		}
		return failed(brokers.move(func(ctx context.Context, m *mover) error {
			plan, err := m.cluster.Vacate(int32(id))
			if err != nil {
				return err
			}
			if err := flags.print(m.out, plan); err != nil || *flags.dryRun {
				return err
			}
			if !*yes && !confirm(fmt.Sprintf("Remove node %d from the cluster %s for good (%s)?", id, m.cluster.ID, describePlan(plan))) {
				return errors.New("nothing was removed")
			}
			return m.remove(ctx, int32(id))
		}))
	}
	return cmd
}
