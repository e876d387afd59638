package model

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

const (
	// statusOverloaded is Anthropic's own HTTP status.
	statusOverloaded = 529
	// maxQuote is how many characters of the provider's words a message holds.
	maxQuote = 300
	// farOff bounds a Retry-After, which would otherwise overflow a Duration.
	farOff = 365 * 24 * time.Hour
)

// Failure is why a request brought no reply.
type Failure struct {
	// Problem has the reason for the row. If Problem is Transient, the same request may succeed.
	Problem *fault.Error
	// RetryAfter is how long the provider asked us to wait, or 0.
	RetryAfter time.Duration
	// Overflow is true if the conversation is too long for the model.
	Overflow bool
	// StaleThinking is true if the model no longer accepts the thinking in the conversation.
	StaleThinking bool
}

func (f *Failure) Error() string { return f.Problem.Message }
func (f *Failure) Unwrap() error { return f.Problem }

// refusal is an error in the provider's own words.
type refusal struct {
	// status is the HTTP status, or 0 for an error that arrives within a stream and has no status.
	status int
	// kind is the error's type and code, and message is its text.
	kind       string
	message    string
	retryAfter time.Duration
	// shouldRetry is the header x-should-retry: "true", "false" or "".
	shouldRetry string
}

func (r *refusal) Error() string { return r.message }

// refusalIn reads a response that failed.
func refusalIn(response *http.Response) *refusal {
	data, _ := io.ReadAll(io.LimitReader(response.Body, maxError))
	r := cmp.Or(refusalOf(data), &refusal{message: string(data)})
	r.status = response.StatusCode
	r.retryAfter = max(r.retryAfter, retryAfter(response.Header.Get("Retry-After")))
	r.shouldRetry = response.Header.Get("X-Should-Retry")
	return r
}

// refusalOf finds the error in a response or an event, or returns nil.
func refusalOf(data []byte) *refusal {
	if !json.Valid(data) {
		return nil
	}

	document := gjson.ParseBytes(data)
	if document.IsArray() { // as Gemini gives it
		document = document.Get("0")
	}
	found := document.Get("error")
	switch {
	case found.Type == gjson.String && found.Str != "":
		return &refusal{message: found.Str}
	case found.IsObject():
	case document.Get("type").Str == "error" || document.Get("object").Str == "error":
		found = document
	default:
		return nil
	}

	kinds := []string{found.Get("type").Str, found.Get("code").Str, found.Get("details.error_code").Str}
	delay := found.Get("details.#.retryDelay|0").Str // Gemini's, such as "37s"
	return &refusal{
		status:     int(found.Get("code").Num), // as OpenRouter and Gemini give it
		kind:       strings.TrimSpace(strings.Join(kinds, " ")),
		message:    strings.TrimSpace(found.Get("message").Str + " " + found.Get("metadata.raw").Str),
		retryAfter: retryAfter(strings.TrimSuffix(delay, "s")),
	}
}

// retryAfter reads seconds, or a date.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, farOff.Seconds()) * float64(time.Second))
	}
	if at, err := http.ParseTime(header); err == nil {
		return max(0, time.Until(at))
	}
	return 0
}

// failure converts a request's error to a *Failure, or to ctx's cause if ctx has ended.
func (c *Client) failure(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if r, refused := errors.AsType[*refusal](err); refused {
		return r.classify(c.quote(cmp.Or(r.message, r.kind, http.StatusText(r.status), "no cause given")))
	}

	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // the URL's query may hold a secret
	}
	problem := fault.New(fault.APIError, "the provider did not answer: %s", c.quote(err.Error()))
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return &Failure{Problem: problem.Try("if its CA is your own, name that in SSL_CERT_FILE")}
	}
	problem.Transient = !errors.Is(err, errTooLarge)
	return &Failure{Problem: problem}
}

func (c *Client) quote(said string) string { return c.secrets.Line(said, maxQuote) }

