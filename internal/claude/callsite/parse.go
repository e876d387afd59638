package callsite

import (
	"errors"
	"io"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxFrames bounds the parser's stack, which takes 3 to 12 frames for each level of nesting.
	maxFrames = 3000
	// maxTreeDepth bounds a chain such as a && b && c, which is parsed in a loop and walked by recursion.
	maxTreeDepth = 20_000
)

// ErrTooDeep is for a script that is beyond what can be checked.
var ErrTooDeep = errors.New(
	"it is nested too deeply to check (the limits are 200 levels, and 5,000 commands in a chain)")

// parseShell reads bash, or failing that zsh.
func parseShell(source string) (*syntax.File, error) {
	file, err := parseAs(syntax.LangBash, source)
	if err == nil || errors.Is(err, ErrTooDeep) {
		return file, err
	}

	file, zshErr := parseAs(syntax.LangZsh, source)
	if zshErr != nil {
		return nil, err
	}
	return file, nil
}

func parseAs(dialect syntax.LangVariant, source string) (*syntax.File, error) {
	input := &depthGuard{from: strings.NewReader(source)}
	file, err := syntax.NewParser(syntax.Variant(dialect)).Parse(input, "")
	if input.tripped {
		return nil, ErrTooDeep
	}
	if err != nil {
		return nil, err
	}

	couldBeTooDeep := len(source) > maxTreeDepth/2 // a short script is spared the extra walk
	if couldBeTooDeep && isTooDeep(file) {
		return nil, ErrTooDeep
	}
	return file, nil
}

// depthGuard ends the input once the parser has recursed too far. The parser has no limit of its own,
// and nesting cannot be counted beforehand: only the parser can tell a bracket from quoted text.
type depthGuard struct {
	from    io.Reader
	tripped bool
}

func (g *depthGuard) Read(p []byte) (int, error) {
	var frame [1]uintptr
	if runtime.Callers(maxFrames, frame[:]) > 0 {
		g.tripped = true
		return 0, ErrTooDeep
	}
	return g.from.Read(p)
}

func isTooDeep(file *syntax.File) (tooDeep bool) {
	depth := 0
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil { // the end of a node that was entered
			depth--
			return true
		}
		if depth >= maxTreeDepth {
			tooDeep = true
			return false
		}
		depth++
		return true
	})
	return tooDeep
}
