package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/hook"
	"github.com/chokepoint-cli/chokepoint/internal/command/setup"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

type install struct {
	*app
	withHook  bool
	withSkill bool
	doorDir   string
	shimDir   string
	replace   bool
}

func installCommand(a *app) *cli.Command {
	in := &install{app: a}
	return &cli.Command{
		Name:      "install",
		Usage:     "link the applets or the claude door into a folder, add the hook or the skill, or write shims",
		ArgsUsage: "[DIR]",
		UsageText: "chokepoint install ~/.local/bin --hook",
		Flags: []cli.Flag{
			word("as-claude", "DIR", "link the claude door into this folder, which then goes first on PATH", &in.doorDir),
			toggle("hook", "add the seam-guard hook to your Claude Code settings", &in.withHook),
			toggle("skill", "add a skill to Claude Code, with which a session can have callbacks sent to itself", &in.withSkill),
			word("shims", "DIR", "write scripts that stand in for Himmel's", &in.shimDir),
			toggle("replace", "let a shim replace a script, which is kept as NAME.orig", &in.replace),
		},
		Action: action(in.run),
	}
}

func (in *install) run(dirs []string) error {
	binary, err := self()
	switch {
	case err != nil:
		return err
	case len(dirs) == 0 && !in.withHook && !in.withSkill && in.shimDir == "" && in.doorDir == "":
		return errors.New("name a folder for the links, such as ~/.local/bin, or pass --hook, --skill, --shims or --as-claude")
	case isTemporary(binary):
		return errors.New("go run's binary is temporary; use go install ./cmd/chokepoint first")
	}

	for _, dir := range dirs {
		if err := in.link(in.env.Expand(dir), binary); err != nil {
			return err
		}
	}
	if err := in.linkDoor(binary); err != nil {
		return err
	}
	if err := in.writeShims(binary); err != nil {
		return err
	}
	if err := in.writeSkill(binary); err != nil {
		return err
	}
	return in.addHook(binary)
}

// isTemporary reports whether go run started the binary, from either a scratch folder or the build cache.
func isTemporary(binary string) bool {
	inScratch := filepath.Base(filepath.Dir(binary)) == "exe" && strings.Contains(binary, "/go-build")
	return inScratch || strings.Contains(binary, "/go-build/")
}

func (in *install) link(dir, binary string) error {
	if err := setup.ReceiptIn(in.dirs()).Link(dir, binary, append([]string{umbrella}, Applets...)); err != nil {
		return err
	}
	in.Say(fmt.Sprintf("linked %s in %s", strings.Join(Applets, ", "), dir))

	dir, _ = filepath.Abs(dir)
	if !slices.Contains(filepath.SplitList(in.env.Get(envvar.Path)), dir) {
		in.Warn(fmt.Sprintf(`%s is not on PATH; add it with export PATH="%[1]s:$PATH"`, dir))
	}
	return nil
}

func (in *install) linkDoor(binary string) error {
	if in.doorDir == "" {
		return nil
	}
	dir, _ := filepath.Abs(in.env.Expand(in.doorDir))
	if err := setup.ReceiptIn(in.dirs()).Link(dir, binary, []string{claude.Name}); err != nil {
		return err
	}
	in.Say("linked claude in " + dir)

	if first, _ := supervise.LookPath(claude.Name, in.env.Get(envvar.Path)); !claude.IsDoor(first) {
		in.Say(fmt.Sprintf(`now put it first on PATH: export PATH="%s:$PATH"`, dir))
		in.Say(fmt.Sprintf("in a crontab, that is: PATH=%s:/usr/local/bin:/usr/bin:/bin", dir))
	}
	if _, err := claude.Find(in.env); err != nil {
		in.Warn(err.Error())
	}

	config := in.tolerantConfig()
	route, err := claudecli.ReadOnly(config, binary).Resolve(config.DoorLane(), "")
	if err == nil {
		err = route.DoorAdvice()
	}
	if err != nil {
		in.Warn(err.Error())
	}
	return nil
}

func (in *install) writeShims(binary string) error {
	if in.shimDir == "" {
		return nil
	}
	written, err := setup.ReceiptIn(in.dirs()).Shims(in.env.Expand(in.shimDir), binary, in.replace)
	if err != nil {
		return err
	}

	in.Say("wrote " + strings.Join(written, ", "))
	return nil
}

func (in *install) writeSkill(binary string) error {
	if !in.withSkill {
		return nil
	}
	path, err := setup.ReceiptIn(in.dirs()).Skill(claude.ConfigDir(in.env), binary)
	if err != nil {
		return err
	}

	in.Say("wrote " + path)
	return nil
}

func (in *install) addHook(binary string) error {
	if !in.withHook {
		return nil
	}
	path := claude.UserSettings(in.env)
	changed, err := hook.Install(path, binary)
	if err != nil {
		return err
	}

	if changed {
		in.Say("added the hook to " + path)
	} else {
		in.Say("the hook is in " + path + " already")
	}
	return nil
}
