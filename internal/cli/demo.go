package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/command/setup"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

const demoIntro = `This drives the real pipeline in a scratch folder. The worker is a stand-in
(claude-stub), not Claude Code, so nothing is spent and no login is needed.
`

const demoMatrix = `[[corpus]]
name = "health"
markers = [".private"]

[[rule]]
corpus = "health"
provider = "*"
purpose = "*"
verdict = "deny"
hard = true
`

// sessionPID is the made-up Claude session in the demo's process table.
const sessionPID = 100

// scene is one dispatch of the demo.
type scene struct {
	title string
	// prompt and flags are by default those of a run that succeeds.
	prompt string
	flags  string
	// variable is NAME=VALUE, or "".
	variable string
	// inSession puts the made-up session above it.
	inSession bool
	// slotsFull takes all the slots first.
	slotsFull bool
	wantExit  int
}

const (
	usualPrompt = "STUB:write=notes.md"
	usualFlags  = "--permission-mode acceptEdits --artifact notes.md"
)

func scenes() []scene {
	return []scene{{
		title: "A proven run: the artifact is fresh",
	}, {
		title:    "A denied run: claude exits 0, and the old notes.md proves nothing",
		flags:    "--permission-mode dontAsk --artifact notes.md",
		wantExit: fault.ExitFailed,
	}, {
		title:     "Seam guard: an agent raises the cap for its own call",
		variable:  envvar.MaxConcurrent.Name() + "=99",
		inSession: true,
		wantExit:  fault.ExitSeam,
	}, {
		title:    "Policy: permission checks cannot be bypassed",
		flags:    "--permission-mode bypassPermissions --artifact notes.md",
		wantExit: fault.ExitFailed,
	}, {
		title:    "Lane: a typo never falls back to another provider",
		flags:    usualFlags + " --lane openruoter",
		wantExit: fault.ExitLane,
	}, {
		title:    "Egress: private data stays away from other providers",
		flags:    usualFlags + " --lane openrouter --cwd records",
		wantExit: fault.ExitEgress,
	}, {
		title:     "Slots: three other jobs are running",
		slotsFull: true,
		wantExit:  fault.ExitFailed,
	}, {
		title:    "Bank: one run hits the usage limit...",
		prompt:   "STUB:limit",
		wantExit: fault.ExitFailed,
	}, {
		title:    "...and the next is not even started",
		wantExit: fault.ExitFailed,
	}}
}

func demoCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "demo",
		Usage:     "show a proven run, a caught denial and each gate, with a stand-in worker",
		UsageText: "chokepoint demo",
		Action:    func(*cli.Context) error { return runDemo(a) },
	}
}

func runDemo(a *app) error {
	home, err := os.MkdirTemp("", "chokepoint-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)

	env, err := buildDemoHome(files.Real(home))
	if err != nil {
		return err
	}
	if err := a.Printf(demoIntro); err != nil {
		return err
	}

	for i, s := range scenes() {
		if err := s.play(a, i+1, env); err != nil {
			return err
		}
	}
	return a.Printf("\nFor a real job, see: chokepoint claude-headless --help\n")
}

// buildDemoHome makes a home and a process table, and moves there. Nothing in them
// leads to the user's login, config or state, or to a real claude.
func buildDemoHome(home string) (envvar.Env, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	env := envvar.Env{
		envvar.Home.Name():          home,
		envvar.Path.Name():          "/usr/bin:/bin",
		envvar.ClaudeBin.Name():     filepath.Join(home, stubName),
		envvar.OpenRouterKey.Name(): "not-a-real-key",
	}

	session := fmt.Sprintf("%s/proc/%d", home, sessionPID)
	err = setup.Create(
		setup.File{Path: home + "/.config/chokepoint/config.toml"},
		setup.File{Path: home + "/.config/chokepoint/egress.toml", Content: demoMatrix},
		setup.File{Path: home + "/records/.private"},
		setup.File{Path: session + "/stat", Content: fmt.Sprint(sessionPID, " (claude) S 0")},
		setup.File{Path: session + "/cmdline", Content: "claude"},
		setup.File{Path: session + "/environ", Content: strings.Join(env.List(), "\x00")},
	)
	return env, errors.Join(err, os.Symlink(binary, env.Get(envvar.ClaudeBin)), os.Chdir(home))
}

func (s scene) play(a *app, number int, env envvar.Env) error {
	if s.slotsFull {
		release, err := fillSlots(env, a.Warn)
		if err != nil {
			return err
		}
		defer release()
	}

	home := env.Home()
	ancestry := seamguard.Ancestry{Proc: home + "/proc", StopAt: os.Getppid()}
	if s.inSession {
		ancestry = seamguard.Ancestry{Proc: home + "/proc", From: sessionPID}
	}

	prompt := cmp.Or(s.prompt, usualPrompt)
	command := "claude-headless " + cmp.Or(s.flags, usualFlags)
	var output bytes.Buffer
	code := Main(Process{
		Args:     strings.Fields(command),
		Environ:  append(strings.Fields(s.variable), env.List()...),
		Stdin:    strings.NewReader(prompt),
		Stdout:   &output,
		Stderr:   &output,
		Ancestry: ancestry,
	})

	typed := strings.TrimSpace(s.variable + " " + command)
	shown := strings.NewReplacer(home, "~", "\n", "\n   ").Replace(strings.TrimSpace(output.String()))
	const step = "\n%d. %s\n   $ echo %s | %s\n   %s\n   exit %d\n"
	if err := a.Printf(step, number, s.title, prompt, typed, shown, code); err != nil {
		return err
	}
	if code != s.wantExit {
		return fmt.Errorf("that should have been exit %d; see chokepoint doctor", s.wantExit)
	}
	return nil
}

// fillSlots holds every slot of the demo's home, as other jobs would.
func fillSlots(env envvar.Env, warn func(string)) (release func(), err error) {
	config, err := policy.Load(env, warn)
	if err != nil {
		return nil, err
	}

	var tickets []slot.Ticket
	release = func() {
		for _, ticket := range tickets {
			ticket.Release()
		}
	}
	for i := range config.Limits("").Cap {
		claim := slot.Claim{ID: fmt.Sprint("other-", i), Holds: []slot.Key{slot.Dispatch}}
		ticket, err := runs.Track(config).Claims.Acquire(context.Background(), claim, 0)
		if err != nil {
			release()
			return nil, err
		}
		tickets = append(tickets, ticket)
	}
	return release, nil
}
