package audit

import (
	"strings"
)

// waived looks for a waiver with a reason: in a comment on the command's own
// lines, or alone on the line above.
func waived(lines []string, line int) bool {
	first := min(line, len(lines)) - 1
	for first > 0 && isContinued(lines[first-1]) {
		first--
	}

	if first > 0 {
		above := strings.TrimSpace(lines[first-1])
		if strings.HasPrefix(above, "#") && hasWaiver(above) {
			return true
		}
	}

	for _, own := range lines[first:] {
		if hasWaiver(own) {
			return true
		}
		if !isContinued(own) {
			break
		}
	}
	return false
}

// hasWaiver reports whether a line has the comment "# chokepoint:allow REASON".
func hasWaiver(line string) bool {
	before, reason, found := strings.Cut(line, waiver+" ")
	return found && strings.TrimSpace(reason) != "" && strings.HasSuffix(strings.TrimSpace(before), "#")
}

// isContinued reports whether a command goes on in the next line.
func isContinued(line string) bool {
	return strings.HasSuffix(line, `\`) || strings.HasSuffix(line, "|")
}
