package main

import (
	"fmt"
	"os/exec"
	"strings"
)

// missed is the verdict that makes the benchmark exit 1.
const missed = "MISSED"

func printHeader() {
	fmt.Println("| Measure | Figure | Target | |")
	fmt.Println("|---|---|---|---|")
}

// row prints a figure that must be at most limit; a limit of 0 is none.
func row(what string, figure float64, unit string, limit float64, detail string) {
	var target, verdict string
	if limit > 0 {
		target = fmt.Sprintf("%.4g%s", limit, unit)
		verdict = "met"
		if figure > limit {
			verdict = missed
		}
	}

	shown := strings.TrimSpace(fmt.Sprintf("%.3g%s %s", figure, unit, detail))
	fmt.Printf("| %s | %s | %s | %s |\n", what, shown, target, verdict)
}

// ratio prints the row for two times in milliseconds.
func ratio(what string, ours, theirs, limit float64) {
	row(what, ours/theirs, "", limit, fmt.Sprintf("(%.3g ÷ %.3g ms)", ours, theirs))
}

// failure prints a miss that has no figure.
func failure(what string) {
	fmt.Printf("| %s | | | %s |\n", what, missed)
}

// available reports whether a program is there, and says so in the table if not.
func available(path, name string) bool {
	if _, err := exec.LookPath(path); err != nil {
		fmt.Printf("| Not measured, for want of %s | | | |\n", name)
		return false
	}
	return true
}
