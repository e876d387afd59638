package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

func tree(t *testing.T, dirs ...string) (root string) {
	t.Helper()
	root = files.Real(t.TempDir())
	for _, dir := range dirs {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestTheNearestMountDecides(t *testing.T) {
	root := tree(t, "work/hooks", "work/private", "other")
	if err := os.Symlink("../other", root+"/work/link"); err != nil {
		t.Fatal(err)
	}

	var v View
	v.Add(Mount{Path: root + "/work", Kind: Writable})
	v.Protect(root + "/work/hooks")
	v.Hide(root + "/work/private")

	type access struct{ read, write bool }
	for path, want := range map[string]access{
		"work/new":       {read: true, write: true},
		"work/hooks/new": {read: true},
		"work/private":   {},
		"work/link":      {},
		"toolbox":        {},
	} {
		if got := (access{v.Shows(root + "/" + path), v.IsWritable(root + "/" + path)}); got != want {
			t.Errorf("%s: got %+v, want %+v", path, got, want)
		}
	}
}

func TestAFolderAboveAProtectedPathCannotBeRenamed(t *testing.T) {
	root := tree(t, "a/b")
	var v View
	v.Add(Mount{Path: root, Kind: Writable})
	v.Protect(root + "/a/b")

	var got []string
	for _, m := range v.ordered() {
		got = append(got, m.Path)
	}
	if want := []string{root, root + "/a", root + "/a/b"}; !slices.Equal(got, want) {
		t.Errorf("got the mounts %q, want %q", got, want)
	}
}
