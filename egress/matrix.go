// Package egress decides which data may go to which provider.
//
// A [Matrix] names corpora, which are sets of paths, and holds rules over
// corpus, provider and purpose. [Matrix.Evaluate] answers for a cell, and a
// [Classifier] for real paths. The package is pure policy: it reads the file
// system and changes nothing.
package egress

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Verdict is a rule's answer.
type Verdict string

// The verdicts. Only the first two let data out.
const (
	Allow           Verdict = "allow"
	AllowLog        Verdict = "allow+log" // once the caller has recorded the decision
	Conditional     Verdict = "conditional"
	PendingOperator Verdict = "pending-operator"
	Deny            Verdict = "deny"
)

// Passes reports whether the verdict lets data out.
func (v Verdict) Passes() bool { return v == Allow || v == AllowLog }

// Any matches every value in a rule.
const Any = "*"

// Inference is the purpose of a Claude Code run.
const Inference = "inference"

// Matrix is the content of egress.toml.
type Matrix struct {
	// Default answers when no rule matches. Empty means Deny.
	Default Verdict `toml:"default"`
	// Purposes are those that a rule may name. Empty means inference,
	// extraction, enrichment, embedding, vision-embedding, rerank, stt and tts.
	Purposes []string `toml:"purposes,omitempty"`
	// Meta and Providers are notes for people.
	Meta      map[string]string   `toml:"meta,omitempty"`
	Providers map[string]Provider `toml:"providers,omitempty"`
	// Corpora are in order of precedence, most restrictive first.
	Corpora []Corpus `toml:"corpus"`
	Rules   []Rule   `toml:"rule"`
}

// Provider describes a provider.
type Provider struct {
	Region string `toml:"region,omitempty"`
	Note   string `toml:"note,omitempty"`
}

// Corpus is a named set of paths.
type Corpus struct {
	Name        string `toml:"name"`
	Description string `toml:"description,omitempty"`
	// Markers are file names; a folder that holds one is in the corpus.
	Markers []string `toml:"markers,omitempty"`
	Roots   []string `toml:"roots,omitempty"`
	// RootsEnv are variables that hold a root, as NAME or NAME/sub/folder.
	RootsEnv []string `toml:"roots_env,omitempty"`
	// RootsFiles list a root on each line. A path may begin with $NAME/.
	RootsFiles []string `toml:"roots_files,omitempty"`
	// GitRepos are checkouts. Their worktrees match; nested repositories do not.
	GitRepos []string `toml:"git_repos,omitempty"`
}

// Rule gives the verdict for the cells it matches.
type Rule struct {
	Corpus    string  `toml:"corpus"`
	Provider  string  `toml:"provider"`
	Purpose   string  `toml:"purpose"`
	Verdict   Verdict `toml:"verdict"`
	Hard      bool    `toml:"hard,omitempty"` // a deny that is not meant to be overridden
	Condition string  `toml:"condition,omitempty"`
	Why       string  `toml:"why,omitempty"`
}

// Ruling is the answer for one cell.
type Ruling struct {
	Verdict Verdict `json:"verdict"`
	// Rule counts from 1; 0 is the default.
	Rule int    `json:"rule"`
	Hard bool   `json:"hard,omitempty"`
	Note string `json:"note"`
}

