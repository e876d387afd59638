package egress_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/chokepoint-cli/chokepoint/egress"
)

// A project may go to a provider until a private folder turns up inside it.
func Example() {
	project, err := os.MkdirTemp("", "project")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(project)

	// The file .private marks the folder that holds it.
	if err := os.Mkdir(filepath.Join(project, "notes"), 0o700); err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(project, "notes", ".private"), nil, 0o600); err != nil {
		log.Fatal(err)
	}

	matrix := &egress.Matrix{
		Corpora: []egress.Corpus{
			{Name: "private", Markers: []string{".private"}},
			{Name: "code", Roots: []string{project}},
		},
		Rules: []egress.Rule{
			{Corpus: "code", Provider: "acme", Purpose: egress.Inference, Verdict: egress.Allow},
		},
	}
	if err := matrix.Validate(); err != nil {
		log.Fatal(err)
	}

	classifier, err := egress.NewClassifier(matrix, os.Getenv)
	if err != nil {
		log.Fatal(err)
	}
	findings, err := classifier.Decide(project, "acme", egress.Inference)
	if err != nil {
		log.Fatal(err)
	}

	// The project may leave only if every finding passes.
	for _, finding := range findings {
		fmt.Println(finding.Corpus, finding.Verdict.Passes())
	}
	// Output:
	// code true
	// private false
}

// The first rule that matches decides, and what no rule matches is denied.
func ExampleMatrix_Evaluate() {
	matrix := &egress.Matrix{
		Corpora: []egress.Corpus{{Name: "health"}, {Name: "code"}},
		Rules: []egress.Rule{
			{Corpus: "health", Provider: egress.Any, Purpose: egress.Any, Verdict: egress.Deny},
			{Corpus: egress.Any, Provider: "openrouter", Purpose: egress.Inference, Verdict: egress.Allow},
		},
	}
	if err := matrix.Validate(); err != nil {
		log.Fatal(err)
	}

	fmt.Println(matrix.Evaluate("health", "openrouter", egress.Inference).Verdict)
	fmt.Println(matrix.Evaluate("code", "openrouter", egress.Inference).Verdict)
	fmt.Println(matrix.Evaluate("code", "acme", egress.Inference).Verdict)
	// Output:
	// deny
	// allow
	// deny
}
