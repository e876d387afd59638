package audit

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude/callsite"
)

// piece is shell code inside a file.
type piece struct {
	source string
	// line is where it begins in the file, counted from 1.
	line int
	// terminal is true if a person might run it at a terminal.
	terminal bool
}

// extractor finds the shell code in one kind of file.
type extractor func(source string) ([]piece, error)

// kindOf picks the extractor for a file by its path and first bytes, or nil.
// A file that the user named gets the benefit of the doubt.
func kindOf(path, head string, named bool) extractor {
	abs, _ := filepath.Abs(path)
	name := filepath.Base(abs)
	ext := strings.ToLower(filepath.Ext(abs))
	dir := filepath.Base(filepath.Dir(abs))

	firstLine, _, _ := strings.Cut(strings.TrimPrefix(head, "\ufeff"), "\n")
	hasShebang := strings.HasPrefix(firstLine, "#!")
	isDropIn := ext == ".conf" && strings.HasSuffix(dir, ".service.d")
	isYAML := ext == ".yml" || ext == ".yaml"
	isOfGitHub := strings.Contains(abs, "/.github/") || strings.TrimSuffix(name, ext) == "action"

	switch {
	case hasShebang && slices.ContainsFunc(strings.Fields(firstLine), namesShell):
		return wholeScript
	case ext != "" && namesShell(ext[1:]):
		return wholeScript
	case hasShebang: // of another language
		return nil
	case name == "crontab", ext == ".cron", ext == ".crontab", dir == "cron.d", dir == "crontabs":
		return crontab
	case ext == ".service", isDropIn:
		return unit
	case isYAML && (named || isOfGitHub):
		return workflow
	case named && (ext == "" || ext == ".txt"):
		return crontabOrScript
	}
	return nil
}

// namesShell judges a word of a #! line, or a file's extension.
func namesShell(word string) bool {
	program := strings.TrimPrefix(filepath.Base(word), "#!")
	return callsite.IsShell(program) || program == "bats"
}

func wholeScript(source string) ([]piece, error) {
	return []piece{{source: source, line: 1, terminal: true}}, nil
}

// crontabOrScript is for a file that may be the saved output of crontab -l.
func crontabOrScript(source string) ([]piece, error) {
	jobs, _ := crontab(source)
	if len(jobs) > 0 {
		return jobs, nil
	}
	return wholeScript(source)
}

// unit reads the Exec settings of a systemd service.
func unit(source string) ([]piece, error) {
	const execPrefixes = " @-:+!|" // see systemd.service(5)

	var pieces []piece
	lines := strings.Split(source, "\n")
	for i := 0; i < len(lines); i++ {
		firstLine := i + 1
		key, command, _ := strings.Cut(strings.TrimSpace(lines[i]), "=")
		for strings.HasSuffix(command, `\`) && i+1 < len(lines) {
			i++
			command = strings.TrimSuffix(command, `\`) + " " + strings.TrimSpace(lines[i])
		}

		if strings.HasPrefix(key, "Exec") && strings.Contains(command, "claude") {
			pieces = append(pieces, piece{source: strings.TrimLeft(command, execPrefixes), line: firstLine})
		}
	}
	return pieces, nil
}
