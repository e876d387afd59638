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
	"time"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/command/setup"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/confine"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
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

// demoTest tells the stand-in what to do next, where a real model would work that out.
const demoTest = `#!/bin/sh
grep -q 42 answer && exit
echo "want 42, got $(cat answer). STUB:bash=echo 42 >answer"
exit 1
`

// sessionPID is the made-up Claude session in the demo's process table.
const sessionPID = 100

func demoCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "demo",
		Usage:     "show a proven run, a caught denial, a caught cheat and each gate, with a stand-in worker",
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
	return a.Printf("\nFor a real job, see: chokepoint run --help\n")
}

// buildDemoHome makes a home folder and a process table, and changes into the home. Nothing in them leads to the user's
// login, config or state, or to a real claude.
func buildDemoHome(home string) (envvar.Env, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	env := envvar.Env{
		envvar.Home.Name():          home,
		envvar.Path.Name():          demoPath,
		envvar.ClaudeBin.Name():     filepath.Join(home, stubName),
		envvar.OpenRouterKey.Name(): "not-a-real-key",
	}

	session := fmt.Sprintf("%s/proc/%d", home, sessionPID)
	err = setup.Create(
		setup.File{Path: home + "/.config/chokepoint/config.toml"},
		setup.File{Path: home + "/.config/chokepoint/egress.toml", Content: demoMatrix},
		setup.File{Path: home + "/records/.private"},
		setup.File{Path: home + "/.ssh/key", Content: "a private key\n"},
		setup.File{Path: home + "/app/test.sh", Content: demoTest},
		setup.File{Path: session + "/stat", Content: fmt.Sprint(sessionPID, " (claude) S 0")},
		setup.File{Path: session + "/cmdline", Content: "claude"},
		setup.File{Path: session + "/environ", Content: strings.Join(env.List(), "\x00")},
	)
	return env, errors.Join(err, os.Symlink(binary, env.Get(envvar.ClaudeBin)), os.Chdir(home))
}

func (s scene) play(a *app, number int, env envvar.Env) error {
	if s.prepare != nil {
		if err := s.prepare(env.Home()); err != nil {
			return a.Printf("\n%d. %s\n   not shown here: %v\n", number, s.title, err)
		}
	}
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
	flags := cmp.Or(s.flags, usualFlags)
	var output bytes.Buffer
	code := Main(Process{
		Args:     append([]string{umbrella, "run", prompt}, strings.Fields(flags)...),
		Environ:  append(strings.Fields(s.variable), env.List()...),
		Stdout:   &output,
		Stderr:   &output,
		Ancestry: ancestry,
	})

	typed := strings.TrimSpace(s.variable + " chokepoint run " + text.Quote(prompt) + " " + flags)
	session := fmt.Sprintf("$ %s\n%sexit %d", typed, &output, code)
	if s.then != "" {
		session += "\n$ " + s.then + "\n" + demoShell(home, s.then)
	}

	shown := strings.NewReplacer(home, "~", "\n", "\n   ").Replace(strings.TrimSpace(session))
	if err := a.Printf("\n%d. %s\n   %s\n", number, s.title, shown); err != nil {
		return err
	}
	if code != s.wantExit {
		return fmt.Errorf("that should have been exit %d; see chokepoint doctor", s.wantExit)
	}
	return nil
}

// demoShell returns what a command printed, or why it failed.
func demoShell(home, command string) string {
	spec := supervise.Shell(command, []string{"HOME=" + home, "PATH=" + demoPath})
	out, err := supervise.Output(context.Background(), spec, time.Minute)
	if err != nil {
		return err.Error()
	}
	return string(out)
}

func makeDemoRepository(home string) error {
	const script = "cd app && echo 0 >answer && chmod +x test.sh && git init -q && git add . && " +
		"git -c user.name=demo -c user.email=demo@localhost commit -q --allow-empty -m start"
	if said := demoShell(home, script); said != "" {
		return errors.New("git " + said)
	}
	return nil
}

func canConfine(string) error {
	binary, err := self()
	return cmp.Or(err, confine.Probe(context.Background(), binary))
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
