package main

import (
	"cmp"
	"fmt"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/confine"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
)

// chaosWay is how a job is dispatched.
type chaosWay string

const (
	plainly     chaosWay = "plain"
	throughDoor chaosWay = "door"
	onBranch    chaosWay = "branch"
	confined    chaosWay = "confined"
	builtIn     chaosWay = "builtin"
)

// ways are those that this machine allows.
func (c chaos) ways() []chaosWay {
	ways := []chaosWay{plainly, plainly, throughDoor, onBranch, builtIn}
	if err := confine.Probe(c.Context(), binDir+"/chokepoint"); err != nil {
		rig.Lack(c, "this test needs a sandbox: "+err.Error())
	}
	return append(ways, confined)
}

// args all run chaosWorker: as the CLI, or as the one command of the built-in backend's model.
func (job chaosJob) args(shared string) []string {
	common := []string{
		"--permission-mode=acceptEdits", "--wait=9m", "--ticket=" + job.id, "--artifact=" + shared + "/out/" + job.id,
	}
	run := append([]string{"run", "hi", "--name=" + job.name}, common...)

	switch job.way {
	case throughDoor:
		return append([]string{"claude", "-p", "hi", "--output-format=json"}, common...)
	case onBranch:
		return append(run, "--cwd=../repo", "--branch=job-"+job.id)
	case confined:
		return append(run, "--confine")
	case builtIn:
		return append(run, "--backend=builtin", "--preset=chaos", "--allowed-tools=Bash", "--confine=false")
	}
	return run
}

// startChaosModel returns a preset for a model that runs the worker, and then says that it is done.
func startChaosModel(t *testing.T) (preset string) {
	server := httptest.NewServer(rig.Strict(callsInTurn("Bash", `{"command":"./worker >/dev/null"}`)))
	t.Cleanup(server.Close)
	return fmt.Sprintf(`{"description": {"summary": "chaos"},
		"manifest": {"llm": {"provider": "mock", "model": "m", "base_url": %q}}}`, server.URL)
}

func (c chaos) git(args ...string) string {
	cmd := exec.Command("git", args...)
	cmd.Dir = c.home + "/repo"
	cmd.Env = c.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		c.Fatalf("git %s: %v\n%s", args[0], err, out)
	}
	return string(out)
}

// clearUp saves the work of the runs that were killed, and removes their repositories.
func (c chaos) clearUp() {
	out, err := c.command("gc", "--older-than=1d").CombinedOutput()
	if err != nil || strings.Contains(string(out), "warning") {
		c.Errorf("gc: %v\n%s", err, out)
	}
}

func (c chaos) checkNoWorkspaceIsLeft() {
	for _, pattern := range []string{"runs/*", ".himmel/registry/snapshots/*"} {
		if left, _ := filepath.Glob(filepath.Join(c.home, pattern)); len(left) > 0 {
			c.Errorf("left behind: %q", left)
		}
	}
}

// checkBranches checks that no run's repository is left, that each branch holds its job's work, and that no work is lost.
func (c chaos) checkBranches(jobs []chaosJob, rows map[string][]*registry.Row) {
	c.checkNoWorkspaceIsLeft()
	if status := c.git("status", "--porcelain") + c.git("fsck", "--no-dangling", "--no-progress"); status != "" {
		c.Errorf("the checkout has suffered:\n%s", status)
	}

	branches := strings.Fields(c.git("branch", "--format=%(refname:short)"))
	finished := c.lines("finished")
	for _, job := range jobs {
		if job.way != onBranch || len(rows[job.id]) != 1 {
			continue
		}

		row := rows[job.id][0]
		changes := cmp.Or(row.Changes, &registry.Changes{})
		didWork := slices.Contains(finished, job.id) && job.kind != "lazy"
		exists := slices.Contains(branches, "job-"+job.id)
		switch {
		case exists != (changes.Commit != ""), exists && !didWork, !exists && row.Status == registry.Completed:
			c.Errorf("job %s is %s with commit %q, and its branch exists: %v", job.id, row.Status, changes.Commit, exists)
		case didWork && changes.Files != 1:
			c.Errorf("job %s is %s, and its change is lost", job.id, row.Status)
		}
	}
}
