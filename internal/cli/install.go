package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/hook"
	"github.com/chokepoint-cli/chokepoint/internal/setup"
)

func (a *app) install() *command {
	var withHook, replace bool
	var shimDir string
	return &command{
		name: "install", summary: "link the applets into a folder, add the hook, or write shims", args: "[DIR]", most: 1,
		example: "chokepoint install ~/.local/bin --hook",
		options: []*option{
			toggle("hook", "add the seam-guard hook to your Claude Code settings", &withHook),
			word("shims", "DIR", "write scripts that stand in for Himmel's", &shimDir),
			toggle("replace", "let a shim replace a script, which is kept as NAME.orig", &replace),
		},
		run: func(args []string) error {
			path, err := self()
			switch {
			case err != nil:
				return err
			case len(args) == 0 && !withHook && shimDir == "":
				return errors.New("name a folder for the links, such as ~/.local/bin, or pass --hook or --shims")
			case filepath.Base(filepath.Dir(path)) == "exe" && strings.Contains(path, "/go-build") || strings.Contains(path, "/go-build/"):
				return errors.New("go run's binary is temporary; use go install ./cmd/chokepoint first")
			}
			if len(args) > 0 {
				err = a.link(a.env.Expand(args[0]), path)
			}
			if err == nil && shimDir != "" {
				var written []string
				if written, err = setup.Shims(a.env.Expand(shimDir), path, replace); err == nil {
					a.say("wrote " + strings.Join(written, ", "))
				}
			}
			if err == nil && withHook {
				err = a.addHook(path)
			}
			return err
		},
	}
}

func (a *app) link(dir, path string) error {
	if err := setup.Link(dir, path, append([]string{umbrella}, Applets...)); err != nil {
		return err
	}
	a.say(fmt.Sprintf("linked %s in %s", strings.Join(Applets, ", "), dir))
	if abs, _ := filepath.Abs(dir); !slices.Contains(filepath.SplitList(a.env.Get(envvar.Path)), abs) {
		a.warn(fmt.Sprintf(`%s is not on PATH; add it with export PATH="%[1]s:$PATH"`, abs))
	}
	return nil
}

func (a *app) addHook(path string) error {
	settings := claude.UserSettings(a.env)
	changed, err := hook.Install(settings, path)
	if err == nil && changed {
		a.say("added the hook to " + settings)
	} else if err == nil {
		a.say("the hook is in " + settings + " already")
	}
	return err
}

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
