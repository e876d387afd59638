package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
)

// The values of output_mode.
const (
	modeFiles   = "files_with_matches"
	modeContent = "content"
	modeCount   = "count"
)

// maxContext bounds the lines that are shown around a match.
const maxContext = 100

type grepArgs struct {
	Pattern    string `json:"pattern"`
	Path       string `json:"path"`
	Glob       string `json:"glob"`
	Mode       string `json:"output_mode"`
	IgnoreCase bool   `json:"-i"`
	// Numbers is ignored, since line numbers are always shown. Models that know Claude Code send it.
	Numbers bool `json:"-n"`
	Before  int  `json:"-B"`
	After   int  `json:"-A"`
	Around  int  `json:"-C"`
	Limit   int  `json:"head_limit"`
}

func (w *Toolbox) grep() Tool {
	modes := []string{modeFiles, modeContent, modeCount}
	parameters := []Parameter{
		{Name: "pattern", Required: true, Type: String, Description: "A regular expression (RE2), for one line"},
		{Name: "path", Type: String, Description: "A file or folder (default the working folder)"},
		{Name: "glob", Type: String, Description: "Only these files, such as *.{ts,tsx}"},
		{Name: "output_mode", Type: String, Enum: modes, Description: "The default is " + modeFiles},
		{Name: "-i", Type: Boolean, Description: "Ignore case"},
		{Name: "-B", Type: Integer, Description: "Lines before each match"},
		{Name: "-A", Type: Integer, Description: "Lines after each match"},
		{Name: "-C", Type: Integer, Description: "Lines around each match"},
		{Name: "head_limit", Type: Integer, Description: "The most lines of output"},
	}
	const description = "Search text files. It follows no links, and skips .git and node_modules."

	return New(guard.Grep, description, parameters, func(args grepArgs) (Action, error) {
		args.Mode = cmp.Or(args.Mode, modeFiles)
		if !slices.Contains(modes, args.Mode) {
			return Action{}, fmt.Errorf("output_mode must be one of %v", modes)
		}
		s, err := newSearch(w, args)
		return Action{Access: w.at(args.Path), Run: s.run}, err
	})
}

// search is one call of Grep.
type search struct {
	grepArgs
	toolbox *Toolbox
	regexp  *regexp.Regexp

	out *Output
	// printed counts the lines of output, and full is set when the output has no more room.
	printed int
	full    bool
}

func newSearch(w *Toolbox, args grepArgs) (*search, error) {
	if args.IgnoreCase {
		args.Pattern = "(?i)" + args.Pattern
	}
	if !strings.Contains(args.Glob, "/") {
		args.Glob = "**/" + cmp.Or(args.Glob, "*")
	}
	if !doublestar.ValidatePattern(args.Glob) {
		return nil, errors.New("glob is not a valid one")
	}
	args.Before = min(max(args.Before, args.Around, 0), maxContext)
	args.After = min(max(args.After, args.Around, 0), maxContext)

	compiled, err := regexp.Compile(args.Pattern)
	return &search{grepArgs: args, toolbox: w, regexp: compiled}, err
}

func (s *search) run(ctx context.Context, root string, out *Output) error {
	s.out = out
	err := s.toolbox.walk(ctx, guard.Grep, root, s.Glob, func(path string) bool {
		if s.Mode == modeContent {
			s.showMatches(ctx, path)
		} else {
			s.countMatches(ctx, path)
		}
		return !s.full
	})

	switch {
	case s.full:
		out.Printf(moreFound)
	case err == nil && s.printed == 0:
		out.Printf(nothingFound)
	}
	return err
}

func (s *search) print(prefix, line string) {
	atLimit := s.Limit > 0 && s.printed >= s.Limit
	s.full = s.full || atLimit || !s.out.addLine(prefix, line)
	s.printed++
}

// countMatches prints the name of a file that matches, with the count in count mode. Like showMatches, it skips a file
// that is binary or unreadable.
func (s *search) countMatches(ctx context.Context, path string) {
	count := 0
	_ = eachLine(ctx, path, func(_ int, line []byte) bool {
		if s.regexp.Match(line) {
			count++
		}
		return count == 0 || s.Mode == modeCount
	})

	switch {
	case count == 0:
	case s.Mode == modeCount:
		s.print("", fmt.Sprintf("%s:%d", s.toolbox.shown(path), count))
	default:
		s.print("", s.toolbox.shown(path))
	}
}

func (s *search) showMatches(ctx context.Context, path string) {
	name := s.toolbox.shown(path)
	var before []string
	showUntil := 0

	_ = eachLine(ctx, path, func(number int, line []byte) bool {
		switch {
		case s.regexp.Match(line):
			for i, earlier := range before {
				s.print(fmt.Sprintf("%s-%d-", name, number-len(before)+i), earlier)
			}
			s.print(fmt.Sprintf("%s:%d:", name, number), string(line))
			before = nil
			showUntil = number + s.After
		case number <= showUntil:
			s.print(fmt.Sprintf("%s-%d-", name, number), string(line))
		case s.Before > 0:
			before = append(before[max(0, len(before)+1-s.Before):], string(line))
		}
		return !s.full
	})
}
