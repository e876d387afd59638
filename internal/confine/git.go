package confine

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

// gitSettings matches the settings that we ask git for. Only the first four, and the user's hooks, are copied into
// the sandbox: the user's own config may hold tokens, or ask for a signing key that the sandbox lacks.
const gitSettings = `^(user\.name|user\.email|init\.defaultbranch|safe\.directory|` +
	`core\.hookspath|include\.path|(commit|tag)\.gpgsign|filter\..*)$`

const gitLimit = 10 * time.Second

// addGit lets the run commit in its folders, and keeps the run from changing what git would execute later.
func (rules *Rules) addGit(ctx context.Context) {
	for _, dir := range rules.writableFolders() {
		rules.addRepository(dir)
	}

	for _, dir := range rules.job.Borrowed {
		rules.showUnlessRefused(dir)
	}

	cwd := files.Real(rules.job.Cwd)
	top, inRepository := checkout.TopAbove(cwd)
	if inRepository && !rules.view.Shows(top) {
		rules.watch(cwd, ".git")
		fix := "add --worktree " + top
		if rules.job.Can.Relay { // at the door, --worktree is the CLI's own flag
			fix = "add --add-dir " + top
		}
		rules.Notes = append(rules.Notes, "git will not work in the sandbox, which lacks the repository; for that, "+fix)
	}
	rules.takeGitSettings(ctx, top, inRepository)
}

