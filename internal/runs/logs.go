package runs

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	followInterval = 200 * time.Millisecond
	maxTail        = 8 * text.KiB
)

// Transcribe shows what a run has done, as a person would read it. With follow it continues until the run ends or ctx
// is cancelled. An error from show stops it.
func (t *Tracker) Transcribe(
	ctx context.Context, row *registry.Row, follow bool, show func(backend.Entry) error,
) error {
	if err := t.showTail(row.ID, registry.LaunchFile, show); err != nil {
		return err
	}
	if err := t.showEvents(ctx, row, follow, show); err != nil {
		return err
	}
	if err := t.showTail(row.ID, registry.StderrFile, show); err != nil {
		return err
	}
	return t.showTail(row.ID, registry.VerifyFile, show)
}

func (t *Tracker) showEvents(
	ctx context.Context, row *registry.Row, follow bool, show func(backend.Entry) error,
) error {
	var showErr error
	transcriber := backend.Transcribe(func(entry backend.Entry) { showErr = cmp.Or(showErr, show(entry)) })

	var events *os.File
	defer func() { _ = events.Close() }() // it was only read, and may be nil
	for {
		isLastRound := !follow || row.Status.Ended() || ctx.Err() != nil
		if events == nil {
			events, _ = os.Open(t.Registry.RunPath(row.ID, registry.EventsFile)) // the file may not exist yet
		}

		var err error
		if events != nil {
			_, err = io.Copy(transcriber, events)
		}
		if err := cmp.Or(showErr, err); err != nil || isLastRound {
			return err
		}

		row, err = t.Find(ctx, row.ID)
		if err != nil {
			return err
		}
		time.Sleep(followInterval)
	}
}

// showTail shows the end of a log in the run's folder, if there is one.
func (t *Tracker) showTail(id, name string, show func(backend.Entry) error) error {
	f, err := os.Open(t.Registry.RunPath(id, name))
	if err != nil {
		return nil
	}
	defer f.Close()

	_, _ = f.Seek(-maxTail, io.SeekEnd) // a shorter file is read from its start
	data, _ := io.ReadAll(f)
	tail := strings.TrimSpace(string(data))
	if tail == "" {
		return nil
	}
	return show(backend.Entry{Who: strings.TrimSuffix(name, ".log"), Text: tail})
}
