package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/policy/preset"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// route is the [backend.Route].
type route struct {
	backend *Backend
	job     job.Job
	lane    *lane.Lane
	// preset is nil for a lane of the config file.
	preset *preset.Preset

	model  string
	tariff meter.Tariff

	env          envvar.Env
	stripped     []string
	instructions []string
	// remarks has only notes.
	remarks job.Remarks
}

func (r *route) Lane() *lane.Lane        { return r.lane }
func (r *route) Stripped() []string      { return r.stripped }
func (r *route) Exposure() lane.Exposure { return lane.Exposure{Files: r.instructions} }

func (r *route) takePreset(name string) (err error) {
	r.preset, err = r.backend.config.Preset(name)
	if err != nil {
		return err
	}
	r.lane = r.preset.Lane
	if err := r.lane.Usable(); err != nil {
		return fault.New(fault.Lane, "preset %s: %w", r.preset.Path, errors.Unwrap(err)).On("preset")
	}

	for _, warning := range r.preset.Warnings {
		r.remarks.Note("preset %s: %s", r.preset.Path, warning)
	}
	if r.job.Lane != "" && r.job.Lane != r.lane.Name {
		r.remarks.Note("a preset is a lane of its own, so lane %s is not used", r.job.Lane)
	}
	return r.checkCapabilities()
}

// checkCapabilities refuses a run that may use a tool which the preset restricts with a setting
// that only LingTai enforces.
func (r *route) checkCapabilities() error {
	permissions := readPermissions(r.job, &job.Remarks{})
	for _, name := range slices.Sorted(maps.Keys(capabilities())) {
		setting := r.preset.Restricts(name)
		if setting != "" && slices.ContainsFunc(capabilities()[name], permissions.Offers) {
			return fault.New(fault.Lane, "preset %s has %s, which the built-in backend cannot honour",
				r.preset.Path, setting).
				Try("remove it, and say the same with --allowed-tools or --disallowed-tools").On("preset")
		}
	}
	return nil
}

func (r *route) takeLane() (err error) {
	r.lane, err = r.backend.config.Lane(r.job.Lane, "")
	if err != nil {
		return err
	}
	if r.lane.Name == lane.Native {
		return fault.New(fault.Lane, "the built-in backend needs a model, and never uses the subscription's login").
			Try("give --preset or a keyed --lane, or set dispatch.preset").On("lane")
	}

	variables := slices.Concat(r.lane.PassEnv, slices.Sorted(maps.Keys(r.lane.Env)))
	reroutes := func(name string) bool {
		return name != claude.APIKey && (claude.Routes(name) || claude.Transports(name))
	}
	if r.lane.KeyEnv == "" || slices.ContainsFunc(variables, reroutes) {
		return fault.New(fault.Lane, "lane %s reaches its provider through variables that only Claude Code reads",
			r.lane.Name).
			Try("the built-in backend needs base_url and key_env alone").On("lane")
	}
	return nil
}

func (r *route) checkKey() error {
	if claude.IsSubscriptionToken(r.lane.Key()) {
		return fault.New(fault.Lane, "%s holds a subscription's token, which only Claude Code may use", r.lane.KeyEnv).
			Try("put an API key there").On("lane")
	}

	for _, name := range slices.Sorted(maps.Keys(r.job.ProgramEnv())) {
		if name == r.lane.KeyEnv || r.backend.holdsKey(r.job.Env[name]) {
			return fault.New(fault.Policy, "--env %s would give a provider's key to the model's commands", name).
				Try("leave it out").On("env")
		}
	}
	return nil
}

// takeModel sets the route's model and prices.
func (r *route) takeModel() error {
	l := r.lane
	r.model = claude.Resolve(cmp.Or(r.job.Model, l.Model), l.Env)
	if r.model == "" {
		return fault.New(fault.Lane, "lane %s names no model, and the built-in backend has no default", l.Name).
			Try("give --model with the provider's full name for one, or set model under [lanes.%s]", l.Name).On("model")
	}

	if listed, isListed := claude.Lookup(r.model); isListed && claude.IsAlias(r.model) && l.IsAnthropic() {
		r.model = listed.ID // the API knows no alias
	}
	r.noteEffort()

	r.tariff = backend.TariffOf(r.job, l)
	r.tariff.HasListPrices = l.IsAnthropic()
	backend.NoteOtherModel(r.tariff, r.model, &r.remarks)
	return nil
}

// Pin builds the loop's order. No settings file in a repository can change the order.
func (r *route) Pin(ctx context.Context, clearance backend.Clearance) (backend.Invocation, error) {
	invocation := backend.Invocation{Lane: r.lane, Model: r.model, Secrets: r.job.Secrets, Notes: r.remarks.Notes}
	invocation.Secrets.AddCredential(r.backend.keys()...)
	_, source := r.tariff.RatesOf(r.model)
	invocation.AssumesPrice = source == meter.Assumed && r.lane.Provider != lane.OpenRouter // which reports each cost
	if !files.IsRegular(r.backend.self) {
		return invocation, fault.New(fault.NoClaude, "the built-in backend runs the chokepoint binary, which was not found").
			Try("a Go program must set Dispatcher.Self")
	}

	if r.preset != nil {
		invocation.Preset = r.preset.Path
		if err := r.backend.reach(ctx, r.preset); err != nil {
			return invocation, err
		}
	}

	j := r.job
	j.Secrets = invocation.Secrets
	order, err := r.order(ctx, j, clearance)
	if err != nil {
		return invocation, err
	}

	if clearance.Confined {
		invocation.Needs = r.confine(&order)
	}

	given := backend.ExposureOf(j, r.Exposure())
	given.Dirs = slices.Concat(given.Dirs, j.AllowRead, j.AllowWrite)
	invocation.Agent = &agent{
		job:    j,
		self:   r.backend.self,
		env:    r.loopEnv(),
		order:  order,
		config: r.backend.config,
		given:  given,
	}
	invocation.Detail = fmt.Sprintf("%s by %s, with %s", r.model, order.Endpoint.Wire, describeTools(order.Policy))
	return invocation, nil
}

// loopEnv returns the loop's environment. It names the lane, so that a nested run stays on the same
// lane, as under Claude Code.
func (r *route) loopEnv() envvar.Env {
	env := maps.Clone(r.env)
	env[envvar.Home.Name()] = env.Home()
	if r.preset == nil {
		env.SetLane(r.lane.Name)
	}
	return env
}

func describeTools(p guard.Policy) string {
	offered := slices.DeleteFunc(slices.Clone(guard.Tools), func(name string) bool { return !p.Offers(name) })
	return strings.Join(append(offered, "finish"), ", ")
}
