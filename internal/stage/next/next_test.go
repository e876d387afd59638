package next

import (
	"strings"
	"testing"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// failed is an attempt whose test failed, after a session that cost a dollar and 100 tokens.
func failed(changes ...func(*Attempt)) Attempt {
	a := Attempt{
		Status:    registry.VerifyFailed,
		Feedback:  "The check failed.",
		SessionID: "session",
		Spending:  meter.Spending{ReportedUSD: 1, Tokens: registry.Usage{Input: 100}},
		Tested:    true,
	}
	for _, change := range changes {
		change(&a)
	}
	return a
}

func cutShort(reason fault.Reason, resetIn time.Duration) func(*Attempt) {
	return func(a *Attempt) {
		a.Tested = false
		a.Facts.CutShort = &fault.Error{Reason: reason, RetryAt: now.Add(resetIn)}
	}
}

func slept(a *Attempt)     { a.Slept = time.Hour }
func unchanged(a *Attempt) { a.Unchanged = true }
func untested(a *Attempt)  { a.Tested = false }

func doubted(a *Attempt) {
	a.Doubted = true
	a.Feedback = ""
}

func generous() Limits {
	return Limits{Attempts: 3, Deadline: now.Add(time.Minute), Until: now.Add(2 * time.Hour), CanResume: true, CanAsk: true}
}

func TestNext(t *testing.T) {
	limit := cutShort(fault.UsageLimit, time.Hour)
	problem := fault.New(fault.Scope, "a problem")
	for _, c := range []struct {
		name    string
		history []Attempt
		change  func(*Limits)
		want    Action
		try     int
		why     string
	}{
		{name: "proven", history: []Attempt{{Status: registry.Completed, Feedback: "x"}}, want: Stop},
		{name: "a failed test", history: []Attempt{failed()}, want: Resume, try: 2},
		{name: "no --attempts", history: []Attempt{failed()}, change: func(l *Limits) { l.Attempts = 0 }, want: Stop},
		{name: "the last try", history: []Attempt{failed(), failed(), failed()}, want: Stop},
		{name: "a backend that cannot resume", history: []Attempt{failed(func(a *Attempt) { a.SessionID = "" })},
			change: func(l *Limits) { l.CanResume = false }, want: Fresh, try: 2},

		{name: "a denial that the model has not answered for", history: []Attempt{failed(doubted)}, want: Ask, try: 1},
		{name: "nobody to ask", history: []Attempt{failed(doubted)}, change: func(l *Limits) { l.CanAsk = false }, want: Stop},
		{name: "asked already", history: []Attempt{failed(doubted), failed(doubted, func(a *Attempt) { a.WasQuestion = true })}, want: Stop},

		{name: "out of bounds", history: []Attempt{failed(limit, func(a *Attempt) { a.Facts.OutOfBounds = problem })}, want: Stop},
		{name: "stopped in its tests", history: []Attempt{failed(func(a *Attempt) { a.Facts.StoppedLate = problem })}, want: Stop},
		{name: "nothing to tell", history: []Attempt{failed(func(a *Attempt) { a.Feedback = "" })}, want: Stop},
		{name: "out of turns", history: []Attempt{failed(cutShort(fault.MaxTurns, 0))}, want: Stop},
		{name: "a server error", want: Stop,
			history: []Attempt{failed(cutShort(fault.APIError, 0), func(a *Attempt) { a.Facts.CutShort.Transient = true })}},

		{name: "no change", history: []Attempt{failed(), failed(unchanged)}, want: Stop, why: "attempt 2 changed nothing"},
		{name: "no change, but it got further", history: []Attempt{failed(untested), failed(unchanged)}, want: Resume, try: 3},
		{name: "no change across a sleep", history: []Attempt{failed(), failed(limit, slept), failed(unchanged)},
			want: Stop, why: "attempt 2 changed nothing"},

		{name: "a limit", history: []Attempt{failed(limit)}, want: Sleep},
		{name: "a limit on the last try", history: []Attempt{failed(), failed(), failed(limit)}, want: Sleep},
		{name: "a limit past --until", history: []Attempt{failed(cutShort(fault.UsageLimit, 3*time.Hour))}, want: Stop},
		{name: "awake", history: []Attempt{failed(limit, slept)}, want: Resume, try: 1},
		{name: "a sleep is no try", history: []Attempt{failed(limit, slept), failed(), failed()}, want: Resume, try: 3},

		{name: "no session", history: []Attempt{failed(func(a *Attempt) { a.SessionID = "--flag" })},
			want: Stop, why: "it has no session to continue"},
		{name: "too late", history: []Attempt{failed()}, change: func(l *Limits) { l.Deadline = now },
			want: Stop, why: "its deadline has passed"},
		{name: "no dollars", history: []Attempt{failed(), failed()}, change: func(l *Limits) { l.Budget.USD = 2 },
			want: Stop, why: "its budget is spent"},
		{name: "no tokens", history: []Attempt{failed()}, change: func(l *Limits) { l.Budget.Tokens = 100 },
			want: Stop, why: "its budget is spent"},
	} {
		limits := generous()
		if c.change != nil {
			c.change(&limits)
		}
		if got := Next(c.history, limits, now); got.Action != c.want || got.Try != c.try || got.Why != c.why {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
}

func TestTheNextSessionGetsWhatIsLeft(t *testing.T) {
	limits := generous()
	limits.Budget = meter.Budget{USD: 5, Tokens: 1000}
	history := []Attempt{failed(cutShort(fault.UsageLimit, time.Hour), slept), failed()}

	got := Next(history, limits, now)
	if got.Budget != (meter.Budget{USD: 3, Tokens: 800}) {
		t.Errorf("the budget is %+v", got.Budget)
	}
	if !got.Deadline.Equal(limits.Deadline.Add(time.Hour)) {
		t.Errorf("the deadline is %s, so the sleep counted against it", got.Deadline)
	}
	if !strings.HasPrefix(got.Message, "The check failed.") {
		t.Errorf("the message is %q", got.Message)
	}
}

func TestWake(t *testing.T) {
	const never = 0
	for _, c := range []struct {
		name    string
		problem *fault.Error
		want    time.Duration
	}{
		{"no problem", nil, never},
		{"a lasting problem", &fault.Error{Reason: fault.Auth}, never},
		{"a known reset", &fault.Error{Reason: fault.Bank, RetryAt: now.Add(time.Hour)}, time.Hour + resetMargin},
		{"a reset too late", &fault.Error{Reason: fault.Bank, RetryAt: now.Add(2 * time.Hour)}, never},
		{"an unknown reset", &fault.Error{Reason: fault.Overage}, blindPause},
		{"a server that is down", &fault.Error{Reason: fault.Cap, Transient: true}, blindPause},
	} {
		wake, waits := Wake(c.problem, now.Add(2*time.Hour), now)
		if waits != (c.want != never) || (waits && wake.Sub(now) != c.want) {
			t.Errorf("%s: got %s, %v", c.name, wake, waits)
		}
	}
}
