package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/testonly/rig"
)

const module = "github.com/chokepoint-cli/chokepoint"

func TestImportsRunDownTheTable(t *testing.T) {
	t.Parallel()
	rows := folderRows(t)

	list := exec.Command(rig.Need(t, "go"), "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"/...")
	out, err := list.Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list found no packages: %v", err)
	}

	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		importer := paths[0]
		row, isListed := rowOf(rows, importer)
		if !isListed {
			t.Errorf("%s is in no row of the table in docs/architecture.md", importer)
		}

		for _, imported := range paths[1:] {
			if importedRow, isOurs := rowOf(rows, imported); isOurs && importedRow < row {
				t.Errorf("%s imports %s, which is above it in the table", importer, imported)
			}
		}
	}
}

// folderRows maps each folder in the table of docs/architecture.md to its row, counted from the top.
func folderRows(t *testing.T) map[string]int {
	_, rest, _ := strings.Cut(read(t, "docs/architecture.md"), "| Folder | Job |\n")
	table, _, _ := strings.Cut(rest, "\n\n")

	rows := map[string]int{}
	for row, line := range strings.Split(table, "\n") {
		firstCell, _, _ := strings.Cut(line, " | ")
		for _, match := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(firstCell, -1) {
			rows[module+"/"+match[1]] = row
		}
	}
	return rows
}

func rowOf(rows map[string]int, importPath string) (row int, found bool) {
	for folder, row := range rows {
		if strings.HasPrefix(importPath+"/", folder+"/") {
			return row, true
		}
	}
	return 0, false
}
