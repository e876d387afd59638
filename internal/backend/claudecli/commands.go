package claudecli

import (
	"bytes"
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

var (
	commandTools = []string{"Bash", "PowerShell", "Monitor"}
	// extensions are the folders of a profile or a project whose files may declare hooks and servers.
	extensions = []string{"agents", "skills", "commands"}
)

// StartsCommands errs towards true.
func (r *routedJob) StartsCommands() bool {
	return r.hasCommandTool() || r.hasHooks() || r.hasServers() || (!r.job.Isolated && r.hasExtensions())
}

// hasCommandTool reports whether the model has a tool that runs commands. It needs no rule to run some, such as cat.
func (r *routedJob) hasCommandTool() bool {
	j := r.job
	isGiven := func(tool string) bool {
		return j.Tools == nil || strings.Contains(*j.Tools, tool) || strings.Contains(*j.Tools, "default")
	}
	if slices.Contains(ruleWords(j.DisallowedTools), "Bash") { // which takes Monitor with it
		return j.Tools != nil && strings.Contains(*j.Tools, "PowerShell")
	}
	return slices.ContainsFunc(commandTools, isGiven)
}

// ruleWords splits lists of rules, so that a rule for a whole tool is one word.
func ruleWords(lists []string) []string {
	return strings.FieldsFunc(strings.Join(lists, ","), func(c rune) bool { return c == ',' || c == ' ' })
}

func (r *routedJob) hasHooks() bool {
	return r.hooksOff() == "" && settings.RunsHooks(r.overlay.Settings, r.overlay.sources)
}

func (r *routedJob) hasServers() bool {
	j := r.job
	if j.Isolated || j.Inputs.Servers != nil {
		return j.Inputs.Servers.HasCommand()
	}

	route := r.overlay.route
	for dir := route.project(j.Cwd); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if files.IsRegular(filepath.Join(dir, ".mcp.json")) {
			return true
		}
	}
	own := claude.UsersServers(claude.GlobalFile(route.Env), settings.RepositoryRoot(cmp.Or(j.Checkout, j.Cwd)))
	return slices.ContainsFunc(own, claude.MCPServers.HasCommand)
}

// hasExtensions reports whether a plugin, or an agent or skill that declares hooks or servers, could be loaded.
func (r *routedJob) hasExtensions() bool {
	if settings.HasPlugins(r.overlay.Settings, r.overlay.sources) {
		return true
	}

	route := r.overlay.route
	homes := []string{claude.ConfigDir(route.user), route.Lane.Profile()}
	for dir := route.project(r.job.Cwd); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		homes = append(homes, filepath.Join(dir, ".claude"))
	}
	for _, home := range homes {
		if slices.ContainsFunc(extensions, func(kind string) bool { return declaresCommands(filepath.Join(home, kind)) }) {
			return true
		}
	}
	return false
}

// declaresCommands reports whether a Markdown file below dir has hooks or servers. It takes a link for one.
func declaresCommands(dir string) (found bool) {
	_ = filepath.WalkDir(files.Real(dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".md") {
			content, _ := text.ReadFound(path, settings.MaxSize)
			found = bytes.Contains(content, []byte("\nhooks:")) || bytes.Contains(content, []byte("\nmcpServers:"))
		}
		if found = found || (err == nil && entry.Type() == fs.ModeSymlink); found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}
