package door

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Demand is what a flag or a message asks for that a gate must see.
type Demand struct {
	// Modes are permission modes.
	Modes     []string
	Dirs      []string
	Files     []string
	Endpoints []string
	// Settings are documents that would outrank the pins, or lie beside them.
	Settings [][]byte

	// Unvetted names something whose reach we cannot tell, which a gated lane therefore refuses.
	Unvetted string
	// Forbidden is why the demand is refused on every lane.
	Forbidden string
}

// object is a JSON object as the CLI reads it: keys are case-sensitive, and the last of two equal keys wins. A
// struct or gjson would differ.
type object map[string]json.RawMessage

// objectOf parses a JSON object. Like the methods below, it returns an empty value for JSON of another type.
func objectOf(data []byte) (o object) {
	_ = json.Unmarshal(data, &o)
	return o
}

func (o object) object(key string) object { return objectOf(o[key]) }

func (o object) text(key string) (s string) {
	_ = json.Unmarshal(o[key], &s)
	return s
}

func (o object) texts(key string) (list []string) {
	_ = json.Unmarshal(o[key], &list)
	return list
}

func (o object) objects(key string) (list []object) {
	_ = json.Unmarshal(o[key], &list)
	return list
}

func (d *Demand) addMode(mode string) {
	if mode != "" {
		d.Modes = append(d.Modes, mode)
	}
}

// addServers adds each MCP server's endpoint. It also adds the server's arguments and variables, which may be paths.
func (d *Demand) addServers(servers object) {
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		server := servers.object(name)
		if endpoint := server.text("url"); endpoint != "" {
			d.Endpoints = append(d.Endpoints, endpoint)
		}

		for _, arg := range server.texts("args") {
			if flag, value, joined := strings.Cut(arg, "="); joined && strings.HasPrefix(flag, "-") {
				arg = value
			}
			d.Files = append(d.Files, arg)
		}
		for _, value := range envvar.FromJSON(server["env"]) {
			d.Files = append(d.Files, value)
		}
	}
}

func (d *Demand) addAgents(agents object) {
	for _, name := range slices.Sorted(maps.Keys(agents)) {
		agent := agents.object(name)
		d.addMode(agent.text("permissionMode"))
		for _, servers := range agent.objects("mcpServers") {
			d.addServers(servers)
		}
	}
}

func (d *Demand) addPlugins(plugins []object) {
	for _, plugin := range plugins {
		if plugin.text("type") != "local" {
			d.Unvetted = "a plugin that is not local"
		}
		d.Files = append(d.Files, plugin.text("path"))
		d.addServersOf(plugin.text("path"))
	}
}

// addServersOf adds the MCP servers that a plugin's folder lists, with or without the key mcpServers.
func (d *Demand) addServersOf(plugin string) {
	data, _ := text.ReadFound(filepath.Join(plugin, ".mcp.json"), job.MaxDocument) // most plugins have none
	d.addServers(objectOf(data))
	d.addServers(objectOf(data).object("mcpServers"))
}

// Add merges other into d.
func (d *Demand) Add(other Demand) {
	d.Modes = append(d.Modes, other.Modes...)
	d.Dirs = append(d.Dirs, other.Dirs...)
	d.Files = append(d.Files, other.Files...)
	d.Endpoints = append(d.Endpoints, other.Endpoints...)
	d.Settings = append(d.Settings, other.Settings...)
	d.Unvetted = cmp.Or(d.Unvetted, other.Unvetted)
	d.Forbidden = cmp.Or(d.Forbidden, other.Forbidden)
}

func (d *Demand) addSettings(document []byte) {
	if len(objectOf(document)) > 0 {
		d.Settings = append(d.Settings, document)
	}
}

// addUpdates adds the changes that come with the reply to a permission request.
func (d *Demand) addUpdates(updates []object) {
	for _, update := range updates {
		switch kind := update.text("type"); kind {
		case "setMode":
			d.addMode(update.text("mode"))
		case "addDirectories":
			d.Dirs = append(d.Dirs, update.texts("directories")...)
		case "addRules", "removeDirectories":
		case "removeRules", "replaceRules":
			if update.text("behavior") == "deny" {
				d.Unvetted = "the removal of deny rules"
			}
		default:
			d.Unvetted = "the permission update " + text.Line(kind, job.MaxLabel)
		}
	}
}
