package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/chokepoint-cli/chokepoint/internal/command/setup"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

func (a *app) initConfig() *command {
	var preset, matrix, checkout string
	return &command{
		name: "init", summary: "write a commented starter config", example: "chokepoint init --preset himmel --matrix egress-matrix.json",
		options: []*option{
			word("preset", "himmel", "behave as Himmel's shell scripts do, and write egress.toml too", &preset),
			word("matrix", "FILE.json", "take the preset's rules from Himmel's matrix", &matrix),
			word("checkout", "DIR", "Himmel's checkout (default HIMMEL_REPO, else here)", &checkout),
		},
		run: func([]string) error {
			files := []setup.File{{Path: config.Candidates(a.env)[0], Content: setup.Starter}}
			if existing := config.Locate(a.env); existing != "" && existing != files[0].Path {
				return fmt.Errorf("%s is in force, and a file of your own would replace all its limits; copy it to %s if that is meant", existing, files[0].Path)
			}
			switch {
			case preset == "himmel":
				m, err := setup.HimmelMatrix(a.env, cmp.Or(checkout, a.env.Get(envvar.HimmelRepo), "."), matrix)
				if err != nil {
					return err
				}
				content, err := setup.EncodeTOML(m)
				if err != nil {
					return err
				}
				files[0].Content = setup.HimmelConfig
				files = append(files, setup.File{Path: config.MatrixPath(a.env), Content: content})
			case preset != "" || matrix != "" || checkout != "":
				return errors.New("the only preset is himmel, and --matrix and --checkout go with --preset himmel")
			}
			if err := setup.Create(files...); err != nil {
				return err
			}
			for _, f := range files {
				a.say("wrote " + f.Path)
			}
			return nil
		},
	}
}
