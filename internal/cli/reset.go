package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

func resetCommand() *cobra.Command {
	var yes bool
	var stateDir, step string
	cmd := &cobra.Command{
		Use:   "reset FILE",
		Short: "Remove a stopped pipeline's progress, after asking",
		Args:  oneArgument("one pipeline file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, p, err := load(args[0], stateDir)
			if err != nil {
				return err
			}
			out := newTerminal()
			what, reset, outlook := "the progress of "+p.Outline.Name, p.Reset, "the next run starts over"
			if cmd.Flags().Changed("step") {
				what, outlook = fmt.Sprintf("the state and unfinished records of the step %q", step), fmt.Sprintf("the step %q has no state now", step)
				reset = func(ctx context.Context) error { return p.ResetStep(ctx, step) }
			}
			plan, err := p.Plan()
			switch {
			case err != nil:
				return err
			case plan.Progress == "":
				out.say(p.Outline.Name + " keeps no progress")
				return nil
			case !yes && !isTerminal(os.Stdin):
				return usage(cmd, "there is no terminal to ask on; add --yes")
			case !yes && !confirm(fmt.Sprintf("Remove %s from %s?", what, plan.Progress)):
				return failed(errors.New("nothing was removed"))
			}
			ctx, cancel := context.WithTimeout(context.Background(), brokerPatience)
			defer cancel()
			if err := reset(ctx); err != nil {
				return failed(err)
			}
			out.say(p.Outline.Name + ": " + outlook)
			return nil
		},
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	cmd.Flags().StringVar(&step, "step", "", "remove only the state and unfinished records of the step that had this `NAME`")
	cmd.Flags().StringVar(&stateDir, "state-dir", "", "the pipeline keeps its progress in `DIR`")
	return cmd
}
