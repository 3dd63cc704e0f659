package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/spec"
)

func resetCommand() *cobra.Command {
	var yes bool
	var stateDir string
	cmd := &cobra.Command{
		Use:   "reset FILE",
		Short: "Remove a stopped pipeline's progress, after asking",
		Args:  oneArgument("one pipeline file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			loaded, err := spec.Load(args[0])
			if err != nil {
				return err
			}
			out, p := newTerminal(), loaded.Build()
			if stateDir != "" {
				p.UseStateDir(stateDir)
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
			case !yes && !confirm(fmt.Sprintf("Remove the progress of %s from %s?", p.Outline.Name, plan.Progress)):
				return failed(errors.New("nothing was removed"))
			}
			ctx, cancel := context.WithTimeout(context.Background(), brokerPatience)
			defer cancel()
			if err := p.Reset(ctx); err != nil {
				return failed(err)
			}
			out.say(p.Outline.Name + ": the next run starts over")
			return nil
		},
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	cmd.Flags().StringVar(&stateDir, "state-dir", "", "the pipeline keeps its progress in `DIR`")
	return cmd
}

func confirm(question string) bool {
	fmt.Fprint(os.Stderr, printable(question), " [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is no
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}
