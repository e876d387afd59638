package claude

import (
	"path/filepath"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxPluginList bounds the CLI's lists of plugins and marketplaces.
const maxPluginList = 16 * text.MiB

// PluginFolders returns where the plugins of the profile in env are installed, and their marketplaces.
func PluginFolders(env envvar.Env) (dirs []string) {
	for _, list := range []struct{ file, query string }{
		{"installed_plugins.json", "plugins.@values.@flatten.#.installPath"},
		{"known_marketplaces.json", "@values.#.installLocation"},
	} {
		data, _ := text.ReadFound(filepath.Join(ConfigDir(env), "plugins", list.file), maxPluginList) // most users have none
		for _, dir := range gjson.GetBytes(data, list.query).Array() {
			dirs = append(dirs, dir.Str)
		}
	}
	return dirs
}
