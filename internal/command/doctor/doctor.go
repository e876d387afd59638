// Package doctor finds, once, what would otherwise fail every job. It changes
// nothing and shows no secret's value.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/all"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/lane"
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
	Env      envvar.Env
	Ancestry seamguard.Ancestry
	Applets  []string
	// Self is the chokepoint binary.
	Self string
	// Smoke spends a turn on each credential.
	Smoke bool
	// Cron repeats the checks in cron's environment.
	Cron bool
}

// Run makes every check.
func Run(ctx context.Context, o Options) []Check {
	own := newExam(o.Env, "")
	own.environment(ctx, o.Smoke)
	own.startupFiles()
	own.projects()
	own.links(o.Applets)
	own.hook()
	own.seamGuard(o.Ancestry)
	own.confinement(ctx, o.Self)
	if !o.Cron {
		return own.checks
	}

	cronEnv := envvar.Env{
		"HOME":    o.Env.Home(),
		"PATH":    "/usr/bin:/bin",
		"SHELL":   "/bin/sh",
		"LOGNAME": o.Env.Get(envvar.User),
	}
	cron := newExam(cronEnv, "cron: ")
	cron.environment(ctx, o.Smoke)
	cron.toolchains(o.Env.Get(envvar.Path))
	if cron.config.Path != own.config.Path {
		cron.add(Warn, "config", "cron would not read "+own.config.Path, "set CHOKEPOINT_CONFIG in the crontab")
	}
	return append(own.checks, cron.checks...)
}

// exam gathers the checks of one environment.
type exam struct {
	config  *policy.Config
	secrets secret.Set
	// lacksCLI is true if claude is neither on the PATH nor where it is usually installed.
	lacksCLI bool
	// prefix begins the name of each check.
	prefix string
	checks []Check
}

// newExam starts an exam with its first check: whether the config loads.
func newExam(env envvar.Env, prefix string) *exam {
	e := &exam{prefix: prefix}
	var err error
	e.config, err = policy.Load(env, func(warning string) { e.add(Warn, "config", warning, "") }, all.CheckConfig)
	e.secrets = e.config.Secrets()

	if err != nil {
		e.problem(Fail, "config", err)
	} else {
		e.add(OK, "config", cmp.Or(e.config.Path, "there is none, so the defaults apply"), "")
	}
	e.config.Limits("") // for its warning of a bad variable
	return e
}

func (e *exam) add(level Level, name, detail, fix string) {
	e.checks = append(e.checks, Check{
		Name:   e.prefix + name,
		Level:  level,
		Detail: e.secrets.Mask(detail),
		Fix:    e.secrets.Mask(fix),
	})
}

func (e *exam) problem(level Level, name string, err error) {
	cause, fix := fault.Parts(err)
	e.add(level, name, cause, fix)
}

// environment makes the checks whose answers depend on it.
func (e *exam) environment(ctx context.Context, smoke bool) {
	e.subscription(ctx, smoke)
	e.door()
	e.matrix()
	e.lanes()
	e.preset(ctx)
	e.server(ctx)
	e.stateFolders()
}

func (e *exam) matrix() {
	path := config.MatrixPath(e.config.Env)
	m, err := lane.LoadMatrix(path)
	if errors.Is(err, fs.ErrNotExist) {
		e.add(OK, "matrix", "there is none, so nothing can go to a provider other than Anthropic", "")
		return
	}
	if err != nil {
		e.problem(Fail, "matrix", err)
		return
	}

	e.add(OK, "matrix", fmt.Sprintf("%s: %d corpora, %d rules", path, len(m.Corpora), len(m.Rules)), "")
	for _, warning := range e.config.MatrixWarnings(m) {
		e.add(Warn, "matrix", warning, "see claude-lane matrix")
	}
}

func (e *exam) lanes() {
	chosen, err := lane.Resolve("", e.config.Lanes, e.config.Env.List())
	if err != nil {
		e.problem(Fail, "lanes", err)
	}

	var usable []string
	for _, l := range e.config.AllLanes() {
		_, configured := e.config.Lanes[l.Name]
		lacksKey := l.KeyEnv != "" && l.Key() == ""
		obstacle := policy.Obstacle(l)

		switch {
		case obstacle == nil:
			usable = append(usable, l.Name)
		case chosen != nil && l.Name == chosen.Name:
			e.problem(Fail, "lane "+l.Name, obstacle)
		case configured || !lacksKey: // a built-in lane with no key is simply not in use
			e.problem(Warn, "lane "+l.Name, obstacle)
		}
	}
	e.add(OK, "lanes", "usable: "+strings.Join(usable, ", "), "")
}

func (e *exam) server(ctx context.Context) {
	server, err := e.config.Server()
	if err != nil {
		e.problem(Fail, "shared", err)
	}
	if server == nil {
		return
	}

	eviction, err := server.Ping(ctx)
	switch {
	case err != nil:
		e.problem(Fail, "shared", err)
	case eviction != "" && eviction != "noeviction":
		e.add(Warn, "shared", server.Address+" may evict leases when it is full", "set maxmemory-policy noeviction")
	default:
		e.add(OK, "shared", fmt.Sprintf("%s answers; namespace %s", server.Address, server.Namespace), "")
	}
}
