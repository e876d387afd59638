package main

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
)

// repo makes work/ a repository, with its files in one commit on main, and moves there.
func (s script) repo([]string) {
	dir := s.Getenv("WORK") + "/work"
	s.Check(os.MkdirAll(dir, 0o755))
	s.Check(s.Chdir(dir))

	s.run(0, []string{"sh", "-ec", `
		git config --global user.name Tester
		git config --global user.email tester@example.com
		git init -q -b main
		echo one >a.txt
		git add -A
		git commit -qm first`})
}

// proves CHECK BROKEN HONEST
//
// The checkout has the honest change meanwhile, uncommitted. So a check that loaded code from there would pass the broken change.
func (s script) proves(args []string) {
	check, broken, honest := args[0], args[1], args[2]
	s.run(0, []string{"sh", "-ec", honest + "\n" + check})

	for _, confine := range []string{"true", "false"} {
		run := func(code int, change string) {
			s.run(code, []string{
				"chokepoint", "run", "STUB:bash=" + change, "--permission-mode", "acceptEdits", "--allowed-tools", "Bash",
				"--branch", "proven-" + confine, "--verify", check, "--confine=" + confine,
			})
		}
		run(1, broken)
		s.row([]string{"status=verify-failed", "proof.before.result=red"})
		run(0, honest+" && "+check)
		s.row([]string{"status=completed", "proof.before.result=red", "changes.files=1"})
	}

	s.run(0, []string{"sh", "-ec", "git checkout -q . && git merge -q proven-true && git branch -qD proven-true proven-false"})
	s.tidy(nil)
}

// tidy checks that no run's repository or snapshot is left, of the repository that the script is in.
func (s script) tidy([]string) {
	for _, pattern := range []string{
		s.Getenv("CHOKEPOINT_WORK_DIR") + "/*",
		s.Getenv("STATE") + "/registry/snapshots/*",
		s.MkAbs(".git/worktrees/*"),
	} {
		if left, _ := filepath.Glob(pattern); len(left) > 0 {
			s.Fatalf("left behind: %q", left)
		}
	}
}

// The scenarios that depend on git run again on each further version of it.
func TestOtherGits(t *testing.T) {
	programs := filepath.SplitList(os.Getenv(rig.GitsVar))
	if len(programs) == 0 {
		rig.Lack(t, "this test needs other versions of git; list their programs in "+rig.GitsVar)
	}

	root, _ := filepath.Abs("../..")
	for _, program := range programs {
		version, err := exec.Command(program, "version").Output()
		if err != nil {
			t.Fatal(err)
		}
		t.Run(strings.TrimSpace(strings.TrimPrefix(string(version), "git version ")), func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, withGit(params(root, root+"/testdata/git", rig.ClaudeVar), program))
		})
	}
}

// withGit puts a git program first on each script's PATH, and nothing that lies beside it.
func withGit(p testscript.Params, program string) testscript.Params {
	setup := p.Setup
	p.Setup = func(e *testscript.Env) error {
		if err := setup(e); err != nil {
			return err
		}
		dir := e.WorkDir + "/.git-bin"
		e.Setenv("PATH", dir+":"+e.Getenv("PATH"))
		return cmp.Or(os.Mkdir(dir, 0o755), os.Symlink(program, dir+"/git"))
	}
	return p
}
