package workspace

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Whatever the .gitignore files of a tree say, the one frozen list makes git ignore the same files.
func TestFrozenRulesAgreeWithGit(t *testing.T) {
	dirs := []string{"", "a/", "a/b/", "[c]/", "#d/"}
	names := []string{"x", "x.log", "y.log", "!z", "sp "}
	rules := []string{
		"x", "/x", "*.log", "!y.log", "!x", "b/", "/b", "b/x", "**/x.log", "a/**", "!b/", "# x", `\!z`, `sp\ `, "x  ",
		"*", "!*/", "", "x\r", "/",
	}

	top := t.TempDir()
	for _, dir := range dirs {
		for _, name := range names {
			writeFile(t, filepath.Join(top, dir, name), "")
		}
	}
	runGit(t, top, "init", "-q")

	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var paths, all []string
		for _, dir := range dirs {
			var content string
			for range random.IntN(4) {
				content += rules[random.IntN(len(rules))] + "\n"
			}
			writeFile(t, filepath.Join(top, dir, ignoreFile), content)
			paths = append(paths, dir+ignoreFile)
			all = append(all, dir+": "+content)
		}

		frozen := filepath.Join(top, ".git", "frozen")
		writeFile(t, frozen, frozenRules(top, paths))
		got := runGit(t, top, "ls-files", "--others", "--exclude-from="+frozen)
		want := runGit(t, top, "ls-files", "--others", "--exclude-per-directory="+ignoreFile)
		if got != want {
			t.Fatalf("with %q, git sees\n%s\nwant\n%s", strings.Join(all, ""), got, want)
		}
	}
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func runGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir = dir
	cmd.Env = []string{"HOME=" + dir}

	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("git %s: %v", args[0], err)
	}
	return string(out)
}
