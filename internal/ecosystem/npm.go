package ecosystem

import (
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// npmPrepare returns the prepare scripts that the copy needs. npm install runs those, and a project whose
// packages import each other's built files has no other step that makes them.
func npmPrepare(c Copy) (builds []Install) {
	for _, path := range c.Tracked {
		dir := filepath.Dir(path)
		if filepath.Base(path) != packageJSON || !slices.ContainsFunc(entryPoints(c.readPackage(dir)), c.isBuiltBelow(dir)) {
			continue
		}

		for dir != "." && !c.readPackage(dir).Get("scripts.prepare").Exists() {
			dir = filepath.Dir(dir)
		}
		isListed := slices.ContainsFunc(builds, func(build Install) bool { return build.Dir == dir })
		if c.readPackage(dir).Get("scripts.prepare").Exists() && !isListed {
			builds = append(builds, Install{Dir: dir, Command: "npm run prepare", MayFail: true})
		}
	}
	return builds
}

func (c Copy) readPackage(dir string) gjson.Result {
	data, _ := text.ReadFound(filepath.Join(c.Tree, dir, packageJSON), maxManifest) // most folders have none
	return gjson.ParseBytes(data)
}

// isBuiltBelow returns a test for a file, from dir, that the checkout has and the tree lacks.
func (c Copy) isBuiltBelow(dir string) func(file string) bool {
	return func(file string) bool {
		return files.IsRegular(filepath.Join(c.Checkout, dir, file)) && !exists(filepath.Join(c.Tree, dir, file))
	}
}

// entryPoints returns the files by which a package is imported.
func entryPoints(manifest gjson.Result) (paths []string) {
	pending := manifest.Get("[main,module,types,exports]").Array()
	for i := 0; i < len(pending); i++ { // not range: pending grows
		if pending[i].Type == gjson.String {
			paths = append(paths, pending[i].Str)
			continue
		}
		if pending[i].Type == gjson.JSON {
			pending = append(pending, pending[i].Get("@values").Array()...)
		}
	}
	return paths
}
