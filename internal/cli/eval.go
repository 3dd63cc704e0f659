package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/connector"
	"github.com/weir/weir/connector/file"
	"github.com/weir/weir/format/json"
	"github.com/weir/weir/format/lines"
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/spec"
	"github.com/weir/weir/record"
)

func evalCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "eval EXPR",
		Short: "Evaluate an expression for each JSON record on standard input",
		Long: "Evaluate an expression for each JSON record on standard input, and print each result as JSON.\n\n" +
			"If standard input is a terminal, it is evaluated once, for an empty record.",
		Example:               `  echo '{"price": 3, "quantity": 2}' | weir eval 'price * quantity'`,
		DisableFlagParsing:    true, // an expression may start with a minus
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && (args[0] == "-h" || args[0] == "--help") {
				return cmd.Help()
			}
			if len(args) == 2 && args[0] == "--" {
				args = args[1:]
			}
			if err := oneArgument("one expression, in quotes")(cmd, args); err != nil {
				return err
			}
			e, err := expr.Parse(args[0])
			if syntax, ok := errors.AsType[*expr.Error](err); ok {
				return fmt.Errorf("expression:%d: %s", 1+utf8.RuneCountInString(args[0][:syntax.Offset]), syntax.Message)
			} else if err != nil {
				return err
			}
			if !isTerminal(os.Stdin) {
				return failed(evalInput(e))
			}
			v, err := e.NewEvaluator().Eval(record.Record{}, nil)
			if err == nil {
				_, err = fmt.Println(v)
			}
			return failed(err)
		},
	}
}

// evalInput reports each bad record, goes on, and fails at the end.
func evalInput(e *expr.Expr) error {
	out, p := newTerminal(), weir.New("eval")
	p.State, p.Log = weir.StateInMemory(), out.logger()
	in := weir.From(p, file.Source(file.SourceConfig{Path: "-"}, json.Records(json.Options{})))
	results := weir.Apply(in, func(from connector.Origin, emit func(string)) func(record.Record) error {
		evaluator := e.NewEvaluator()
		return func(r record.Record) error {
			v, err := evaluator.Eval(r, from)
			if err == nil {
				emit(v.String())
			}
			return err
		}
	})
	weir.To(results, file.Sink(file.SinkConfig{Path: "-"}, lines.Text()))
	weir.DeadLetters(p, connector.SinkFunc("standard error", func(_ context.Context, letters []connector.DeadLetter) error {
		for _, letter := range letters {
			out.say(letter.Position + ": " + letter.Error)
		}
		return nil
	}))
	err := p.Run(context.Background())
	for _, unseen := range e.Unseen() {
		out.warn(spec.UnseenMessage(e, unseen))
	}
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	if s := p.Status(); err == nil && s.Rejected > 0 {
		return fmt.Errorf("%d of %d records failed", s.Rejected, s.Read)
	}
	return err
}
