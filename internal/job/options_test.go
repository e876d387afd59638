package job

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config"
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
	notOptions := []string{"Shape", "Task", "Resume", "Prompt", "PromptFrom", "PromptSources", "Brief", "MCPServers"}
	for field := range reflect.TypeFor[Request]().Fields() {
		isOption := slices.ContainsFunc(Options, func(o Option) bool { return o.Field == field.Name })
		if !isOption && !slices.Contains(notOptions, field.Name) {
			t.Errorf("Options has no entry for %s", field.Name)
		}
	}
}

// addOption declares one for a test, on a field that the table otherwise leaves alone.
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

// stored is what a follow-up finds on disk.
func stored(t *testing.T, j Job) Stored {
	t.Helper()
	data, err := json.Marshal(Store(j, InlineSettings{}))
	if err != nil {
		t.Fatal(err)
	}

	var s Stored
	if err := json.Unmarshal(data, &s); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestFollowUp(t *testing.T) {
	addOption(t, Option{Flag: "later", Field: "Autocompact", FollowUp: Kept})
	first := stored(t, Job{Request: Request{
		Role:        "review",
		Model:       "opus",
		MaxTurns:    9,
		Verify:      "make test",
		Autocompact: "auto",
		Timeout:     time.Hour,
		Env:         map[string]string{"A": "b"},
	}})

	got, warnings, err := first.Continue(Request{Model: "haiku", MaxTurns: 3})
	want := Request{Role: "review", Model: "opus", MaxTurns: 3, Verify: "make test", Autocompact: "auto", ExpectReply: true}
	want.Backend = ClaudeCLI
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	if len(warnings) != 1 || !strings.Contains(warnings[0], "--env") {
		t.Errorf("the warnings are %q", warnings)
	}
	if row, _ := json.Marshal(first.Row); strings.Contains(string(row), "make test") {
		t.Errorf("the row holds a command: %s", row)
	}
}

func TestACheckWithACredentialMustBeGivenAgain(t *testing.T) {
	first := stored(t, Job{Request: Request{Verify: "check --token abcdef123456"}})
	if len(first.Private) > 0 {
		t.Errorf("it was stored: %s", first.Private)
	}

	if _, _, err := first.Continue(Request{}); err == nil {
		t.Error("a follow-up went without its check")
	}
	if _, _, err := first.Continue(Request{Verify: "true"}); err != nil {
		t.Error(err)
	}
}
