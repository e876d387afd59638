package hook

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
)

// ReadPath returns the file or folder that a call of a reading tool would open.
func ReadPath(data []byte, env envvar.Env) (string, error) {
	var e struct {
		Tool  string `json:"tool_name"`
		Cwd   string `json:"cwd"`
		Input struct {
			File     string `json:"file_path"`
			Notebook string `json:"notebook_path"`
			Path     string `json:"path"`
			Pattern  string `json:"pattern"`
		} `json:"tool_input"`
	}
	if json.Unmarshal(data, &e) != nil || e.Tool == "" || e.Cwd == "" {
		return "", errMalformed
	}

	from := func(dir, path string) string {
		path = env.Expand(strings.TrimSpace(path))
		if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(dir, path)
	}
	path := from(e.Cwd, cmp.Or(e.Input.File, e.Input.Notebook, e.Input.Path))
	if e.Tool != "Glob" {
		return path, nil
	}

	// A pattern may itself lead elsewhere, up to its first wildcard.
	fixed := e.Input.Pattern
	if i := strings.IndexAny(fixed, "*?[{"); i >= 0 {
		fixed = fixed[:strings.LastIndexByte(fixed[:i], '/')+1]
	}
	return from(path, fixed), nil
}
