package batch_test

import (
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/command/batch"
)

// A file is refused or holds tasks; it is never an empty success.
func FuzzParse(f *testing.F) {
	f.Add("\ufeff// c\r\n[{\"task\":\"a\",\"mcp\":[null],\"backend_options\":{\"max_budget_usd\":\"2\"}},]", false)
	f.Add(`{"input":{"timeout":1e99,"tasks":null}}`, false)
	f.Add("[[tasks]]\ntask = 'a'", true)
	f.Fuzz(func(t *testing.T, source string, toml bool) {
		file, problems, err := batch.Parse([]byte(source), map[bool]string{true: "a.toml", false: "a.json"}[toml])
		if err == nil && len(problems) == 0 && len(file.Tasks) == 0 {
			t.Fatalf("%q passed with no tasks", source)
		}
	})
}
