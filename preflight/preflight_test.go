package preflight_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chokepoint-cli/chokepoint/preflight"
)

// memory is a Store for one goroutine.
type memory map[string][]byte

func (m memory) Read(key string) ([]byte, error)            { return m[key], nil }
func (memory) Lock(context.Context, string) (func(), error) { return func() {}, nil }

func (m memory) Update(key string, change func([]byte) ([]byte, error)) error {
	data, err := change(m[key])
	if data != nil {
		m[key] = data
	}
	return err
}

func Example() {
	bank := &preflight.Subscription{
		Limits: preflight.Limits{MaxPercent: 85, MaxAge: time.Minute}, Store: memory{}, Account: "me",
		Probe: func(context.Context) (preflight.Observation, error) {
			return preflight.Observation{FiveHour: &preflight.Window{Percent: 91}}, nil
		},
	}
	fmt.Println(bank.Check(context.Background()).Err())
	// Output: SKIPPED-BANK: the five-hour window is at 91%, and the threshold is 85%; try again later
}

func TestOpenRouter(t *testing.T) {
	const limited, unlimited = `200 {"data":{"limit":9,"limit_remaining":5}}`, `200 {"data":{"limit":null,"limit_remaining":null}}`
	const rich, poor = `200 {"data":{"total_credits":50,"total_usage":1}}`, `200 {"data":{"total_credits":50,"total_usage":48}}`
	for _, c := range []struct{ key, credits, want string }{
		{limited, rich, "PROCEED  $5.00 is left of the key's limit"},
		{limited, "403 {}", "PROCEED  $5.00"},
		{limited, poor, "SKIPPED-BANK  $2.00 is left of the account's credit"},
		{unlimited, rich, "PROCEED  $49.00"},
		{unlimited, "401 {}", "BANK-UNKNOWN config this OpenRouter key has no limit"},
		{"401 the-key", rich, "BANK-UNKNOWN auth"},
		{"403 {}", rich, "BANK-UNKNOWN auth"},
		{"429 {}", rich, "BANK-UNKNOWN bank OpenRouter's /key answered HTTP 429"},
		{"302 {}", rich, "BANK-UNKNOWN bank"},
		{"200 <html>the-key", rich, "BANK-UNKNOWN bank"},
		{"200 {}", rich, "BANK-UNKNOWN"},
		{limited, `200 {"data":{"total_credits":"x"}}`, "BANK-UNKNOWN"},
		{"hang", rich, "BANK-UNKNOWN bank OpenRouter's /key did not answer"},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			code, body, _ := strings.Cut(map[string]string{"/key": c.key, "/credits": c.credits}[r.URL.Path], " ")
			status, err := strconv.Atoi(code)
			if err != nil || r.Header.Get("Authorization") != "Bearer the-key" {
				cancel()
				<-r.Context().Done()
				return
			}
			w.Header().Set("Location", "/credits")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}))
		r := (&preflight.OpenRouter{BaseURL: server.URL, Key: "the-key", FloorUSD: 3}).Check(ctx)
		if got := fmt.Sprintf("%s %s %s", r.Verdict, r.Reason, r.Detail); !strings.HasPrefix(got, c.want) || strings.Contains(got, "the-key") {
			t.Errorf("%s, %s: got %q, want %q", c.key, c.credits, got, c.want)
		}
		cancel()
		server.Close()
	}
}

// Whatever a cache holds, it proceeds only on a window under the threshold, and can be fed.
func FuzzCache(f *testing.F) {
	f.Add(fmt.Sprintf(`{"account":"me","five_hour":12,"seven_day":{"utilization":3,"resets_at":"2100-01-01T00:00:00.5+02:00"},"primaries_refreshed_at":%d}`, time.Now().Unix()))
	f.Fuzz(func(t *testing.T, cache string) {
		bank := &preflight.Subscription{Limits: preflight.Limits{MaxPercent: 85, MaxAge: time.Hour}, Account: "me"}
		bank.Store = memory{bank.Key(): []byte(cache)}
		under := func(w *preflight.Window) bool { return w == nil || w.Percent < 85 }
		if r := bank.Check(t.Context()); r.Err() == nil && (r.FiveHour == nil && r.SevenDay == nil || !under(r.FiveHour) || !under(r.SevenDay)) {
			t.Fatalf("%q proceeds: %+v", cache, r)
		}
		if err := bank.Feed(preflight.Observation{Exhausted: true}); err != nil || bank.Check(t.Context()).Verdict != preflight.SkippedBank {
			t.Fatalf("%q hides a limit: %v", cache, err)
		}
	})
}
