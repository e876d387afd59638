package confine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// addArtifacts makes the folder of each artifact writable, if the egress matrix allows it.
func (rules *Rules) addArtifacts() error {
	for _, artifact := range rules.job.Artifacts {
		if rules.view.IsWritable(artifact) {
			continue
		}

		dir := files.Real(artifact)
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			dir = filepath.Dir(dir)
		}
		if !rules.mayOpen(dir) {
			return fault.New(fault.Usage, "--artifact %s is where a confined run cannot write", artifact).
				Try("put it in a folder of its own or in the run's, or add its folder with --allow-write").On("artifact")
		}
		if err := rules.clear(dir); err != nil {
			return fault.New(fault.Egress, "--artifact %s needs its folder: %w", artifact, err).On("artifact")
		}

		rules.view.Add(sandbox.Mount{Path: dir, Kind: sandbox.Writable, Make: true})
		rules.view.AddLinks(artifact)
	}
	return nil
}

// mayOpen is false for a folder that only the user should open to a run by name, such as their home.
func (rules *Rules) mayOpen(dir string) bool {
	closed := slices.Concat(system, rules.ownState(), rules.ownConfig(), []string{"/proc", "/dev"})
	holdsIt := func(other string) bool { return files.Within(dir, files.Real(other)) }
	return rules.required == "" && !rules.isTooWide(dir) && !slices.ContainsFunc(closed, holdsIt)
}

// clear asks the egress matrix about an artifact's folder. A folder with nothing but artifacts may be in no corpus.
func (rules *Rules) clear(dir string) error {
	if rules.gate == nil {
		return nil
	}

	entries, err := os.ReadDir(dir)
	isOther := func(entry fs.DirEntry) bool {
		isIt := func(artifact string) bool { return files.Real(artifact) == filepath.Join(dir, entry.Name()) }
		return !slices.ContainsFunc(rules.job.Artifacts, isIt)
	}

	var findings []egress.Finding
	switch {
	case errors.Is(err, fs.ErrNotExist):
		for errors.Is(err, fs.ErrNotExist) {
			dir = filepath.Dir(dir)
			_, err = os.Stat(dir)
		}
		return rules.gate.CheckPlace(dir)
	case err != nil || slices.ContainsFunc(entries, isOther):
		findings, err = rules.gate.Check(lane.Exposure{Dirs: []string{dir}})
	default:
		findings, err = rules.gate.Check(lane.Exposure{Files: []string{dir}})
	}
	rules.Findings = append(rules.Findings, findings...)
	return err
}
