package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

const (
	// trailer is the key under which a commit's message has the run's id.
	trailer      = "Chokepoint-Run"
	roundTrailer = "Chokepoint-Round"
	// trailerLine matches either, also as a squashed commit's message quotes it.
	trailerLine = `(?m)^[ \t]*(Chokepoint-(?:Run|Round): \S+)[ \t\r]*$`
	// signingLimit is how long signing may take. A signer that takes longer is probably waiting for a person.
	signingLimit = 15 * time.Second
)

// candidate is the commit that is checked, and that lands if it is proven.
type candidate struct {
	commit  string
	subject string
	// isSquashed is true if the run's own commits were replaced by this one commit.
	isSquashed bool
	// unsigned is why signing failed, or "". After a failure, signing is not tried again.
	unsigned string
}

// Message is what we say of a change.
type Message struct {
	// Subject and Body are for a commit of ours, which holds what the run has not committed itself.
	Subject string
	Body    string
	// Proof ends the message of the last commit. Round is 0 for a run without rounds.
	Proof string
	Round int
}

// Subject returns the first line of the candidate's message, or "" if there is no candidate.
func (w *Workspace) Subject() string { return w.candidate.subject }

// Commit makes the candidate from what the last Look found.
func (w *Workspace) Commit(ctx context.Context, m Message) error {
	w.candidate = candidate{commit: w.Base, unsigned: w.candidate.unsigned}
	if len(w.Seen.Changed) == 0 { // a follow-up may be only a question
		return nil
	}

	commits, err := w.plannedCommits(ctx, m)
	if err != nil {
		return err
	}
	last := &commits[len(commits)-1]
	w.candidate.subject, _, _ = strings.Cut(last.message, "\n")
	if last.message, err = w.withProof(ctx, last.message, m); err != nil {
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
func (w *Workspace) plannedCommits(ctx context.Context, m Message) (planned []plannedCommit, err error) {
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

	for _, commit := range own {
		details, err := w.Snapshot.git.readCommit(ctx, commit)
		if err != nil {
			return nil, err
		}
		details.message = cmp.Or(withoutTrailers(w.masked(details.message)), w.masked(m.Subject))
		planned = append(planned, plannedCommit{commitDetails: details, original: commit})
	}

	if len(planned) > 0 && planned[len(planned)-1].tree == w.change {
		return planned, nil
	}
	message := cmp.Or(withoutTrailers(w.masked(m.Subject+"\n\n"+m.Body)), "Unattended change")
	ours := commitDetails{tree: w.change, parents: []string{h.head}, message: message}
	return append(planned, plannedCommit{commitDetails: ours}), nil
}

// masked hides the run's credentials in a message, and anything else that looks like a credential.
func (w *Workspace) masked(message string) string {
	secrets := w.credentials
	secrets.AddCredential(secret.InProse(message)...)
	return secrets.Mask(message)
}

// withoutTrailers removes from the model's text what would pass for a trailer of ours.
func withoutTrailers(message string) string {
	return strings.TrimSpace(regexp.MustCompile(trailerLine).ReplaceAllString(message, ""))
}

// withProof ends a message with the proof and our trailers. Trailers of the message's own stay in its last paragraph.
func (w *Workspace) withProof(ctx context.Context, message string, m Message) (string, error) {
	g := w.Snapshot.git
	trailers, err := g.reading(message+"\n").ask(ctx, "interpret-trailers", "--no-divider", "--parse")
	if err != nil {
		return "", err
	}

	end := len(message)
	if trailers != "" {
		end = max(0, strings.LastIndex(message, "\n\n"))
	}
	message = message[:end] + "\n\n" + m.Proof + cmp.Or(message[end:], "\n") + "\n" + trailer + ": " + w.ID
	if m.Round > 0 {
		message += fmt.Sprintf("\n%s: %d", roundTrailer, m.Round)
	}
	return message, nil
}

// writeCommit makes a commit. It signs the commit if the user's config from before the run asks for that,
// and signing needs no person.
func (w *Workspace) writeCommit(ctx context.Context, c commitDetails) (string, error) {
	g := w.store().forTrees()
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
