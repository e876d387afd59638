package argv_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/claude/argv"
)

func TestParse(t *testing.T) {
	words := strings.Fields
	tests := map[string]argv.CommandLine{
		"-cp hello":                         {Print: true, Words: words("hello")},
		"-rp":                               {},
		"--model -p":                        {},
		"--resume id":                       {},
		"--resume -p":                       {Print: true},
		"-- -p":                             {Words: words("-p")},
		"--add-dir a b --bg c":              {Background: true, AddDirs: words("a b"), Words: words("c")},
		"--add-dir=a b":                     {AddDirs: words("a"), Words: words("b")},
		"--plugin-dir d":                    {Files: words("d")},
		"mcp list":                          {NoSession: true, Words: words("mcp list")},
		"-p mcp":                            {Print: true, Words: words("mcp")},
		"--dangerously-skip-permissions":    {Bypass: true},
		`--settings ["bypassPermissions"]`:  {Bypass: true, Settings: words(`["bypassPermissions"]`)},
		"--setting-sources= --effort=xhigh": {ChoosesSources: true, Effort: "xhigh"},

		"--permission-mode=bypassPermissions --permission-mode plan": {Bypass: true, PermissionMode: "plan"},
	}
	for line, want := range tests {
		got := argv.Parse(words(line))
		got.Rest = nil // FuzzCommandLine checks it
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\ngot  %+v\nwant %+v", line, got, want)
		}
	}
}

// Rest is passed to the CLI, so it must ask for just what was checked, less the settings.
func FuzzCommandLine(f *testing.F) {
	f.Add("-p --add-dir a b --settings={} --debug x - -- -c")
	f.Add("--settings a --permission-mode plan --model --settings -- --settings b")
	f.Add(`--settings "bypassPermissions" --debug --settings=b word --settings`)

	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, " ")
		got := argv.Parse(args)
		if !isMadeOf(args, got.Rest, got.Settings) {
			t.Fatalf("%q is not %q and the settings %q", args, got.Rest, got.Settings)
		}

		again := argv.Parse(got.Rest)
		if len(again.Settings) > 0 {
			t.Fatalf("%q still has the settings %q", got.Rest, again.Settings)
		}
		if again.PermissionMode != got.PermissionMode || again.Print != got.Print {
			t.Fatalf("%q gave %+v, and its rest %+v", args, got, again)
		}

		bypassBySettings := strings.Contains(strings.Join(got.Settings, " "), `"bypassPermissions"`)
		if want := again.Bypass || bypassBySettings; got.Bypass != want {
			t.Fatalf("%q: bypass is %v, want %v", args, got.Bypass, want)
		}

		if !argv.Parse(slices.Insert(args, 0, "--dangerously-skip-permissions")).Bypass {
			t.Fatalf("%q hides a bypass flag before it", line)
		}
	})
}

// isMadeOf reports whether args are rest, in order, with a --settings option put in for each of settings.
func isMadeOf(args, rest, settings []string) bool {
	if len(args) == 0 {
		return len(rest) == 0 && len(settings) == 0
	}

	if len(settings) > 0 {
		n := settingsSpan(args, settings[0])
		if n > 0 && isMadeOf(args[n:], rest, settings[1:]) {
			return true
		}
	}
	return len(rest) > 0 && rest[0] == args[0] && isMadeOf(args[1:], rest[1:], settings)
}

// settingsSpan is how many of the first args spell --settings with that value, or 0.
func settingsSpan(args []string, value string) int {
	switch {
	case args[0] == "--settings="+value:
		return 1
	case args[0] != "--settings":
		return 0
	case len(args) == 1 && value == "":
		return 1
	case len(args) > 1 && args[1] == value:
		return 2
	}
	return 0
}

func TestWithSettingsKeepsTheMeaning(t *testing.T) {
	for _, line := range []string{
		"-p --add-dir a --settings x /private",
		"-p --resume --settings=x prompt",
		"-p --model --settings prompt",
		"-p -- --settings x",
	} {
		args := strings.Fields(line)
		before := argv.Parse(args)
		after := argv.Parse(argv.WithSettings(args, "ours"))

		if !slices.Equal(after.AddDirs, before.AddDirs) || !slices.Equal(after.Words, before.Words) {
			t.Errorf("%s: the folders became %q and the prompt %q", line, after.AddDirs, after.Words)
		}
		if got := slices.Compact(after.Settings); !slices.Equal(got, []string{"ours"}) {
			t.Errorf("%s: the settings are %q", line, got)
		}
	}
}
