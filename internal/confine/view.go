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
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// system is read-only in every sandbox. /run and /var are not in it: they hold the sockets of Docker and its like.
var system = []string{"/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/sys", "/nix/store", "/snap"}

// scratchVariables name folders that tools must be able to write. Inside, each is empty.
var scratchVariables = []string{
	"TMPDIR", "XDG_RUNTIME_DIR", "XDG_CACHE_HOME", "GOPATH", "GOCACHE", "GOMODCACHE", "CARGO_HOME",
	"npm_config_cache", "NPM_CONFIG_CACHE", "PIP_CACHE_DIR", "UV_CACHE_DIR",
}

// caVariables name the certificates that a user's own proxy may need.
var caVariables = []string{
	"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
}

// buildView adds what is shown, and then takes away. passed are the findings for the job's own paths.
func (p *Plan) buildView(ctx context.Context, passed []egress.Finding) error {
	for _, path := range system {
		p.view.Show(path)
	}
	p.addScratch()

	for _, dir := range p.folders() {
		p.view.Add(sandbox.Mount{Path: dir, Kind: sandbox.Writable})
	}
	if err := p.addAllowed(); err != nil {
		return err
	}

	p.addInputs()
	p.addToolchains()
	for _, dir := range p.writableFolders() {
		p.protectSettings(dir)
	}
	p.addGit(ctx)
	p.hideOwn()
	if p.gate != nil {
		for _, root := range p.gate.Forbidden(slices.Concat(passed, p.Findings)) {
			p.view.Hide(root)
		}
	}

	for _, path := range p.needs.Steering {
		p.watch(filepath.Dir(path), filepath.Base(path))
	}
	return nil
}

func (p *Plan) folders() []string {
	return slices.Concat([]string{p.job.Worktree, p.job.Cwd}, p.job.AddDirs)
}

// environment is what the run's programs go by.
func (p *Plan) environment() envvar.Env {
	env := maps.Clone(p.config.Env)
	for _, name := range append([]string{envvar.Path.Name()}, caVariables...) {
		env[name] = cmp.Or(p.needs.Outside[name], env[name])
	}
	maps.Copy(env, p.job.Env)
	return env
}

func (p *Plan) addScratch() {
	env := p.environment()
	for _, dir := range []string{"/tmp", "/var/tmp", p.config.Env.Home()} {
		if dir != "/" {
			p.view.Add(sandbox.Mount{Path: dir, Kind: sandbox.Private})
		}
	}

	for _, name := range scratchVariables {
		dir, _, _ := strings.Cut(env[name], ":")
		holdsIt := func(own string) bool { return files.Within(files.Real(dir), files.Real(own)) }
		isRunsOwn := slices.ContainsFunc(p.folders(), holdsIt)
		if filepath.IsAbs(dir) && dir != "/" && !isRunsOwn && !p.view.Shows(dir) {
			p.view.Add(sandbox.Mount{Path: dir, Kind: sandbox.Private})
		}
	}
}

// addAllowed takes the config's paths, and then the job's.
func (p *Plan) addAllowed() error {
	listedWrite := p.listed(p.config.Confine.AllowWrite)
	listedRead := p.listed(p.config.Confine.AllowRead)
	err := cmp.Or(
		p.checkGiven("allow-write", p.job.AllowWrite, listedWrite, "allow_write"),
		p.checkGiven("allow-read", p.job.AllowRead, slices.Concat(listedRead, listedWrite), "allow_read"),
	)
	if err != nil {
		return err
	}

	write := slices.Concat(listedWrite, p.job.AllowWrite)
	read := slices.Concat(listedRead, p.job.AllowRead)
	if p.gate != nil {
		p.Findings, err = p.gate.Check(lane.Exposure{Dirs: slices.Concat(write, read)})
	}

	for _, path := range write {
		p.view.Add(sandbox.Mount{Path: path, Kind: sandbox.Writable})
	}
	for _, path := range read {
		p.view.Show(path)
	}
	return err
}

// listed returns those of the config's paths that exist.
func (p *Plan) listed(paths []string) (found []string) {
	for _, path := range paths {
		path = filepath.Clean(p.config.Env.Expand(path))
		if _, err := os.Stat(path); err != nil {
			p.Notes = append(p.Notes, fmt.Sprintf("[confine] lists %s, which is left out: %v", path, text.Cause(err)))
			continue
		}
		found = append(found, path)
	}
	return found
}

