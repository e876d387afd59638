package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
)

var update = flag.Bool("update", false, "write the docs that are made from the option table")

func TestReferenceHasTheOptionTable(t *testing.T) {
	const begin = "<!-- The tables from here on are made from the option table. -->\n"
	const end = "<!-- The made tables end here. -->\n"
	checkMade(t, "docs/reference.md", begin, flagTables()+"\n", end)
}

func TestReferenceOfTheGoAPIHasTheOptionTable(t *testing.T) {
	const begin = "// Each of these is a flag of claude-headless or claude-worker:\n//\n"
	const end = "// A nil Confine"
	checkMade(t, "chokepoint/request.go", begin, fieldTable()+"//\n", end)
}

// checkMade fails unless a file has the generated text between two marks. With -update it writes it there.
func checkMade(t *testing.T, path, begin, made, end string) {
	t.Helper()
	content := read(t, path)
	before, rest, _ := strings.Cut(content, begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		t.Fatalf("%s lacks %q or %q", path, begin, end)
	}
	want := before + begin + made + end + after

	if *update {
		if err := os.WriteFile("../../"+path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if content != want {
		t.Errorf("%s is behind the option table; run this test with -update", path)
	}
}

func fieldTable() string {
	var table strings.Builder
	for _, o := range job.Options {
		kind := reflect.TypeOf(o.In(&job.Request{})).Elem().String()
		fmt.Fprintf(&table, "//\t%-23s %-18s --%s\n", o.Field, kind, o.Flag)
	}
	return table.String()
}

func flagTables() string {
	var tables strings.Builder
	var subject job.Subject
	for _, o := range job.Options {
		if o.Subject != subject {
			subject = o.Subject
			fmt.Fprintf(&tables, "\n### %s\n\n| Flag | Meaning | Door |\n|---|---|---|\n", subject)
		}

		spelling := strings.ReplaceAll(strings.TrimSpace("--"+o.Flag+" "+o.Placeholder()), "|", `\|`)
		meaning := o.Help
		if o.AddsUp() {
			meaning += "; repeatable"
		}
		door := "|"
		if o.AtDoor {
			door = "yes |"
		}
		fmt.Fprintf(&tables, "| `%s` | %s | %s\n", spelling, meaning, door)
	}
	return tables.String()
}

// Every command has help with an example, and the reference names every command, flag, key and variable.
func TestReferenceIsWhole(t *testing.T) {
	names := slices.Concat(namesInHelp(t, "chokepoint"), keys(reflect.TypeFor[policy.File]()))
	for _, name := range envvar.Names(envvar.Free) {
		if !strings.HasPrefix(name, "HIMMEL_") && !strings.HasPrefix(name, "CADENCE_") { // the page on migration has their rule
			names = append(names, name)
		}
	}

	reference := read(t, "docs/reference.md")
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !regexp.MustCompile(`[^\w-]` + name + `[^\w-]`).MatchString(reference) {
			t.Errorf("docs/reference.md does not name %s", name)
		}
	}
}

// namesInHelp returns the flags and commands at and below a command.
func namesInHelp(t *testing.T, path string) (names []string) {
	help := shell(t, path+" --help; "+path+" --version")
	listed, _, hasExample := strings.Cut(help, "\nExample:\n  ")
	if !hasExample {
		t.Errorf("%s has no example", path)
	}

	for _, flag := range regexp.MustCompile(`(?m)^  (?:-\w, )?(--[\w-]+)`).FindAllStringSubmatch(listed, -1) {
		names = append(names, flag[1])
	}
	for _, command := range regexp.MustCompile(`(?m)^  ([a-z][a-z-]+)  `).FindAllStringSubmatch(listed, -1) {
		names = append(names, command[1])
		if command[1] != "claude" { // its help is the CLI's
			names = append(names, namesInHelp(t, path+" "+command[1])...)
		}
	}
	return names
}

func keys(t reflect.Type) (names []string) {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Map {
		return keys(t.Elem())
	}
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		names = append(append(names, t.Field(i).Tag.Get("toml")), keys(t.Field(i).Type)...)
	}
	return names
}

func TestEachReasonIsExplained(t *testing.T) {
	page := read(t, "docs/refusals.md")
	reasons := regexp.MustCompile(`Reason = "([\w-]+)"`).FindAllStringSubmatch(read(t, "internal/fault/fault.go"), -1)
	for _, match := range reasons {
		e := fault.Error{Reason: fault.Reason(match[1])}
		if e.Reason == fault.Green { // of a run that is complete
			continue
		}

		codes := fmt.Sprint(e.PlainExitCode())
		if e.ExitCode() != e.PlainExitCode() {
			codes += fmt.Sprint(", ", e.ExitCode())
		}
		if e.Reason == fault.Signal {
			codes = `128\+n`
		}

		if !regexp.MustCompile("(?m)^\\| [^|]*`" + match[1] + "`[^|]* \\| " + codes + ` \|`).MatchString(page) {
			t.Errorf("docs/refusals.md lacks %s with exit %s", match[1], codes)
		}
	}
	if len(reasons) == 0 {
		t.Error("found no reason")
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		page = strings.TrimPrefix(page, "../../")
		for _, link := range regexp.MustCompile(`\]\(([^:)#]*)#?([\w-]*)\)`).FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}

			heading := regexp.MustCompile(`(?im)^#+ ` + strings.ReplaceAll(link[2], "-", `\W+`) + `$`)
			if content := read(t, target); link[2] != "" && !heading.MatchString(content) {
				t.Errorf("%s links to %s#%s, which is no heading", page, target, link[2])
			}
		}
	}
}