// classify turns a refusal into a Failure with a fault.Reason. said is the refusal's message, already masked and cut.
func (r *refusal) classify(said string) *Failure {
	if r.status != 0 {
		said = fmt.Sprintf("%s (status %d)", said, r.status)
	}
	f := &Failure{RetryAfter: r.retryAfter, StaleThinking: r.mentions("bound to a different conversation", "invalid `signature`")}

	switch {
	case r.kind == declined: // whatever its explanation mentions
		f.Problem = fault.New(fault.APIError, "the provider reported an error: %s", said)
	case r.mentions("enforced_spend_limit_reached", "key limit exceeded"):
		f.Problem = fault.New(fault.Billing, "the spending limit at the provider is reached: %s", said).
			Try("raise it there, or wait until it resets")
	case r.status == http.StatusPaymentRequired && r.mentions("fewer max_tokens"):
		f.Problem = fault.New(fault.Billing, "the credit does not cover a reply of the greatest length: %s", said).
			Try("add credit, or lower the preset's max_output_tokens")
	case r.status == http.StatusPaymentRequired || r.mentions("insufficient_quota", "billing_error", "credit balance"):
		f.Problem = fault.New(fault.Billing, "the provider wants payment: %s", said).Try("add credit")
	case r.isAuth():
		f.Problem = fault.New(fault.Auth, "authentication failed: %s", said)
	case r.mentions("usage_limit_reached"):
		f.Problem = fault.New(fault.UsageLimit, "the usage limit is reached: %s", said)
	case r.isBusy():
		f.Problem = fault.New(fault.RateLimit, "the provider is busy: %s", said).Try("try again later")
		f.Problem.Transient = true
	case r.isOverflow():
		f.Problem = fault.New(fault.APIError, "the conversation is too long for the model: %s", said)
		f.Overflow = true
	case r.status >= http.StatusMultipleChoices && r.status < http.StatusBadRequest:
		f.Problem = fault.New(fault.APIError, "the provider answered with a redirect (status %d)", r.status).
			Try("none is followed, so give the final address as base_url")
	case r.status == http.StatusNotFound:
		f.Problem = fault.New(fault.APIError, "the provider reported an error: %s", said).
			Try("check the model's name and wire_api, and that base_url ends before the protocol's own path")
	default:
		f.Problem = fault.New(fault.APIError, "the provider reported an error: %s", said)
		f.Problem.Transient = r.isServersFault()
	}

	if should, err := strconv.ParseBool(r.shouldRetry); err == nil {
		f.Problem.Transient = should
	}
	return f
}

func (r *refusal) mentions(phrases ...string) bool {
	all := strings.ToLower(r.kind + " " + r.message)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(all, phrase) })
}

// isAuth also knows Gemini's words, which come with status 400.
func (r *refusal) isAuth() bool {
	isRefused := r.status == http.StatusUnauthorized || r.status == http.StatusForbidden
	return isRefused || r.mentions("authentication_error", "api key not valid", "pass a valid api key")
}

func (r *refusal) isBusy() bool {
	busy := r.status == http.StatusTooManyRequests || r.status == statusOverloaded
	return busy || r.mentions("overloaded_error", "rate_limit")
}

// isOverflow reports whether the conversation was too long. It matches phrases, since providers
// share no error code for this.
func (r *refusal) isOverflow() bool {
	return r.status == http.StatusRequestEntityTooLarge || r.mentions(
		"prompt is too long", "request_too_large", "context_length_exceeded", "exceeds the context window",
		"maximum context length", "exceeds the available context size", "exceed context limit",
		"exceeds the maximum number of tokens allowed", "maximum prompt length")
}

func (r *refusal) isServersFault() bool {
	if r.status == 0 { // the request was good enough to begin a stream
		return !r.mentions("invalid_request", "invalid_prompt")
	}
	return r.status >= http.StatusInternalServerError || r.status == http.StatusRequestTimeout
}

// declined is our own kind of refusal, for a message that the provider's filter stopped.
const declined = "declined_by_filter"

// filtered is the error for such a message. details are Anthropic's stop_details, if it gave any.
func filtered(details gjson.Result) error {
	message := "its content filter stopped the model's message"
	if category := details.Get("category").Str; category != "" {
		message += " (category " + category + ")"
	}
	if explanation := details.Get("explanation").Str; explanation != "" {
		message += ": " + explanation
	}
	return &refusal{kind: declined, message: message}
}
