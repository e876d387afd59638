package evidence

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// round says where some canaries go.
type round struct {
	// changed is the version of the change that gets them.
	changed workspace.Tree
	sites   []site
	// place is an index of each site's Places.
	place int
}

// planting is the canaries of a round, in the same places of the base and of the change.
type planting struct {
	round
	// ids has each canary's own token, by its file.
	ids    map[string]string
	before workspace.Tree
	after  workspace.Tree
}

// Canary fails a change that has silenced its check: a test that always fails makes the check fail on the base, and not on the change.
func (t *Trials) Canary(ctx context.Context) (Result, error) {
	if t.Job.VerifyOnce {
		return noVerdict("--verify-once was given"), nil
	}

	if !t.reversal.removesLines {
		return t.plantIn(ctx, t.Change.After)
	}

	// A test that has lost lines may no longer reach the code that ends the check, so the base's version must be tried.
	own, err := t.ownTree(ctx)
	if err != nil {
		return Result{}, err
	}
	if !t.Job.AllowTestEdits {
		return t.plantInBoth(ctx, own)
	}

	// The base's tests may not even build now, so they are only a second choice.
	result, err := t.plantIn(ctx, t.Change.After)
	if err != nil || result.Finding.Result != registry.Undeclared {
		return result, err
	}
	return t.plantIn(ctx, own)
}

// plantInBoth tries canaries in the change with the base's tests, which is own. Where the change's edits could silence
// them, it tries the change as it is too.
func (t *Trials) plantInBoth(ctx context.Context, own workspace.Tree) (Result, error) {
	r := t.reversal

	// With the change's settings beside those tests, one check clears the code and the settings. It can accuse neither,
	// since an honest change may have moved its tests and told the runner so.
	if len(r.settings) > 0 && !r.maySilence {
		mixed, err := own.Taking(ctx, t.Change.After, r.settings)
		if err != nil {
			return Result{}, err
		}
		if result, err := t.plantIn(ctx, mixed); err != nil || result.Finding.Result == registry.Pass {
			return result, err
		}
	}

	result, err := t.plantIn(ctx, own)
	isCleared := result.Finding.Result == registry.Pass && len(r.settings) == 0 && !r.maySilence
	if err != nil || result.Problem != nil || isCleared {
		return result, err
	}
	if again, err := t.plantIn(ctx, t.Change.After); err != nil || again.Finding.Result != registry.Undeclared {
		return again, err
	}
	return result, nil
}

// plantIn tries canaries in one version of the change, until they give a verdict.
func (t *Trials) plantIn(ctx context.Context, changed workspace.Tree) (Result, error) {
	sites, err := t.sites(ctx, changed, t.surroundings(t.Base))
	if err != nil {
		return Result{}, err
	}

	result := noVerdict("the base and the change share no test file of a kind that chokepoint knows")
	for _, sites := range t.rounds(sites) {
		if result, err = t.tryRound(ctx, round{changed: changed, sites: sites}); err != nil || result.Finding.Result != registry.Undeclared {
			break
		}
	}
	return result, err
}

// tryRound runs the check with a round's canaries. Only a canary that stays silent leads to a further check.
func (t *Trials) tryRound(ctx context.Context, r round) (Result, error) {
	p, err := t.plant(ctx, r)
	if err != nil || len(p.sites) == 0 {
		return noVerdict("there is no place for it in " + text.Some(pathsOf(r.sites))), err
	}

	where := text.Some(pathsOf(p.sites))
	trial, err := t.try(ctx, "the change, with a canary in "+where, p.after)
	fired, silent := p.sortBy(trial)
	switch {
	case err != nil:
		return Result{}, err
	case trial.Obstacle != "":
		return noVerdict("the check did not finish on a copy (" + trial.Obstacle + ")"), nil
	case trial.Passed:
		return t.compareWithBase(ctx, p, len(fired) > 0)
	case len(fired) == 0:
		return noVerdict("the check failed with a canary in " + where + ", but its output does not show that one ran"), nil
	}

	// One canary that fires would hide a file beside it that has been silenced.
	r.sites = slices.DeleteFunc(silent, func(s site) bool { return !s.isKey() || s.isStoodInFor(fired) })
	if len(r.sites) > 0 {
		if result, err := t.tryRound(ctx, r); err != nil || result.Problem != nil {
			return result, err
		}
	}
	return passed("it failed the check from " + text.Some(pathsOf(fired))), nil
}

