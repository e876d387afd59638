package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/command/setup"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/text"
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

// scene is one dispatch of the demo.
type scene struct {
	title, prompt, flags string
	env                  envvar.Env
	// inSession puts a stand-in Claude session above it; full takes its slots.
	inSession, full bool
	want            int
}

func scenes() []scene {
	const write, usual = "STUB:write=notes.md", "--permission-mode acceptEdits --artifact notes.md"
	return []scene{
		{title: "A proven run: the artifact is fresh", prompt: write, flags: usual},
		{title: "A denied run: claude exits 0, and the old notes.md proves nothing", prompt: write, flags: "--permission-mode dontAsk --artifact notes.md", want: fault.ExitFailed},
		{title: "Seam guard: an agent raises the cap for its own call", prompt: write, flags: usual, env: envvar.Env{envvar.MaxConcurrent.Name(): "99"}, inSession: true, want: fault.ExitSeam},
		{title: "Policy: permission checks cannot be bypassed", prompt: write, flags: "--permission-mode bypassPermissions --artifact notes.md", want: fault.ExitFailed},
		{title: "Lane: a typo never falls back to another provider", prompt: write, flags: usual + " --lane openruoter", want: fault.ExitLane},
		{title: "Egress: private data stays away from other providers", prompt: write, flags: usual + " --lane openrouter --cwd records", want: fault.ExitEgress},
		{title: "Slots: three other jobs are running", prompt: write, flags: usual, full: true, want: fault.ExitFailed},
		{title: "Bank: one run hits the usage limit...", prompt: "STUB:limit", flags: usual, want: fault.ExitFailed},
		{title: "...and the next is not even started", prompt: write, flags: usual, want: fault.ExitFailed},
	}
}

func (a *app) demo() *command {
	return &command{
		name: "demo", summary: "show a proven run, a caught denial and each gate, with a stand-in worker", example: "chokepoint demo",
		run: func([]string) error {
			dir, err := os.MkdirTemp("", "chokepoint-demo-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(dir)
			dir = host.RealPath(dir)
			env, err := stage(dir)
			if err = errors.Join(err, a.printf(demoIntro)); err != nil {
				return err
			}
			for i, s := range scenes() {
				if err := a.play(i+1, s, dir, env); err != nil {
					return err
				}
			}
			return a.printf("\nFor a real job, see: chokepoint claude-headless --help\n")
		},
	}
}

// stage builds a home and a process table, and moves there. Nothing in them
// leads to the user's login, config or state, or to a real claude.
func stage(dir string) (envvar.Env, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	env := envvar.Env{
		envvar.Home.Name(): dir, envvar.Path.Name(): "/usr/bin:/bin", envvar.ClaudeBin.Name(): filepath.Join(dir, stubName),
		envvar.OpenRouterKey.Name(): "not-a-real-key",
	}
	err = setup.Create(
		setup.File{Path: dir + "/.config/chokepoint/config.toml"}, setup.File{Path: dir + "/.config/chokepoint/egress.toml", Content: demoMatrix},
		setup.File{Path: dir + "/records/.private"},
		setup.File{Path: dir + "/proc/100/stat", Content: "100 (claude) S 0"}, setup.File{Path: dir + "/proc/100/cmdline", Content: "claude"},
		setup.File{Path: dir + "/proc/100/environ", Content: strings.Join(env.List(), "\x00")},
	)
	return env, errors.Join(err, os.Symlink(program, env.Get(envvar.ClaudeBin)), os.Chdir(dir))
}

func (a *app) play(number int, s scene, dir string, base envvar.Env) error {
	env := maps.Clone(base)
	maps.Copy(env, s.env)
	ancestry := seamguard.Ancestry{Proc: dir + "/proc", StopAt: os.Getppid()}
	if s.inSession {
		ancestry = seamguard.Ancestry{Proc: dir + "/proc", From: 100}
	}
	h := host.Bare(env, a.warn)
	for i := 0; s.full && i < h.Policy("").Cap; i++ {
		ticket, err := h.Acquire(context.Background(), slot.Claim{ID: fmt.Sprint("other-", i), Holds: []slot.Key{slot.Dispatch}}, 0)
		if err != nil {
			return err
		}
		defer ticket.Release()
	}
	var output bytes.Buffer
	args := append([]string{"claude-headless"}, strings.Fields(s.flags)...)
	code := Main(Process{Args: args, Environ: env.List(), Stdin: strings.NewReader(s.prompt), Stdout: &output, Stderr: &output, Ancestry: ancestry})
	shown := strings.ReplaceAll(strings.TrimSpace(strings.ReplaceAll(output.String(), dir, "~")), "\n", "\n   ")
	err := a.printf("\n%d. %s\n   $ echo %s | %s\n   %s\n   exit %d\n", number, s.title, s.prompt, text.Quote(append(s.env.List(), args...)...), shown, code)
	if err == nil && code != s.want {
		err = fmt.Errorf("that should have been exit %d; see chokepoint doctor", s.want)
	}
	return err
}
