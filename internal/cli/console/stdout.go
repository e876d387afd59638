package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Write puts text on stdout as it is. It waits for a slow reader, until a signal.
func (c *Console) Write(s string) error {
	c.mu.Lock()
	c.eraseProgress()
	c.mu.Unlock()
	if s == "" {
		return nil
	}

	if c.signalled.Err() != nil && c.stdout.IsBusy() { // an earlier write has used up the grace period
		return context.Cause(c.signalled)
	}

	_, _ = io.WriteString(c.stdout, s) // Drain reports the error
	err := c.stdout.Drain(c.signalled)
	if err == nil || errors.Is(err, context.Cause(c.signalled)) {
		return err
	}
	return fmt.Errorf("cannot write to stdout: %w", text.Cause(err))
}

// Printf puts text for people on stdout.
func (c *Console) Printf(format string, args ...any) error {
	return c.Write(c.Step.Defuse(text.Harmless(fmt.Sprintf(format, args...))))
}

// Answer prints v under --json, and otherwise the text.
func (c *Console) Answer(v any, format string, args ...any) error {
	if c.JSON {
		return c.PrintJSON(v)
	}
	return c.Printf(format, args...)
}

// PrintJSON puts v on stdout as one line.
func (c *Console) PrintJSON(v any) error {
	line, err := c.encode(v)
	if err != nil {
		return err
	}
	return c.Write(line + "\n")
}

// PrintRows puts a JSON list on stdout as one line, without ever holding all of it.
func (c *Console) PrintRows(rows iter.Seq[*registry.Row]) error {
	const chunk = 64 * text.KiB
	var pending strings.Builder
	pending.WriteString("[")

	separator := ""
	for row := range rows {
		item, err := c.encode(row)
		if err != nil {
			return err
		}
		pending.WriteString(separator + item)
		separator = ","

		if pending.Len() < chunk {
			continue
		}
		if err := c.Write(pending.String()); err != nil {
			return err
		}
		pending.Reset()
	}
	return c.Write(pending.String() + "]\n")
}

func (c *Console) encode(v any) (string, error) {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return "", err
	}
	return c.Step.DefuseJSON(text.HarmlessJSON(strings.TrimSuffix(b.String(), "\n"))), nil
}

// PrintReply leaves a model's reply as it is, unless a terminal or a CI runner would act on it.
func (c *Console) PrintReply(reply string) error {
	if reply == "" {
		return nil
	}
	reply = strings.TrimSuffix(reply, "\n") + "\n"

	mode := c.stdoutMode()
	if mode.IsRegular() {
		return c.Write(reply)
	}
	if mode&fs.ModeCharDevice != 0 {
		reply = text.Harmless(reply)
	}
	return c.Write(c.Step.Fence(reply))
}

func (c *Console) stdoutMode() fs.FileMode {
	f, isFile := c.stdout.to.(*os.File)
	if !isFile {
		return fs.ModeIrregular
	}
	info, err := f.Stat()
	if err != nil {
		return fs.ModeIrregular
	}
	return info.Mode()
}

// ClearScreen clears the screen, if stdout is a terminal and --json is off.
func (c *Console) ClearScreen() {
	if c.columns(c.stdout.to) > 0 && !c.JSON {
		_ = c.Write(eraseScreen) // what is printed next reports a failure
	}
}

// Table aligns rows in columns.
func Table(rows [][]string) string {
	const widestCell = 400
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = text.Line(cell, widestCell)
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t")) // a Builder takes everything
	}
	_ = w.Flush()

	var trimmed strings.Builder
	for line := range strings.Lines(aligned.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}
