package ecosystem

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxManifest bounds a manifest or a lockfile. A larger one counts as changed.
const maxManifest = 64 * text.MiB

// Manifest is a file that says which dependencies a project wants. All of it counts, unless Keys or Lines is set.
type Manifest struct {
	// Name matches the end of its path.
	Name string
	// Keys are the dotted keys that count, of a JSON or TOML file.
	Keys []string
	// Provides are the keys that say under which names the project itself is installed. A new project was under none.
	Provides []string
	// Lines is a regular expression for the lines that count.
	Lines string

	// copies is a lockfile's [Installer.Copies].
	copies string
}

// projectOf returns the folder that a path is the manifest of.
func (m Manifest) projectOf(path string) (dir string, is bool) {
	dir, name := filepath.Dir(path), filepath.Base(path)
	folder, pattern := filepath.Split(m.Name)
	if matches, _ := filepath.Match(pattern, name); !matches { // the pattern is ours
		return "", false
	}
	if folder == "" {
		return dir, true
	}
	return filepath.Dir(dir), filepath.Base(dir)+"/" == folder
}

// differs reports whether what was installed for one version of the manifest will not do for the other. A missing file wants none.
func (m Manifest) differs(onePath, otherPath string) bool {
	if exists(onePath) && exists(otherPath) {
		m.Keys = slices.Concat(m.Keys, m.Provides)
	}
	one, oneErr := m.wanted(onePath)
	other, otherErr := m.wanted(otherPath)
	hasCopies := m.copies != "" && regexp.MustCompile(m.copies).MatchString(one)
	return one != other || hasCopies || cmp.Or(oneErr, otherErr) != nil
}

// wanted returns the part of a file that counts.
func (m Manifest) wanted(path string) (string, error) {
	data, err := text.ReadFound(path, maxManifest)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	content := strings.ReplaceAll(string(data), "\r\n", "\n")

	var parts []string
	switch document, isValid := m.parse(content); {
	case isValid:
		for _, key := range m.Keys {
			if value := document.Get(key); !slices.Contains([]string{"", "{}", "[]"}, value.Raw) {
				parts = append(parts, key, value.Raw)
			}
		}
	case m.Lines != "":
		counts := regexp.MustCompile(m.Lines)
		for line := range strings.Lines(content) {
			if counts.MatchString(line) {
				parts = append(parts, strings.TrimSpace(line))
			}
		}
	default:
		return content, err
	}
	return strings.Join(parts, "\n"), err
}

// parse returns a manifest that has Keys as JSON, with its keys sorted.
func (m Manifest) parse(content string) (document gjson.Result, isValid bool) {
	if len(m.Keys)+len(m.Provides) == 0 {
		return document, false
	}

	var tree config.Tree
	var err error
	if filepath.Ext(m.Name) == ".toml" {
		tree, err = config.ParseTOML([]byte(content))
	} else {
		err = json.Unmarshal([]byte(content), &tree)
	}
	sorted, encodeErr := json.Marshal(tree)
	return gjson.ParseBytes(sorted), cmp.Or(err, encodeErr) == nil
}
