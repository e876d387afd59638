package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

const (
	// trailer is the key under which a commit's message has the run's id.
	trailer = "Chokepoint-Run"
	// maxSubject is the customary length of a commit's first line.
	maxSubject = 72
	// signingLimit is how long signing may take. A signer that takes longer is probably waiting for a person.
	signingLimit = 15 * time.Second
)

// candidate is the commit that is checked, and that lands if it is proven.
type candidate struct {
	commit string
	// isSquashed is true if the run's own commits were replaced by this one commit.
	isSquashed bool
	// unsigned is why signing failed, or "". After a failure, signing is not tried again.
	unsigned string
}

// Commit makes the candidate from what the last Look found. task gives the subject, if we add a commit of our own.
func (w *Workspace) Commit(ctx context.Context, task string) error {
	w.candidate = candidate{commit: w.Base, unsigned: w.candidate.unsigned}
	if len(w.Seen.Changed) == 0 { // a follow-up may be only a question
		return nil
	}

	commits, err := w.plannedCommits(ctx, task)
	if err != nil {
		return err
	}
	last := &commits[len(commits)-1]
	last.message, err = w.Snapshot.git.reading(last.message+"\n").
		ask(ctx, "interpret-trailers", "--no-divider", "--trailer", trailer+": "+w.ID)
	if err != nil {
		return err
	}

	remade := map[string]string{}
	for _, c := range commits {
		for i, parent := range c.parents {
			c.parents[i] = cmp.Or(remade[parent], parent)
		}
		if remade[c.original], err = w.writeCommit(ctx, c.commitDetails); err != nil {
			return err
		}
	}
	w.candidate.commit = remade[last.original]
	return nil
}

// plannedCommit is a commit that is to land. original is the run's commit that it copies, or "" for a commit of ours.
type plannedCommit struct {
	commitDetails
	original string
}

// plannedCommits returns the run's own commits if they can be kept, and then a commit of ours for the rest of the
// change. The messages are masked.
func (w *Workspace) plannedCommits(ctx context.Context, task string) (planned []plannedCommit, err error) {
	h, err := w.readHistory(ctx)
	if err != nil {
		return nil, err
	}
	var own []string
	if h.head != w.Base {
		var canStay bool
		if own, canStay, err = w.ownCommits(ctx, h); err != nil {
			return nil, err
		}
		if !canStay {
			w.candidate.isSquashed = true
			own = nil
			h.head = w.Base
		}
	}

	subject := subjectOf(w.masked(task))
	for _, commit := range own {
		details, err := w.Snapshot.git.readCommit(ctx, commit)
		if err != nil {
			return nil, err
		}
		details.message = cmp.Or(w.masked(details.message), subject)
		planned = append(planned, plannedCommit{commitDetails: details, original: commit})
	}

	if len(planned) > 0 && planned[len(planned)-1].tree == w.change {
		return planned, nil
	}
	ours := commitDetails{tree: w.change, parents: []string{h.head}, message: subject}
	return append(planned, plannedCommit{commitDetails: ours}), nil
}

// masked hides the run's credentials in a message, and anything else that looks like a credential.
func (w *Workspace) masked(message string) string {
	secrets := w.credentials
	secrets.AddCredential(secret.InProse(message)...)
	return secrets.Mask(message)
}

// subjectOf is the first line of a task, less the marks of a Markdown heading.
func subjectOf(task string) string {
	for line := range strings.Lines(task) {
		if line = strings.Trim(line, "#- \t\r\n"); line != "" {
			return text.Line(line, maxSubject)
		}
	}
	return "Unattended change"
}

// writeCommit makes a commit. It signs the commit if the user's config from before the run asks for that,
// and signing needs no person.
func (w *Workspace) writeCommit(ctx context.Context, c commitDetails) (string, error) {
	g := w.Snapshot.git.forTrees()
	for i, value := range c.people {
		g = g.with(peopleVariables[i], value)
	}
	args := []string{"commit-tree", c.tree}
	for _, parent := range c.parents {
		args = append(args, "-p", parent)
	}

	signs, err := g.ask(ctx, "config", "--type=bool", "--default=false", "commit.gpgsign")
	if err != nil {
		return "", err
	}
	if signs == "true" && w.candidate.unsigned == "" {
		commit, err := w.sign(ctx, g.reading(c.message+"\n"), args)
		if w.candidate.unsigned == "" {
			return commit, err
		}
	}
	return g.reading(c.message+"\n").ask(ctx, args...)
}

// sign makes a signed commit. If the signer fails or times out, it puts the reason in candidate.unsigned.
func (w *Workspace) sign(ctx context.Context, g git, args []string) (string, error) {
	waits := fault.New(fault.Git, "the signer did not answer within %s", text.Span(signingLimit))
	limited, cancel := context.WithTimeoutCause(ctx, signingLimit, waits)
	defer cancel()

	// A relative path to the signer or its key must not lead to what the run wrote.
	g = g.with("GIT_WORK_TREE", w.Top)
	g.dir = w.Top
	// Neither gpg nor ssh-keygen may ask on the terminal.
	g = g.with("GPG_TTY", "").with("SSH_ASKPASS_REQUIRE", "force").with("SSH_ASKPASS", "false")

	commit, err := g.ask(limited, slices.Concat(args, []string{"--gpg-sign"})...)
	if errors.Is(err, waits) || isNo(err) || hasExited(err, exitFatal) {
		w.candidate.unsigned = fmt.Sprint(err)
	}
	return commit, err
}
