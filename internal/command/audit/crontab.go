package audit

import (
	"slices"
	"strings"
)

func crontab(source string) ([]piece, error) {
	var pieces []piece
	for i, line := range strings.Split(source, "\n") {
		if job, isJob := afterSchedule(line); isJob {
			pieces = append(pieces, piece{source: cronCommand(job), line: i + 1})
		}
	}
	return pieces, nil
}

// afterSchedule returns what follows the five time fields of a crontab line, or its @daily or the like.
func afterSchedule(line string) (job string, isJob bool) {
	fields := strings.Fields(line)
	if len(fields) == 0 {
		return "", false
	}

	var scheduleFields int
	switch {
	case strings.HasPrefix(fields[0], "@"):
		scheduleFields = 1
	case strings.Trim(fields[0], "0123456789*/,-~") == "":
		scheduleFields = 5
	default: // a comment or a variable
		return "", false
	}

	if len(fields) <= scheduleFields {
		return "", false
	}
	return strings.Join(fields[scheduleFields:], " "), true
}

// cronCommand returns the part of a job that cron gives to the shell.
func cronCommand(job string) string {
	// An unescaped % ends the command, and the rest is its stdin.
	const escapedPercent = "\x01"
	job = strings.ReplaceAll(job, `\%`, escapedPercent)
	command, _, _ := strings.Cut(job, "%")
	command = strings.ReplaceAll(command, escapedPercent, "%")

	// A system crontab has a user before the command, and nothing in the line says which kind this is.
	first, rest, _ := strings.Cut(command, " ")
	if couldBeUser(first, rest) {
		return rest
	}
	return command
}

// couldBeUser reports whether a crontab command that begins with first is more
// likely to begin with rest.
func couldBeUser(first, rest string) bool {
	programs := []string{
		"cd", "echo", "printf", "cat", "test", "[", "if", "for", "while", "{", ".", "source", "export",
		"which", "grep", "pgrep", "pkill", "timeout", "flock", "nice", "env", "sudo", "chokepoint",
	}
	firstIsCode := strings.ContainsAny(first, `/"'($=`)
	firstIsProgram := strings.HasPrefix(first, "claude") || slices.Contains(programs, first)
	restIsCommand := rest != "" && !strings.ContainsAny(rest[:1], `-&|;<>"'`)
	return restIsCommand && !firstIsCode && !firstIsProgram
}
