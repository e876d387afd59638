package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/command/setup"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

type initFlags struct {
	preset   string
	matrix   string
	checkout string
}

func initCommand(a *app) *cli.Command {
	var f initFlags
	return &cli.Command{
		Name:      "init",
		Usage:     "write a commented starter config",
		UsageText: "chokepoint init --preset himmel --matrix egress-matrix.json",
		Flags: []cli.Flag{
			word("preset", "himmel", "behave as Himmel's shell scripts do, and write egress.toml too", &f.preset),
			word("matrix", "FILE.json", "take the preset's rules from Himmel's matrix", &f.matrix),
			word("checkout", "DIR", "Himmel's checkout (default CHOKEPOINT_REPO, else here)", &f.checkout),
		},
		Action: func(*cli.Context) error {
			created, err := f.files(a.env)
			if err != nil {
				return err
			}
			if err := setup.Create(created...); err != nil {
				return err
			}

			for _, file := range created {
				a.Say("wrote " + file.Path)
			}
			return nil
		},
	}
}

func (f initFlags) files(env envvar.Env) ([]setup.File, error) {
	path := config.Candidates(env)[0]
	if inForce := config.Locate(env); inForce != "" && inForce != path {
		return nil, fmt.Errorf(
			"%s is in force, and a file of your own would replace all its limits; copy it to %s if that is meant",
			inForce, path)
	}
	if f == (initFlags{}) {
		return []setup.File{{Path: path, Content: setup.Starter}}, nil
	}
	if f.preset != "himmel" {
		return nil, errors.New("the only preset is himmel, and --matrix and --checkout go with --preset himmel")
	}

	m, err := setup.HimmelMatrix(env, cmp.Or(f.checkout, env.Get(envvar.HimmelRepo), "."), f.matrix)
	if err != nil {
		return nil, err
	}
	matrix, err := setup.EncodeTOML(m)
	return []setup.File{{Path: path, Content: setup.HimmelConfig}, {Path: config.MatrixPath(env), Content: matrix}}, err
}
