package egress_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/egress"
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomMatrix(r *rand.Rand) *egress.Matrix {
	m := &egress.Matrix{}
	for range r.IntN(8) {
		m.Rules = append(m.Rules, egress.Rule{
			Corpus:   pick(r, "a", "b", egress.Any),
			Provider: pick(r, "a", "b", egress.Any),
			Purpose:  pick(r, "a", egress.Any),
			Verdict:  pick(r, egress.Allow, egress.AllowLog, egress.Conditional, egress.PendingOperator, egress.Deny),
		})
	}
	return m
}

type cell struct{ corpus, provider, purpose string }

// paint writes the rule's verdict into every cell that it matches.
func paint(table map[cell]egress.Verdict, rule egress.Rule) {
	matches := func(pattern string) []string {
		if pattern == egress.Any {
			return []string{"a", "b", "c"}
		}
		return []string{pattern}
	}

	for _, corpus := range matches(rule.Corpus) {
		for _, provider := range matches(rule.Provider) {
			for _, purpose := range matches(rule.Purpose) {
				table[cell{corpus, provider, purpose}] = rule.Verdict
			}
		}
	}
}

// The matrix must equal a table painted by its rules from last to first, and a
// rule that it calls unreachable must decide no cell.
func TestEvaluateIsFirstMatch(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		m := randomMatrix(r)
		warnings := strings.Join(m.Warnings(), "\n")

		table := map[cell]egress.Verdict{}
		paint(table, egress.Rule{Corpus: egress.Any, Provider: egress.Any, Purpose: egress.Any, Verdict: egress.Deny})
		for _, rule := range slices.Backward(m.Rules) {
			paint(table, rule)
		}

		for c, want := range table {
			got := m.Evaluate(c.corpus, c.provider, c.purpose)
			if got.Verdict != want {
				t.Fatalf("%v in %+v: got %+v, want %s", c, m.Rules, got, want)
			}
			if strings.Contains(warnings, fmt.Sprintf("rule %d is unreachable", got.Rule)) {
				t.Fatalf("%v in %+v: rule %d decides, and the warnings are %q", c, m.Rules, got.Rule, warnings)
			}
		}
	}
}

// tree is a home of random folders. Two of them are private, one by a marker
// and one by a roots file, and one is the root of the open corpus.
type tree struct {
	home                 string
	dirs                 []string
	marked, listed, open string
}

func randomTree(t *testing.T, r *rand.Rand) tree {
	home, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)

	dirs := []string{home + "/t"}
	for range 12 {
		dir := pick(r, dirs...) + "/" + pick(r, "a", "ab", "a b") // prefixes of each other
		must(t, os.MkdirAll(dir, 0o700))
		dirs = append(dirs, dir)
	}
	tr := tree{
		home:   home,
		dirs:   dirs,
		marked: pick(r, dirs[1:]...),
		listed: pick(r, dirs[1:]...),
		open:   pick(r, dirs[:3]...),
	}

	before := pick(r, "", "\ufeff", "# c\r\n\r\n", "# c\r")
	after := pick(r, "", "/", " \r\n", " # c\n")
	list := before + "~" + strings.TrimPrefix(tr.listed, home) + after
	must(t, os.WriteFile(home+"/roots", []byte(list), 0o600))
	must(t, os.WriteFile(tr.marked+"/.private", nil, 0o600))
	return tr
}

func (tr tree) classifier(t *testing.T) *egress.Classifier {
	m := &egress.Matrix{
		Corpora: []egress.Corpus{
			{Name: "private", Markers: []string{".private"}, RootsFiles: []string{"~/roots"}},
			{Name: "open", Roots: []string{tr.open}},
		},
		Rules: []egress.Rule{{Corpus: "open", Provider: egress.Any, Purpose: egress.Any, Verdict: egress.Allow}},
	}
	c, err := egress.NewClassifier(m, func(string) string { return tr.home })
	must(t, err)
	return c
}

func within(path, root string) bool { return strings.HasPrefix(path+"/", root+"/") }

func nested(a, b string) bool { return within(a, b) || within(b, a) }

func allPass(findings []egress.Finding) bool {
	return !slices.ContainsFunc(findings, func(f egress.Finding) bool { return !f.Verdict.Passes() })
}

// A folder passes exactly when it is in the open corpus and no private place
// is above or below it, however it is spelled.
func TestDecideOnRandomTrees(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 40 {
		tr := randomTree(t, r)
		c := tr.classifier(t)

		for i, dir := range tr.dirs {
			link := fmt.Sprint(tr.home, "/link", i)
			must(t, os.Symlink(dir, link))
			want := within(dir, tr.open) && !nested(dir, tr.marked) && !nested(dir, tr.listed)

			for _, spelling := range []string{dir, link, link + "/../" + filepath.Base(dir) + "/"} {
				findings, err := c.Decide(spelling, "acme", egress.Inference)
				must(t, err)
				if got := allPass(findings); got != want {
					t.Fatalf("%s in %+v: got %v, want %v", spelling, tr, got, want)
				}
			}
		}
	}
}

// A roots file is either refused or gives absolute paths only.
func FuzzRootsFile(f *testing.F) {
	f.Add("\ufeff# c\r\n/ # root\r\n~/x")
	f.Add("\ufeff# c\r\n/ # root\r\n")
	f.Fuzz(func(t *testing.T, content string) {
		list := filepath.Join(t.TempDir(), "roots")
		must(t, os.WriteFile(list, []byte(content), 0o600))

		m := &egress.Matrix{Corpora: []egress.Corpus{{Name: "c", RootsFiles: []string{list}}}}
		c, err := egress.NewClassifier(m, func(string) string { return "" })
		if err != nil {
			return
		}

		for _, root := range c.Forbidden("p", "u") {
			if !filepath.IsAbs(root) {
				t.Fatalf("%q gave the relative root %q", content, root)
			}
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
