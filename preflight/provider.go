package preflight

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const openRouterWait = 5 * time.Second

// OpenRouter holds the smaller of a key's remaining limit and its account's
// credit against a floor.
type OpenRouter struct {
	// BaseURL is such as https://openrouter.ai/api/v1.
	BaseURL, Key string
	FloorUSD     float64
}

// Check asks OpenRouter.
func (o *OpenRouter) Check(ctx context.Context) Report {
	key, err := o.get(ctx, "/key")
	if err != nil {
		return unknown(err, fault.Bank)
	}
	var balance *float64
	source := "the key's limit"
	if left := key.Get("limit_remaining"); left.Type == gjson.Number {
		balance = &left.Num
	} else if key.Get("limit").Raw != "null" {
		return Report{Verdict: Unknown, Detail: "OpenRouter's /key reply does not give the key's limit; try again later"}
	}
	// The credit is documented as needing a management key, so a refusal here
	// says nothing against the key.
	credits, err := o.get(ctx, "/credits")
	total, used := credits.Get("total_credits"), credits.Get("total_usage")
	switch {
	case err != nil && fault.From(err, fault.Bank).Reason == fault.Auth:
	case err != nil:
		return unknown(err, fault.Bank)
	case total.Type != gjson.Number || used.Type != gjson.Number:
		return Report{Verdict: Unknown, Detail: "OpenRouter's /credits reply does not give the credit; try again later"}
	case balance == nil || total.Num-used.Num <= *balance:
		balance, source = new(total.Num-used.Num), "the account's credit"
	}
	if balance == nil {
		return Report{Verdict: Unknown, Reason: string(fault.Config), Detail: "this OpenRouter key has no limit and may not read the account's credit; " +
			`give the key a limit, or set bank = "usd" or "none" for the lane`}
	}
	r := Report{Verdict: Proceed, BalanceUSD: balance, Detail: fmt.Sprintf("$%.2f is left of %s", *balance, source)}
	if *balance < o.FloorUSD || *balance <= 0 {
		r.Verdict = SkippedBank
		r.Detail += fmt.Sprintf(", under the floor of $%.2f; top it up, or lower min_credit_usd", o.FloorUSD)
	}
	return r
}

// get quotes nothing of a reply, which could echo the key.
func (o *OpenRouter) get(ctx context.Context, path string) (gjson.Result, error) {
	var none gjson.Result
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(o.BaseURL, "/")+path, nil)
	if err != nil {
		return none, err
	}
	req.Header.Set("Authorization", "Bearer "+o.Key)
	client := http.Client{Timeout: openRouterWait, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if e, ok := errors.AsType[*url.Error](err); ok {
		return none, fmt.Errorf("OpenRouter's %s did not answer: %w; try again later", path, e.Err)
	} else if err != nil {
		return none, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, text.MiB))
	switch {
	case resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden:
		return none, fault.New(fault.Auth, "OpenRouter refused the key (HTTP %d); check that it is valid and enabled", resp.StatusCode)
	case resp.StatusCode != http.StatusOK:
		return none, fmt.Errorf("OpenRouter's %s answered HTTP %d; try again later", path, resp.StatusCode)
	case err != nil || !json.Valid(body):
		return none, fmt.Errorf("OpenRouter's %s did not answer with JSON; try again later", path)
	}
	if data := gjson.GetBytes(body, "data"); data.IsObject() {
		return data, nil
	}
	return gjson.ParseBytes(body), nil
}

// Command asks a program of the user's, which prints "LANE funded" or "LANE spent".
type Command struct {
	Lane string
	Run  func(context.Context) ([]byte, error)
}

// Check refuses only on "spent". The lane's provider enforces its own limit,
// so a status that cannot be had is a degraded Proceed.
func (c *Command) Check(ctx context.Context) Report {
	out, err := c.Run(ctx)
	for line := range strings.Lines(string(out)) {
		words := append(strings.Fields(line), "", "")
		if words[0] != c.Lane {
			continue
		}
		if words[1] == "spent" {
			return Report{Verdict: SkippedBank, Detail: "the bank command says that " + c.Lane + " is spent; try again later"}
		}
		if words[1] == "funded" && err == nil {
			return Report{Verdict: Proceed, Detail: c.Lane + " is funded"}
		}
		break
	}
	if err == nil {
		err = fmt.Errorf("printed neither %q nor %q", c.Lane+" funded", c.Lane+" spent")
	}
	return Report{Verdict: Proceed, Degraded: true, Detail: fmt.Sprintf("the bank of %s is unknown: its command %v", c.Lane, err)}
}
