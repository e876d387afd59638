package job

import (
	"cmp"
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

// A misspelt Field, or a Kind that does not fit it, would panic in front of a user.
func TestEachOptionFitsItsField(t *testing.T) {
	samples := map[Kind]string{
		Switch: "true", Toggle: "true", Count: "7", Dollars: "2.5", Deadline: "1m", Delay: "1m", Variables: "A=b",
	}
	for i := range Options {
		o := &Options[i]
		t.Run(o.Flag, func(t *testing.T) {
			if Lookup(o.Flag) != o || o.Help == "" || (o.Placeholder() == "") != (o.Kind == Switch || o.Kind == Toggle) {
				t.Fatal("it needs a flag of its own, a Help, and a Value unless it is a switch or a number")
			}

			var fromFlag Request
			if err := o.Set(&fromFlag, cmp.Or(samples[o.Kind], "x"), nil); err != nil || !o.Given(&fromFlag) {
				t.Fatalf("the flag set nothing: %v", err)
			}

			var fromTask Request
			setting := o.NewSetting()
			if problems := config.Bind(taskValue(o.Kind), o.TaskKey(), setting.Value); len(problems) > 0 {
				t.Fatal(problems)
			}
			setting.Apply(&fromTask)
			if !reflect.DeepEqual(fromTask, fromFlag) {
				t.Errorf("the task gave %+v and the flag %+v", fromTask, fromFlag)
			}
		})
	}
}

func taskValue(kind Kind) any {
	values := map[Kind]any{
		Switch: true, Toggle: true, Count: 7, Dollars: 2.5, Deadline: 60, Delay: "1m",
		ToolSet: []any{"x"}, Variables: config.Tree{"A": "b"},
	}
	return cmp.Or[any](values[kind], "x")
}

func TestEachFieldIsAnOption(t *testing.T) {
	notOptions := []string{
		"Shape", "Task", "Resume", "Prompt", "PromptFrom", "PromptSources", "Brief", "Defaults", "OnlyRehearses",
		"RecheckOf", "RerunOf", "MergeBranch", "MergeTip", "MCPServers",
	}
	for field := range reflect.TypeFor[Request]().Fields() {
		isOption := slices.ContainsFunc(Options, func(o Option) bool { return o.Field == field.Name })
		if !isOption && !slices.Contains(notOptions, field.Name) {
			t.Errorf("Options has no entry for %s", field.Name)
		}
	}
}

// addOption declares an option for a test, on a field that the table otherwise leaves alone.
func addOption(t *testing.T, o Option) {
	table := Options
	Options = append(slices.Clone(table), o)
	t.Cleanup(func() { Options = table })
}

func TestALaterOptionChangesOnlyTheIdentityOfTasksThatGiveIt(t *testing.T) {
	plain := Request{Prompt: "p"}
	before := string(plain.Work())
	addOption(t, Option{Flag: "later", Field: "Task"})

	if got := string(plain.Work()); got != before {
		t.Errorf("got %s, want %s", got, before)
	}
	if got := string(Request{Prompt: "p", Task: "x"}.Work()); got != strings.TrimSuffix(before, "}")+`,"Task":"x"}` {
		t.Errorf("got %s", got)
	}
}

// endedRun stores a job as a run does, and returns what a follow-up finds.
func endedRun(t *testing.T, j Job) (registry.Registry, *registry.Row) {
	t.Helper()
	reg := registry.Registry(t.TempDir())
	row := Describe(j)
	row.ID = "first"
	row.Status = registry.Completed
	if err := cmp.Or(reg.Write(&row), Save(j).Write(reg, row.ID)); err != nil {
		t.Fatal(err)
	}

	stored, err := reg.Read(row.ID)
	if err != nil {
		t.Fatal(err)
	}
	return reg, stored
}

func TestFollowUp(t *testing.T) {
	addOption(t, Option{Flag: "later", Field: "Autocompact", FollowUp: Kept})
	reg, first := endedRun(t, Job{Request: Request{
		Role:        "review",
		Model:       "opus",
		MaxTurns:    9,
		Verify:      "make test",
		Autocompact: "auto",
		Timeout:     time.Hour,
		Env:         map[string]string{"A": "b"},
	}})

	got, warnings, err := Continue(reg, first, Request{Model: "haiku", MaxTurns: 3})
	want := Request{Role: "review", Model: "opus", MaxTurns: 3, Verify: "make test", Autocompact: "auto"}
	want.Backend = ClaudeCLI
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	if len(warnings) != 1 || !strings.Contains(warnings[0], "--env") {
		t.Errorf("the warnings are %q", warnings)
	}
	if row, _ := json.Marshal(first); strings.Contains(string(row), "make test") {
		t.Errorf("the row holds a command: %s", row)
	}
}

func TestACheckWithACredentialMustBeGivenAgain(t *testing.T) {
	reg, first := endedRun(t, Job{Request: Request{Model: "opus", Verify: "check --token abcdef123456"}})
	if saved, _ := os.ReadFile(reg.RunPath(first.ID, registry.JobFile)); strings.Contains(string(saved), "abcdef123456") {
		t.Errorf("it was stored: %s", saved)
	}

	if _, _, err := Continue(reg, first, Request{}); err == nil {
		t.Error("a follow-up went without its check")
	}
	if _, _, err := Continue(reg, first, Request{Verify: "true"}); err != nil {
		t.Error(err)
	}
}

func TestAFollowUpKeepsTheHooksOfSettingsThatHeldASecret(t *testing.T) {
	j := Job{Request: Request{Settings: `{"env":{"TOKEN":"abcdef123456"},"hooks":{"Stop":[]}}`}}
	j.Secrets.AddCredential("abcdef123456")
	reg, first := endedRun(t, j)

	got, _, err := Continue(reg, first, Request{})
	if err != nil || got.Settings != `{"hooks":{"Stop":[]}}` {
		t.Errorf("got %s, %v", got.Settings, err)
	}
	if _, err := Save(j).Request(Request{}, nil, nil); err == nil {
		t.Error("a rerun went without a part of its settings")
	}
}
