// Package egress decides which data may go to which provider.
//
// A [Matrix] names corpora, which are sets of paths, and holds rules over
// corpus, provider and purpose. [Matrix.Evaluate] answers for a cell, and a
// [Classifier] for real paths. The package is pure policy: it reads the file
// system and changes nothing.
package egress

import (
	"cmp"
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
	// Unmarked are folders whose own markers do not count. A marker above or below one still does.
	Unmarked []string `toml:"unmarked,omitempty"`
	Roots    []string `toml:"roots,omitempty"`
	// RootsEnv are variables that hold a root, as NAME or NAME/sub/folder.
	RootsEnv []string `toml:"roots_env,omitempty"`
	// RootsFiles list a root on each line. A path may begin with $NAME/.
	RootsFiles []string `toml:"roots_files,omitempty"`
	// GitRepos are checkouts. Their worktrees match; nested repositories do not.
	GitRepos []string `toml:"git_repos,omitempty"`
}

// Rule gives the verdict for the cells it matches.
type Rule struct {
	Corpus string `toml:"corpus"`
	// Path, if set, narrows a rule that allows to what lies at or below it.
	Path      string  `toml:"path,omitempty"`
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

// Evaluate returns the verdict of the first rule that matches, or the default. It answers for the
// whole corpus, and so skips the rules that have a Path.
func (m *Matrix) Evaluate(corpus, provider, purpose string) Ruling {
	return m.evaluate(corpus, provider, purpose, func(int) bool { return false })
}

// evaluate is Evaluate for one place. isInPath reports whether that lies in the Path of the rule with an index.
func (m *Matrix) evaluate(corpus, provider, purpose string, isInPath func(rule int) bool) Ruling {
	cell := Rule{
		Corpus:   corpus,
		Provider: provider,
		Purpose:  purpose,
	}
	for i, rule := range m.Rules {
		if rule.covers(cell) && (rule.Path == "" || isInPath(i)) {
			return Ruling{
				Verdict: rule.Verdict,
				Rule:    i + 1,
				Hard:    rule.Hard,
				Note:    rule.note(),
			}
		}
	}

	return Ruling{
		Verdict: cmp.Or(m.Default, Deny),
		Note:    "no rule matches, so the default applies",
	}
}

// note is what the rule's author wrote to explain its verdict.
func (r Rule) note() string {
	if r.Verdict == Conditional {
		return cmp.Or(r.Condition, r.Why)
	}
	return r.Why
}

// covers reports whether r matches every cell that other does.
func (r Rule) covers(other Rule) bool {
	match := func(a, b string) bool { return a == Any || a == b }
	return match(r.Corpus, other.Corpus) && match(r.Provider, other.Provider) && match(r.Purpose, other.Purpose)
}

// Variables names the environment variables that the corpora depend on.
func (m *Matrix) Variables() []string {
	var names []string
	for _, corpus := range m.Corpora {
		for _, entry := range corpus.RootsEnv {
			name, _, _ := strings.Cut(entry, "/")
			names = append(names, name)
		}

		for _, file := range corpus.RootsFiles {
			if name, _, ok := cutVariable(file); ok {
				names = append(names, name)
			}
		}
	}
	return names
}

// cutVariable splits a path of the form $NAME/rest.
func cutVariable(path string) (name, rest string, ok bool) {
	first, rest, _ := strings.Cut(path, "/")
	name, ok = strings.CutPrefix(first, "$")
	return name, rest, ok
}
