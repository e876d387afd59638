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

const (
	openRouterWait     = 5 * time.Second
	maxOpenRouterReply = text.MiB
)

// OpenRouter is a bank that refuses a run when the key's remaining limit or the account's credit is below a floor.
type OpenRouter struct {
	// BaseURL is the base of the API, such as https://openrouter.ai/api/v1.
	BaseURL  string
	Key      string
	FloorUSD float64
}

// Check asks OpenRouter.
func (o *OpenRouter) Check(ctx context.Context) Report {
	keyLeft, err := o.keyLimitLeft(ctx)
	if errors.Is(err, errNoKeyLimit) {
		return Report{Verdict: Unknown, Detail: err.Error()}.try(tryLater)
	}
	if err != nil {
		return unknown(err, fault.Bank)
	}

	credit, err := o.accountCredit(ctx)
	if errors.Is(err, errNoCredit) {
		return Report{Verdict: Unknown, Detail: err.Error()}.try(tryLater)
	}
	if err != nil {
		return unknown(err, fault.Bank)
	}

	switch {
	case keyLeft == nil && credit == nil:
		return Report{
			Verdict: Unknown,
			Reason:  string(fault.Config),
			Detail:  "this OpenRouter key has no limit and may not read the account's credit",
		}.try(`give the key a limit, or set bank = "usd" or "none" for the lane`)
	case keyLeft == nil, credit != nil && *credit <= *keyLeft:
		return o.judge(*credit, "the account's credit")
	}
	return o.judge(*keyLeft, "the key's limit")
}

func (o *OpenRouter) judge(balance float64, source string) Report {
	report := Report{
		Verdict:    Proceed,
		BalanceUSD: &balance,
		Detail:     fmt.Sprintf("$%.2f is left of %s", balance, source),
	}
	if balance < o.FloorUSD || balance <= 0 {
		report.Verdict = SkippedBank
		report.Detail += fmt.Sprintf(", under the floor of $%.2f", o.FloorUSD)
		return report.try("top it up, or lower min_credit_usd")
	}
	return report
}

// Replies that are JSON, but not of the documented form.
var (
	errNoKeyLimit = errors.New("OpenRouter's /key reply does not give the key's limit")
	errNoCredit   = errors.New("OpenRouter's /credits reply does not give the credit")
)

// keyLimitLeft returns the dollars that the key may still spend, or nil if it has no limit.
func (o *OpenRouter) keyLimitLeft(ctx context.Context) (*float64, error) {
	key, err := o.get(ctx, "/key")
	if err != nil {
		return nil, err
	}

	if left := key.Get("limit_remaining"); left.Type == gjson.Number {
		return &left.Num, nil
	}
	if key.Get("limit").Raw != "null" {
		return nil, errNoKeyLimit
	}
	return nil, nil
}

// accountCredit returns the dollars in the account, or nil if the key may not ask.
func (o *OpenRouter) accountCredit(ctx context.Context) (*float64, error) {
	credits, err := o.get(ctx, "/credits")
	if err != nil {
		// The credit is documented as needing a management key, so a refusal here
		// says nothing against the key.
		if fault.From(err, fault.Bank).Reason == fault.Auth {
			return nil, nil
		}
		return nil, err
	}

	total := credits.Get("total_credits")
	used := credits.Get("total_usage")
	if total.Type != gjson.Number || used.Type != gjson.Number {
		return nil, errNoCredit
	}
	return new(total.Num - used.Num), nil
}

// get returns the data of a reply. It follows no redirect, which could take the
// key elsewhere, and its errors quote nothing of a reply, which could echo the key.
func (o *OpenRouter) get(ctx context.Context, path string) (gjson.Result, error) {
	var none gjson.Result
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(o.BaseURL, "/")+path, nil)
	if err != nil {
		return none, err
	}
	req.Header.Set("Authorization", "Bearer "+o.Key)

	client := http.Client{
		Timeout:       openRouterWait,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return none, fault.Try(fmt.Errorf("OpenRouter's %s did not answer: %w", path, urlErr.Err), tryLater)
	}
	if err != nil {
		return none, err
	}
	defer resp.Body.Close()

	body, err := io.ReadAll(io.LimitReader(resp.Body, maxOpenRouterReply))
	switch {
	case resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden:
		return none, fault.New(fault.Auth, "OpenRouter refused the key (HTTP %d)", resp.StatusCode).
			Try("check that it is valid and enabled")
	case resp.StatusCode != http.StatusOK:
		return none, fault.Try(fmt.Errorf("OpenRouter's %s answered HTTP %d", path, resp.StatusCode), tryLater)
	case err != nil || !json.Valid(body):
		return none, fault.Try(fmt.Errorf("OpenRouter's %s did not answer with JSON", path), tryLater)
	}

	if data := gjson.GetBytes(body, "data"); data.IsObject() {
		return data, nil
	}
	return gjson.ParseBytes(body), nil
}
