package workspace

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"
)

// Bounds on the search for a squashed branch.
const (
	// maxSquashCandidates is how many commits that touch the branch's files are compared with it, oldest first.
	maxSquashCandidates = 200
	// maxSquashPaths is how many of the branch's files fit on git's command line.
	maxSquashPaths = 500
)

// mainNames are the usual names of a branch into which others are merged.
var mainNames = []string{"main", "master", "trunk", "develop"}

// Branches are a repository's branches at one moment.
type Branches struct {
	repo Repo
	// Tips has the commit of each local branch.
	Tips map[string]string
	// mainlines are the commits into which a branch may have been merged.
	mainlines []string
}

// Branches lists the branches. A branch counts as merged once it is in a main one, here or as last fetched, or with
// withCurrent in the current one. The branches for which isOurs is true do not count as such.
func (r Repo) Branches(ctx context.Context, withCurrent bool, isOurs func(branch string) bool) (Branches, error) {
	out, err := r.git.ask(ctx, "for-each-ref", "--format=%(objectname) %(refname) %(upstream) %(HEAD)", heads, "refs/remotes/")
	commits := map[string]string{}
	var mainRefs []string
	b := Branches{repo: r, Tips: map[string]string{}}

	for line := range strings.Lines(out) {
		fields := strings.SplitN(line, " ", 4)
		commit, ref, upstream, isCurrent := fields[0], fields[1], fields[2], strings.HasPrefix(fields[3], "*")
		commits[ref] = commit

		name, isLocal := strings.CutPrefix(ref, heads)
		if isLocal {
			b.Tips[name] = commit
		} else {
			_, name, _ = strings.Cut(strings.TrimPrefix(ref, "refs/remotes/"), "/")
		}
		if (isCurrent && withCurrent || name == "HEAD" || slices.Contains(mainNames, name)) && !isOurs(name) {
			mainRefs = append(mainRefs, ref, upstream)
		}
	}

	for _, ref := range mainRefs {
		if commit := commits[ref]; commit != "" && !slices.Contains(b.mainlines, commit) {
			b.mainlines = append(b.mainlines, commit)
		}
	}
	return b, err
}

// Ahead is what a branch has that others lack.
type Ahead struct {
	Tip string
	// Base is where it left the others, or "" if it shares no commit with them.
	Base string
	// Messages are those of its commits, newest first.
	Messages []string
}

// Runs returns the ids of the runs that made the commits, newest first.
func (a Ahead) Runs() (ids []string) {
	for _, m := range marksIn(a.Messages...) {
		if !slices.Contains(ids, m.run) {
			ids = append(ids, m.run)
		}
	}
	return ids
}

// Unmerged returns what a branch has that no main branch does. It has no Messages if the branch is merged, even as a squash.
func (b Branches) Unmerged(ctx context.Context, branch string) (Ahead, error) {
	return b.repo.unmerged(ctx, b.Tips[branch], b.mainlines)
}

// HasMerged reports whether a commit has all the work of the commit tip, even as a squash.
func (r Repo) HasMerged(ctx context.Context, commit, tip string) (bool, error) {
	ahead, err := r.unmerged(ctx, tip, []string{commit})
	return err == nil && len(ahead.Messages) == 0, err
}

func (r Repo) unmerged(ctx context.Context, tip string, mainlines []string) (Ahead, error) {
	ahead, err := r.Ahead(ctx, tip, mainlines...)
	if err != nil || len(ahead.Messages) == 0 || ahead.Base == "" {
		return ahead, err
	}

	isSquashed, err := r.quotesEachCommit(ctx, ahead, mainlines)
	if err == nil && !isSquashed {
		isSquashed, err = r.hasSamePatch(ctx, ahead, mainlines)
	}
	if isSquashed {
		ahead.Messages = nil
	}
	return ahead, err
}

// Ahead returns what the commit tip has that some others lack.
func (r Repo) Ahead(ctx context.Context, tip string, others ...string) (ahead Ahead, err error) {
	ahead.Tip = tip
	ahead.Messages, err = r.messages(ctx, slices.Concat([]string{tip, "--not"}, others)...)
	if err != nil || len(others) == 0 {
		return ahead, err
	}
	ahead.Base, err = r.refs().ask(ctx, slices.Concat([]string{"merge-base", tip}, others)...)
	return ahead, unlessNo(err)
}