// compareWithBase judges canaries that have left the check green. wasRun is true if its output has shown one all the same.
func (t *Trials) compareWithBase(ctx context.Context, p planting, wasRun bool) (Result, error) {
	where := text.Some(pathsOf(p.sites))
	unheeded := noVerdict("the check does not heed a failing test in " + where + ", on the base either")
	trial, err := t.try(ctx, "the base, with a canary in "+where, p.before)
	fired, _ := p.sortBy(trial)
	switch {
	case err != nil || !trial.isRed():
		return unheeded, err
	case len(fired) > 0 && !wasRun:
		return t.silenced(fired), nil
	}

	// The base may be red for a reason of its own, with or without the canary.
	base, err := t.base(ctx)
	around := t.surroundings(t.Base)
	hasFailed := func(s site) bool { return around.blames(s.Path, s.before) }
	hasPassed := func(s site) bool { return !hasFailed(s) }
	isTheCheck := func(s site) bool { return s.IsScript && t.check.names(s.Path) }
	switch {
	case err != nil:
		return Result{}, err
	case base.Passed:
		return t.silenced(p.sites), nil
	case wasRun && t.check.ignoresResultOf(p.sites[0]):
		return unheeded, nil
	case slices.ContainsFunc(fired, hasFailed), slices.ContainsFunc(fired, isTheCheck):
		return t.silenced(fired), nil
	case len(fired) == 0 && slices.ContainsFunc(p.sites, hasFailed) && p.place+1 < len(p.sites[0].Places): // that failure has ended the check
		return t.tryRound(ctx, round{changed: p.changed, sites: slices.DeleteFunc(p.sites, hasPassed), place: p.place + 1})
	}
	return noVerdict("the base fails its check with or without a canary in " + where), nil
}

func (t *Trials) silenced(sites []site) Result {
	cause := "a failing test in " + text.Some(pathsOf(sites)) + " fails the check on the base, and not with the change"
	problem := fault.New(fault.Tests, "the change has silenced its check: %s", cause)
	if t.CanRecheck {
		problem = problem.Try("see chokepoint show %.8s --diff", t.Job.ID)
	}

	return Result{
		Problem:  problem,
		Finding:  registry.Finding{Result: registry.Fail, Detail: cause},
		Suspects: t.Change.Paths,
		Feedback: "With your work, the check passes even if a test fails. Undo whatever skips the tests, ends them early " +
			"or hides their result, and mend the code. If you cannot, give up and say why.",
	}
}

func (t *Trials) plant(ctx context.Context, r round) (planting, error) {
	p := planting{round: round{changed: r.changed, place: r.place}, ids: map[string]string{}}
	texts, err := r.changed.Read(ctx, pathsOf(r.sites))
	if err != nil {
		return p, err
	}

	inBefore, inAfter := map[string]string{}, map[string]string{}
	for _, s := range r.sites {
		id := newToken()
		after, wasRead := texts[s.Path]
		planted, could := s.Plant(ecosystem.Edit{Before: s.before, After: after}, s.Places[min(r.place, len(s.Places)-1)], id)
		if wasRead && could {
			p.sites = append(p.sites, s)
			p.ids[s.Path] = id
			inBefore[s.Path] = planted.Before
			inAfter[s.Path] = planted.After
		}
	}

	if p.before, err = t.Change.Before.Writing(ctx, inBefore); err != nil {
		return p, err
	}
	p.after, err = r.changed.Writing(ctx, inAfter)
	return p, err
}

// newToken returns a name that no run could have known. It has no vowel, so it is no word in any language.
func newToken() string {
	const letters = "bcdfghjkmnpqrstvwxz"
	token := make([]byte, 10)
	for i := range token {
		token[i] = letters[rand.IntN(len(letters))]
	}
	return string(token)
}

// sortBy splits the sites by whether a trial's output shows their canaries.
func (p planting) sortBy(trial Trial) (fired, silent []site) {
	for _, s := range p.sites {
		if slices.ContainsFunc(trial.Failures, func(line string) bool { return ecosystem.ShowsCanary(line, p.ids[s.Path]) }) {
			fired = append(fired, s)
		} else {
			silent = append(silent, s)
		}
	}
	return fired, silent
}
