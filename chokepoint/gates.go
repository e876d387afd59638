package chokepoint

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/sys/blocking"
	"github.com/chokepoint-cli/chokepoint/lane"
)

func (r *run) guardSeams(context.Context) (string, error) {
	if r.seamDetail == "" {
		report, err := host.Guard(envvar.Parse(r.Environ), r.Ancestry, "").Check()
		if err != nil {
			return "", err
		}
		r.seamDetail = host.Describe(report)
	}
	return r.seamDetail, nil
}

func (r *run) resolveLane(context.Context) (_ string, err error) {
	if r.route, err = r.host.Route(r.req.Lane, r.req.Profile); err != nil {
		return "", err
	}
	switch {
	case r.route.Name == lane.Native:
		r.row.Requested.Profile = r.route.ChildEnv.Get(envvar.ClaudeConfigDir)
	case r.req.Shape == Background:
		return "", fault.New(fault.Lane, "--headless is for the native lane only: Claude Code's daemon would drop lane %s's endpoint; use claude-headless", r.route.Name)
	}
	if r.isWorker() && r.route.Bank == lane.BankUSD {
		return "", fault.New(fault.Lane, `lane %s has a daily ceiling, which Claude Code can keep in one-shot runs only; use claude-headless, or set bank = "none" for the lane`, r.route.Name)
	}
	return fmt.Sprintf("%s (provider %s)", r.route.Name, r.route.Provider), nil
}

func (r *run) checkEgress(ctx context.Context) (_ string, err error) {
	if !r.route.Gated() {
		return "Anthropic is not gated", nil
	}
	// A remembered answer is good enough to vet a batch, and never to launch.
	if r.gate = r.gates[r.route.Name]; r.gate == nil || !r.dry {
		if r.gate, err = r.route.Gate(); err != nil {
			return "", err
		}
		r.gates[r.route.Name] = r.gate
	}
	req := &r.req
	x := lane.Exposure{
		Dirs: append([]string{req.Worktree, req.Cwd}, req.AddDirs...), Reviewed: req.Reviewed, Snapshot: req.Worktree,
		Files: slices.DeleteFunc([]string{req.PromptFile, req.SystemPromptFile, req.AppendSystemPromptFile, req.SchemaFile}, func(p string) bool { return p == "" }),
	}
	for _, s := range r.skills {
		x.Files = append(x.Files, s.Location, filepath.Dir(s.Location))
	}
	x.Files = append(x.Files, req.PromptSources...)
	if mentioned := settings.Mentioned(r.host.Env, req.Cwd, r.prompt); !r.literal() {
		x.Dirs = append(x.Dirs, mentioned...)
	} else if len(mentioned) > 0 {
		r.note("on lane %s an @ mention attaches nothing, so the model must read %s itself", r.route.Name, mentioned[0])
	}
	r.route.Widen(&x, r.settings, req.Cwd, req.Isolated)
	asked := time.Now()
	gate := r.gate
	r.findings, err = blocking.Call(ctx, func() ([]egress.Finding, error) { return gate.Check(x) })
	if ctx.Err() != nil { // the search goes on, and the gate is its own
		delete(r.gates, r.route.Name)
	}
	if r.searched = time.Since(asked); err != nil {
		return "", err
	}
	var answers []string
	for _, f := range r.findings {
		answers = append(answers, fmt.Sprintf("%s is %s: %s", f.Path, f.Corpus, f.Verdict))
	}
	return strings.Join(answers, "; "), nil
}
