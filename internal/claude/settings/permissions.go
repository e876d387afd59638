package settings

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

// ProtectiveKeys are the top-level keys that restrict a run.
var ProtectiveKeys = []string{"permissions", "hooks", "sandbox"}

// Protective reports whether a dotted key of a settings document is among those that restrict a run.
func Protective(key string) bool {
	top, _, _ := strings.Cut(key, ".")
	return slices.Contains(ProtectiveKeys, top)
}

// Mode is the permission mode that the document defaults to, or "".
func (s *Settings) Mode() string { return gjson.ParseBytes(s.permissions[defaultModeKey]).String() }

// SelectsBypass reports whether the document defaults to bypass mode.
func (s *Settings) SelectsBypass() bool { return claude.IsBypass(s.Mode()) }

// DefaultMode is the permission mode that the CLI starts in if no flag names one.
func DefaultMode(given *Settings, sources []Source) string {
	mode := "default"
	for _, source := range append(slices.Clone(sources), Source{Settings: given, Own: true}) {
		chosen := source.Settings.Mode()
		counts := slices.Contains(claude.Modes, chosen)
		if source.Settings.SelectsBypass() || chosen == "auto" {
			counts = source.Own // a project cannot choose bypass or auto
		}
		if counts {
			mode = chosen
		}
	}
	return mode
}

// ExtraDirs returns the existing folders that the document opens to a run in cwd.
func (s *Settings) ExtraDirs(env envvar.Env, cwd string) []string {
	var paths []string
	for _, dir := range gjson.ParseBytes(s.permissions[extraDirsKey]).Array() {
		paths = append(paths, dir.Str)
	}
	return Existing(env, cwd, paths)
}

// Sourced returns the existing paths from which the document has the CLI take memories or plugins.
func (s *Settings) Sourced(env envvar.Env, cwd string) []string {
	paths := []string{s.get("autoMemoryDirectory").Str}
	for _, path := range s.get("extraKnownMarketplaces.@values.#.source.path").Array() {
		paths = append(paths, path.Str)
	}
	return Existing(env, cwd, slices.DeleteFunc(paths, func(path string) bool { return path == "" }))
}

// AllowReads lets the file tools read a folder outside the working directory.
func (s *Settings) AllowReads(dir string) { s.allow = append(s.allow, folderRule("Read", dir)) }

// AllowsReads reports whether rules, or the allow rules of any document, let a file tool read more than the run's folders.
func AllowsReads(rules []string, overlay *Settings, sources []Source) bool {
	for _, document := range documents(overlay, sources) {
		rules = append(rules, document.allow...)
	}
	return slices.ContainsFunc(rules, func(rule string) bool {
		tool, _, _ := strings.Cut(rule, "(")
		return slices.Contains([]string{"Read", "Grep", "Glob"}, tool)
	})
}

// Grant adds the allow rules and the folders of a project's file, for a run in cwd.
// seen returns the path that the CLI has for a real one.
func (s *Settings) Grant(source Source, env envvar.Env, cwd string, seen func(path string) string) {
	project := seen(filepath.Dir(filepath.Dir(source.Path)))
	for _, rule := range source.Settings.allow {
		tool, argument, _ := strings.Cut(rule, "(")
		if slices.Contains(fileTools, tool) && isFromDocument(argument) {
			rule = tool + "(/" + escapeRule(project) + argument
		}
		s.allow = append(s.allow, rule)
	}

	dirs := source.ExtraDirs(env, cwd)
	for i, dir := range dirs {
		dirs[i] = seen(dir)
	}
	s.addDirs(dirs)
}

// fileTools are the tools whose rules hold a path.
var fileTools = []string{"Read", "Edit", "Write", "MultiEdit", "NotebookEdit", "Glob", "Grep"}

// isFromDocument reports whether a rule's path begins with a single slash, which makes it relative to its document.
func isFromDocument(argument string) bool {
	return strings.HasPrefix(argument, "/") && !strings.HasPrefix(argument, "//")
}

func (s *Settings) addDirs(more []string) {
	if len(more) == 0 {
		return
	}
	var dirs []string
	_ = json.Unmarshal(s.permissions[extraDirsKey], &dirs) // most documents have none
	s.permissions.set(extraDirsKey, append(dirs, more...))
}

// DeclineServers keeps some servers of a project's .mcp.json from starting.
func (s *Settings) DeclineServers(names []string) {
	const key = "disabledMcpjsonServers"
	if len(names) == 0 {
		return
	}
	var declined []string
	_ = json.Unmarshal(s.top[key], &declined) // most documents have none
	s.top.set(key, append(declined, names...))
}

// DenyReads keeps the file tools and @ mentions out of absolute paths.
func (s *Settings) DenyReads(paths []string) {
	for _, path := range paths {
		s.denyOnce(folderRule("Read", path))
	}
}

// DenyEdits keeps the file tools from changing what is below an absolute path.
func (s *Settings) DenyEdits(path string) { s.denyOnce(folderRule("Edit", path)) }

// DenyRules returns the document's deny rules.
func (s *Settings) DenyRules() []string { return slices.Clone(s.deny) }

// KeepDenyRules adds another document's deny rules. It leaves out a rule whose path begins
// with a single slash: such a path is relative to its document, and cannot be moved.
func (s *Settings) KeepDenyRules(other *Settings) {
	for _, rule := range other.deny {
		_, argument, _ := strings.Cut(rule, "(")
		if !isFromDocument(argument) {
			s.denyOnce(rule)
		}
	}
}

func (s *Settings) denyOnce(rule string) {
	if !slices.Contains(s.deny, rule) {
		s.deny = append(s.deny, rule)
	}
}

// BlockOutsideReads limits the file tools to the run's own folders, and to reading the folders in
// except. No allow rule would open those, so they are added to the run's folders, with edits denied.
func (s *Settings) BlockOutsideReads(except []string) {
	s.permissions.set("blockReadsOutsideWorkingDirectories", true)
	s.addDirs(except)
	for _, dir := range except {
		s.DenyEdits(dir)
	}
}

// folderRule matches a tool's use on all that is below an absolute path.
// A rule holds a gitignore pattern, in which // begins an absolute path.
func folderRule(tool, path string) string {
	return fmt.Sprintf("%s(/%s/**)", tool, strings.TrimSuffix(escapeRule(path), "/"))
}

func escapeRule(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`).Replace(path)
}
