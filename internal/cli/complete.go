package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weir/weir/internal/spec"
)

// choicesInUsage finds the values in a flag's help, as in "`CODEC`: none, gzip (default) or zstd".
var choicesInUsage = regexp.MustCompile("`: ((?:[a-z0-9-]+(?: \\(default\\))?(?:, | or ))+[a-z0-9-]+)$")

// addCompletions derives what a shell offers from the help of cmd and the commands below it.
func addCompletions(cmd *cobra.Command) {
	for _, below := range cmd.Commands() {
		addCompletions(below)
	}
	if cmd.ValidArgsFunction == nil && !cmd.HasSubCommands() {
		cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if strings.Contains(cmd.Use, "FILE") && (len(args) == 0 || strings.Contains(cmd.Use, "...")) {
				return []string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt
			}
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
	}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		complete := cobra.NoFileCompletions
		switch holds, _ := pflag.UnquoteUsage(flag); {
		case holds == "" || holds == "FILE" || holds == "DEAD_LETTERS":
			return
		case holds == "DIR":
			complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		case flag.Name == "step":
			complete = completeStep
		case flag.Name == "from" || flag.Name == "to":
			complete = cobra.FixedCompletions([]string{"earliest", "latest"}, cobra.ShellCompDirectiveNoFileComp)
		case choicesInUsage.MatchString(flag.Usage):
			list := strings.NewReplacer(" (default)", "", ",", "", " or ", " ").Replace(choicesInUsage.FindStringSubmatch(flag.Usage)[1])
			complete = cobra.FixedCompletions(strings.Fields(list), cobra.ShellCompDirectiveNoFileComp)
		}
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // it fails if the flag has its own
	})
}

func completeStep(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	_, p, err := load(args[0], "")
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	outline := p.Outline
	for _, part := range slices.Concat(outline.Sources, []spec.Node{{Steps: outline.Steps}}, outline.Sinks) {
		for _, step := range part.Steps {
			names = append(names, step.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
