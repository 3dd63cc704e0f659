package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// view is what weir top shows of a server at one moment. With --json it is encoded.
type view interface {
	// draw wraps its sentences at a width, unless that is 0.
	draw(to io.Writer, width int)
}

// views has the function that asks for one, by the kind of server.
var views = map[string]func(context.Context, watched) (view, error){"pipeline": askPipeline, "log": askLog}

func topCommand() *cobra.Command {
	var once, asJSON bool
	var admin string
	cmd := &cobra.Command{
		Use:   "top [ADDR]",
		Short: "Show how a running pipeline or log is doing, and what holds it back",
		Long: "Show how a running pipeline or log is doing, and what holds it back.\n\n" +
			"ADDR is the pipeline's --admin, or the log's --http. WEIR_TOKEN is sent if it is set.\n" +
			"On a terminal the figures are live until Ctrl-C. Elsewhere they are printed once.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				admin = args[0]
			}
			return watch(admin, func(ctx context.Context, w watched) error {
				v, err := look(ctx, w)
				switch {
				case err != nil:
					return err
				case asJSON:
					return writeJSON(os.Stdout, v)
				case once || !isTerminal(os.Stdout):
					v.draw(os.Stdout, 0)
					return nil
				}
				return follow(ctx, w, v)
			})
		},
	}
	cmd.Flags().StringVar(&admin, "admin", usualAdmin, "the `ADDR`, unless it is the argument")
	cmd.Flags().BoolVar(&once, "once", false, "print the figures once, also on a terminal")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print them once, as JSON")
	return cmd
}

func look(ctx context.Context, w watched) (view, error) {
	kind, err := w.kind(ctx)
	if err != nil {
		return nil, err
	} else if views[kind] == nil {
		return nil, fmt.Errorf("%s does not answer as Weir does", w.base.Host)
	}
	return views[kind](ctx, w)
}

// The codes of a terminal.
const (
	enterScreen, leaveScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l" // with no cursor and no wrapping
	home, clearRight, below  = "\x1b[H", "\x1b[K", "\x1b[J"
)

// follow redraws the screen each second. While the server is gone, it says so above the last view.
func follow(ctx context.Context, w watched, v view) error {
	fmt.Print(enterScreen)
	defer fmt.Print(leaveScreen)
	for notice := ""; ctx.Err() == nil; {
		width, height, _ := term.GetSize(int(os.Stdout.Fd())) // 0 is no limit
		var screen strings.Builder
		screen.WriteString(notice)
		v.draw(&screen, width)
		lines := strings.Split(strings.TrimSuffix(screen.String(), "\n"), "\n")
		if height > 0 && len(lines) > height {
			lines = append(lines[:height-1], "… weir top --once prints all")
		}
		fmt.Print(home + clearRight + strings.Join(lines, "\n"+clearRight) + below)

		until(ctx, time.Now().Add(time.Second))
		next, err := look(ctx, w)
		if errors.Is(err, errUnreachable) {
			notice = "Nothing answers at " + w.base.Host + " any more. This is the last that it said.\n\n"
		} else if notice, v = "", next; err != nil {
			return err
		}
	}
	return nil
}
