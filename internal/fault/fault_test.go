package fault_test

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

func TestParts(t *testing.T) {
	inner := fault.Try(errors.New("a; b is broken"), "mend %s", "b; then a")
	for _, c := range []struct {
		name       string
		err        error
		cause, fix string
	}{
		{"no fix", errors.New("a; b"), "a; b", ""},
		{"its own", fault.New(fault.Usage, "empty").Try("fill it"), "empty", "fill it"},
		{"wrapped", fault.New(fault.Lane, "lane x: %w", inner), "lane x: a; b is broken", "mend b; then a"},
		{"given a reason", fault.From(inner, fault.Config), "a; b is broken", "mend b; then a"},
		{"no longer last", fmt.Errorf("%w (twice)", inner), "a; b is broken; mend b; then a (twice)", ""},
	} {
		if cause, fix := fault.Parts(c.err); cause != c.cause || fix != c.fix {
			t.Errorf("%s: got %q and %q, want %q and %q", c.name, cause, fix, c.cause, c.fix)
		}
	}
}

func TestExitCodes(t *testing.T) {
	for _, c := range []struct {
		err             *fault.Error
		detailed, plain int
	}{
		{fault.New(fault.Denied, "x"), 1, 1},
		{fault.New(fault.Lane, "x"), 2, 2},
		{fault.New(fault.Egress, "x"), 3, 3},
		{fault.New(fault.Policy, "x"), 64, 1},
		{fault.New(fault.Cap, "x"), 75, 1},
		{fault.New(fault.Seam, "x"), 96, 96},
		{fault.New(fault.Idle, "x"), 124, 1},
		{fault.New(fault.Signal, "only the worker got it"), 1, 1},
		{fault.Interrupted(syscall.SIGTERM), 143, 143},
	} {
		if got := c.err.ExitCode(); got != c.detailed || fault.Plain(got) != c.plain {
			t.Errorf("%s: got %d and %d, want %d and %d", c.err.Reason, got, fault.Plain(got), c.detailed, c.plain)
		}
	}
}
