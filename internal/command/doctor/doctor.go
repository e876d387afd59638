// Package doctor finds, once, what would otherwise fail every job. It changes
// nothing and shows no secret's value.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/hook"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/preflight"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// Level is how a check came out.
type Level string

// The levels.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "fail"
)

// Check is one line of the diagnosis.
type Check struct {
	Name   string `json:"check"`
	Level  Level  `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// Options say what to examine.
type Options struct {
	Env         envvar.Env
	Ancestry    seamguard.Ancestry
	Applets     []string
	Smoke, Cron bool
}

type exam struct {
	Options
	*host.Host
	prefix  string
	secrets secret.Set
	checks  []Check
}

func (e *exam) add(level Level, name, detail, fix string) {
	e.checks = append(e.checks, Check{e.prefix + name, level, e.secrets.Mask(detail), e.secrets.Mask(fix)})
}

// problem adds an error, whose message ends with its fix.
func (e *exam) problem(level Level, name string, err error) {
	detail, fix := err.Error(), ""
	if i := strings.LastIndex(detail, "; "); i >= 0 {
		detail, fix = detail[:i], detail[i+2:]
	}
	e.add(level, name, detail, fix)
}

// Run makes every check.
func Run(ctx context.Context, o Options) []Check {
	e := &exam{Options: o}
	e.examine(ctx, o.Env)
	e.startupFiles()
	e.installation()
	if !o.Cron {
		return e.checks
	}
	own := e.Path
	e.prefix = "cron: "
	e.examine(ctx, envvar.Env{"HOME": o.Env.Home(), "PATH": "/usr/bin:/bin", "SHELL": "/bin/sh", "LOGNAME": o.Env.Get(envvar.User)})
	if e.Path != own {
		e.add(Warn, "config", "cron would not read "+own, "set CHOKEPOINT_CONFIG in the crontab")
	}
	return e.checks
}

// examine makes the checks whose answers depend on the environment.
func (e *exam) examine(ctx context.Context, env envvar.Env) {
	var err error
	e.Host, err = host.Load(env, func(warning string) { e.add(Warn, "config", warning, "") })
	e.ReadOnly, e.secrets = true, e.Secrets(nil)
	switch {
	case err != nil:
		e.problem(Fail, "config", err)
	case e.Path == "":
		e.add(OK, "config", "there is none, so the defaults apply", "")
	default:
		e.add(OK, "config", e.Path, "")
	}
	e.Policy("") // for its warning of a bad variable
	if route, err := e.Route(lane.Native, ""); err != nil {
		e.problem(Fail, "login", err)
	} else if e.cli(ctx, route) {
		e.login(ctx, route)
		e.bank(ctx, route)
		if e.Smoke {
			e.smoke(ctx)
		}
	}
	e.lanes()
	e.server(ctx)
	e.stateFolder()
}

func (e *exam) bank(ctx context.Context, route *host.Route) {
	bank := e.BankOf(route, route.Model(), host.NoProbe)
	switch report := bank.Check(ctx); {
	case report.Verdict == preflight.Proceed:
		e.add(OK, "bank", report.Detail, "")
	case e.WouldProbe(bank, report):
		e.add(OK, "bank", report.Detail+", so the next run will probe", "")
	case report.Verdict == preflight.SkippedBank:
		e.problem(Warn, "bank", report.Err())
	default:
		e.problem(Fail, "bank", report.Err())
	}
}

func (e *exam) lanes() {
	env := e.Host.Env
	path := config.MatrixPath(env)
	switch m, err := lane.LoadMatrix(path); {
	case errors.Is(err, fs.ErrNotExist):
		e.add(OK, "matrix", "there is none, so nothing can go to a provider other than Anthropic", "")
	case err != nil:
		e.problem(Fail, "matrix", err)
	default:
		e.add(OK, "matrix", fmt.Sprintf("%s: %d corpora, %d rules", path, len(m.Corpora), len(m.Rules)), "")
		for _, warning := range e.MatrixWarnings(m) {
			e.add(Warn, "matrix", warning, "see claude-lane matrix")
		}
	}
	chosen, err := lane.Resolve("", e.Lanes, env.List())
	if err != nil {
		e.problem(Fail, "lanes", err)
	}
	var usable []string
	for _, l := range e.LaneStates() {
		_, configured := e.Lanes[l.Name]
		switch {
		case l.Usable:
			usable = append(usable, l.Name)
		case chosen != nil && l.Name == chosen.Name:
			e.problem(Fail, "lane "+l.Name, errors.New(l.Problem))
		case configured || !strings.Contains(l.Problem, "is not set"):
			e.problem(Warn, "lane "+l.Name, errors.New(l.Problem))
		}
	}
	e.add(OK, "lanes", "usable: "+strings.Join(usable, ", "), "")
}

func (e *exam) server(ctx context.Context) {
	server, err := e.Server()
	if server == nil && err == nil {
		return
	}
	eviction := ""
	if err == nil {
		eviction, err = server.Ping(ctx)
	}
	switch {
	case err != nil:
		e.problem(Fail, "shared", err)
	case eviction != "" && eviction != "noeviction":
		e.add(Warn, "shared", server.Address+" may evict leases when it is full", "set maxmemory-policy noeviction")
	default:
		e.add(OK, "shared", fmt.Sprintf("%s answers; namespace %s", server.Address, server.Namespace), "")
	}
}

func (e *exam) stateFolder() {
	const low, full = 1024 * text.MiB, 10 * text.MiB
	dirs := []string{e.Dirs.Root}
	if !strings.HasPrefix(e.Dirs.Registry, e.Dirs.Root+"/") {
		dirs = append(dirs, e.Dirs.Registry)
	}
	for _, dir := range dirs {
		existing := dir
		info, err := os.Stat(existing)
		for ; err != nil && existing != "/"; info, err = os.Stat(existing) {
			existing = filepath.Dir(existing)
		}
		var volume syscall.Statfs_t
		err = errors.Join(err, unix.Access(existing, unix.W_OK|unix.X_OK), syscall.Statfs(existing, &volume))
		free := volume.Bavail * uint64(volume.Bsize)
		switch {
		case err != nil || !info.IsDir():
			e.add(Fail, "state", dir+" cannot be written", "make "+existing+" a writable folder")
		case free < full:
			e.add(Fail, "state", dir+" is on a full disk", "free some space; chokepoint gc removes old runs")
		case existing == dir && info.Mode().Perm()&0o077 != 0:
			e.add(Warn, "state", dir+" is open to other users", "chmod 700 "+text.Quote(dir))
		case isNFS(&volume):
			e.add(Warn, "state", dir+" is on NFS, where a lock can be lost unnoticed", "point HIMMEL_REGISTRY_DIR at a local disk, and use [shared] across hosts")
		case free < low:
			e.add(Warn, "state", fmt.Sprintf("%s has %d MiB free", dir, free/text.MiB), "chokepoint gc removes old runs")
		default:
			e.add(OK, "state", fmt.Sprintf("%s, with %d GiB free", dir, free>>30), "")
		}
	}
}

func (e *exam) installation() {
	env := e.Options.Env
	self, _ := os.Executable()
	own, _ := os.Stat(self)
	wrong := slices.DeleteFunc(slices.Clone(e.Applets), func(name string) bool {
		path, _ := supervise.LookPath(name, env.Get(envvar.Path))
		info, err := os.Stat(path)
		return err == nil && os.SameFile(info, own)
	})
	if len(wrong) > 0 {
		e.add(Warn, "links", "missing from PATH, or not this binary: "+strings.Join(wrong, ", "), "run chokepoint install ~/.local/bin")
	} else {
		e.add(OK, "links", "every applet is on PATH", "")
	}
	command := hook.Installed(claude.UserSettings(env))
	program, _, _ := strings.Cut(command, " seam-guard hook")
	if _, found := supervise.LookPath(strings.Trim(strings.TrimSuffix(program, " hook"), `'"`), env.Get(envvar.Path)); found && hook.Outdated(claude.UserSettings(env)) {
		e.add(Warn, "hook", "it is not called for the PowerShell tool", "run chokepoint install --hook")
	} else if found {
		e.add(OK, "hook", command, "")
	} else if command != "" {
		e.add(Fail, "hook", "its program is gone, so it lets everything through", "run chokepoint install --hook")
	} else {
		e.add(Warn, "hook", "it is not installed, so an agent can call claude -p directly", "run chokepoint install --hook")
	}
	if report, err := host.Guard(env, e.Ancestry, "").Check(); err != nil {
		e.problem(Fail, "seam guard", err)
	} else if report.Off != "" {
		e.problem(Warn, "seam guard", errors.New(host.Describe(report)))
	} else {
		e.add(OK, "seam guard", host.Describe(report), "")
	}
}
