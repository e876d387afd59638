package workspace

import (
	"path/filepath"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

func TestGlob(t *testing.T) {
	repo := Repo{Top: files.Real(t.TempDir())}
	writeFile(t, filepath.Join(repo.Top, "web/[id]/page"), "")

	for _, test := range []struct {
		glob, path string
		want       bool
	}{
		{"*_test.go", "lib/a_test.go", true},
		{"**/*_test.go", "a_test.go", true},
		{"**/*_test.go", "a_test.go.bak", false},
		{"src", "web/src/deep/a", true},
		{"./src/", "web/src/a", true},
		{"src", "src/a", false},
		{"src", "web/src2/a", false},
		{"src/*.js", "web/src/deep/a.js", false},
		{"../docs", "docs/a", true},
		{"[id]/page", "web/[id]/page", true},
		{".", "web/a", true},
		{".", "a", false},
		{repo.Top, "a", true},
	} {
		glob, err := repo.ParseGlob(test.glob, filepath.Join(repo.Top, "web"))
		if got := glob.Matches(test.path); err != nil || got != test.want {
			t.Errorf("in web/, %s matches %s: %v, %v; want %v", test.glob, test.path, got, err, test.want)
		}
	}

	for _, bad := range []string{"", "[", "!a", "../..", "/etc"} {
		if _, err := repo.ParseGlob(bad, filepath.Join(repo.Top, "web")); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}
