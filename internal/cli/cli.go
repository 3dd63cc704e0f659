// Package cli is the weir command.
package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/spec"
)

// The exit codes, besides 0.
const (
	exitFailed = 1
	exitUsage  = 2 // or a bad pipeline file
)

// failure is an error of a command that was asked for rightly.
type failure struct{ error }

// errReported fails a command whose report has said why.
var errReported = errors.New("see the report")

func failed(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}

// Root returns the command, with all those below it.
func Root() *cobra.Command {
	root := &cobra.Command{
		Use:           "weir",
		Short:         "Weir moves records through pipelines, and loses none when it is killed.",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return usage(cmd, err.Error()) })
	root.AddCommand(runCommand(), checkCommand(), stateCommand(), resetCommand(), evalCommand(), serveCommand())
	root.AddCommand(topicCommand(), groupCommand(), produceCommand(), consumeCommand(), clusterCommand())
	root.AddCommand(topCommand(), tapCommand())
	root.AddCommand(initCommand(), testCommand(), schemaCommand())
	addVersion(root)
	addCompletions(root)
	return root
}

// Main runs the command and returns its exit code.
func Main(args []string) int {
	root := Root()
	root.SetArgs(args)
	err := profiled(root.Execute)
	if err == nil {
		return 0
	}
	if !errors.Is(err, failed(errReported)) {
		fmt.Fprintln(os.Stderr, printable(err.Error()))
	}
	if errors.As(err, new(failure)) {
		return exitFailed
	}
	return exitUsage
}

func usage(cmd *cobra.Command, problem string) error {
	return fmt.Errorf("%s\nusage: %s\nSee %q.", problem, cmd.UseLine(), cmd.CommandPath()+" --help") //nolint:revive,staticcheck // shown as it is
}

func oneArgument(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return usage(cmd, fmt.Sprintf("expected %s, but got %d arguments", what, len(args)))
		}
		return nil
	}
}

// load reads a pipeline file and builds it. stateDir is the flag --state-dir, which may be empty.
func load(path, stateDir string) (*spec.File, *spec.Built, error) {
	loaded, err := spec.Load(path)
	if err != nil {
		return nil, nil, err
	}
	p := loaded.Build()
	if stateDir != "" {
		p.UseStateDir(stateDir)
	}
	return loaded, p, nil
}

// family returns a command that only holds others.
func family(use, short string) *cobra.Command {
	return &cobra.Command{Use: use + " COMMAND", Short: short, RunE: func(cmd *cobra.Command, args []string) error {
		var names []string
		for _, child := range cmd.Commands() {
			names = append(names, child.Name())
		}
		problem := "expected one of " + strings.Join(names, ", ")
		if len(args) > 0 {
			problem = fmt.Sprintf("unknown command %q; %s", args[0], problem)
		}
		return usage(cmd, problem)
	}}
}
