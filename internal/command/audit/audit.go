// Package audit lists the places in a tree that start Claude Code unattended
// outside the chokepoint.
package audit

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/claude/callsite"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	maxScript = 8 * text.MiB
	gitLimit  = 2 * time.Minute
	waiver    = "chokepoint:allow"
	// headSize is how much of a file is read to tell its kind.
	headSize = 256
	// maxCause is the length to which an error is cut for a finding.
	maxCause = 200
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
	problems := strings.Join(f.Problems, "; ")
	if f.Mode == "" {
		return problems
	}
	return fmt.Sprintf("mode=%s permission-mode=%s: %s", f.Mode, cmp.Or(f.PermissionMode, "none"), problems)
}

// Run audits files and folders, and returns the findings and how many scripts it read.
func Run(ctx context.Context, env envvar.Env, paths []string) (findings []Finding, scripts int, err error) {
	findings = []Finding{} // not nil, which JSON would print as null
	for _, path := range paths {
		files, named, err := filesAt(ctx, env, path)
		if err != nil {
			return nil, 0, fmt.Errorf("%s: %w", path, text.Cause(err))
		}

		for _, file := range files {
			found, isScript := inspect(ctx, env, file, named)
			if isScript {
				findings = append(findings, found...)
				scripts++
			}
		}
	}
	return findings, scripts, nil
}

// inspect audits one file. named is true if the user named it, and not just its folder.
func inspect(ctx context.Context, env envvar.Env, path string, named bool) (findings []Finding, isScript bool) {
	source, extract, err := readScript(ctx, path, named)
	if err != nil {
		return []Finding{unchecked(path, 1, "cannot read", err)}, true
	}
	if extract == nil {
		return nil, false
	}
	if !named && !mentionsClaude(source) {
		return nil, true
	}
	return findCalls(env, path, source, extract), true
}

// readScript returns a file's text and the extractor for its kind. For a file of
// no known kind that is nil, and only the head is read.
func readScript(ctx context.Context, path string, named bool) (source string, extract extractor, err error) {
	f, err := os.Open(path)
	if err != nil {
		return "", nil, text.Cause(err)
	}
	defer f.Close()

	head := make([]byte, headSize)
	n, _ := io.ReadFull(f, head) // a shorter file is no fault
	head = head[:n]
	extract = kindOf(path, string(head), named)
	if extract == nil {
		return "", nil, nil
	}

	data, err := text.Read(ctx, io.MultiReader(bytes.NewReader(head), f), maxScript)
	if err != nil {
		return "", nil, err
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n"), extract, nil
}

func mentionsClaude(source string) bool { return strings.Contains(strings.ToLower(source), "claude") }

// findCalls returns the unattended calls in a file's text that are not waived, and the places that do not parse.
func findCalls(env envvar.Env, path, source string, extract extractor) []Finding {
	pieces, err := extract(source)
	if err != nil {
		return []Finding{unchecked(path, 1, "cannot parse", err)}
	}

	var findings []Finding
	lines := strings.Split(source, "\n")
	for _, p := range pieces {
		script, err := callsite.Analyze(p.source, envvar.Env{envvar.Home.Name(): env.Home()})
		if err != nil && !waived(lines, p.line) {
			findings = append(findings, unchecked(path, p.line, "cannot parse", err))
		}

		for _, call := range script.Calls {
			line := p.line + call.Line - 1
			usesDoor := call.UsesDoor(env, "") // cron's PATH is not ours
			if call.Mode(p.terminal) != "" && !usesDoor && !waived(lines, line) {
				findings = append(findings, describe(path, line, call, p.terminal))
			}
		}
	}
	return findings
}

// unchecked is the finding for a place that could not be audited.
func unchecked(path string, line int, what string, err error) Finding {
	return Finding{
		File:     path,
		Line:     line,
		Problems: []string{what + ": " + text.Line(err.Error(), maxCause)},
	}
}

func describe(path string, line int, call callsite.Call, terminal bool) Finding {
	f := Finding{
		File: path,
		Line: line,
		Mode: call.Mode(terminal),
		// A NUL stands for what only running the script would tell.
		PermissionMode: strings.ReplaceAll(call.PermissionMode, "\x00", "$..."),
		Problems:       []string{"not through the chokepoint"},
	}

	switch {
	case call.Bypass:
		f.PermissionMode = "bypassPermissions"
		f.Problems = append(f.Problems, "bypasses permission checks")
	case f.PermissionMode == "":
		f.Problems = append(f.Problems, "no permission mode")
	}
	return f
}
