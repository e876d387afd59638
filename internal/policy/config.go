// Package policy holds the config file's tables, and works out the values that apply in one environment. A command
// loads the config once and passes it down.
package policy

import (
	"cmp"
	"path/filepath"
	"strings"
	"sync"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/slot/shared"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/preflight"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// File is the config file.
type File struct {
	Dispatch Dispatch                `toml:"dispatch"`
	Claude   Door                    `toml:"claude"`
	Roles    map[string]Role         `toml:"roles"`
	Projects map[string]job.Defaults `toml:"projects"`
	Bank     preflight.Config        `toml:"bank"`
	Lanes    lane.Configs            `toml:"lanes"`
	Confine  Confine                 `toml:"confine"`
	Seams    seamguard.Config        `toml:"seams"`
	Shared   *shared.Config          `toml:"shared"`
	Worker   Worker                  `toml:"worker"`
	Notify   Notify                  `toml:"notify"`
}

// Worker is the [worker] table.
type Worker struct {
	// Terminal is the command that opens a terminal. The program to run is appended, and {name} and {cwd} are replaced.
	Terminal []string `toml:"terminal"`
}

// Notify is the [notify] table.
type Notify struct {
	// Command is told of each dispatch, and Batch of each batch as a whole.
	Command string          `toml:"command"`
	Batch   string          `toml:"batch"`
	Timeout config.Duration `toml:"timeout"`
}

// Config is an environment with the config file that it leads to.
type Config struct {
	File
	// Path is the config file, or "".
	Path string
	Env  envvar.Env
	Dirs state.Dirs

	warn   func(string)
	server func() (*shared.Client, error)
}

// Load reads the config file, if there is one. warn is told of each variable that
// is ignored. Even with an error the Config is usable, and has the defaults: an
// operator must be able to see and stop runs while the file is broken.
// moreChecks are for values that only a higher package knows, such as the names of the backends.
func Load(env envvar.Env, warn func(string), moreChecks ...func(*File) error) (*Config, error) {
	c := &Config{
		Path: config.Locate(env),
		Env:  env,
		Dirs: state.Locate(env),
		warn: warn,
	}
	c.server = sync.OnceValues(c.openServer)

	for _, warning := range env.Outranked() {
		if warn != nil {
			warn(warning)
		}
	}

	var err error
	c.File, err = readFile(c.Path, moreChecks...)
	return c, err
}

func readFile(path string, moreChecks ...func(*File) error) (File, error) {
	var f File
	if path == "" {
		return f, nil
	}
	if err := config.DecodeFile(path, &f); err != nil {
		return File{}, fault.New(fault.Config, "config %w", err)
	}

	checks := []func() error{
		f.validateLimits, f.validateDoor, f.validateProjects, f.Confine.validate, f.Bank.Validate, f.Lanes.Validate, f.Seams.Validate,
	}
	if f.Shared != nil {
		checks = append(checks, f.Shared.Validate)
	}
	for _, check := range moreChecks {
		checks = append(checks, func() error { return check(&f) })
	}
	for _, check := range checks {
		if err := check(); err != nil {
			return File{}, fault.New(fault.Config, "config %s: %w", path, err)
		}
	}
	return f, nil
}

// PathToEdit is the config file, or where a new one belongs.
func (c *Config) PathToEdit() string { return cmp.Or(c.Path, config.Candidates(c.Env)[0]) }

// Server is the shared server, or nil without a [shared] table.
func (c *Config) Server() (*shared.Client, error) { return c.server() }

func (c *Config) openServer() (*shared.Client, error) {
	if c.Shared == nil {
		return nil, nil
	}
	return c.Shared.Open(c.Env)
}

// Secrets are the credentials in the environment and the config, and any others by their form.
func (c *Config) Secrets() secret.Set {
	var secrets secret.Set
	secrets.RecognizeForms()
	secrets.AddEnv(c.Env)
	if server, _ := c.Server(); server != nil {
		secrets.AddCredential(server.Password)
	}
	return secrets
}

// WorkDir returns the folder that holds the repository of each run on a branch. The default survives a reboot, and is
// not inside a hidden folder.
func (c *Config) WorkDir() string {
	dir, _ := filepath.Abs(c.Env.Expand(cmp.Or(c.Env.Get(envvar.WorkDir), c.Dispatch.WorkDir, "/var/tmp")))
	return dir
}

// OwnFiles lists the files and folders that chokepoint itself writes during any run. They are never evidence.
func (c *Config) OwnFiles() []string {
	reading := c.Env.Expand(c.Env.Get(envvar.BankCache))
	return []string{
		c.Dirs.Root, c.Dirs.Registry, c.Dirs.Runtime, c.Dirs.BankLedger,
		reading, reading + ".lock",
		c.Env.Get(envvar.GitHubOutput), c.Env.Get(envvar.GitHubSummary),
		"/dev/stderr",
	}
}

// Ancestors are the ids of the runs that this process is nested in.
func (c *Config) Ancestors() []string { return strings.Fields(c.Env.Get(envvar.RunChain)) }