// writableFolders returns the real paths of the folders that the run can write, without duplicates.
func (rules *Rules) writableFolders() []string {
	dirs := rules.view.Paths(sandbox.Writable)
	for _, dir := range rules.folders() {
		dirs = append(dirs, files.Real(dir))
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

func (rules *Rules) addRepository(top string) {
	dotGit := filepath.Join(top, ".git")
	info, err := os.Stat(dotGit)
	switch {
	case err != nil:
	case info.IsDir():
		rules.watch(top, ".git") // .git may be a symlink
		rules.protectGitDir(files.Real(dotGit))
		rules.addAlternates(dotGit)
	default:
		rules.view.Protect(dotGit)
		rules.addWorktree(top)
	}
}

// addAlternates shows the objects that a repository borrows, as after git clone --reference. The run must not
// change the list, or a later run would be shown the objects of any repository.
func (rules *Rules) addAlternates(gitDir string) {
	objects := filepath.Join(files.Real(gitDir), "objects")
	if rules.job.Checkout != "" && files.Within(objects, rules.job.Worktree) { // the job says what it borrows
		return
	}

	rules.view.Protect(filepath.Join(objects, "info", "alternates"))
	rules.watch(filepath.Join(objects, "info"), "alternates")
	for _, dir := range checkout.WithAlternates(objects)[1:] {
		if filepath.Base(files.Real(dir)) == "objects" {
			rules.showUnlessRefused(dir)
		}
	}
}

// protectGitDir keeps the run from changing the hooks and the config in dir, which is a checkout's .git or a
// submodule's folder inside .git.
func (rules *Rules) protectGitDir(dir string) {
	if !rules.view.IsWritable(dir) {
		return
	}

	if hooks := filepath.Join(dir, "hooks"); rules.view.IsWritable(hooks) {
		rules.view.Add(sandbox.Mount{Path: hooks, Kind: sandbox.ReadOnly, Make: true})
	}
	if info, err := os.Lstat(filepath.Join(dir, "hooks")); err == nil && !info.IsDir() {
		rules.watch(dir, "hooks")
	}
	rules.view.Protect(filepath.Join(dir, "worktrees"))
	for _, name := range []string{"config", "config.worktree", "commondir"} {
		rules.view.Protect(filepath.Join(dir, name))
		rules.watch(dir, name)
	}

	_ = filepath.WalkDir(filepath.Join(dir, "modules"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !files.IsRegular(filepath.Join(path, "HEAD")) {
			return nil // most repositories have no modules
		}
		rules.protectGitDir(path)
		return fs.SkipDir
	})
}

// addWorktree makes a linked worktree's repository visible. The worktree's .git file could name any repository, so the
// repository must point back to the worktree.
func (rules *Rules) addWorktree(top string) {
	own := pointer(top, ".git", "gitdir:")
	common := pointer(own, "commondir", "")
	isLinked := own != "" && filepath.Dir(own) == filepath.Join(common, "worktrees") &&
		pointer(own, "gitdir", "") == filepath.Join(top, ".git")
	if !isLinked || !rules.showUnlessRefused(common) {
		return
	}

	// The rest of the repository stays read-only: the hooks, the config and the other worktrees.
	rules.view.Add(sandbox.Mount{Path: filepath.Join(common, "logs"), Kind: sandbox.Writable, Make: true})
	for _, name := range []string{"objects", "lfs", "refs", "reftable"} {
		rules.view.Add(sandbox.Mount{Path: filepath.Join(common, name), Kind: sandbox.Writable})
	}
	rules.view.Add(sandbox.Mount{Path: own, Kind: sandbox.Writable})
	rules.addAlternates(common)

	for _, name := range []string{"commondir", "gitdir", "config.worktree"} {
		rules.view.Protect(filepath.Join(own, name))
		rules.watch(own, name)
	}
}

// pointer returns the real path that one of git's files holds after prefix, or "".
func pointer(dir, name, prefix string) string {
	target := checkout.Pointer(dir, name, prefix)
	if target == "" {
		return ""
	}
	return files.Real(target)
}

// takeGitSettings gives the run the user's name, and protects the hooks and config that a repository keeps in its tree.
func (rules *Rules) takeGitSettings(ctx context.Context, top string, inRepository bool) {
	env := rules.config.Env
	configHome := cmp.Or(env.Get(envvar.ConfigHome), env.Expand("~/.config"))
	own := files.Regular(env.Expand("~/.gitconfig"), configHome+"/git/config", env["GIT_CONFIG_GLOBAL"])
	git, installed := supervise.LookPath("git", env.Get(envvar.Path))
	hasSettings := len(own) > 0 || inRepository
	if !installed || !hasSettings {
		return
	}

	args := []string{"config", "-z", "--get-regexp", gitSettings}
	spec := supervise.Spec{Path: git, Args: args, Env: env.List(), Dir: rules.job.Cwd}
	output, _ := supervise.Output(ctx, spec, gitLimit) // git fails if no setting matches

	var identity []byte
	for setting := range strings.SplitSeq(string(output), "\x00") {
		key, value, _ := strings.Cut(setting, "\n")
		switch {
		case key == "":
		case strings.HasPrefix(key, "filter."):
			rules.protectScripts(top, value)
		case key == "core.hookspath":
			hooks := files.From(top, env.Expand(value))
			rules.protectHooks(hooks)
			if filepath.IsAbs(env.Expand(value)) && rules.isUsersHooksPath(ctx, git, value) && rules.showUnlessRefused(hooks) {
				identity = append(identity, checkout.ConfigEntry(key, value)...)
			}
		case strings.HasSuffix(key, ".gpgsign"):
			rules.dropSigning(value)
		case key == "include.path":
			rules.view.Protect(files.From(filepath.Join(top, ".git"), env.Expand(value)))
		default:
			identity = append(identity, checkout.ConfigEntry(key, value)...)
		}
	}

	isRefused := func(path string) bool { return !rules.mayShow(path) }
	if !slices.ContainsFunc(own, isRefused) && !rules.view.Shows(env.Home()) {
		rules.view.Put(env.Expand("~/.gitconfig"), identity)
	}
	rules.showUnlessRefused(configHome + "/git/ignore")
}

// dropSigning lets the run commit although a setting asks for a signature. The sandbox has no key. A run's
// own repository has signing off already, and what lands from there is signed outside.
func (rules *Rules) dropSigning(value string) {
	if rules.job.Branch != "" || slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(value)) {
		return
	}
	rules.gitVariables = envvar.Env{"GIT_CONFIG_PARAMETERS": "'commit.gpgsign=false' 'tag.gpgsign=false'"}
	rules.Notes = append(rules.Notes, "the sandbox has no key, so commits that the run makes are not signed; with --branch they are")
}

// isUsersHooksPath reports whether the user's global config has that core.hooksPath. A repository's cannot bring a folder in.
func (rules *Rules) isUsersHooksPath(ctx context.Context, git, value string) bool {
	spec := supervise.Spec{Path: git, Args: []string{"config", "--global", "--includes", "core.hooksPath"}, Env: rules.config.Env.List()}
	output, _ := supervise.Output(ctx, spec, gitLimit) // git fails if it is not set
	return strings.TrimSpace(string(output)) == value
}

// protectScripts makes the files that a filter's command names read-only, since git later runs the
// filter outside the sandbox.
func (rules *Rules) protectScripts(top, command string) {
	for word := range strings.FieldsSeq(command) {
		if path := files.From(top, strings.Trim(word, `"'`)); files.IsRegular(path) {
			rules.view.Protect(path)
		}
	}
}

// protectHooks makes the folder of core.hooksPath read-only. For a folder named _ it protects the parent, where husky
// keeps the scripts themselves.
func (rules *Rules) protectHooks(dir string) {
	if filepath.Base(dir) == "_" {
		dir = filepath.Dir(dir)
	}
	if filepath.IsAbs(dir) && rules.view.IsWritable(dir) && !slices.Contains(rules.writableFolders(), files.Real(dir)) {
		rules.view.Protect(dir)
		rules.watch(filepath.Dir(dir), filepath.Base(dir))
	}
}
