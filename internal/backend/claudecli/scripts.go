package claudecli

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/callsite"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
)

var (
	// scriptEndings mark the files that a script may load from beside it.
	scriptEndings = []string{".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".jq"}
	// libraries are what else a script may load from beside it.
	libraries = []string{"lib", "node_modules", "package.json", "__init__.py"}
)

// ownFiles returns what the user's hooks, servers, plugins and skills need from outside the run's folders. A
// hook that lacks its script fails, and the CLI then runs the tool that the hook guards.
func (a *agent) ownFiles() []string {
	user := a.route.user
	var paths []string
	for _, script := range a.scripts() {
		paths = append(paths, script)
		paths = append(paths, beside(script)...)
	}
	for _, source := range a.overlay.sources {
		if source.Remote { // the main checkout's rules hold in a worktree too
			paths = append(paths, source.Path)
		}
	}
	return slices.Concat(paths, claude.PluginFolders(user), settings.LinkedFromProfile(user), a.route.lanesOwnInstructions())
}

// scripts returns the files that the user's own hooks and servers name by a full path. A project's cannot bring a file in.
func (a *agent) scripts() []string {
	user := a.route.user
	documents := [][]byte{a.job.Inputs.Settings}
	for _, source := range a.overlay.sources {
		if source.Own {
			documents = append(documents, source.Data)
		}
	}

	var words []string
	for _, document := range documents {
		for _, command := range settings.HookCommands(document) {
			commands, _ := callsite.Commands(command, user) // what does not parse does not run
			words = append(words, slices.Concat(commands...)...)
		}
	}

	servers := []claude.MCPServers{a.job.Inputs.Servers}
	if a.job.Inputs.Servers == nil && !a.job.Isolated {
		servers = claude.UsersServers(claude.GlobalFile(a.route.Env), settings.RepositoryRoot(a.job.Cwd))
	}
	for _, document := range a.addedServers {
		added, _ := claude.ParseMCPConfig(document) // the CLI will say what is wrong with it
		servers = append(servers, added)
	}
	for _, some := range servers {
		words = append(words, slices.DeleteFunc(some.Words(), func(word string) bool { return !isScript(user.Fill(word)) })...)
	}

	for i, word := range words {
		words[i] = user.Expand(user.Fill(word))
	}
	return files.Regular(slices.DeleteFunc(words, filepath.IsLocal)...)
}

// beside returns the code in a script's folder, and none of the data there.
func beside(script string) (paths []string) {
	if !slices.Contains(scriptEndings, filepath.Ext(script)) {
		return nil
	}

	dir := filepath.Dir(files.Real(script))
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		isCode := slices.Contains(scriptEndings, filepath.Ext(name)) && !strings.HasPrefix(name, ".")
		if (isCode || slices.Contains(libraries, name)) && entry.Type() != fs.ModeSymlink {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

func isScript(path string) bool {
	_, isProgram := supervise.LookPath(path, "")
	return isProgram || slices.Contains(scriptEndings, filepath.Ext(path))
}
