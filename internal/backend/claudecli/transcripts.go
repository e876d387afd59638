package claudecli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"
	"github.com/otiai10/copy"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

func (a *agent) staging() string {
	return files.Real(filepath.Join(claude.ConfigDir(a.route.Env), transcripts, stagingPrefix+a.job.ID))
}

// openConfined opens a one-shot session in a sandbox. It chooses a new session's id itself, so that the run cannot
// replace another session's transcript.
func openConfined(ctx context.Context, a *agent, run backend.Run) (backend.Session, error) {
	options := a.options(run.Budget.USD)
	continued := a.transcriptOf(options.OldSession)
	if options.OldSession == "" {
		options.NewSession = uuid.NewString()
	}

	id := func() string { return cmp.Or(options.OldSession, options.NewSession) }
	open := func() (backend.Session, error) { return openOneShot(ctx, a, run, options) }
	return a.withTranscripts(run, continued, id, open)
}

// withTranscripts opens a session whose sandbox gets a copy of the transcript at continued, which may be
// "". On Close it moves the transcript of session id() out of the sandbox's folder, unless that would
// replace another session's transcript.
func (a *agent) withTranscripts(
	run backend.Run, continued string, id func() string, open func() (backend.Session, error),
) (backend.Session, error) {
	staging := a.staging()
	err := lendTranscript(staging, continued)
	var session backend.Session
	if err == nil {
		session, err = open()
	}
	if err != nil {
		_ = os.RemoveAll(staging)
		return nil, err
	}

	return backend.WithCleanup(session, func() {
		if err := takeBackTranscript(staging, filepath.Base(id())+transcriptSuffix, continued); err != nil {
			run.Note(fmt.Sprintf("the session's transcript stays in %s: %v", staging, err))
		}
	}), nil
}

const transcriptSuffix = ".jsonl"

// transcriptOf returns the path of a session's transcript, or "" if there is none.
func (a *agent) transcriptOf(id string) string {
	if id == "" {
		return ""
	}
	all := filepath.Dir(a.staging())
	name := filepath.Base(id) + transcriptSuffix
	path, found := findTranscript(all, name)

	// If a supervisor was killed, the transcript is still in that run's staging folder.
	entries, _ := os.ReadDir(all)
	for _, entry := range entries {
		if !found && strings.HasPrefix(entry.Name(), stagingPrefix) {
			path, found = findTranscript(filepath.Join(all, entry.Name()), name)
		}
	}
	return path
}

// findTranscript looks for name in each project's folder below dir. It follows no link.
func findTranscript(dir, name string) (path string, found bool) {
	projects, _ := os.ReadDir(dir)
	for _, project := range projects {
		path := filepath.Join(dir, project.Name(), name)
		if info, err := os.Lstat(path); err == nil && project.IsDir() && info.Mode().IsRegular() {
			return path, true
		}
	}
	return "", false
}

func lendTranscript(staging, path string) error {
	if path == "" { // the session is new, or the CLI will say that it is lost
		return nil
	}

	dest := filepath.Join(staging, filepath.Base(filepath.Dir(path)), filepath.Base(path))
	if err := os.MkdirAll(filepath.Dir(dest), state.DirMode); err != nil {
		return err
	}
	return copy.Copy(path, dest)
}

func takeBackTranscript(staging, name, lent string) error {
	path, found := findTranscript(staging, name)
	if !found {
		return os.RemoveAll(staging)
	}

	all := filepath.Dir(staging)
	if _, taken := findTranscript(all, name); taken && name != filepath.Base(lent) {
		return errors.New("another session has its id")
	}
	project := filepath.Join(all, filepath.Base(filepath.Dir(path)))
	if err := os.MkdirAll(project, state.DirMode); err != nil {
		return err
	}
	if err := os.Rename(path, filepath.Join(project, name)); err != nil {
		return err
	}
	return os.RemoveAll(staging)
}
