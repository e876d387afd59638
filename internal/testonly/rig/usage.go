package rig

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// usagePrefix begins the name of each header that reports a subscription's usage.
const usagePrefix = "Anthropic-Ratelimit-Unified-"

// reportUsage sets the headers of the five-hour and the weekly window.
func reportUsage(w http.ResponseWriter, status, fiveHour string) {
	resetsAt := time.Now().Truncate(time.Hour).Add(2 * time.Hour)
	reset := strconv.FormatInt(resetsAt.Unix(), 10)

	headers := map[string]string{
		"status":               status,
		"reset":                reset,
		"representative-claim": "five_hour",
		"5h-status":            status,
		"5h-utilization":       fiveHour,
		"5h-reset":             reset,
		"7d-status":            "allowed",
		"7d-utilization":       "0.05",
		"7d-reset":             reset,
	}
	for name, value := range headers {
		w.Header().Set(usagePrefix+name, value)
	}
}

// reportModelLimits plays an account whose credential holds "no-opus",
// "little-fable" or "paying". It amends the headers that reportUsage has set.
func reportModelLimits(w http.ResponseWriter, model, credential string) (refused bool) {
	header := w.Header()
	switch {
	case strings.Contains(credential, "no-opus") && strings.Contains(model, "opus"):
		header.Set(usagePrefix+"status", "rejected")
		header.Set(usagePrefix+"representative-claim", "seven_day_opus")
		return true
	case strings.Contains(credential, "little-fable"):
		header.Set(usagePrefix+"7d_oi-utilization", "0.98")
		header.Set(usagePrefix+"7d_oi-reset", header.Get(usagePrefix+"reset"))
	case strings.Contains(credential, "paying"):
		header.Set(usagePrefix+"overage-in-use", "true")
	}
	return false
}
