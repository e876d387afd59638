package cli

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox"
)

func whoamiCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "whoami",
		Usage:     "inside a named run, print its name and its socket",
		UsageText: "chokepoint whoami",
		Flags:     []cli.Flag{jsonOption(a)},
		Action:    action(func([]string) error { return whoami(a) }),
	}
}

func whoami(a *app) error {
	path := a.env.Get(envvar.RunAddress)
	switch {
	case path == "" && a.env.Get(envvar.RunChain) == "":
		return errors.New("this is not inside a run's session; chokepoint ps lists the runs and their names")
	case path == "":
		return errors.New("this run has no name, and so no socket; start it with --name")
	}

	address, err := inbox.LoadAddress(path)
	if err != nil {
		return fmt.Errorf("cannot read the run's address: %w", err)
	}
	if sandbox.Inside() {
		a.Say("this run is confined, so only a program outside it can reach the socket")
	}
	return a.Answer(address, "nick: %s\nsocket: %s\n", address.Nick, address.Socket)
}
