package batch

import (
	"cmp"
	"slices"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
)

// defaultsFor returns what a task has where it gives no value itself: the flags, then the file's [defaults], and then the
// table of the task's project.
func (r *reader) defaultsFor(t *Task) job.Request {
	req := r.flags.Request
	isGiven := func(flag string) bool { return r.flags.IsGiven(flag) || t.gives(r.file, flag) }
	for _, setting := range r.file.Defaults.Settings {
		o := setting.Option
		switch {
		case o.Flag == "prompt-file" && t.Task != "":
		case !isGiven(o.Flag):
			req = req.WithDefault(setting, job.FileDefaults)
		case o.AddsUp(): // a task's own --protect-path, say, must not lift the file's
			setting.Apply(&req)
		}
	}

	own := t.request(r.file, req, job.Capabilities{})
	isDecided := func(flag string) bool { return isGiven(flag) || slices.Contains([]string{"prompt-file", "name"}, flag) }
	return r.config.WithProject(req, cmp.Or(own.Cwd, own.Worktree, "."), isDecided)
}

// withoutUnfit is [job.Request.WithoutUnfit], and notes which of the file's defaults have fitted.
func (r *reader) withoutUnfit(req job.Request) job.Request {
	fitted := req.WithoutUnfit()
	for flag, table := range req.Defaults {
		if table == job.FileDefaults {
			r.defaultFits[flag] = r.defaultFits[flag] || fitted.Defaults[flag] != ""
		}
	}
	return fitted
}

// refuseUnusedDefaults refuses a default that fits no task, and so would be ignored in silence.
func (r *reader) refuseUnusedDefaults() {
	for _, setting := range r.file.Defaults.Settings {
		if fits, wasTried := r.defaultFits[setting.Option.Flag]; wasTried && !fits {
			r.faults.add(fault.Usage, "defaults."+setting.Option.TaskKey(),
				"fits no task, since each lacks the option that it goes with, such as branch, rounds or verify; add that, or remove this")
		}
	}
}

// Until returns how long the file's [defaults] would have a batch wait for a spent bank, or 0.
func (f *File) Until() time.Duration {
	var req job.Request
	for _, setting := range f.Defaults.Settings {
		setting.Apply(&req)
	}
	return req.Until
}
