package doctor

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// startupPatterns are where a shell, systemd or launchd gets its variables.
var startupPatterns = []string{
	"~/.profile", "~/.bash_profile", "~/.bash_login", "~/.bashrc", "~/.bash_aliases", "~/.bashrc.d/*", "~/.pam_environment",
	"~/.zshenv", "~/.zprofile", "~/.zshrc", "~/.zlogin", "$ZDOTDIR/.zshenv", "$ZDOTDIR/.zprofile", "$ZDOTDIR/.zshrc",
	"~/.config/fish/config.fish", "~/.config/fish/conf.d/*.fish", "~/.config/fish/fish_variables",
	"~/.config/environment.d/*.conf", "~/Library/LaunchAgents/*.plist",
	"/etc/environment", "/etc/environment.d/*.conf", "/etc/profile", "/etc/profile.d/*.sh", "/etc/bash.bashrc", "/etc/zshenv", "/etc/zsh/zshenv",
	"/etc/launchd.conf", "/Library/LaunchAgents/*.plist",
}

// startupFiles names each line that sets a variable which overrides the login.
func (e *exam) startupFiles() {
	const name = `(ANTHROPIC_\w+|CLAUDE_CODE_OAUTH_TOKEN|CLAUDE_CODE_USE_\w+)`
	sets := regexp.MustCompile(`(?:^|[\s;&("'])` + name + `(?:=|\s+DEFAULT=)` + // sh, environment.d, pam
		`|\b(?:set|setenv)\s+(?:(?:-[gxUl]+|--export|--global|--universal)\s+)*` + name + `\s+\S` + // fish, launchctl
		`|^SETUVAR\s+(?:--\w+\s+)*` + name + `:|<(?:key|string)>` + name + `</`) // fish_variables, plist
	comments := regexp.MustCompile(`(?s)<!--.*?-->|(?:^|[ \t\n])#[^\n]*`)
	env, found := e.Options.Env, false
	sources := regexp.MustCompile(`(?:^|[\s;&])(?:source|\.)\s+["']?((?:~|\$HOME|\$\{HOME\})?/[^\s"';&|]+)`)
	patterns := slices.Clone(startupPatterns)
	for i := 0; i < len(patterns); i++ {
		pattern := patterns[i]
		if dir, rest, _ := strings.Cut(pattern, "/"); strings.HasPrefix(dir, "$") {
			if env[dir[1:]] == "" || env[dir[1:]] == env.Home() {
				continue
			}
			pattern = filepath.Join(env[dir[1:]], rest)
		}
		paths, _ := filepath.Glob(env.Expand(pattern))
		for _, path := range paths {
			data, _ := text.ReadFound(path, 4*text.MiB)
			code := comments.ReplaceAllStringFunc(string(data), func(comment string) string { return strings.Repeat("\n", strings.Count(comment, "\n")) })
			for _, match := range sources.FindAllStringSubmatch(code, -1) {
				if file := strings.NewReplacer("${HOME}", "~", "$HOME", "~").Replace(match[1]); !slices.Contains(patterns, file) && host.Regular(env.Expand(file)) != nil {
					patterns = append(patterns, file)
				}
			}
			for i, line := range strings.Split(code, "\n") {
				for _, match := range sets.FindAllStringSubmatch(line, -1) {
					if variable := strings.Join(match[1:], ""); claude.LaneDecides(variable) {
						found = true
						e.add(Warn, "start-up files", fmt.Sprintf("%s:%d sets %s", path, i+1, variable), "remove the line if it is stale")
					}
				}
			}
		}
	}
	if !found {
		e.add(OK, "start-up files", "none sets a token, key or endpoint", "")
	}
}
