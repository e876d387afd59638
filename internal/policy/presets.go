package policy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy/preset"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// maxPresets bounds a search of the presets' folders, one of which may be a mistake.
const maxPresets = 10_000

// PresetDirs are the only folders whose presets may be used. A preset names an endpoint and a key, so a preset from the
// worktree would let a repository choose both.
func (c *Config) PresetDirs() []string {
	beside, _ := filepath.Abs(config.PresetsBeside(config.MatrixPath(c.Env)))
	dirs := []string{beside}
	for _, dir := range c.Dispatch.PresetDirs {
		dir = c.Env.Expand(dir)
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(filepath.Dir(beside), dir)
		}
		dirs = append(dirs, filepath.Clean(dir))
	}
	return dirs
}

// PresetFiles lists the files that may be presets, sorted by path. With an error, it still lists the files it found.
func (c *Config) PresetFiles() (paths []string, failure error) {
	seen := 0
	visit := func(path string, entry fs.DirEntry, err error) error {
		seen++
		switch {
		case seen > maxPresets:
			return fmt.Errorf("the presets' folders hold over %d files; correct dispatch.preset_dirs", maxPresets)
		case err == nil && !entry.IsDir() && preset.IsFile(path):
			paths = append(paths, path)
		case !errors.Is(err, fs.ErrNotExist):
			failure = cmp.Or(failure, err)
		}
		return nil
	}

	for _, dir := range c.PresetDirs() {
		err := filepath.WalkDir(files.Real(dir), visit)
		failure = cmp.Or(failure, err)
	}
	slices.Sort(paths)
	return slices.Compact(paths), failure
}

// PresetOf names the preset that a request for the built-in backend uses. It is "" if the request uses a lane.
func (c *Config) PresetOf(req job.Request) string {
	inherited := c.Env.Get(envvar.Lane)
	switch {
	case req.Preset != "":
		return req.Preset
	case req.Lane != "", inherited != "" && inherited != lane.Native:
		return ""
	}
	return c.Dispatch.Preset
}

// Preset loads a preset by its name or path. The preset's lane need not be usable.
func (c *Config) Preset(name string) (*preset.Preset, error) {
	path, err := c.FindPreset(name)
	if err != nil {
		return nil, fault.New(fault.Lane, "%w", err).On("preset")
	}
	p, err := preset.Load(path, c.Lanes, c.Env)
	if err != nil {
		return nil, fault.New(fault.Lane, "preset %w", err).On("preset")
	}
	return p, nil
}

// FindPreset returns the real path of a preset that lies in one of the presets' folders.
func (c *Config) FindPreset(name string) (string, error) {
	dirs := c.PresetDirs()
	found := presetsNamed(c.Env.Expand(name), dirs)
	switch {
	case len(found) == 0:
		err := fmt.Errorf("there is no preset %q in %s", name, strings.Join(dirs, " or "))
		return "", fault.Try(err, "claude-lane presets lists those that there are")
	case len(found) > 1:
		return "", fault.Try(fmt.Errorf("preset %q could be %s", name, strings.Join(found, " or ")), "give its path")
	}

	path := found[0]
	if !slices.ContainsFunc(dirs, func(dir string) bool { return files.Within(path, files.Real(dir)) }) {
		err := fmt.Errorf("preset %s is outside the presets' folders, and it names an endpoint and a key", path)
		return "", fault.Try(err, "move it to %s, or list its folder in dispatch.preset_dirs", dirs[0])
	}
	return path, nil
}

// presetsNamed returns the preset files that a name could mean. It looks in dirs, unless the name is plainly a path,
// and failing that in the current folder.
func presetsNamed(name string, dirs []string) (found []string) {
	look := func(base string) {
		for _, path := range files.Regular(base, base+".json", base+".jsonc") {
			if preset.IsFile(path) && !slices.Contains(found, files.Real(path)) {
				found = append(found, files.Real(path))
			}
		}
	}

	if filepath.IsLocal(name) && !strings.HasPrefix(name, "./") {
		for _, dir := range dirs {
			look(filepath.Join(dir, name))
		}
	}
	if path, err := filepath.Abs(name); err == nil && len(found) == 0 {
		look(path)
	}
	return found
}

// KeyNames are the variables that hold the key of any lane or preset.
func (c *Config) KeyNames() []string {
	var names []string
	for _, l := range c.AllLanes() {
		names = append(names, l.KeyEnv)
		names = append(names, slices.DeleteFunc(slices.Clone(l.PassEnv), func(name string) bool {
			return !secret.Named(name)
		})...)
	}

	paths, _ := c.PresetFiles() // an unreadable folder names no key
	for _, path := range paths {
		names = append(names, preset.KeyNames(path)...)
	}
	return names
}

// presetLanes returns the lane of each preset that loads.
func (c *Config) presetLanes() (lanes []*lane.Lane) {
	paths, _ := c.PresetFiles() // claude-lane presets says what is wrong
	for _, path := range paths {
		if p, err := c.Preset(path); err == nil {
			lanes = append(lanes, p.Lane)
		}
	}
	return lanes
}

// LaneOf returns the lane of a run, usable or not.
func (c *Config) LaneOf(row *registry.Row) (*lane.Lane, error) {
	if row.Requested.Preset == "" {
		return lane.Resolve(cmp.Or(row.Lane, lane.Native), c.Lanes, c.Env.List())
	}
	p, err := c.Preset(row.Requested.Preset)
	if err != nil {
		return nil, err
	}
	return p.Lane, nil
}
