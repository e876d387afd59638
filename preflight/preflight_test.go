package preflight_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

const apiKey = "the-key"

// askOpenRouter checks a server that gives these replies, each a status and a
// body. At any other reply, or a wrong key, the caller gives up unanswered.
func askOpenRouter(t *testing.T, keyReply, creditsReply string) preflight.Report {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	replies := map[string]string{"/key": keyReply, "/credits": creditsReply}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code, body, _ := strings.Cut(replies[r.URL.Path], " ")
		status, err := strconv.Atoi(code)
		if err != nil || r.Header.Get("Authorization") != "Bearer "+apiKey {
			cancel()
			<-r.Context().Done()
			return
		}

		w.Header().Set("Location", "/credits")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	defer server.Close()

	bank := &preflight.OpenRouter{
		BaseURL:  server.URL,
		Key:      apiKey,
		FloorUSD: 3,
	}
	return bank.Check(ctx)
}

func TestOpenRouter(t *testing.T) {
	const (
		limited   = `200 {"data":{"limit":9,"limit_remaining":5}}`
		unlimited = `200 {"data":{"limit":null,"limit_remaining":null}}`
		rich      = `200 {"data":{"total_credits":50,"total_usage":1}}`
		poor      = `200 {"data":{"total_credits":50,"total_usage":48}}`
	)
	tests := []struct{ key, credits, want string }{
		{limited, rich, "PROCEED  $5.00 is left of the key's limit"},
		{limited, "403 {}", "PROCEED  $5.00"},
		{limited, poor, "SKIPPED-BANK  $2.00 is left of the account's credit"},
		{unlimited, rich, "PROCEED  $49.00"},
		{unlimited, "401 {}", "BANK-UNKNOWN config this OpenRouter key has no limit"},
		{"401 " + apiKey, rich, "BANK-UNKNOWN auth"},
		{"403 {}", rich, "BANK-UNKNOWN auth"},
		{"429 {}", rich, "BANK-UNKNOWN bank OpenRouter's /key answered HTTP 429"},
		{"302 {}", rich, "BANK-UNKNOWN bank"},
		{"200 <html>" + apiKey, rich, "BANK-UNKNOWN bank"},
		{"200 {}", rich, "BANK-UNKNOWN  OpenRouter's /key reply"},
		{limited, `200 {"data":{"total_credits":"x"}}`, "BANK-UNKNOWN  OpenRouter's /credits reply"},
		{"hang", rich, "BANK-UNKNOWN bank OpenRouter's /key did not answer"},
	}
	for _, tt := range tests {
		report := askOpenRouter(t, tt.key, tt.credits)
		got := fmt.Sprintf("%s %s %s", report.Verdict, report.Reason, report.Detail)
		if !strings.HasPrefix(got, tt.want) {
			t.Errorf("%s, %s: got %q, want %q", tt.key, tt.credits, got, tt.want)
		}
		if strings.Contains(got, apiKey) {
			t.Errorf("%q quotes the key", got)
		}
	}
}

func TestRefusalsCarryTheirFix(t *testing.T) {
	probing := func(o preflight.Observation, err error) preflight.Bank {
		return &preflight.Subscription{
			Limits: preflight.Limits{MaxPercent: 85, MaxAge: time.Hour},
			Store:  memory{},
			Probe:  func(context.Context) (preflight.Observation, error) { return o, err },
		}
	}
	loggedOut := fault.New(fault.Auth, "not logged in").Try("log in")
	spent := func(context.Context) ([]byte, error) { return []byte("x spent\n"), nil }
	rewritten := preflight.Unusable(loggedOut)
	rewritten.Detail = "something else"

	tests := map[string]struct {
		bank    preflight.Bank
		wantFix string
	}{
		"limit":            {probing(preflight.Observation{Exhausted: true}, nil), "try again later"},
		"failed probe":     {probing(preflight.Observation{}, loggedOut), "log in"},
		"command":          {&preflight.Command{Lane: "x", Run: spent}, "try again later"},
		"unusable":         {preflight.Unusable(loggedOut), "log in"},
		"only a semicolon": {preflight.Unusable(errors.New("this; that")), ""},
		"rewritten detail": {rewritten, ""},
	}
	for name, tt := range tests {
		report := tt.bank.Check(t.Context())
		err := report.Err()
		if want := fmt.Sprintf("%s: %s", report.Verdict, report.Detail); err == nil || err.Error() != want {
			t.Fatalf("%s: got %v, want %q", name, err, want)
		}
		if _, fix := fault.Parts(err); fix != tt.wantFix {
			t.Errorf("%s: got the fix %q, want %q", name, fix, tt.wantFix)
		}
	}
}

// Whatever a cache holds, it proceeds only on windows under the threshold, and a limit fed to it binds.
func FuzzCache(f *testing.F) {
	const seed = `{"account":"me","five_hour":12,` +
		`"seven_day":{"utilization":3,"resets_at":"2100-01-01T00:00:00.5+02:00"},"primaries_refreshed_at":%d}`
	f.Add(fmt.Sprintf(seed, time.Now().Unix()))

	f.Fuzz(func(t *testing.T, cache string) {
		bank := &preflight.Subscription{
			Limits:  preflight.Limits{MaxPercent: 85, MaxAge: time.Hour},
			Account: "me",
		}
		bank.Store = memory{bank.Key(): []byte(cache)}

		report := bank.Check(t.Context())
		under := func(w *preflight.Window) bool { return w == nil || w.Percent < 85 }
		hasWindow := report.FiveHour != nil || report.SevenDay != nil
		hasRoom := hasWindow && under(report.FiveHour) && under(report.SevenDay)
		if report.Err() == nil && !hasRoom {
			t.Fatalf("%q proceeds: %+v", cache, report)
		}

		if err := bank.Feed(preflight.Observation{Exhausted: true}); err != nil {
			t.Fatalf("%q cannot be fed: %v", cache, err)
		}
		if bank.Check(t.Context()).Verdict != preflight.SkippedBank {
			t.Fatalf("%q hides a limit", cache)
		}
	})
}
