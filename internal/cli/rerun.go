package cli

import (
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs"
)

func rerunCommand(a *app) *cli.Command {
	d := &dispatch{app: a}
	return &cli.Command{
		Name:         "rerun",
		Usage:        "repeat a run's job, through every gate",
		ArgsUsage:    "NAME|ID",
		Description:  "A flag replaces what the job had. Secrets were kept by name, and come from this environment.",
		UsageText:    "chokepoint rerun 7705a78f --attempts 5",
		Flags:        slices.Concat(d.oneShotFlags(), d.printFlag(), d.outputFlags()),
		OnUsageError: d.onUsageError,
		Action: action(func(args []string) error {
			if err := d.takeFirstJob(args[0]); err != nil {
				return d.refuse(fault.From(err, fault.Usage))
			}
			return d.runHere()
		}),
	}
}

// takeFirstJob is takeJob for the run that did the work, if ref is one that only judged that work again.
func (d *dispatch) takeFirstJob(ref string) error {
	config, _ := d.config() // the pipeline refuses a broken config
	reg := runs.Track(config).Registry
	row, err := reg.Find(ref)
	if err != nil {
		return err
	}
	err = d.takeJob(reg, reg.FirstOf(row))
	if !slices.ContainsFunc([]string{"cwd", "worktree", "branch"}, d.isGiven) { // or it is work in another place
		d.request.RerunOf = row.ID
	}
	return err
}

// takeJob loads the job of an earlier run, and overrides it with the flags that were given.
func (d *dispatch) takeJob(reg registry.Registry, row *registry.Row) error {
	saved, err := job.ReadSaved(reg, row)
	if err != nil {
		return err
	}

	d.request, err = saved.Request(d.request, d.givenOptions(), d.env)
	d.request.PromptFrom = d.piped() // only so that the run can warn of unread input
	return err
}

func (d *dispatch) givenOptions() (given []*job.Option) {
	for _, o := range d.options {
		if o.IsSet() {
			given = append(given, job.Lookup(o.name))
		}
	}
	return given
}
