package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/monitor"
)

type tapFlags struct {
	admin       string
	json        bool
	rate, count int64
}

func tapCommand() *cobra.Command {
	var f tapFlags
	cmd := &cobra.Command{
		Use:   "tap [STEP]",
		Short: "Print a sample of the records that pass a step of a running pipeline",
		Long: "Print a sample of the records that leave a source or step of a running pipeline, or enter a sink.\n\n" +
			"weir top shows the names. A pipeline with one sink needs none. WEIR_TOKEN is sent if it is set.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.admin, "admin", usualAdmin, "the `ADDR` that the pipeline has as --admin")
	flags.BoolVar(&f.json, "json", false, "print each record with its time and position")
	flags.Int64Var(&f.rate, "rate", 10, "print up to `N` records a second, at most 100")
	count := addNumberFlag(cmd, "count", 1, math.MaxInt64, "stop after N records")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if f.count = *count; f.rate < 1 || f.rate > 100 {
			return usage(cmd, "--rate must be from 1 to 100")
		} else if f.count < 0 {
			f.count = math.MaxInt64
		}
		return watch(f.admin, func(ctx context.Context, w watched) error { return f.tap(ctx, w, strings.Join(args, "")) })
	}
	return cmd
}

func (f tapFlags) tap(ctx context.Context, w watched, node string) error {
	kind, err := w.kind(ctx)
	if err == nil && kind != "pipeline" {
		err = errors.New("that is a log, whose records weir consume prints")
	} else if err == nil && node == "" {
		node, err = onlySink(ctx, w)
	}
	if err != nil {
		return err
	}
	out := newTerminal()
	for left, silent := f.count, 0; left > 0 && ctx.Err() == nil; {
		next := time.Now().Add(time.Second)
		samples, err := ask[[]monitor.Sample](ctx, w, "sample", url.Values{"node": {node}, "limit": {fmt.Sprint(min(f.rate, left))}, "wait": {"1s"}})
		if errors.Is(err, errUnreachable) && ctx.Err() == nil {
			out.say("the pipeline has gone")
			return nil
		} else if err != nil {
			return err
		}
		for _, sample := range samples {
			if err := f.print(out, sample); err != nil {
				return err
			}
		}
		if left -= int64(len(samples)); left == f.count {
			if silent++; silent == 5 {
				out.say("no record has passed " + node + " so far; weir top says why")
			}
		}
		if left > 0 {
			until(ctx, next)
		}
	}
	return nil
}

func (f tapFlags) print(out *terminal, sample monitor.Sample) error {
	if f.json {
		return writeJSON(os.Stdout, sample)
	} else if sample.Cut {
		out.warn(sample.Position + ": the record is longer than 64 KiB, so it is left out; --json shows its start")
		return nil
	}
	_, err := fmt.Println(escapeControls(sample.Record))
	return err
}

func onlySink(ctx context.Context, w watched) (string, error) {
	for {
		r, err := askReport(ctx, w)
		var names, sinks []string
		for _, n := range r.Nodes {
			if names = append(names, n.Name); n.Kind == "sink" && n.Name != "dead_letter" {
				sinks = append(sinks, n.Name)
			}
		}
		if len(sinks) > 1 {
			return "", fmt.Errorf("say which to sample: %s", strings.Join(names, ", "))
		} else if len(sinks) == 1 || err != nil {
			return strings.Join(sinks, ""), err
		}
		until(ctx, time.Now().Add(monitor.Interval/4)) // the run has not begun
	}
}
