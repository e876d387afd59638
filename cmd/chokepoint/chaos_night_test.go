package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// Each session adds an item. Every third also adds a file that the check rejects, and every fourth one that the
// reviewer does. The bulk makes a checkout slow enough for a kill to meet it.
const nightWorker = `echo >>$SHARED/sessions
n=$(wc -l <$SHARED/sessions)
mkdir -p items bulk/$n
echo $n >items/$n
for i in $(seq 60); do echo $n $i >bulk/$n/$i; done
[ $((n % 3)) != 0 ] || echo $n >red
[ $((n % 4)) != 0 ] || echo $n >rejected
`

// nightCLI is the stub, as a reviewer who does not approve a tree with the file "rejected".
const nightCLI = `#!/bin/sh
if [ -f rejected ]; then export CLAUDE_STUB_SCRIPT='STUB:finish=failed no STUB:exit=1'; fi
exec claude-stub "$@"
`

// TestChaosAtNight kills rounds, reviews, rechecks and merges at random moments. No unproven commit may land, no
// proven one may be lost, and the user's checkout is never left half changed.
func TestChaosAtNight(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the guarantees under SIGKILL are Linux's")
	}
	nights := 8
	if *chaosLong {
		nights = 60
	}

	var wg sync.WaitGroup
	for user := range 2 {
		n := newNight(t, rand.New(rand.NewPCG(*chaosSeed, uint64(user))))
		wg.Go(func() {
			for number := range nights {
				n.spend(fmt.Sprint("bot/", number))
			}
		})
		defer n.finish()
	}
	wg.Wait()
}

// night is a scratch user whose commands are killed.
type night struct {
	chaos
	random *rand.Rand
	// took is how long each kind of command has taken unharmed, so that a kill can meet any part of it.
	took  map[string]time.Duration
	kills int
	// landed are the commits that a branch has had.
	landed []string
}

func newNight(t *testing.T, random *rand.Rand) *night {
	n := &night{chaos: newChaos(t), random: random, took: map[string]time.Duration{}}
	for name, content := range map[string]string{"worker": nightCLI, "session": nightWorker} {
		if err := os.WriteFile(filepath.Join(n.shared, name), []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(n.home+"/repo/README", []byte("the user's edit"), 0o600); err != nil {
		t.Fatal(err)
	}
	return n
}

// spend runs rounds on a branch, has a failed run judged again there, and merges it.
func (n *night) spend(branch string) {
	job := []string{
		"run", "STUB:bash=sh $SHARED/session", "--cwd=../repo", "--branch=" + branch, "--permission-mode=acceptEdits", "--name=job",
	}
	const check = "test ! -f red"
	n.harm("rounds", append(job, "--verify="+check, "--review=STUB:finish", "--rounds=3", "--done-when=false")...)

	_ = n.command(append(job, "--verify=false", "--verify-once")...).Run() // which fails, and keeps its change
	n.harm("check", "check", "job", "--verify="+check+" && test ! -f rejected")

	n.harm("merge", "merge", branch, "--repo=../repo")
	if n.git("branch", "--list", branch) == "" {
		return
	}
	if out, err := n.command("merge", branch, "--repo=../repo").CombinedOutput(); err != nil {
		n.Errorf("a merge that was killed cannot be repeated: %v\n%s", err, out)
	}
}

// harm runs a command, and signals it at a random moment unless it is the first of its kind. It then checks the repository.
func (n *night) harm(kind string, args ...string) {
	cmd := n.command(args...)
	began := time.Now()
	if err := cmd.Start(); err != nil {
		n.Error(err)
		return
	}

	if took := n.took[kind]; took > 0 {
		signal := []syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM}[n.random.IntN(3)]
		delay := time.Duration(n.random.Int64N(int64(took * 5 / 4))) // so that some run to their end
		timer := time.AfterFunc(delay, func() { _ = cmd.Process.Signal(signal) })
		defer timer.Stop()
	}
	_ = cmd.Wait() // most fail, even unharmed
	if cmd.ProcessState.ExitCode() == 0 || kind == "rounds" && n.took[kind] == 0 {
		n.took[kind] = time.Since(began)
	}
	if code := cmd.ProcessState.ExitCode(); code < 0 || code > 128 {
		n.kills++
	}

	n.awaitQuiet()
	n.checkRepository(kind)
}

func (n *night) checkRepository(after string) {
	if status := n.git("status", "--porcelain"); status != " M README\n" {
		n.Errorf("after %s, the checkout is half changed:\n%s", after, status)
	}
	for _, pattern := range []string{"*.lock", "refs/heads/*.lock", "refs/heads/*/*.lock"} {
		if locks, _ := filepath.Glob(n.home + "/repo/.git/" + pattern); len(locks) > 0 {
			n.Errorf("after %s, git's locks are left: %q", after, locks)
		}
	}
	if unproven := n.git("log", "--all", "--oneline", "--full-history", "--", "red", "rejected"); unproven != "" {
		n.Errorf("after %s, unproven work has landed:\n%s", after, unproven)
	}

	commits := strings.Fields(n.git("rev-list", "--branches"))
	for _, commit := range n.landed {
		if !slices.Contains(commits, commit) {
			n.Errorf("after %s, commit %s is lost", after, commit)
		}
	}
	n.landed = commits
}

// finish checks that nothing is left over, and that the rows tell of just the commits that have landed.
func (n *night) finish() {
	n.clearUp()
	n.checkNoWorkspaceIsLeft()
	n.checkStateFolder()
	if problems := n.git("fsck", "--no-dangling", "--no-progress"); problems != "" {
		n.Errorf("the repository has suffered:\n%s", problems)
	}

	var recorded []string
	rows, _ := registry.Registry(n.home + "/.himmel/registry").MayWait() // without rows, the comparison fails
	for _, row := range rows {
		if len(row.Rounds) == 0 && row.Changes.HasLanded() {
			recorded = append(recorded, row.Changes.Commit)
		}
		for _, round := range row.Rounds {
			if round.Changes.HasLanded() {
				recorded = append(recorded, round.Changes.Commit)
			}
		}
	}

	merged := strings.Fields(n.git("rev-list", "--grep=Chokepoint-Run", "HEAD"))
	slices.Sort(recorded)
	slices.Sort(merged)
	if len(merged) == 0 || !slices.Equal(recorded, merged) {
		n.Errorf("the rows have the commits\n%q\nand the checkout has\n%q", recorded, merged)
	}
	n.Logf("%d commands were killed, and %d commits landed", n.kills, len(merged))
}
