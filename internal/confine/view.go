package confine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// system is read-only in every sandbox. /run and /var are not in it: they hold the sockets of Docker and its like.
var system = []string{"/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/sys", "/nix/store", "/snap"}

// caVariables name the certificates that a user's own proxy may need.
var caVariables = []string{
	"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
}

// buildView builds the sandbox's file system: first what is visible, then what is protected or hidden. passed are the
// findings for the job's own paths.
func (rules *Rules) buildView(ctx context.Context, passed []egress.Finding) error {
	for _, path := range system {
		rules.view.Show(path)
	}
	rules.addScratch()

	for _, dir := range rules.folders() {
		rules.view.Add(sandbox.Mount{Path: dir, Kind: sandbox.Writable})
	}
	if err := rules.addAllowed(); err != nil {
		return err
	}
	rules.keepAllowedInPlace()
	if err := rules.addArtifacts(); err != nil {
		return err
	}

	rules.addInputs()
	rules.addToolchains()
	rules.addCaches()
	for _, dir := range rules.writableFolders() {
		rules.protectSettings(dir)
	}
	rules.addGit(ctx)
	rules.hideOwn()
	if rules.gate != nil {
		for _, root := range rules.gate.Forbidden(slices.Concat(passed, rules.Findings)) {
			rules.view.Hide(root)
		}
	}

	for _, path := range rules.needs.Hidden {
		rules.view.Hide(path)
	}
	return nil
}

func (rules *Rules) folders() []string {
	return slices.Concat([]string{rules.job.Worktree, rules.job.Cwd}, rules.job.AddDirs)
}

// environment returns the variables that decide where the run's programs look for tools, caches and certificates.
func (rules *Rules) environment() envvar.Env {
	env := maps.Clone(rules.config.Env)
	for _, name := range append([]string{envvar.Path.Name()}, caVariables...) {
		env[name] = cmp.Or(rules.needs.Outside[name], env[name])
	}
	maps.Copy(env, rules.job.Env)
	maps.Copy(env, rules.job.Variables)
	return env
}

// addScratch adds an empty folder in memory at each path where tools must be able to write.
func (rules *Rules) addScratch() {
	env := rules.environment()
	for _, dir := range []string{"/tmp", "/var/tmp", rules.config.Env.Home()} {
		if dir != "/" {
			rules.view.Add(sandbox.Mount{Path: dir, Kind: sandbox.Private})
		}
	}

	for _, dir := range append(ecosystem.FindHome(env).Named, env["TMPDIR"], env["XDG_RUNTIME_DIR"], env["XDG_CACHE_HOME"]) {
		dir, _, _ = strings.Cut(dir, ":")
		holdsIt := func(own string) bool { return files.Within(files.Real(dir), files.Real(own)) }
		isRunsOwn := slices.ContainsFunc(rules.folders(), holdsIt)
		if filepath.IsAbs(dir) && dir != "/" && !isRunsOwn && !rules.view.Shows(dir) {
			rules.view.Add(sandbox.Mount{Path: dir, Kind: sandbox.Private, Stays: true})
		}
	}
}

// addAllowed shows the paths of the config's allow_write and allow_read, and then the paths that the job allows.
func (rules *Rules) addAllowed() error {
	listedWrite := rules.listed(rules.config.Confine.AllowWrite)
	listedRead := rules.listed(rules.config.Confine.AllowRead)
	err := cmp.Or(
		rules.checkGiven("allow-write", rules.job.AllowWrite, listedWrite, "allow_write"),
		rules.checkGiven("allow-read", rules.job.AllowRead, slices.Concat(listedRead, listedWrite), "allow_read"),
	)
	if err != nil {
		return err
	}

	write := slices.Concat(listedWrite, rules.job.AllowWrite)
	read := slices.Concat(listedRead, rules.job.AllowRead)
	if rules.gate != nil {
		rules.Findings, err = rules.gate.Check(lane.Exposure{Dirs: slices.Concat(write, read)})
	}

	for _, path := range write {
		rules.view.Add(sandbox.Mount{Path: path, Kind: sandbox.Writable})
	}
	for _, path := range read {
		rules.view.Show(path)
	}
	return err
}

// listed returns the config's paths that exist, and adds a note for each missing path.
func (rules *Rules) listed(paths []string) (found []string) {
	for _, path := range paths {
		path = filepath.Clean(rules.config.Env.Expand(path))
		if _, err := os.Stat(path); err != nil {
			rules.Notes = append(rules.Notes, fmt.Sprintf("[confine] lists %s, which is left out: %v", path, text.Cause(err)))
			continue
		}
		found = append(found, path)
	}
	return found
}

