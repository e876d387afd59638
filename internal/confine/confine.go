// Package confine decides whether a run is confined and what it then may reach, and starts the run's processes under
// those rules. Package sandbox is the mechanism.
package confine

import (
	"context"
	"net"
	"os"
	"slices"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox/proxy"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// RefuseNested refuses any dispatch from inside a sandbox, where neither the cap nor the bank is visible.
func RefuseNested() error {
	if !sandbox.Inside() {
		return nil
	}
	return fault.New(fault.Policy, "a confined run cannot dispatch another, since it cannot see the cap or the bank").
		Try("do the work in this run, or dispatch it from outside")
}

// Rules is what a confined run may reach.
type Rules struct {
	// Findings are the egress matrix's findings for what the sandbox shows beyond the job's own paths.
	Findings []egress.Finding
	Notes    []string

	config *policy.Config
	job    *job.Job
	self   string
	needs  backend.Needs
	lane   *lane.Lane
	gate   *lane.Gate
	// required names the setting that requires confinement, or is "".
	required string

	// view is the file system that the run's checks see. The run's program also sees needs.Mounts.
	view  *sandbox.View
	hosts []proxy.Host
	// watched are the names that the run must not create, replace or remove.
	watched []*watch
	// buildCaches are the repository's own, which stand in for the user's on a gated lane.
	buildCaches []sandbox.Mount
	// gitVariables override the settings of a repository that cannot hold in a sandbox.
	gitVariables envvar.Env
	// seenBins are the folders of programs that addBin has already handled.
	seenBins map[string]bool
}

// NewRules works out what a job may reach in its sandbox. It has no side effects. self is the chokepoint binary.
func NewRules(
	ctx context.Context, config *policy.Config, self string, j *job.Job,
	invocation backend.Invocation, clearance backend.Clearance,
) (*Rules, error) {
	rules := &Rules{
		config:   config,
		job:      j,
		self:     self,
		needs:    invocation.Needs,
		lane:     invocation.Lane,
		gate:     clearance.Gate,
		required: config.RequiresConfinement(j.Role, invocation.Lane),
		view:     &sandbox.View{},
		seenBins: map[string]bool{},
	}
	if err := sandbox.Supported(); err != nil {
		return nil, rules.Explain(err)
	}
	if !files.IsRegular(self) {
		return nil, rules.Explain(fault.New(fault.Confine,
			"cannot confine the run: that takes the chokepoint binary, which was not found").
			Try("a Go program must set Dispatcher.Self"))
	}

	if err := rules.takeHosts(); err != nil {
		return nil, err
	}
	if err := rules.buildView(ctx, clearance.Findings); err != nil {
		return nil, err
	}
	return rules, nil
}

// Explain is [WithOptOut] for this run.
func (rules *Rules) Explain(err error) error {
	return WithOptOut(err, rules.config, rules.job, rules.lane)
}

func (rules *Rules) takeHosts() error {
	for _, listed := range rules.config.Confine.AllowHosts {
		host, _ := proxy.ParseHost(listed) // the config is valid
		rules.noteMissingPort(listed, host)
		rules.hosts = append(rules.hosts, host)
	}
	listed := slices.Clone(rules.hosts)

	for _, given := range rules.job.AllowHosts {
		host, err := proxy.ParseHost(given)
		rules.noteMissingPort(given, host)
		switch {
		case err != nil:
			return fault.New(fault.Usage, "--allow-host %w", err).On("allow-host")
		case slices.ContainsFunc(listed, func(h proxy.Host) bool { return h.Covers(host) }):
		case rules.required != "":
			return rules.beyondList("allow-host", given, "allow_hosts")
		default:
			rules.hosts = append(rules.hosts, host)
		}
	}

	if slices.ContainsFunc(rules.hosts, func(h proxy.Host) bool { return h.IsLoopback() && h.Port == proxy.Port }) {
		return fault.New(fault.Usage, "port %d of loopback is the sandbox's own proxy, so it cannot be allowed",
			proxy.Port).On("allow-host")
	}
	return nil
}

// noteMissingPort warns of a loopback host that has the default port, on which few people run a server of their own.
func (rules *Rules) noteMissingPort(given string, host proxy.Host) {
	if _, _, err := net.SplitHostPort(given); err != nil && host.IsLoopback() {
		rules.Notes = append(rules.Notes, "allowing "+given+" allows only its port 443; for another, write it as localhost:5432")
	}
}

func (rules *Rules) beyondList(flag, value, list string) error {
	return fault.New(fault.Policy, "--%s %s is not within confine.%s, and %s allows no more",
		flag, value, list, rules.required).
		Try("add it there, in %s", rules.config.Path).On(flag)
}

// programsView returns the file system that the run's program sees.
func (rules *Rules) programsView() *sandbox.View {
	view := rules.view.Clone()
	for _, path := range slices.Concat(rules.inputs(), rules.needs.Programs, rules.needs.Files) {
		rules.keepInPlace(view, path, sandbox.ReadOnly)
	}
	for _, m := range rules.needs.Mounts {
		m.Stays = true
		view.Add(m)
	}
	return view
}

// Record is what the row keeps, and a dry run shows.
func (rules *Rules) Record() *registry.Confinement {
	view := rules.programsView()
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}

	record := &registry.Confinement{Hosts: []string{}}
	for _, path := range slices.Concat(view.Paths(sandbox.ReadOnly, sandbox.Layered), rules.job.Dependencies) {
		if exists(path) {
			record.Read = append(record.Read, path)
		}
	}
	record.Write = slices.DeleteFunc(view.Paths(sandbox.Writable), func(path string) bool {
		return files.Within(path, sandbox.Vault) // which is not the run's
	})

	if provider := rules.needs.Provider; provider != nil {
		record.Hosts = append(record.Hosts, provider.URL.Host)
	}
	for _, host := range slices.Concat(rules.needs.Hosts, rules.hosts) {
		record.Hosts = append(record.Hosts, host.String())
	}
	return record
}

// Probe sets up a whole sandbox and closes it, which is the only way to know that this machine can confine a run.
func Probe(ctx context.Context, self string, more ...sandbox.Mount) error {
	view := &sandbox.View{}
	view.Show("/usr")
	for _, m := range more {
		view.Add(m)
	}
	box, err := sandbox.Open(ctx, sandbox.Request{Self: self, View: view, Ports: []int{proxy.Port}})
	if err == nil {
		box.Close()
	}
	return err
}
