package egress

import (
	"fmt"
	"slices"
	"strings"
)

var (
	verdicts        = []Verdict{Allow, AllowLog, Conditional, PendingOperator, Deny}
	defaultPurposes = []string{
		Inference, "extraction", "enrichment", "embedding", "vision-embedding", "rerank", "stt", "tts",
	}
)

// Validate refuses a matrix in which a typo could disarm a rule.
func (m *Matrix) Validate() error {
	if m.Default != "" && !slices.Contains(verdicts, m.Default) {
		return withHint(fmt.Errorf("default: unknown verdict %q", m.Default), "valid: %v", verdicts)
	}

	corpora, err := m.validateCorpora()
	if err != nil {
		return err
	}

	purposes := m.Purposes
	if len(purposes) == 0 {
		purposes = defaultPurposes
	}
	for i, rule := range m.Rules {
		if err := rule.validate(i+1, corpora, purposes); err != nil {
			return err
		}
	}
	return nil
}

// validateCorpora checks each corpus, and returns their names.
func (m *Matrix) validateCorpora() ([]string, error) {
	var names []string
	for i, corpus := range m.Corpora {
		if corpus.Name == "" || corpus.Name == Any || slices.Contains(names, corpus.Name) {
			return nil, fmt.Errorf("corpus %d: it needs a name of its own, not %q", i+1, corpus.Name)
		}
		names = append(names, corpus.Name)

		for _, marker := range corpus.Markers {
			if !isPlainFileName(marker) {
				return nil, fmt.Errorf("corpus %q: marker %q is not a plain file name", corpus.Name, marker)
			}
		}
	}
	return names, nil
}

// validate checks the rule against the names that it may use. number counts from 1.
func (r Rule) validate(number int, corpora, purposes []string) error {
	switch {
	case r.Corpus != Any && !slices.Contains(corpora, r.Corpus):
		err := fmt.Errorf("rule %d: corpus %q is not declared", number, r.Corpus)
		return withHint(err, "declared: %s", strings.Join(corpora, ", "))
	case !isNameOrAny(r.Provider) || !isNameOrAny(r.Purpose):
		return fmt.Errorf(`rule %d: provider and purpose must each be one lower-case name or "*"`, number)
	case r.Purpose != Any && !slices.Contains(purposes, r.Purpose):
		return fmt.Errorf("rule %d: purpose %q is not among purposes: %s",
			number, r.Purpose, strings.Join(purposes, ", "))
	case !slices.Contains(verdicts, r.Verdict):
		return withHint(fmt.Errorf("rule %d: unknown verdict %q", number, r.Verdict), "valid: %v", verdicts)
	case r.Path != "" && r.Verdict != Allow:
		err := fmt.Errorf("rule %d: only a rule that allows can have a path", number)
		return withHint(err, "make that path a corpus of its own")
	}
	return nil
}

func isPlainFileName(s string) bool {
	onlyDots := strings.Trim(s, ".") == ""
	padded := s != strings.TrimSpace(s)
	return !onlyDots && !padded && !strings.ContainsAny(s, "/*")
}

// isNameOrAny rejects what looks like a pattern or a list: a rule with one would never match.
func isNameOrAny(s string) bool {
	if s == Any {
		return true
	}
	return s != "" && s == strings.ToLower(s) && !strings.ContainsAny(s, "*, \t")
}

// Warnings names the rules that can never decide, and the allows that come
// before a hard deny of the same cell.
func (m *Matrix) Warnings() []string {
	var warnings []string
	warn := func(format string, args ...any) {
		warnings = append(warnings, fmt.Sprintf(format, args...))
	}

	for i, rule := range m.Rules {
		// No wildcard stands for Anthropic.
		applies := func(earlier Rule) bool { return rule.Provider != "anthropic" || earlier.Provider != Any }
		coversRule := func(earlier Rule) bool { return applies(earlier) && earlier.covers(rule) && earlier.Path == "" }
		if j := slices.IndexFunc(m.Rules[:i], coversRule); j >= 0 {
			warn("rule %d is unreachable: rule %d matches all that it does", i+1, j+1)
		}

		isHardDeny := rule.Hard && rule.Verdict == Deny
		for j, earlier := range m.Rules[:i] {
			if isHardDeny && applies(earlier) && earlier.Verdict.Passes() && earlier.overlaps(rule) {
				warn("rule %d (%s) shadows the hard deny of rule %d", j+1, earlier.Verdict, i+1)
			}
		}
	}
	return warnings
}

// overlaps reports whether some cell matches both rules.
func (r Rule) overlaps(other Rule) bool {
	meet := func(a, b string) bool { return a == Any || b == Any || a == b }
	return meet(r.Corpus, other.Corpus) && meet(r.Provider, other.Provider) && meet(r.Purpose, other.Purpose)
}