// Validate refuses a matrix in which a typo could disarm a rule.
func (m *Matrix) Validate() error {
	verdicts := []Verdict{Allow, AllowLog, Conditional, PendingOperator, Deny}
	if m.Default != "" && !slices.Contains(verdicts, m.Default) {
		return fmt.Errorf("default: unknown verdict %q; valid: %v", m.Default, verdicts)
	}
	var names []string
	for i, c := range m.Corpora {
		if c.Name == "" || c.Name == Any || slices.Contains(names, c.Name) {
			return fmt.Errorf("corpus %d: it needs a name of its own, not %q", i+1, c.Name)
		}
		names = append(names, c.Name)
		for _, marker := range c.Markers {
			if strings.Trim(marker, ".") == "" || strings.ContainsAny(marker, "/*") || marker != strings.TrimSpace(marker) {
				return fmt.Errorf("corpus %q: marker %q is not a plain file name", c.Name, marker)
			}
		}
	}
	purposes := m.Purposes
	if len(purposes) == 0 {
		purposes = []string{Inference, "extraction", "enrichment", "embedding", "vision-embedding", "rerank", "stt", "tts"}
	}
	for i, r := range m.Rules {
		switch {
		case r.Corpus != Any && !slices.Contains(names, r.Corpus):
			return fmt.Errorf("rule %d: corpus %q is not declared; declared: %s", i+1, r.Corpus, strings.Join(names, ", "))
		case !plainOrAny(r.Provider) || !plainOrAny(r.Purpose):
			return fmt.Errorf(`rule %d: provider and purpose must each be one lower-case name or "*"`, i+1)
		case r.Purpose != Any && !slices.Contains(purposes, r.Purpose):
			return fmt.Errorf("rule %d: purpose %q is not among purposes: %s", i+1, r.Purpose, strings.Join(purposes, ", "))
		case !slices.Contains(verdicts, r.Verdict):
			return fmt.Errorf("rule %d: unknown verdict %q; valid: %v", i+1, r.Verdict, verdicts)
		}
	}
	return nil
}

func plainOrAny(s string) bool {
	return s == Any || s != "" && s == strings.ToLower(s) && !strings.ContainsAny(s, "*, \t")
}

// Evaluate returns the verdict of the first rule that matches, or the default.
func (m *Matrix) Evaluate(corpus, provider, purpose string) Ruling {
	cell := Rule{Corpus: corpus, Provider: provider, Purpose: purpose}
	for i, r := range m.Rules {
		if r.covers(cell) {
			note := r.Why
			if r.Verdict == Conditional {
				note = cmp.Or(r.Condition, r.Why)
			}
			return Ruling{Verdict: r.Verdict, Rule: i + 1, Hard: r.Hard, Note: note}
		}
	}
	return Ruling{Verdict: cmp.Or(m.Default, Deny), Note: "no rule matches, so the default applies"}
}

// covers reports whether r matches every cell that other does.
func (r Rule) covers(other Rule) bool {
	match := func(a, b string) bool { return a == Any || a == b }
	return match(r.Corpus, other.Corpus) && match(r.Provider, other.Provider) && match(r.Purpose, other.Purpose)
}

func (r Rule) overlaps(other Rule) bool {
	meet := func(a, b string) bool { return a == Any || b == Any || a == b }
	return meet(r.Corpus, other.Corpus) && meet(r.Provider, other.Provider) && meet(r.Purpose, other.Purpose)
}

// Warnings names the rules that can never decide, and the allows that come
// before a hard deny of the same cell.
func (m *Matrix) Warnings() []string {
	var warnings []string
	for i, r := range m.Rules {
		if j := slices.IndexFunc(m.Rules[:i], func(earlier Rule) bool { return earlier.covers(r) }); j >= 0 {
			warnings = append(warnings, fmt.Sprintf("rule %d is unreachable: rule %d matches all that it does", i+1, j+1))
		}
		for j, earlier := range m.Rules[:i] {
			if r.Hard && r.Verdict == Deny && earlier.Verdict.Passes() && earlier.overlaps(r) {
				warnings = append(warnings, fmt.Sprintf("rule %d (%s) shadows the hard deny of rule %d", j+1, earlier.Verdict, i+1))
			}
		}
	}
	return warnings
}

// Variables names the environment variables that the corpora depend on.
func (m *Matrix) Variables() []string {
	var names []string
	for _, c := range m.Corpora {
		for _, entry := range c.RootsEnv {
			name, _, _ := strings.Cut(entry, "/")
			names = append(names, name)
		}
		for _, file := range c.RootsFiles {
			if name, _, _ := strings.Cut(file, "/"); strings.HasPrefix(name, "$") {
				names = append(names, name[1:])
			}
		}
	}
	return names
}
