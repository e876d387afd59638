package doctor

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// startupPatterns are where a shell, systemd or launchd gets its variables.
var startupPatterns = []string{
	"~/.profile", "~/.bash_profile", "~/.bash_login", "~/.bashrc", "~/.bash_aliases", "~/.bashrc.d/*",
	"~/.pam_environment",
	"~/.zshenv", "~/.zprofile", "~/.zshrc", "~/.zlogin", "$ZDOTDIR/.zshenv", "$ZDOTDIR/.zprofile", "$ZDOTDIR/.zshrc",
	"~/.config/fish/config.fish", "~/.config/fish/conf.d/*.fish", "~/.config/fish/fish_variables",
	"~/.config/environment.d/*.conf", "~/Library/LaunchAgents/*.plist",
	"/etc/environment", "/etc/environment.d/*.conf", "/etc/profile", "/etc/profile.d/*.sh",
	"/etc/bash.bashrc", "/etc/zshenv", "/etc/zsh/zshenv", "/etc/launchd.conf", "/Library/LaunchAgents/*.plist",
}

// What start-up files hold, in the syntax of each shell and service manager.
const (
	variablePattern = `(ANTHROPIC_\w+|CLAUDE_CODE_OAUTH_TOKEN|CLAUDE_CODE_USE_\w+)`

	settingPattern = `(?:^|[\s;&("'])` + variablePattern + `(?:=|\s+DEFAULT=)` + // sh, environment.d, pam
		`|\b(?:set|setenv)\s+(?:(?:-[gxUl]+|--export|--global|--universal)\s+)*` + // fish, launchctl
		variablePattern + `\s+\S` +
		`|^SETUVAR\s+(?:--\w+\s+)*` + variablePattern + `:` + // fish_variables
		`|<(?:key|string)>` + variablePattern + `</` // plist

	commentPattern  = `(?s)<!--.*?-->|(?:^|[ \t\n])#[^\n]*`
	sourcingPattern = `(?:^|[\s;&])(?:source|\.)\s+["']?((?:~|\$HOME|\$\{HOME\})?/[^\s"';&|]+)`
)

// startupFiles names each line that sets a variable which overrides the login.
func (e *exam) startupFiles() {
	const name = "start-up files"
	env := e.config.Env
	before := len(e.checks)

	// The list grows by the files that these source.
	patterns := slices.Clone(startupPatterns)
	for i := 0; i < len(patterns); i++ {
		for _, path := range expandPattern(patterns[i], env) {
			code := readCode(path)
			for _, file := range sourcedFiles(code) {
				if !slices.Contains(patterns, file) && files.IsRegular(env.Expand(file)) {
					patterns = append(patterns, file)
				}
			}
			for _, found := range overridesIn(code) {
				detail := fmt.Sprintf("%s:%d sets %s", path, found.line, found.variable)
				e.add(Warn, name, detail, "remove the line if it is stale")
			}
		}
	}

	if len(e.checks) == before {
		e.add(OK, name, "none sets a token, key or endpoint", "")
	}
}

func expandPattern(pattern string, env envvar.Env) []string {
	if rest, inZdotdir := strings.CutPrefix(pattern, "$ZDOTDIR/"); inZdotdir {
		dir := env["ZDOTDIR"]
		if dir == "" || dir == env.Home() {
			return nil
		}
		pattern = filepath.Join(dir, rest)
	}

	paths, _ := filepath.Glob(env.Expand(pattern))
	return paths
}

// readCode returns a file without its comments, and with its lines where they were.
func readCode(path string) string {
	data, _ := text.ReadFound(path, 4*text.MiB)
	return regexp.MustCompile(commentPattern).ReplaceAllStringFunc(string(data), func(comment string) string {
		return strings.Repeat("\n", strings.Count(comment, "\n"))
	})
}

func sourcedFiles(code string) []string {
	home := strings.NewReplacer("${HOME}", "~", "$HOME", "~")
	var paths []string
	for _, match := range regexp.MustCompile(sourcingPattern).FindAllStringSubmatch(code, -1) {
		paths = append(paths, home.Replace(match[1]))
	}
	return paths
}

type override struct {
	line     int
	variable string
}

func overridesIn(code string) []override {
	setting := regexp.MustCompile(settingPattern)
	var found []override
	for i, line := range strings.Split(code, "\n") {
		for _, match := range setting.FindAllStringSubmatch(line, -1) {
			variable := strings.Join(match[1:], "") // only one group has matched
			if claude.LaneDecides(variable) {
				found = append(found, override{line: i + 1, variable: variable})
			}
		}
	}
	return found
}
