package merge

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// checksOf returns the checks of the runs that made a branch. Where no record tells of one, the flags or the project's
// defaults must give it.
func (m *Merger) checksOf(runs []string) (checks []job.Request, err error) {
	reg := registry.Registry(m.Pipeline.Config.Dirs.Registry)
	isUnknown := len(runs) == 0
	for _, id := range runs {
		row, err := reg.Read(id)
		if err != nil { // gc has taken it, or it ran on another machine
			isUnknown = true
			continue
		}
		check, err := m.checkOf(reg, row)
		if err != nil {
			return nil, err
		}
		checks = append(checks, check)
	}

	hasCheck := slices.ContainsFunc(checks, func(check job.Request) bool { return check.Verify != "" })
	if hasCheck && !isUnknown {
		return checks, nil
	}

	fallback := m.Flags
	fallback.Cwd = m.Repo.Top
	fallback = m.Pipeline.Config.WithProject(fallback, m.Repo.Top, func(flag string) bool {
		return !job.Lookup(flag).IsForCheck() || m.isGiven(flag)
	})
	switch {
	case fallback.Verify != "" && (len(checks) == 0 || !m.isGiven("verify")):
		return append(checks, fallback), nil
	case hasCheck:
		return checks, nil
	case isUnknown && !m.isGiven("verify"):
		return nil, fault.New(fault.Usage, "no record on this machine says what its check is").
			Try("give --verify COMMAND, or --verify '' to merge it unchecked").On("verify")
	}
	return []job.Request{fallback}, nil
}

// checkOf returns the check of one run, as it would run in the checkout at hand.
func (m *Merger) checkOf(reg registry.Registry, row *registry.Row) (job.Request, error) {
	saved, err := job.ReadSaved(reg, row)
	if err != nil {
		return job.Request{}, err
	}
	check, err := saved.OnlyCheck().Request(m.Flags, m.Given, m.Pipeline.Config.Env)
	if err != nil {
		return check, err
	}

	if row.Confinement != nil && !m.isGiven("confine") { // the check runs the model's code
		check.Confine = new(true)
	}
	if !m.isGiven("add-dir") {
		check.AddDirs = slices.DeleteFunc(check.AddDirs, func(dir string) bool { return !files.IsFolder(dir) })
	}
	return m.moved(check, row.Worktree), nil
}

// moved returns a check that ran in the checkout at top, as it would run in the checkout at hand.
func (m *Merger) moved(check job.Request, top string) job.Request {
	below, err := filepath.Rel(top, files.Real(check.Cwd))
	if err != nil || !filepath.IsLocal(below) {
		below = "."
	}
	check.Cwd = filepath.Join(m.Repo.Top, below)
	if files.IsFolder(check.Cwd) {
		return check
	}

	// The merge may bring the folder, but a job can start only in one that the user has.
	check.Cwd = m.Repo.Top
	enter := "cd " + text.Quote("./"+below) + " || exit; "
	for _, flag := range []string{"verify", "setup"} {
		if !m.isGiven(flag) {
			job.Lookup(flag).Rewrite(&check, func(command string) string { return enter + command })
		}
	}
	return check
}

func (m *Merger) isGiven(flag string) bool { return slices.Contains(m.Given, job.Lookup(flag)) }

// distinct returns each check once. One without a command stays only if there is no other, since the merge needs a workspace.
func distinct(checks []job.Request) (kept []job.Request) {
	for _, check := range checks {
		isSame := func(other job.Request) bool {
			return other.Verify == check.Verify && other.Setup == check.Setup && other.Cwd == check.Cwd && maps.Equal(other.Env, check.Env)
		}
		i := slices.IndexFunc(kept, isSame)
		switch {
		case check.Verify == "":
		case i < 0:
			kept = append(kept, check)
		case check.Confine != nil && *check.Confine:
			kept[i] = check
		}
	}

	if len(kept) == 0 {
		return checks[:1]
	}
	return kept
}
