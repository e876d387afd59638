package batch

import (
	"reflect"
	"testing"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/job"
)

func TestATaskIsLaidOverTheFlags(t *testing.T) {
	flags := job.Request{Model: "opus", Cwd: "flag", MaxTurns: 5, Isolated: true, KeepArtifact: true, AddDirs: []string{"a"}}
	base := flags
	base.Prompt = "p"
	base.MaxTurns = 7
	base.ExpectReply = true
	base.KeepArtifact = false

	for keys, change := range map[string]func(*job.Request){
		`"model": "", "max_turns": null`: func(*job.Request) {},
		`"model": "haiku"`:               func(r *job.Request) { r.Model = "haiku" },
		`"max_turns": 9, "timeout": 90`:  func(r *job.Request) { r.MaxTurns, r.Timeout = 9, 90*time.Second },
		`"isolated": false`:              func(r *job.Request) { r.Isolated = false },
		`"expect_reply": false`:          func(r *job.Request) { r.ExpectReply = false },
		`"fail_on": "none"`:              func(r *job.Request) { r.FailOn = []string{} },
		`"worktree": "w"`:                func(r *job.Request) { r.Worktree, r.Cwd = "w", "w" },
		`"worktree": "w", "cwd": "c"`:    func(r *job.Request) { r.Worktree, r.Cwd = "w", "c" },
		`"tools": ["file"]`:              func(*job.Request) {},

		`"backend_options": {"tools": []}`:                    func(r *job.Request) { r.Tools = new("") },
		`"add_dir": "c", "backend_options": {"add_dir": "b"}`: func(r *job.Request) { r.AddDirs = []string{"a", "b", "c"} },

		// A task's identity tells an empty artifact list from no key, but not an empty skills list.
		`"artifact": []`: func(r *job.Request) { r.Artifacts = []string{} },
		`"skills": []`:   func(*job.Request) {},
	} {
		file, problems, err := Parse([]byte(`{"max_turns": 7, "tasks": [{"task": "p", `+keys+`}]}`), "tasks.json")
		if err != nil || len(problems) > 0 {
			t.Fatalf("%s: %v, %v", keys, err, problems)
		}

		want := base
		change(&want)
		if got := file.Tasks[0].request(file, flags, job.Capabilities{}); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\ngot  %+v\nwant %+v", keys, got, want)
		}
	}
}
