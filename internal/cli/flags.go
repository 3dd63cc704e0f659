package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/kafka"
)

// pairs is a flag that is given once for each NAME=VALUE.
type pairs [][2]string

func (p *pairs) String() string { return "" }
func (p *pairs) Type() string   { return "NAME=VALUE" }

func (p *pairs) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok || name == "" {
		return errors.New("write it as NAME=VALUE")
	}
	*p = append(*p, [2]string{name, value})
	return nil
}

// positionFlag is a place in a topic.
type positionFlag struct{ kafka.Position }

const positionHelp = "earliest, latest, an offset, a time such as 2026-03-01T12:00:00Z, or an age such as 2h"

func (p *positionFlag) String() string { return "" }
func (p *positionFlag) Type() string   { return "POSITION" }

func (p *positionFlag) Set(text string) (err error) {
	p.Position, err = kafka.ParsePosition(text, time.Now())
	return err
}

// numberFlag is a whole number within limits, or -1 if it is not given.
type numberFlag struct{ n, least, most int64 }

func addNumberFlag(cmd *cobra.Command, name string, least, most int64, help string) *int64 {
	f := &numberFlag{-1, least, most}
	cmd.Flags().Var(f, name, help)
	return &f.n
}

func (f *numberFlag) String() string { return "" }
func (f *numberFlag) Type() string   { return "N" }

func (f *numberFlag) Set(text string) (err error) {
	if f.n, err = strconv.ParseInt(text, 10, 64); err != nil || f.n < f.least || f.n > f.most {
		return fmt.Errorf("it must be a whole number from %d to %d", f.least, f.most)
	}
	return nil
}
