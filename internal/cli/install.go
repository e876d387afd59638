package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/hook"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/command/setup"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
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
