package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"unicode"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminal is standard error: messages, and below them a progress line that each
// update replaces.
type terminal struct {
	out io.Writer

	mu       sync.Mutex
	progress string
}

const clearLine = "\r\x1b[K"

func newTerminal() *terminal { return &terminal{out: os.Stderr} }

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// inBackground reports whether the terminal is another job's, such as the shell's after &.
func inBackground() bool {
	owner, err := unix.IoctlGetInt(int(os.Stderr.Fd()), unix.TIOCGPGRP)
	return err == nil && owner != syscall.Getpgrp()
}

func (t *terminal) say(message string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if message = printable(message) + "\n"; t.progress != "" {
		message = clearLine + message + t.progress
	}
	fmt.Fprint(t.out, message)
}

func (t *terminal) warn(message string) { t.say("warning: " + message) }

// show replaces the progress line, and removes it if line is empty.
func (t *terminal) show(line string) {
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 0 && len(line) >= width {
		line = line[:width-1]
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if inBackground() { // the line is where somebody types
		t.progress = ""
	} else if line != t.progress {
		t.progress = line
		fmt.Fprint(t.out, clearLine+line)
	}
}

// steers reports whether a terminal would obey r, or reorder the line for it.
func steers(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// escapeControls keeps lines of records and saved values from steering the terminal. JSON stays JSON.
func escapeControls(text string) string {
	var b strings.Builder
	for _, r := range text {
		if steers(r) && r != '\n' {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// printable keeps a record's text in a message from steering the terminal.
func printable(message string) string {
	var b strings.Builder
	for _, r := range message {
		if steers(r) && r != '\n' && r != '\t' {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// logHandler writes logs as plain messages.
type logHandler struct {
	*terminal
	attrs []slog.Attr
}

func (t *terminal) logger() *slog.Logger { return slog.New(logHandler{terminal: t}) }

func (h logHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (h logHandler) WithGroup(string) slog.Handler                    { return h }

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logHandler{h.terminal, slices.Concat(h.attrs, attrs)}
}

func (h logHandler) Handle(_ context.Context, r slog.Record) error {
	message := r.Message
	for _, attr := range slices.AppendSeq(slices.Clip(h.attrs), r.Attrs) {
		message += " " + attr.String()
	}
	if r.Level >= slog.LevelWarn {
		h.warn(message)
	} else {
		h.say(message)
	}
	return nil
}

func confirm(question string) bool {
	fmt.Fprint(os.Stderr, printable(question), " [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is no
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}
