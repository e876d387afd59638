package ecosystem

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// tree has the content of each file, by its path.
type tree map[string]string

func (files tree) write(t *testing.T) (dir string) {
	dir = t.TempDir()
	for path, content := range files {
		path = filepath.Join(dir, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestInstalls(t *testing.T) {
	const one, two = `{"dependencies": {"a": "1", "b": "1"}}`, `{"dependencies": {"a": "2", "b": "1"}}`
	tracked := tree{
		"package.json": one, "package-lock.json": "{\n}\n", "member/package.json": one,
		"site/package.json": one, "site/package-lock.json": "{}",
		"pyproject.toml": "[project]\ndependencies = ['a']\n", "requirements/dev.txt": "a==1\n", "setup.py": "version='1'\n",
		"go.mod": "module m\n", "tool/go.mod": "module t\n",
	}
	installed := tree{"node_modules/a": "", "env/pyvenv.cfg": "", "env/bin/python": "", "env/bin/pip": "", "tool/vendor/modules.txt": ""}
	maps.Copy(installed, tracked)
	checkout := installed.write(t)

	for name, c := range map[string]struct {
		change tree
		want   string
	}{
		"nothing": {},
		"another editor": {change: tree{
			"package.json":         "\uFEFF{\r\n\"dependencies\": {\"b\": \"1\", \"a\": \"1\"}, \"devDependencies\": {}}",
			"package-lock.json":    "{\r\n}\r\n",
			"requirements/dev.txt": "# pinned\r\n\r\na==1",
		}},
		"no dependency": {change: tree{
			"package.json":   `{"version": "2", "dependencies": {"a": "1", "b": "1"}}`,
			"pyproject.toml": "[project]\ndependencies = ['a']\n[tool.ruff]\nfix = true\n",
			"setup.py":       "version='2'\n",
		}},
		"a project that is not installed":     {change: tree{"site/package.json": two, "go.mod": "module other\n"}},
		"a new fixture":                       {change: tree{"test/package.json": `{"name": "fixture"}`}},
		"a requirement that another file has": {change: tree{"pyproject.toml": "[project]\n"}},

		"a member":           {tree{"member/package.json": two}, ".: " + npmInstall},
		"a new name":         {tree{"member/package.json": `{"name": "new", "dependencies": {"a": "1", "b": "1"}}`}, ".: " + npmInstall},
		"a broken manifest":  {tree{"package.json": "{"}, ".: " + npmInstall},
		"a vendored module":  {tree{"tool/go.mod": "module t\nrequire a v1\n"}, "tool: go mod vendor"},
		"a requirement file": {tree{"requirements/dev.txt": "a==2"}, ".: ./env/bin/python -m pip install --requirement ./requirements/dev.txt --"},
		"a removed requirement": {
			tree{"pyproject.toml": "[project]\n", "requirements/dev.txt": "git+https://example.test/b\n"},
			".: ./env/bin/python -m pip uninstall --yes a && ./env/bin/python -m pip install --requirement ./requirements/dev.txt --",
		},
		"an extra": {
			tree{"pyproject.toml": "[project]\ndependencies = ['a']\noptional-dependencies.test = ['b>=2; $(x)']"},
			".: ./env/bin/python -m pip install -- 'b>=2; $(x)'",
		},
	} {
		changed := maps.Clone(tracked)
		maps.Copy(changed, c.change)
		candidate := Copy{
			Checkout:     checkout,
			Tree:         changed.write(t),
			Tracked:      slices.Sorted(maps.Keys(changed)),
			Dependencies: []string{"node_modules", "env", "tool/vendor"},
			Cwd:          ".",
		}

		var got []string
		for _, install := range candidate.Installs() {
			got = append(got, install.Dir+": "+install.Command)
		}
		if got := strings.Join(got, "\n"); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
