package cli

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/door"
	"github.com/chokepoint-cli/chokepoint/internal/cli/console"
	"github.com/chokepoint-cli/chokepoint/internal/command/laneexec"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// launchers are the applets that exec the CLI on one lane.
var launchers = map[string]string{"claude-openrouter": lane.OpenRouter, "claude-codex": lane.Claudex}

func laneCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "claude-lane",
		Usage:     "resolve a lane, ask the egress matrix, or exec claude on a lane",
		ArgsUsage: "COMMAND",
		UsageText: "claude-lane egress --lane openrouter --explain .",
		Subcommands: []*cli.Command{
			resolveCommand(a), laneExecCommand(a), egressCommand(a), evalCommand(a),
			laneListCommand(a), presetsCommand(a), matrixCommand(a), importMatrixCommand(a), readHookCommand(a),
		},
	}
}

func laneOption(to *string) *option {
	return word("lane", "LANE", "the lane (default CHOKEPOINT_CLAUDE_LANE, else native)", to)
}

func resolveLane(a *app, name string) (*lane.Lane, error) {
	config, err := a.guardedConfig()
	if err != nil {
		return nil, err
	}
	return lane.Resolve(name, config.Lanes, a.Environ)
}

func resolveCommand(a *app) *cli.Command {
	var name string
	var nameOnly bool
	return &cli.Command{
		Name:      "resolve",
		Usage:     "print the command that starts claude on the lane",
		UsageText: "CHOKEPOINT_CLAUDE_LANE=openrouter claude-lane resolve",
		Flags:     []cli.Flag{laneOption(&name), toggle("name", "print the lane's name instead", &nameOnly)},
		Action: func(*cli.Context) error {
			l, err := resolveLane(a, name)
			if err != nil {
				return err
			}
			if nameOnly {
				return a.Printf("%s\n", l.Name)
			}
			return a.Printf("%s\n", startCommand(l.Name))
		},
	}
}

func startCommand(laneName string) string {
	if laneName == lane.Native {
		return "claude"
	}
	for applet, itsLane := range launchers {
		if itsLane == laneName {
			return applet
		}
	}
	return "claude-lane exec --lane " + laneName + " --"
}

func laneExecCommand(a *app) *cli.Command {
	var name, reviewed string
	return &cli.Command{
		Name:      "exec",
		Usage:     "replace this process with claude on the lane",
		ArgsUsage: "-- [ARGS...]",
		Description: "It refuses bypass and applies the egress matrix. " +
			"On a keyed lane, a call in print mode goes through the claude door. " +
			"Any other takes no slot, asks no bank and keeps no record.",
		UsageText: "claude-lane exec --lane openrouter -- --model sonnet",
		Flags: []cli.Flag{
			laneOption(&name),
			word("reviewed", "PATH", "the real source of this folder, a temporary snapshot", &reviewed),
		},
		Action: action(func(args []string) error { return execOnLane(a, name, reviewed, args) }),
	}
}

func launcherCommand(a *app, name string) *cli.Command {
	return &cli.Command{
		Name:            name,
		Usage:           "claude-lane exec on the " + launchers[name] + " lane",
		ArgsUsage:       "[ARGS...]",
		UsageText:       name + " --model sonnet",
		SkipFlagParsing: true,
		Action:          action(func(args []string) error { return execOnLane(a, launchers[name], "", args) }),
	}
}

func execOnLane(a *app, name, reviewed string, args []string) error {
	config, err := a.guardedConfig()
	if err != nil {
		return err
	}
	l, err := config.Lane(name, "")
	if err != nil {
		return a.refused(err)
	}

	isPlainClaude := l.Name == lane.Native && !l.Gated()
	if !isPlainClaude && door.Parse(args, a.env).IsUnattended(isTerminal(a.Stdout)) {
		if reviewed != "" {
			args = append([]string{"--reviewed=" + reviewed}, args...)
		}
		return runDoor(a, append([]string{"--lane=" + l.Name}, args...))
	}

	path, _ := self() // a call can do without the path
	return a.refused(laneexec.Exec(context.Background(), config, path, l, reviewed, args, a.Warn))
}

type listedLane struct {
	Name     string    `json:"name"`
	Provider string    `json:"provider"`
	Bank     lane.Bank `json:"bank"`
	Gated    bool      `json:"gated"`
	Usable   bool      `json:"usable"`
	Problem  string    `json:"problem,omitempty"`
}

func laneListCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "list",
		Usage:     "show the lanes and whether each is usable",
		UsageText: "claude-lane list",
		Flags:     []cli.Flag{jsonOption(a)},
		Action:    func(*cli.Context) error { return listLanes(a) },
	}
}

func listLanes(a *app) error {
	config, err := a.config()
	if err != nil {
		return err
	}

	var lanes []listedLane
	rows := [][]string{{"LANE", "PROVIDER", "BANK", "GATED", "USABLE"}}
	for _, l := range config.AllLanes() {
		obstacle := policy.Obstacle(l)
		listed := listedLane{
			Name:     l.Name,
			Provider: l.Provider,
			Bank:     l.Bank,
			Gated:    l.Gated(),
			Usable:   obstacle == nil,
		}
		usable := yesOrNo(listed.Usable)
		if obstacle != nil {
			listed.Problem = obstacle.Error()
			usable += ": " + listed.Problem
		}

		lanes = append(lanes, listed)
		rows = append(rows, []string{l.Name, l.Provider, string(l.Bank), yesOrNo(listed.Gated), usable})
	}
	return a.Answer(lanes, "%s", console.Table(rows))
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}
