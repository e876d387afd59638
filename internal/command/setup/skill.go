package setup

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

//go:embed skill.md
var skill string

// skillMark begins the skill's last line, which has a digest of the rest. So a skill that the user has edited is not ours.
const skillMark = "\n<!-- Written by chokepoint install --skill: "

// Skill writes the skill about callbacks into a Claude Code profile, and returns its path.
func (r Receipt) Skill(profile, self string) (string, error) {
	path := filepath.Join(profile, "skills", "chokepoint-callbacks", "SKILL.md")
	if exists(path) && !isOurSkill(path) {
		return "", fault.Try(fmt.Errorf("%s is not ours to replace, or has been edited", path), "move it")
	}
	if err := r.makeFolder(filepath.Dir(path)); err != nil {
		return "", err
	}

	body := strings.ReplaceAll(skill, selfPlaceholder, text.Quote(self))
	if err := state.Replace(path, []byte(marked(body)), state.Buffered); err != nil {
		return "", err
	}
	r.note(MadeSkill, path)
	return path, nil
}

func marked(body string) string { return body + skillMark + text.Digest(body) + " -->\n" }

func isOurSkill(path string) bool {
	content, _ := text.ReadFound(path, text.MiB)
	body, _, _ := strings.Cut(string(content), skillMark)
	return string(content) == marked(body)
}
