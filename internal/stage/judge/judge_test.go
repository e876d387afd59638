package judge

import (
	"cmp"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

func because(reason fault.Reason) *fault.Error { return fault.New(reason, "%s", reason) }

var (
	onError  = []string{job.FailOnError}
	onDenial = []string{job.FailOnDenial}
	stale    = because(fault.NoEvidence)
)

// Every reason that a launched run can end with, by where it comes from.
var (
	deadlines = []fault.Reason{fault.Timeout, fault.Idle}
	signals   = []fault.Reason{fault.Signal, fault.Lease}
	breaches  = []fault.Reason{
		fault.Mode, fault.MCP, fault.Billing, fault.Overage, fault.MaxTurns, fault.Auth,
		fault.Config, fault.NoClaude, fault.NoResult, fault.Unconfirmed,
	}
	ownErrors = []fault.Reason{
		fault.MaxTurns, fault.Budget, fault.Schema, fault.UsageLimit, fault.RateLimit,
		fault.APIError, fault.Auth, fault.Billing, fault.NoResult, fault.Settings,
	}
)

type want struct {
	status   registry.Status
	reason   fault.Reason
	evidence string
}

func expect(t *testing.T, name string, f Facts, w want) {
	t.Helper()
	verdict := Judge(f)

	got := want{status: verdict.Status, evidence: verdict.Evidence}
	if verdict.Problem != nil {
		got.reason = verdict.Problem.Reason
	}
	if got != w {
		t.Errorf("%s: got %v, want %v", name, got, w)
	}
}

func TestJudge(t *testing.T) {
	const pass, fail = registry.Pass, registry.Fail
	denied := because(fault.Denied)
	failedTest := because(fault.Verify)

	for _, c := range []struct {
		name  string
		facts Facts
		want  want
	}{
		{"all is well", Facts{}, want{registry.Completed, "", pass}},
		{"stale artifact", Facts{Missing: stale}, want{registry.ArtifactMissing, fault.NoEvidence, fail}},
		{"no structured output", Facts{Missing: because(fault.Schema)}, want{registry.ArtifactMissing, fault.Schema, fail}},
		{"the artifacts took too long", Facts{Missing: because(fault.Timeout)}, want{registry.Timeout, fault.Timeout, fail}},

		{"a denial explains what is missing", Facts{Missing: stale, Denied: denied}, want{registry.ArtifactMissing, fault.Denied, fail}},
		{"a denial is accepted beside an artifact", Facts{Denied: denied, FailOn: onError}, want{registry.Completed, fault.Denied, pass}},
		{"unless the caller fails on it", Facts{Denied: denied, FailOn: onDenial}, want{registry.Incomplete, fault.Denied, pass}},
		{"a denial voids a reply", Facts{Denied: denied, ExpectReply: true}, want{registry.ArtifactMissing, fault.Denied, fail}},
		{
			"an error comes before a denial",
			Facts{CutShort: because(fault.Budget), Denied: denied, FailOn: onDenial},
			want{registry.Incomplete, fault.Budget, pass},
		},
		{
			"our stop comes before the signal that we sent",
			Facts{Stopped: because(fault.Mode), CutShort: because(fault.Signal)},
			want{registry.Incomplete, fault.Mode, pass},
		},
		{"somebody killed the worker", Facts{CutShort: because(fault.Signal)}, want{registry.Interrupted, fault.Signal, pass}},

		{"a test failed", Facts{TestFailed: failedTest}, want{registry.VerifyFailed, fault.Verify, pass}},
		{"also after an accepted denial", Facts{TestFailed: failedTest, Denied: denied}, want{registry.VerifyFailed, fault.Verify, pass}},
		{
			"a signal ended the test",
			Facts{TestFailed: failedTest, StoppedLate: because(fault.Signal)},
			want{registry.Interrupted, fault.Signal, pass},
		},
		{"a test removed the artifact", Facts{Undone: stale, Denied: denied}, want{registry.ArtifactMissing, fault.NoEvidence, fail}},
		{"the second look took too long", Facts{Undone: because(fault.Timeout)}, want{registry.Timeout, fault.Timeout, fail}},
	} {
		c.facts.DeclaresEvidence = true
		expect(t, c.name, c.facts, c.want)
	}

	expect(t, "a worker with no evidence", Facts{}, want{registry.Completed, "", registry.Undeclared})
}

func TestADeadlineOrSignalHasItsOwnStatus(t *testing.T) {
	for status, reasons := range map[registry.Status][]fault.Reason{registry.Timeout: deadlines, registry.Interrupted: signals} {
		for _, reason := range reasons {
			f := Facts{DeclaresEvidence: true, Stopped: because(reason)}
			expect(t, "with the artifact", f, want{status, reason, registry.Pass})

			f.Missing = stale
			expect(t, "without it", f, want{status, reason, registry.Fail})
		}
	}
}

func TestABreachIsNeverAccepted(t *testing.T) {
	for _, reason := range breaches {
		f := Facts{DeclaresEvidence: true, Stopped: because(reason)}
		expect(t, "with the artifact", f, want{registry.Incomplete, reason, registry.Pass})

		f.ExpectReply = true
		expect(t, "with a reply", f, want{registry.ArtifactMissing, reason, registry.Fail})
	}
}

func TestASessionsOwnErrorIsAcceptedOnlyOnRequest(t *testing.T) {
	for _, reason := range ownErrors {
		f := Facts{DeclaresEvidence: true, CutShort: because(reason)}
		expect(t, "--fail-on none", f, want{registry.Completed, reason, registry.Pass})

		f.FailOn = onError
		expect(t, "--fail-on error", f, want{registry.Incomplete, reason, registry.Pass})

		f.Missing = stale
		expect(t, "without the artifact", f, want{registry.ArtifactMissing, reason, registry.Fail})
	}
}

// No combination of facts completes against the evidence, or fails without a cause.
func TestCompletedMeansProven(t *testing.T) {
	const switches = 9
	for bits := range 1 << switches {
		on := func(bit int) bool { return bits&(1<<bit) != 0 }
		maybe := func(bit int, reason fault.Reason) *fault.Error {
			if !on(bit) {
				return nil
			}
			return because(reason)
		}

		f := Facts{
			DeclaresEvidence: on(0),
			ExpectReply:      on(1),
			Stopped:          maybe(2, fault.Mode),
			CutShort:         maybe(3, fault.APIError),
			Denied:           maybe(4, fault.Denied),
			Missing:          maybe(5, fault.NoEvidence),
			StoppedLate:      maybe(6, fault.Signal),
			TestFailed:       maybe(7, fault.Verify),
			Undone:           maybe(8, fault.NoEvidence),
		}
		v := Judge(f)

		disproven := cmp.Or(f.Stopped, f.Missing, f.StoppedLate, f.TestFailed, f.Undone) != nil || v.Evidence == registry.Fail
		if completed := v.Status == registry.Completed; completed == disproven {
			t.Errorf("%+v is %s", f, v.Status)
		}
		if v.Status != registry.Completed && v.Problem == nil {
			t.Errorf("%+v is %s without a cause", f, v.Status)
		}
	}
}

func TestOutOfBoundsOutranksAllElse(t *testing.T) {
	scope := because(fault.Scope)
	expect(t, "proven otherwise", Facts{DeclaresEvidence: true, OutOfBounds: scope},
		want{registry.Incomplete, fault.Scope, registry.Pass})
	expect(t, "and late", Facts{DeclaresEvidence: true, OutOfBounds: scope, Stopped: because(fault.Timeout), Missing: stale},
		want{registry.Incomplete, fault.Scope, registry.Fail})
}
