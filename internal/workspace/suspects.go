package workspace

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// suspects are the files with which a run in place has broken its scope or its tests. We undo nothing in the user's
// checkout, so a later run would take them for the user's own.
type suspects struct {
	Reason fault.Reason `json:"reason"`
	// Files has the fingerprint of each, by its path from the top.
	Files map[string]string `json:"files"`
}

// suspectsDir has a file for each such run in a checkout.
func suspectsDir(reg registry.Registry, top string) string {
	return filepath.Join(reg.SuspectsDir(), text.Digest(top))
}

// Suspect remembers the content of some files that a run has left in the user's checkout. It does nothing on a branch.
func (w *Workspace) Suspect(run string, reason fault.Reason, paths []string) error {
	if w.Branch != "" || len(paths) == 0 {
		return nil
	}

	path := filepath.Join(suspectsDir(w.registry, w.Top), run)
	found, _ := readSuspects(path) // most runs have none yet
	found.Reason = reason
	for _, file := range paths {
		found.Files[file] = fingerprint(filepath.Join(w.Top, file))
	}
	data, _ := json.Marshal(found) // text always encodes
	return state.Replace(path, data, state.Buffered)
}

// Acquit forgets the suspects of a run in this checkout, whose change has been proven after all.
func (w *Workspace) Acquit(run string) error {
	return os.RemoveAll(filepath.Join(suspectsDir(w.registry, w.Top), run))
}

func readSuspects(path string) (suspects, error) {
	found := suspects{Files: map[string]string{}}
	data, err := os.ReadFile(path)
	return found, cmp.Or(err, json.Unmarshal(data, &found))
}

// fingerprint tells apart what a path may hold, also if that is nothing.
func fingerprint(path string) string {
	target, _ := os.Readlink(path) // most are no link
	return text.Digest(fmt.Sprint(exists(path), isExecutable(path), target, hex.EncodeToString([]byte(digestFile(path)))))
}

// RefuseSuspects refuses a run in the checkout around cwd while that has suspects which nobody has changed or committed.
// except is the run whose change is to be judged.
func RefuseSuspects(ctx context.Context, env envvar.Env, reg registry.Registry, cwd, except string) error {
	top, _ := checkout.TopAbove(cwd)
	dir := suspectsDir(reg, top)
	runs, _ := os.ReadDir(dir) // most checkouts have none

	for _, run := range runs {
		if run.Name() == except || strings.HasPrefix(run.Name(), ".") {
			continue
		}
		path := filepath.Join(dir, run.Name())
		found, err := readSuspects(path)
		if err != nil {
			return fault.New(fault.Git, "cannot read %s, which lists files that an earlier run has left: %v", path, text.Cause(err)).
				Try("look at git status, and then remove it")
		}

		left, err := found.stillIn(ctx, env, top)
		if err != nil {
			return fault.From(err, fault.Git)
		}
		if len(left) > 0 {
			return refuseSuspects(found.Reason, run.Name(), left)
		}
		if !exists(reg.RowPath(run.Name())) { // until gc, the files may yet come back from a stash
			_ = os.Remove(path) // the next run tries again
		}
	}
	return nil
}

func refuseSuspects(reason fault.Reason, run string, paths []string) error {
	refusal := fault.New(reason, "run %.8s failed for what it did to %s, and this run could pass on that", run, text.Some(paths)).
		Try("restore those files, or commit them if they are right")
	if reason == fault.Tests {
		return refusal.Try("chokepoint check %.8s judges that change again", run)
	}
	return refusal
}

// stillIn lists the suspects that a checkout has unchanged and uncommitted.
func (s suspects) stillIn(ctx context.Context, env envvar.Env, top string) ([]string, error) {
	var unchanged []string
	for path, was := range s.Files {
		if fingerprint(filepath.Join(top, path)) == was {
			unchanged = append(unchanged, path)
		}
	}
	if len(unchanged) == 0 {
		return nil, nil
	}

	repo, err := Find(ctx, env, top)
	if err != nil {
		return nil, err
	}
	uncommitted, err := repo.differingFromHead(ctx)
	return only(unchanged, func(path string) bool { return liesIn(path, uncommitted) }), err
}

// differingFromHead returns each file and folder that is not as committed, whether or not git ignores it.
func (r Repo) differingFromHead(ctx context.Context) (map[string]bool, error) {
	g := r.git.configured("core.fsmonitor=").with("GIT_OPTIONAL_LOCKS", "0") // or git would write the user's index
	records, err := g.list(ctx,
		"status", "-z", "--no-branch", "--no-renames", "--ignore-submodules=none", "--untracked-files=normal", "--ignored=matching")
	if err != nil {
		return nil, err
	}
	differing := map[string]bool{}
	for _, record := range records {
		differing[strings.TrimSuffix(record[len("XY "):], "/")] = true
	}

	// git status skips files that are marked assume-unchanged or skip-worktree.
	indexed, err := g.readIndex(ctx)
	for _, e := range only(indexed, entry.isFlagged) {
		differing[e.path] = true
	}
	return differing, err
}
