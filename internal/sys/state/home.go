package state

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// A run on a branch has a home in the work folder, in which a file names the user's checkout.
const (
	homePrefix   = "chokepoint-"
	checkoutFile = "checkout"
)

// RunHome is the private folder of a run on a branch.
func RunHome(workDir, id string) string { return filepath.Join(workDir, homePrefix+id) }

// NoteCheckout says that a run's home holds a copy of a checkout.
func NoteCheckout(home, checkout string) error {
	return Replace(filepath.Join(home, checkoutFile), []byte(checkout), Buffered)
}

// HomeAbove returns the home of one of this user's runs in which a real path lies, and the checkout that it has a copy of.
func HomeAbove(path string) (home, checkout string, found bool) {
	for home = path; home != filepath.Dir(home); home = filepath.Dir(home) {
		if !strings.HasPrefix(filepath.Base(home), homePrefix) {
			continue
		}

		note := filepath.Join(home, checkoutFile)
		info, err := os.Lstat(note)
		if err != nil || info.Mode() != FileMode || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
			continue
		}
		if data, err := os.ReadFile(note); err == nil && filepath.IsAbs(string(data)) {
			return home, string(data), true
		}
	}
	return "", "", false
}

// InCheckout returns the path in the user's checkout that a real path in a run's repository stands for, or "".
// A home has its repositories two levels down.
func InCheckout(path string) string {
	home, checkout, found := HomeAbove(path)
	levels := strings.Split(strings.TrimPrefix(path, home+"/"), "/")
	if !found || len(levels) < 2 {
		return ""
	}
	return filepath.Join(checkout, filepath.Join(levels[2:]...))
}
