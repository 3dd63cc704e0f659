package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/spec"
)

// report is what check prints.
type report struct {
	spec.Outline
	OnError  string                   `json:"on_error"`
	Progress string                   `json:"progress"`
	Delivery map[string]weir.Delivery `json:"delivery"`
	Sample   *sample                  `json:"sample,omitempty"`
}

func checkCommand() *cobra.Command {
	var connect, asJSON bool
	var stateDir string
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Check a pipeline file and print its plan, writing nothing",
		Args:  oneArgument("one pipeline file"),
		RunE: func(_ *cobra.Command, args []string) error {
			loaded, p, err := load(args[0], stateDir)
			if err != nil {
				return err
			}
			plan, err := p.Plan()
			if err != nil {
				return err
			}
			r := report{Outline: p.Outline, OnError: cmp.Or(loaded.OnError, "fail"), Progress: plan.Progress, Delivery: plan.Delivery}
			if r.DeadLetter != "" {
				r.OnError = "dead_letter"
			}
			if connect {
				r.Sample, err = takeSample(loaded, plan, r.OnError != "fail")
			}
			if asJSON {
				return failed(cmp.Or(writeJSON(os.Stdout, r), err))
			}
			return failed(cmp.Or(r.print(os.Stdout), err))
		},
	}
	cmd.Flags().BoolVar(&connect, "connect", false, "also read sample records, and compare them with the real outputs")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().StringVar(&stateDir, "state-dir", "", "plan for keeping progress in `DIR`")
	return cmd
}

func (r report) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(label, text string) { fmt.Fprintf(w, "%s\t%s\n", printable(label), printable(text)) }
	steps := func(nodes []spec.Node) {
		for _, step := range nodes {
			row("  "+step.Name, step.Description)
		}
	}
	label := func(kind, name string) string {
		if name == kind {
			return kind
		}
		return kind + " " + name
	}
	row("pipeline", r.Name)
	for _, source := range r.Sources {
		row(label("source", source.Name), source.Description)
		steps(source.Steps)
	}
	steps(r.Steps)
	for _, sink := range r.Sinks {
		steps(sink.Steps)
		row(label("sink", sink.Name), sink.Description+", "+strings.ReplaceAll(string(r.Delivery[sink.Name]), "_", " "))
	}
	row("bad records", map[string]string{
		"fail": "stop the run", "skip": "are counted and skipped", "dead_letter": "go to " + r.DeadLetter,
	}[r.OnError])
	row("progress", cmp.Or(r.Progress, "nowhere: the pipeline only prints, so each run starts from the beginning"))
	if s := r.Sample; s != nil {
		row("sample", newSummary("", s.status, nil).counts())
		for _, step := range slices.Sorted(maps.Keys(s.StepNotes)) {
			row("  "+step, "note: "+s.StepNotes[step])
		}
		for _, sink := range r.Sinks {
			for _, record := range s.Records[sink.Name] {
				row("  "+sink.Name, record.String())
			}
			for _, note := range s.Notes[sink.Name] {
				row("  "+sink.Name, "note: "+note)
			}
		}
		for _, bad := range s.Bad {
			row("  bad", bad)
		}
	}
	return w.Flush()
}
