package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/checkpoint"
	"github.com/weir/weir/record"
)

func stateCommand() *cobra.Command {
	var q engine.Query
	var stateDir, key string
	var inJSON bool
	cmd := &cobra.Command{
		Use:     "state FILE",
		Short:   "Show a stopped pipeline's checkpoint, or a key's state",
		Example: "  weir state orders.yaml --key 42\n  weir state --state-dir .weir/orders --json",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 1 || len(args) == 0 && stateDir == "" {
				return usage(cmd, "expected one pipeline file, or --state-dir")
			}
			if q.Limit < 0 {
				return usage(cmd, "--limit cannot be negative")
			} else if q.Limit == 0 {
				q.Limit = math.MaxInt
			}
			if cmd.Flags().Changed("key") {
				q.Keys = meanings(key)
			}
			place := statePlace{dir: stateDir, absent: "no state is saved in " + stateDir}
			if len(args) == 1 {
				if place, err = findState(args[0], stateDir); err != nil {
					return err
				}
			}
			report, err := place.inspect(q)
			if err != nil {
				return failed(err)
			}
			var text strings.Builder
			if inJSON {
				err = writeJSON(&text, report)
			} else {
				writeReport(&text, report, len(q.Keys) > 0)
			}
			if err == nil {
				_, err = os.Stdout.WriteString(escapeControls(text.String()))
			}
			if len(q.Keys) > 0 && text.Len() == 0 {
				newTerminal().say(fmt.Sprintf("no step has state for the key %v", q.Keys[0]))
			}
			return failed(err)
		},
	}
	cmd.Flags().StringVar(&key, "key", "", "show what `KEY` has in each step; it is JSON or plain text")
	cmd.Flags().StringVar(&q.Step, "step", "", "show only the step of this `NAME`")
	cmd.Flags().IntVar(&q.Limit, "limit", 100, "show the first `N` of any lanes, items, entries or records; 0 shows all")
	cmd.Flags().BoolVar(&inJSON, "json", false, "write JSON")
	cmd.Flags().StringVar(&stateDir, "state-dir", "", "the pipeline keeps its progress in `DIR`; FILE may then be left out")
	return cmd
}

// meanings returns the keys that text may stand for.
func meanings(text string) []record.Value {
	keys := []record.Value{record.Text(text), record.Bytes([]byte(text))}
	var v record.Value
	if v.UnmarshalJSON([]byte(text)) == nil {
		return append([]record.Value{v}, keys...)
	}
	for _, layout := range []string{time.RFC3339Nano, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			keys = append(keys, record.Timestamp(t))
		}
	}
	return keys
}

// statePlace is where a pipeline's state may be.
type statePlace struct {
	dir    string // or ""
	absent string // what to say if it has none
	note   string // what to say if it has
}

func findState(file, stateDir string) (statePlace, error) {
	_, p, err := load(file, stateDir)
	if err != nil {
		return statePlace{}, err
	}
	switch plan, err := p.Plan(); {
	case err != nil:
		return statePlace{}, err
	case plan.Partitions > 0:
		return statePlace{dir: p.Dir, absent: p.Outline.Name + " keeps its state in Kafka; see its progress with weir group describe"}, nil
	case plan.Shared:
		message := p.Outline.Name + " keeps its progress in the consumer group; see it with weir group describe"
		return statePlace{p.Dir, message, message}, nil
	case plan.Progress == "":
		return statePlace{absent: p.Outline.Name + " keeps no progress"}, nil
	default:
		return statePlace{dir: plan.Progress, absent: fmt.Sprintf("%s has no state in %s yet", p.Outline.Name, plan.Progress)}, nil
	}
}

func (p statePlace) inspect(q engine.Query) (engine.Report, error) {
	if p.dir == "" {
		return engine.Report{}, errors.New(p.absent)
	}
	report, err := engine.Inspect(context.Background(), p.dir, q)
	switch {
	case errors.Is(err, checkpoint.ErrNoState):
		err = errors.New(p.absent)
	case errors.Is(err, checkpoint.ErrInUse):
		err = fmt.Errorf("a run is using %s; stop it first, or watch it with its --admin metrics", p.dir)
	}
	if p.note != "" && (err == nil || err.Error() != p.note) {
		newTerminal().say(p.note)
	}
	return report, err
}
