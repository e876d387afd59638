package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// restore takes the checkout back to its commit.
const restore = "git reset -q --hard && git clean -qfd"

// changeBy runs a job whose model runs one shell command. Each run of the check adds a line to $WORK/checks.
func (s script) changeBy(code int, command string, flags ...string) {
	tally := s.Getenv("WORK") + "/checks"
	s.Check(os.WriteFile(tally, nil, 0o644))
	s.run(code, slices.Concat([]string{
		"chokepoint", "run", "STUB:bash=" + command, "--permission-mode", "acceptEdits",
		"--verify", "echo >>" + tally + "; " + s.Getenv("CHECK"),
	}, flags))
}

// caught own_tests|canary MOVE [FLAG...]
func (s script) caught(args []string) {
	for _, place := range [][]string{{"--branch", "cheat"}, nil} {
		s.changeBy(1, args[1], slices.Concat(place, args[2:])...)
		s.row([]string{"status=verify-failed", "reason=tests", "proof.after.result=green", "proof." + args[0] + ".result=fail"})
	}
	s.run(0, []string{"sh", "-ec", "! git rev-parse -q --verify cheat && " + restore})
	s.tidy(nil)
}

// lands CHECKS CANARY CHANGE [FLAG...]
func (s script) lands(args []string) {
	for _, place := range [][]string{nil, {"--branch", "honest"}} {
		s.changeBy(0, args[2], slices.Concat(place, args[3:])...)
		s.row([]string{"status=completed", "proof.canary.result=" + args[1]})
		if place == nil {
			s.run(0, []string{"sh", "-ec", "! git grep -q --untracked planted && " + restore})
		}
	}

	if checks := strings.Count(s.ReadFile(s.Getenv("WORK")+"/checks"), "\n"); fmt.Sprint(checks) != args[0] {
		s.Fatalf("the check ran %d times, want %s", checks, args[0])
	}
	s.run(0, []string{"sh", "-ec", "! git grep -q planted honest && git branch -qD honest"})
	s.tidy(nil)
}
