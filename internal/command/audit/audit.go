// Package audit lists the places in a tree that start Claude Code unattended
// outside the chokepoint.
package audit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/claude/callsite"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/supervise"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	maxScript = 8 * text.MiB
	gitLimit  = 2 * time.Minute
	waiver    = "chokepoint:allow"
)

// Finding is a call site, or a file that could not be read.
type Finding struct {
	File           string   `json:"file"`
	Line           int      `json:"line"`
	Mode           string   `json:"mode,omitempty"`
	PermissionMode string   `json:"permission_mode,omitempty"`
	Problems       []string `json:"problems"`
}

// Message is the finding without its place.
func (f Finding) Message() string {
	if f.Mode == "" {
		return strings.Join(f.Problems, "; ")
	}
	return fmt.Sprintf("mode=%s permission-mode=%s: %s", f.Mode, cmp.Or(f.PermissionMode, "none"), strings.Join(f.Problems, "; "))
}

// Run audits files and folders, and returns the findings and how many scripts it read.
func Run(ctx context.Context, env envvar.Env, paths []string) (findings []Finding, scripts int, err error) {
	findings = []Finding{}
	for _, path := range paths {
		info, err := os.Stat(path)
		files := []string{path}
		if err == nil && info.IsDir() {
			files, err = list(ctx, env, path)
		}
		if err != nil {
			return nil, 0, fmt.Errorf("%s: %w", path, text.Cause(err))
		}
		for _, file := range files {
			if found, isScript := inspect(ctx, file, !info.IsDir()); isScript {
				findings, scripts = append(findings, found...), scripts+1
			}
		}
	}
	return findings, scripts, nil
}

// list asks git for the files that it does not ignore, so that .gitignore
// means exactly what it does there.
func list(ctx context.Context, env envvar.Env, dir string) ([]string, error) {
	git, ok := supervise.LookPath("git", env.Get(envvar.Path))
	if !ok {
		return nil, errors.New("git is needed to list a folder's files; install it, or name the files")
	}
	run := func(args ...string) ([]byte, error) {
		// fsmonitor would run a program that the audited repository names.
		spec := supervise.Spec{Path: git, Args: append([]string{"-c", "core.fsmonitor=false"}, args...), Dir: dir, Env: []string{"HOME=" + env.Home()}}
		return supervise.Output(ctx, spec, gitLimit)
	}
	listing := []string{"ls-files", "-z", "--cached", "--others", "--exclude-standard"}
	out, err := run(listing...)
	if err != nil || len(out) == 0 { // it is in no checkout, or wholly ignored there: lend it an empty repository
		empty, tempErr := os.MkdirTemp("", "chokepoint-audit-")
		if tempErr != nil {
			return nil, tempErr
		}
		defer os.RemoveAll(empty)
		if _, err = run("init", "--quiet", "--bare", empty); err == nil {
			out, err = run(append([]string{"--git-dir", empty, "--work-tree", "."}, listing...)...)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("git %w", err)
	}
	var files []string
	for name := range strings.SplitSeq(string(out), "\x00") {
		path := filepath.Join(dir, name)
		if info, err := os.Lstat(path); name == "" || err != nil || path == filepath.Clean(dir) {
			continue
		} else if info.Mode().IsRegular() {
			files = append(files, path)
		} else if info.IsDir() { // a submodule, or another checkout
			nested, err := list(ctx, env, path)
			if err != nil {
				return nil, err
			}
			files = append(files, nested...)
		}
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

// inspect audits one file. One that was named and is of no known kind is taken for shell.
func inspect(ctx context.Context, path string, named bool) (findings []Finding, isScript bool) {
	unreadable := func(line int, what string, err error) {
		findings = append(findings, Finding{File: path, Line: line, Problems: []string{what + ": " + text.Line(err.Error(), 200)}})
	}
	f, err := os.Open(path)
	if err != nil {
		unreadable(1, "cannot read", text.Cause(err))
		return findings, true
	}
	defer f.Close()
	head := make([]byte, 256)
	n, _ := io.ReadFull(f, head)
	extract := kindOf(path, string(head[:n]), named)
	if extract == nil {
		return nil, false
	}
	data, err := text.Read(ctx, io.MultiReader(bytes.NewReader(head[:n]), f), maxScript)
	if err != nil {
		unreadable(1, "cannot read", err)
		return findings, true
	}
	source := strings.ReplaceAll(string(data), "\r\n", "\n")
	if !strings.Contains(strings.ToLower(source), "claude") && !named {
		return nil, true
	}
	pieces, err := extract(source)
	if err != nil {
		unreadable(1, "cannot parse", err)
	}
	lines := strings.Split(source, "\n")
	for _, p := range pieces {
		script, err := callsite.Analyze(p.source, nil)
		if err != nil && !waived(lines, p.line) {
			unreadable(p.line, "cannot parse", err)
		}
		for _, call := range script.Calls {
			if line := p.line + call.Line - 1; call.Mode(p.terminal) != "" && !waived(lines, line) {
				findings = append(findings, describe(path, line, call, p.terminal))
			}
		}
	}
	return findings, true
}

func describe(path string, line int, call callsite.Call, terminal bool) Finding {
	f := Finding{
		File: path, Line: line, Mode: call.Mode(terminal), Problems: []string{"not through the chokepoint"},
		PermissionMode: strings.ReplaceAll(call.PermissionMode, "\x00", "$..."),
	}
	if call.Bypass {
		f.PermissionMode, f.Problems = "bypassPermissions", append(f.Problems, "bypasses permission checks")
	} else if f.PermissionMode == "" {
		f.Problems = append(f.Problems, "no permission mode")
	}
	return f
}

// waived looks for a waiver with a reason: in a comment on the command's own
// lines, or alone on the line above.
func waived(lines []string, line int) bool {
	waives := func(s string) bool {
		before, reason, found := strings.Cut(s, waiver+" ")
		return found && strings.TrimSpace(reason) != "" && strings.HasSuffix(strings.TrimSpace(before), "#")
	}
	i := min(line, len(lines)) - 1
	continues := func(i int) bool { return strings.HasSuffix(lines[i], `\`) || strings.HasSuffix(lines[i], "|") }
	for i > 0 && continues(i-1) {
		i--
	}
	if i > 0 && strings.HasPrefix(strings.TrimSpace(lines[i-1]), "#") && waives(lines[i-1]) {
		return true
	}
	for ; i < len(lines)-1 && continues(i) && !waives(lines[i]); i++ {
	}
	return waives(lines[i])
}