// messages returns the messages of the commits that git rev-list finds, newest first.
func (r Repo) messages(ctx context.Context, args ...string) ([]string, error) {
	list := []string{"rev-list", "--topo-order", "--no-commit-header", "--format=%x00%B"}
	return r.refs().list(ctx, slices.Concat(list, args, []string{"--"})...)
}

// mark is a commit's trailers. round is "" for a run without rounds.
type mark struct{ run, round string }

// marksIn finds our trailers, also where the message of a squashed commit quotes them.
func marksIn(messages ...string) (marks []mark) {
	pattern := regexp.MustCompile(`(?m)^[ \t]*` + trailer + `: ([0-9a-f-]+)\s*?$(?:\s*` + roundTrailer + `: (\d+))?`)
	for _, message := range messages {
		for _, match := range pattern.FindAllStringSubmatch(message, -1) {
			marks = append(marks, mark{run: match[1], round: match[2]})
		}
	}
	return marks
}

// IsOurs reports whether a commit is the last of a run or of a round.
func (r Repo) IsOurs(ctx context.Context, commit string) (bool, error) {
	details, err := r.git.readCommit(ctx, commit)
	return strings.Contains(details.message, "\n"+trailer+": "), err
}

// quotesEachCommit finds a squash or a rebase that kept the messages, whatever else it changed.
func (r Repo) quotesEachCommit(ctx context.Context, ahead Ahead, mainlines []string) (bool, error) {
	if len(marksIn(ahead.Messages[0])) == 0 { // the user has added to the branch
		return false, nil
	}

	messages, err := r.messages(ctx, append(slices.Clone(mainlines), "^"+ahead.Tip)...)
	if err != nil {
		return false, err
	}
	quotedMarks := marksIn(messages...)
	quotedText := strings.Join(messages, "\n")

	isMissing := func(message string) bool {
		if marks := marksIn(message); len(marks) > 0 {
			return !slices.Contains(quotedMarks, marks[0])
		}
		subject, _, _ := strings.Cut(message, "\n") // of a run's own commits, only the last has a trailer
		return !strings.Contains(quotedText, subject)
	}
	return !slices.ContainsFunc(ahead.Messages, isMissing), nil
}

// hasSamePatch finds a squash with a message of its own: a commit that makes the same edits to the branch's files.
func (r Repo) hasSamePatch(ctx context.Context, ahead Ahead, mainlines []string) (bool, error) {
	g := r.refs().with("GIT_LITERAL_PATHSPECS", "1")
	paths, err := g.list(ctx, "diff-tree", "-r", "-z", "--name-only", ahead.Base, ahead.Tip)
	if err != nil || len(paths) == 0 {
		return false, err
	}
	if len(paths) > maxSquashPaths {
		paths = nil
	}

	search := []string{"rev-list", "--no-merges", "--reverse", "^" + ahead.Tip}
	commits, err := g.words(ctx, slices.Concat(search, mainlines, []string{"--"}, paths)...)
	if err != nil || len(commits) == 0 {
		return false, err
	}

	// With a second commit on its line, git diff-tree takes that for the parent.
	commits = append([]string{ahead.Tip + " " + ahead.Base}, commits[:min(len(commits), maxSquashCandidates)]...)
	ids, err := g.patchIDs(ctx, commits, paths)
	return len(ids) > 1 && slices.Contains(ids[1:], ids[0]), err
}

// patchIDs returns a digest of each commit's change to some paths. One line of context counts, which tells
// the same edit in two places apart.
func (g git) patchIDs(ctx context.Context, commits, paths []string) (ids []string, err error) {
	diff := []string{"diff-tree", "--stdin", "-p", "-U1", "--full-index", "--no-ext-diff", "--no-textconv", "--"}
	patches, input := io.Pipe()
	digester := g
	digester.stdin = patches

	var words []string
	err = together(
		func() error {
			defer input.Close()
			return g.readingLines(commits).run(ctx, input, append(diff, paths...)...)
		},
		func() (err error) {
			defer patches.Close()
			words, err = digester.words(ctx, "patch-id", "--stable")
			return err
		},
	)
	for pair := range slices.Chunk(words, 2) { // the digest and the commit
		ids = append(ids, pair[0])
	}
	return ids, err
}
