package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/otiai10/copy"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
)

// door installs the door, and puts it first on PATH.
func (s script) door([]string) {
	dir := s.Getenv("HOME") + "/door"
	s.run(0, []string{"chokepoint", "install", "--as-claude", dir})
	s.Setenv("PATH", dir+":"+s.Getenv("PATH"))
}

// lastrow PATH=REGEXP...
func (s script) lastRow(args []string) {
	paths, _ := filepath.Glob(s.Getenv("STATE") + "/registry/live/*.json")
	if len(paths) == 0 {
		s.Fatalf("there is no row")
	}

	written := func(path string) time.Time {
		info, err := os.Stat(path)
		s.Check(err)
		return info.ModTime()
	}
	s.checkRow(slices.MaxFunc(paths, func(a, b string) int { return written(a).Compare(written(b)) }), args)
}

// varying matches the ids and times in the CLI's output, and its capabilities, of which a stream has more.
var varying = regexp.MustCompile(
	`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(msg|toolu|req)_\w+|"capabilities":\[[^\]]*|` +
		`(_ms|Ms|At|_at|timestamp|socket_path)":("[^"]*"|[\d.]+)`)

// alike STDIN CODE ARGS...
func (s script) alike(args []string) {
	output := func(program string) string {
		s.run(s.number(args[1]), withStdin(args[0], append([]string{program}, args[2:]...)))
		_ = os.Remove(s.MkAbs("out.txt")) // so that each may write it afresh
		return varying.ReplaceAllString(s.ReadFile("stdout")+"\nstderr: "+s.ReadFile("stderr"), "*")
	}

	if bare, ours := output(s.Getenv("REAL_CLAUDE")), output("claude"); bare != ours {
		s.Fatalf("the outputs differ:\n%s", diff.Diff("bare", []byte(bare), "door", []byte(ours)))
	}
}

// sdk lets a script in the folder import the Agent SDK, which is installed beside the other npm packages.
func (s script) sdk([]string) {
	s.need([]string{"node"})
	modules := filepath.Dir(filepath.Dir(s.findOrSkip("llmock")))
	if _, err := os.Stat(modules + "/@anthropic-ai/claude-agent-sdk"); err != nil {
		rig.Lack(s.Value(testKey{}).(rig.Skipper), "this test needs @anthropic-ai/claude-agent-sdk in "+modules)
	}

	s.Check(os.Symlink(modules, s.Getenv("WORK")+"/node_modules"))
	s.Check(copy.Copy(s.Getenv("ROOT")+"/testdata/sdk/session.mjs", s.Getenv("WORK")+"/session.mjs"))
}
