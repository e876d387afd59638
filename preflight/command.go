package preflight

import (
	"context"
	"fmt"
	"strings"
)

// Command asks a program of the user's, which prints "LANE funded" or "LANE spent".
type Command struct {
	Lane string
	// Run runs the program and returns its output.
	Run func(context.Context) ([]byte, error)
}

// Check refuses only on "spent". The lane's provider enforces its own limit, so an unknown
// status is a degraded Proceed.
func (c *Command) Check(ctx context.Context) Report {
	out, err := c.Run(ctx)
	status := c.statusIn(string(out))

	// A program that failed is believed if it says "spent", and not otherwise.
	switch {
	case status == "spent":
		return Report{}.with(SkippedBank, "the bank command says that %s is spent", c.Lane).try(tryLater)
	case err != nil:
		return c.degraded(err.Error())
	case status != "funded":
		return c.degraded(fmt.Sprintf("printed neither %q nor %q", c.Lane+" funded", c.Lane+" spent"))
	}
	return Report{Verdict: Proceed, Detail: c.Lane + " is funded"}
}

// statusIn returns the second word of the first line that begins with the lane's name.
func (c *Command) statusIn(output string) string {
	for line := range strings.Lines(output) {
		words := append(strings.Fields(line), "", "") // a missing word is empty
		if words[0] == c.Lane {
			return words[1]
		}
	}
	return ""
}

func (c *Command) degraded(problem string) Report {
	return Report{
		Verdict:  Proceed,
		Degraded: true,
		Detail:   fmt.Sprintf("the bank of %s is unknown: its command %s", c.Lane, problem),
	}
}