func (p *Plan) checkGiven(flag string, given, listed []string, list string) error {
	for _, path := range given {
		resolved, err := filepath.EvalSymlinks(path)
		lies := func(dirs []string) bool {
			return slices.ContainsFunc(dirs, func(dir string) bool { return files.Within(resolved, files.Real(dir)) })
		}

		switch {
		case err != nil:
			return fault.New(fault.Usage, "--%s %s: %v", flag, path, text.Cause(err)).On(flag)
		case p.required != "" && !lies(listed):
			return p.beyondList(flag, path, list)
		case lies(slices.Concat(p.ownState(), p.ownConfig())):
			return fault.New(fault.Policy, "--%s %s is chokepoint's own, which no run is shown", flag, path).On(flag)
		case resolved == "/" || lies([]string{"/proc", "/dev"}):
			return fault.New(fault.Usage, "--%s %s would cover the sandbox's own; name what the run needs", flag, path).
				On(flag)
		}
	}
	return nil
}

// addInputs shows the files that the run's program opens by itself. The matrix has been asked about the job's.
func (p *Plan) addInputs() {
	p.view.Show(p.self)
	p.view.Show(p.job.SystemPromptFile)
	p.view.Show(p.job.AppendSystemPromptFile)
	for _, s := range p.job.Inputs.Skills {
		p.view.Show(filepath.Dir(s.Location))
		p.view.Show(s.Location)
	}

	env := p.environment()
	for _, name := range caVariables {
		p.showUnlessRefused(env[name])
	}
	for _, path := range p.needs.Files {
		p.showUnlessRefused(path)
	}
}

// showUnlessRefused is for what need not be in a corpus, and is left out if it is in a refused one.
func (p *Plan) showUnlessRefused(path string) (shown bool) {
	if _, err := os.Stat(path); err != nil || !filepath.IsAbs(path) {
		return false
	}
	if !p.view.Shows(path) && !p.mayShow(path) {
		return false
	}
	p.view.Show(path)
	return true
}

func (p *Plan) mayShow(path string) bool {
	if p.gate == nil {
		return true
	}

	findings, err := p.gate.Check(lane.Exposure{Files: []string{path}})
	if err != nil {
		p.Notes = append(p.Notes, "the sandbox lacks "+path+", which the egress matrix does not allow")
		return false
	}
	p.Findings = append(p.Findings, findings...)
	return true
}

func (p *Plan) ownState() []string {
	dirs := p.config.Dirs
	return []string{dirs.Root, dirs.Registry, dirs.Runtime}
}

// ownConfig is wherever the config, the matrix and the presets are or could be put.
func (p *Plan) ownConfig() []string {
	paths := p.config.PresetDirs()
	for _, candidate := range config.Candidates(p.config.Env) {
		candidate, _ = filepath.Abs(candidate)
		paths = append(paths, candidate, config.MatrixBeside(candidate))
		if dir := filepath.Dir(candidate); p.config.Env.Get(envvar.ConfigFile) == "" {
			paths = append([]string{dir}, paths...)
		}
	}
	return paths
}

// hideOwn covers what is private even where it lies in a folder that is shown.
func (p *Plan) hideOwn() {
	for _, dir := range p.ownState() {
		isRunsOwn := slices.Contains(p.view.Paths(sandbox.Writable), files.Real(dir))
		if p.view.Shows(dir) && !isRunsOwn {
			p.view.Add(sandbox.Mount{Path: dir, Kind: sandbox.Private, Make: true})
		}
	}
	for _, path := range p.ownConfig() {
		if _, err := os.Lstat(path); err != nil && p.view.IsWritable(path) {
			p.watch(filepath.Dir(path), filepath.Base(path))
		}
		p.view.Hide(path)
	}

	// The last are readable only if the user is root. People keep projects in the two before.
	env := p.config.Env
	for _, path := range []string{
		p.config.Dirs.BankLedger, env.Expand("~/.ssh"), claude.ConfigDir(env), claude.GlobalFile(env),
		env.Expand("~/.claude-openrouter"), env.Expand("~/.claude-codex"),
		"/usr/src", "/usr/local/src", "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private",
	} {
		p.view.Hide(path)
	}

	if p.view.IsWritable(env.Home()) {
		p.Notes = append(p.Notes, "the run's folders include your home, so it can change what your shell runs")
	}
}