func (rules *Rules) checkGiven(flag string, given, listed []string, list string) error {
	for _, path := range given {
		resolved, err := filepath.EvalSymlinks(path)
		lies := func(dirs []string) bool {
			return slices.ContainsFunc(dirs, func(dir string) bool { return files.Within(resolved, files.Real(dir)) })
		}

		switch {
		case err != nil:
			return fault.New(fault.Usage, "--%s %s: %v", flag, path, text.Cause(err)).On(flag)
		case rules.required != "" && !lies(listed):
			return rules.beyondList(flag, path, list)
		case lies(slices.Concat(rules.ownState(), rules.ownConfig())):
			return fault.New(fault.Policy, "--%s %s is chokepoint's own, which no run is shown", flag, path).On(flag)
		case resolved == "/" || lies([]string{"/proc", "/dev"}):
			return fault.New(fault.Usage, "--%s %s would cover the sandbox's own; name what the run needs", flag, path).
				On(flag)
		}
	}
	return nil
}

// inputs are the files that the run's program opens by itself, and that have passed the egress matrix with the job.
func (rules *Rules) inputs() []string {
	paths := []string{rules.self, rules.job.SystemPromptFile, rules.job.AppendSystemPromptFile}
	for _, s := range rules.job.Inputs.Skills {
		paths = append(paths, filepath.Dir(s.Location), s.Location)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

func (rules *Rules) addInputs() {
	for _, path := range rules.inputs() {
		rules.view.Show(path)
	}

	env := rules.environment()
	for _, name := range caVariables {
		if rules.showUnlessRefused(env[name]) {
			rules.keepInPlace(rules.view, env[name], sandbox.ReadOnly)
		}
	}
	for _, path := range rules.needs.Files {
		rules.showUnlessRefused(path)
	}
}

// showUnlessRefused shows an optional path. If the path is missing or the egress matrix refuses it, the path is left
// out and the run continues.
func (rules *Rules) showUnlessRefused(path string) (shown bool) {
	if _, err := os.Stat(path); err != nil || !filepath.IsAbs(path) {
		return false
	}
	if !rules.view.Shows(path) && !rules.mayShow(path) {
		return false
	}
	rules.view.Show(path)
	return true
}

func (rules *Rules) mayShow(path string) bool {
	if rules.gate == nil {
		return true
	}

	findings, err := rules.gate.Check(lane.Exposure{Files: []string{path}})
	if err != nil {
		rules.Notes = append(rules.Notes, "the sandbox lacks "+path+", which the egress matrix does not allow")
		return false
	}
	rules.Findings = append(rules.Findings, findings...)
	return true
}

func (rules *Rules) ownState() []string {
	dirs := rules.config.Dirs
	return []string{dirs.Root, dirs.Registry, dirs.Runtime}
}

// ownConfig is wherever the config, the matrix and the presets are or could be put.
func (rules *Rules) ownConfig() []string {
	paths := rules.config.PresetDirs()
	for _, candidate := range config.Candidates(rules.config.Env) {
		candidate, _ = filepath.Abs(candidate)
		paths = append(paths, candidate, config.MatrixBeside(candidate))
		if dir := filepath.Dir(candidate); rules.config.Env.Get(envvar.ConfigFile) == "" {
			paths = append([]string{dir}, paths...)
		}
	}
	return paths
}

// hideOwn hides chokepoint's own files and the user's credentials, even where they lie in a folder that is shown.
func (rules *Rules) hideOwn() {
	for _, dir := range rules.ownState() {
		isRunsOwn := slices.Contains(rules.view.Paths(sandbox.Writable), files.Real(dir))
		if rules.view.Shows(dir) && !isRunsOwn {
			rules.view.Add(sandbox.Mount{Path: dir, Kind: sandbox.Private, Make: true})
		}
	}
	for _, path := range rules.ownConfig() {
		if _, err := os.Lstat(path); err != nil && rules.view.IsWritable(path) {
			rules.watch(filepath.Dir(path), filepath.Base(path))
		}
		rules.view.Hide(path)
	}

	// The paths in /etc hold secrets that are readable only if the user is root. People keep
	// projects in the two src folders.
	env := rules.config.Env
	for _, path := range []string{
		rules.config.Dirs.BankLedger, env.Expand("~/.ssh"), claude.ConfigDir(env), claude.GlobalFile(env),
		env.Expand("~/.claude-openrouter"), env.Expand("~/.claude-codex"),
		"/usr/src", "/usr/local/src", "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private",
	} {
		rules.view.Hide(path)
	}

	if rules.view.IsWritable(env.Home()) {
		rules.Notes = append(rules.Notes, "the run's folders include your home, so it can change what your shell runs")
	}
}
