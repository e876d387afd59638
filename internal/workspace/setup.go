package workspace

import (
	"bytes"
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// Bounds on the search for credentials in what --setup has brought.
const (
	maxSettingsFile  = 256 * text.KiB
	maxSettingsFiles = 1000
	maxCredentials   = 500
)

// settingsNames match the files that hold settings or keys, as opposed to code.
var settingsNames = []string{
	".*", "*.env", "*.json", "*.yaml", "*.yml", "*.toml", "*.ini", "*.cfg", "*.conf", "*.properties", "*.tfvars",
	"*.txt", "*.pem", "*.key", "id_*", "*secret*", "*credential*", "*token", "*password*", "*settings*", "*config*",
}

// BeforeSetup notes the files that git already calls modified, so that they are not taken for changes by --setup.
func (w *Workspace) BeforeSetup(ctx context.Context) error {
	modified, err := w.store().list(ctx, "ls-files", "-z", "--modified")
	w.Unclean = append([]string{}, modified...) // never nil: nil stands for a run without --setup
	return err
}

// readPreparation finds what is in the tree besides the base.
func (w *Workspace) readPreparation(ctx context.Context) (err error) {
	if err := w.readSetup(ctx); err != nil {
		return err
	}

	hadSetup := w.Unclean != nil
	var brought []string
	for path, e := range w.bySetup {
		switch {
		case e.status == added, hadSetup && !slices.Contains(w.Unclean, path):
			brought = append(brought, path)
		case !hadSetup:
			w.Unclean = append(w.Unclean, path)
		}
	}
	w.Unclean = only(w.Unclean, func(path string) bool { return !strings.HasSuffix(path, claude.LocalSettings) })

	w.Prepared, err = w.ignored(ctx)
	slices.Sort(brought)
	w.learnCredentials(append(brought, w.Prepared...))
	return err
}

// readSetup finds how the start differs from the base.
func (w *Workspace) readSetup(ctx context.Context) error {
	entries, err := w.Snapshot.git.between(ctx, w.Base, w.Snapshot.Start)
	w.bySetup = map[string]entry{}
	for _, e := range entries {
		w.bySetup[e.path] = e
	}
	return err
}

// ignored lists the files and folders that git ignores now.
func (w *Workspace) ignored(ctx context.Context) ([]string, error) {
	paths, err := w.Snapshot.git.list(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	for i, path := range paths {
		paths[i] = strings.TrimSuffix(path, "/")
	}
	return paths, err
}

// learnCredentials collects the credentials in the files at and below some paths. It skips dependencies: their examples
// and tests are full of what only looks like a credential.
func (w *Workspace) learnCredentials(paths []string) {
	var found []string
	for _, path := range paths {
		w.walk(path, func(file string, _ fs.FileInfo) { found = append(found, file) })
	}
	slices.SortStableFunc(found, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })

	var values []string
	for _, file := range found[:min(len(found), maxSettingsFiles)] {
		content, _ := text.ReadFound(filepath.Join(w.Dir, file), maxSettingsFile) // a larger file is data
		switch {
		case bytes.IndexByte(content, 0) >= 0: // so is a binary file
		case filepath.Ext(file) == "", ecosystem.Matches(strings.ToLower(filepath.Base(file)), settingsNames):
			values = append(values, secret.InFile(file, string(content))...)
		default:
			values = append(values, secret.InProse(string(content))...)
		}
	}
	w.credentials.AddCredential(values[:min(len(values), maxCredentials)]...)
}

// walk visits each file and link at or below a path that is neither a cache nor git's own. Paths are from the top.
func (w *Workspace) walk(path string, visit func(file string, info fs.FileInfo)) {
	_ = filepath.WalkDir(filepath.Join(w.Dir, path), func(found string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // the run could not read it either
		}

		file, _ := filepath.Rel(w.Dir, found)
		isPassedOver := entry.Name() == ".git" || isCache(w.Dir, file) || w.isVendored(file, entry)
		if isPassedOver && entry.IsDir() {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && !isPassedOver && !entry.IsDir() {
			visit(file, info)
		}
		return nil
	})
}

// isVendored is true of a folder of dependencies that was filled before the run.
func (w *Workspace) isVendored(path string, entry fs.DirEntry) bool {
	isDependencies := ecosystem.IsNamedLikeDependencies(entry.Name()) || slices.Contains([]string{"deps", "site-packages"}, entry.Name()) ||
		slices.Contains(w.dependencies, path)
	return isDependencies && entry.IsDir() && len(outside([]string{path}, w.Prepared)) == 0
}
