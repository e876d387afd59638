package files_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

func TestWithin(t *testing.T) {
	for _, c := range []struct {
		path, dir string
		want      bool
	}{
		{"/a", "/a", true},
		{"/a/b", "/a", true},
		{"/a/b", "/a/", true},
		{"/a", "/", true},
		{"/ab", "/a", false},
		{"/a", "/a/b", false},
	} {
		if got := files.Within(c.path, c.dir); got != c.want {
			t.Errorf("%s in %s: got %v", c.path, c.dir, got)
		}
	}
}

func TestLinksAreFollowed(t *testing.T) {
	dir := files.Real(t.TempDir())
	t.Chdir(dir)
	if err := os.WriteFile("file", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(dir, "link"); err != nil {
		t.Fatal(err)
	}

	if got, want := files.Real("link/not/there"), filepath.Join(dir, "not/there"); got != want {
		t.Errorf("Real: got %s, want %s", got, want)
	}
	if !files.Same("file", "link/file") {
		t.Error("a file is not the same by way of a link")
	}
	if files.Same("missing", "missing") {
		t.Error("a missing file is the same as itself")
	}
	if got := files.Regular("link", "link/file", "missing"); !slices.Equal(got, []string{"link/file"}) {
		t.Errorf("Regular: got %q", got)
	}
}
