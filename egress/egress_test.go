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

func Example() {
	m := &egress.Matrix{
		Corpora: []egress.Corpus{{Name: "health"}, {Name: "code"}},
		Rules: []egress.Rule{
			{Corpus: "health", Provider: egress.Any, Purpose: egress.Any, Verdict: egress.Deny},
			{Corpus: egress.Any, Provider: "openrouter", Purpose: egress.Inference, Verdict: egress.Allow},
		},
	}
	fmt.Println(m.Validate())
	fmt.Println(m.Evaluate("health", "openrouter", egress.Inference).Verdict)
	fmt.Println(m.Evaluate("code", "openrouter", egress.Inference).Verdict)
	fmt.Println(m.Evaluate("code", "acme", egress.Inference).Verdict)
	// Output:
	// <nil>
	// deny
	// allow
	// deny
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// The matrix must equal a table painted by its rules from last to first, and a
// rule that it calls unreachable must decide no cell.
func TestEvaluateIsFirstMatch(t *testing.T) {
	r, values := rand.New(rand.NewPCG(1, 1)), []string{"a", "b", "c"}
	covered := func(pattern string) []string {
		if pattern == egress.Any {
			return values
		}
		return []string{pattern}
	}
	for range 500 {
		m := &egress.Matrix{}
		for range r.IntN(8) {
			m.Rules = append(m.Rules, egress.Rule{
				Corpus: pick(r, "a", "b", "*"), Provider: pick(r, "a", "b", "*"), Purpose: pick(r, "a", "*"),
				Verdict: pick(r, egress.Allow, egress.AllowLog, egress.Conditional, egress.PendingOperator, egress.Deny),
			})
		}
		painted := map[[3]string]egress.Verdict{}
		paint := func(rule egress.Rule) {
			for _, corpus := range covered(rule.Corpus) {
				for _, provider := range covered(rule.Provider) {
					for _, purpose := range covered(rule.Purpose) {
						painted[[3]string{corpus, provider, purpose}] = rule.Verdict
					}
				}
			}
		}
		paint(egress.Rule{Corpus: "*", Provider: "*", Purpose: "*", Verdict: egress.Deny})
		for _, rule := range slices.Backward(m.Rules) {
			paint(rule)
		}
		for cell, want := range painted {
			got := m.Evaluate(cell[0], cell[1], cell[2])
			if got.Verdict != want || strings.Contains(strings.Join(m.Warnings(), "\n"), fmt.Sprintf("rule %d is unreachable", got.Rule)) {
				t.Fatalf("%v in %+v: got %+v, want %s; warnings %q", cell, m.Rules, got, want, m.Warnings())
			}
		}
	}
}

// A folder passes exactly when it is in the open corpus and no private place
// is above or below it, however it is spelled.
func TestDecideOnRandomTrees(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	within := func(path, root string) bool { return strings.HasPrefix(path+"/", root+"/") }
	for range 40 {
		top, _ := filepath.EvalSymlinks(t.TempDir())
		dirs := []string{top + "/t"}
		for range 12 {
			dirs = append(dirs, pick(r, dirs...)+"/"+pick(r, "a", "ab", "a b")) // prefixes of each other
			must(t, os.MkdirAll(dirs[len(dirs)-1], 0o700))
		}
		marked, listed, open := pick(r, dirs[1:]...), pick(r, dirs[1:]...), pick(r, dirs[:3]...)
		must(t, os.WriteFile(marked+"/.private", nil, 0o600))
		must(t, os.WriteFile(top+"/roots", []byte(pick(r, "", "\ufeff", "# c\r\n\r\n", "# c\r")+"~"+listed[len(top):]+pick(r, "", "/", " \r\n", " # c\n")), 0o600))
		c, err := egress.NewClassifier(&egress.Matrix{
			Corpora: []egress.Corpus{{Name: "private", Markers: []string{".private"}, RootsFiles: []string{"~/roots"}}, {Name: "open", Roots: []string{open}}},
			Rules:   []egress.Rule{{Corpus: "open", Provider: "*", Purpose: "*", Verdict: egress.Allow}},
		}, func(string) string { return top })
		must(t, err)
		for i, dir := range dirs {
			link := fmt.Sprint(top, "/link", i)
			must(t, os.Symlink(dir, link))
			want := within(dir, open) && !within(dir, marked) && !within(marked, dir) && !within(dir, listed) && !within(listed, dir)
			for _, spelling := range []string{dir, link, link + "/../" + filepath.Base(dir) + "/"} {
				findings, err := c.Decide(spelling, "acme", egress.Inference)
				must(t, err)
				if got := !slices.ContainsFunc(findings, func(f egress.Finding) bool { return !f.Verdict.Passes() }); got != want {
					t.Fatalf("%s (open %s, marked %s, listed %s): got %v, want %v", spelling, open, marked, listed, got, want)
				}
			}
		}
	}
}

func FuzzRootsFile(f *testing.F) {
	f.Add("\ufeff# c\r\n/ # root\r\n~/x")
	f.Fuzz(func(t *testing.T, content string) {
		list := filepath.Join(t.TempDir(), "roots")
		must(t, os.WriteFile(list, []byte(content), 0o600))
		c, err := egress.NewClassifier(&egress.Matrix{Corpora: []egress.Corpus{{Name: "c", RootsFiles: []string{list}}}}, func(string) string { return "" })
		if err == nil && slices.ContainsFunc(c.Forbidden("p", "u"), func(root string) bool { return !filepath.IsAbs(root) }) {
			t.Fatalf("%q gave a relative root", content)
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
