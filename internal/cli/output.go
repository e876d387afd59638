package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// say writes a message to stderr, which may be closed or full to no effect.
func (a *app) say(message string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	line := a.step.Defuse(text.Harmless(a.name + ": " + message + "\n"))
	if a.quiet {
		a.held = append(a.held, line)
		return
	}
	a.eraseStatus()
	a.stderr.post(line)
}

// warn says each thing once, however many tasks of a batch give cause.
func (a *app) warn(message string) {
	if _, said := a.warned.LoadOrStore(message, true); said {
		return
	} else if a.relay != nil {
		a.relay(message)
		return
	}
	a.say("warning: " + message)
}

// speakUp ends --quiet, and says what it kept back.
func (a *app) speakUp() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.eraseStatus()
	a.stderr.post(strings.Join(a.held, ""))
	a.quiet, a.held = false, nil
}

// width is that of the terminal that a stream is on, or 0.
func (a *app) width(stream io.Writer) int {
	f, ok := stream.(*os.File)
	if !ok || a.env.Get(envvar.Term) == "dumb" {
		return 0
	}
	columns, _, _ := term.GetSize(int(f.Fd()))
	return columns
}

// progress replaces the live line on a terminal, and elsewhere does nothing.
func (a *app) progress(line string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if columns := a.width(a.Stderr); columns > 2 && !a.quiet && !a.stderr.stalled() {
		a.status = true
		a.stderr.post("\r" + text.Line(line, columns-1) + "\x1b[K")
	}
}

func (a *app) eraseStatus() {
	if a.status {
		a.status = false
		a.stderr.post("\r\x1b[K")
	}
}

// write puts text on stdout as it is. It waits for a slow reader, until a signal.
func (a *app) write(s string) error {
	a.mu.Lock()
	a.eraseStatus()
	a.mu.Unlock()
	if s == "" {
		return nil
	}

	stalled := a.stdout.stalled()
	w := a.stdout.start(s)
	select {
	case <-w.done:
	case <-a.signalled.Done():
		if stalled || !a.stdout.drain() {
			return context.Cause(a.signalled)
		}
	}

	if w.err != nil {
		return fmt.Errorf("cannot write to stdout: %w", text.Cause(w.err))
	}
	return nil
}

// printf puts text for people on stdout.
func (a *app) printf(format string, args ...any) error {
	return a.write(a.step.Defuse(text.Harmless(fmt.Sprintf(format, args...))))
}

// printJSON puts v on stdout as one line.
func (a *app) printJSON(v any) error {
	line, err := a.encode(v)
	if err != nil {
		return err
	}
	return a.write(line + "\n")
}

// printRows puts a JSON list on stdout as one line, without ever holding all of it.
func (a *app) printRows(rows iter.Seq[*registry.Row]) error {
	const chunk = 64 * text.KiB
	var pending strings.Builder
	pending.WriteString("[")

	separator := ""
	for row := range rows {
		item, err := a.encode(row)
		if err != nil {
			return err
		}
		pending.WriteString(separator + item)
		separator = ","

		if pending.Len() < chunk {
			continue
		}
		if err := a.write(pending.String()); err != nil {
			return err
		}
		pending.Reset()
	}
	return a.write(pending.String() + "]\n")
}

func (a *app) encode(v any) (string, error) {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return "", err
	}
	return a.step.DefuseJSON(text.HarmlessJSON(strings.TrimSuffix(b.String(), "\n"))), nil
}

// answer prints v under --json, and otherwise the text.
func (a *app) answer(v any, format string, args ...any) error {
	if a.json {
		return a.printJSON(v)
	}
	return a.printf(format, args...)
}

// table aligns rows in columns.
func table(rows [][]string) string {
	const widest = 400
	var b, trimmed strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = text.Line(cell, widest)
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t")) // a Builder takes everything
	}
	_ = w.Flush()
	for line := range strings.Lines(b.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
