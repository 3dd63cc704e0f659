package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/admin"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/connector/file"
	"github.com/weir/weir/format/json"
	"github.com/weir/weir/internal/spec"
)

type runFlags struct {
	fresh, untilEnd, overwrite, json bool
	replay, stateDir, admin          string
	workers                          int
}

const mostWorkers = 4096

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a pipeline, from its last checkpoint",
		Long: "Run a pipeline, from its last checkpoint.\n\n" +
			"The first SIGINT or SIGTERM drains: what is in flight is written and committed. A second one quits.",
		Args: oneArgument("one pipeline file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case cmd.Flags().Changed("workers") && (f.workers < 1 || f.workers > mostWorkers):
				return usage(cmd, fmt.Sprintf("--workers must be from 1 to %d", mostWorkers))
			case f.fresh && f.replay != "":
				return usage(cmd, "--replay adds to the output of earlier runs, so it cannot go with --fresh")
			}
			return f.run(args[0])
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.fresh, "fresh", false, "forget the saved progress, and replace the files that this pipeline wrote")
	flags.BoolVar(&f.untilEnd, "until-end", false, "stop at the input's present end")
	flags.BoolVar(&f.overwrite, "overwrite", false, "replace output files that this pipeline did not write")
	flags.BoolVar(&f.json, "json", false, "write the closing summary as JSON")
	flags.StringVar(&f.replay, "replay", "", "read the `DEAD_LETTERS` file in place of the sources, each letter from the step that failed")
	flags.StringVar(&f.stateDir, "state-dir", "", "keep progress in `DIR`, or the cache of what Kafka keeps (default .weir/NAME beside the file)")
	flags.StringVar(&f.admin, "admin", "", "serve the console, /metrics, /healthz and /readyz at `ADDR`; without a host, on loopback")
	flags.IntVar(&f.workers, "workers", 0, "run the steps on `N` goroutines (default one for each core)")
	return cmd
}

func (f runFlags) run(path string) error {
	_, p, err := load(path, f.stateDir)
	if err != nil {
		return err
	}
	out := newTerminal()
	p.Fresh, p.UntilEnd, p.Overwrite, p.Workers, p.Log = f.fresh, f.untilEnd, f.overwrite, f.workers, out.logger()
	plan, err := p.Plan()
	if err != nil {
		return err
	}
	if f.admin != "" {
		server, err := admin.Listen(p.Pipeline, admin.Config{Addr: f.admin, Token: os.Getenv("WEIR_TOKEN"), Descriptions: descriptions(p.Outline)})
		if err != nil {
			return failed(fmt.Errorf("--admin: %w", err))
		}
		defer server.Close()
		out.say("console at http://" + server.Addr() + " and metrics at http://" + server.Addr() + "/metrics")
	}
	memory, slack := plan.Memory, int64(0)
	if plan.StateCache > 0 {
		if slack = memory / 32; p.Calls { // each collection delays all the calls under way
			slack = memory / 2
		}
		memory += plan.StateCache
	}
	defer limitHeap(memory, slack)()
	ctx := untilSignal(out, plan.DrainTimeout+time.Second)
	stopWatching := showProgress(p, out)
	if f.replay != "" {
		err = p.Replay(ctx, file.Source(file.SourceConfig{Path: f.replay}, json.Of[connector.DeadLetter]()))
	} else {
		err = p.Run(ctx)
	}
	stopWatching()
	if errors.Is(err, syscall.EPIPE) && plan.Progress == "" {
		return nil // its reader, such as head, has seen enough
	}
	f.summarize(ctx, out, p, plan, err)
	return failed(err)
}

// descriptions returns those of the steps, by their names.
func descriptions(o spec.Outline) map[string]string {
	all, steps := map[string]string{}, slices.Clone(o.Steps)
	for _, n := range slices.Concat(o.Sources, o.Sinks) {
		steps = append(steps, n.Steps...)
	}
	for _, step := range steps {
		all[step.Name] = step.Description
	}
	return all
}
