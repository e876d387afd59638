package setup

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestParseDotenvLine(t *testing.T) {
	for line, want := range map[string]string{
		"A=/x\r\n":               "/x",
		" export A = /x y # why": "/x y",
		`A="/x # y" # why`:       "/x # y",
		"A='/x'":                 "/x",
		"A=/x#y":                 "/x#y",
		"A=# nothing":            "",
	} {
		name, value := parseDotenvLine(line)
		if name != "A" || value != want {
			t.Errorf("%q: got %s=%q, want A=%q", line, name, value, want)
		}
	}
}

func TestImportSeamsDropsTheInternalOnes(t *testing.T) {
	const want = "[seams]\nrun = [\"A\"]\n"
	for _, source := range []string{
		`{"run": {"seam_env_vars": ["A"]}, "other": {}}`,
		`{"run": {"seam_env_vars": ["A", "B"], "internal_seams": ["B"]}}`,
		`{"chokepoints": {"run": {"seam_env_vars": ["A", "B"], "internal_seams": {"B": "why"}}}}`,
	} {
		got, err := ImportSeams(saved(t, source))
		if err != nil || got != want {
			t.Errorf("%s: got %q, %v", source, got, err)
		}
	}
}

func TestImportMatrixKeepsUnknownKeys(t *testing.T) {
	m, err := ImportMatrix(saved(t, `{"rules": [], "by": {"team": "x"}, "providers": {"p": {"tier": 2}}}`))
	if err != nil {
		t.Fatal(err)
	}

	want := map[string]string{"by.team": "x", "providers.p.tier": "2"}
	if !maps.Equal(m.Meta, want) {
		t.Errorf("got %v, want %v", m.Meta, want)
	}
}

func TestImportMatrixRefuses(t *testing.T) {
	for source, want := range map[string]string{
		`[]`:                           "is not a JSON object",
		`{}`:                           `no list of "rules"`,
		`{"rules": [{"hard": "yes"}]}`: "rules[0].hard: must be true or false",
		`{"rules": [{"corpus": "x"}]}`: "is not declared",
	} {
		_, err := ImportMatrix(saved(t, source))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", source, err, want)
		}
	}
}

func TestCreateWritesAllOrNothing(t *testing.T) {
	taken := saved(t, "mine")
	free := taken + ".new"

	if err := Create(File{Path: free}, File{Path: taken}); err == nil {
		t.Error("an existing file was replaced")
	}
	if exists(free) {
		t.Error("the other file was written")
	}
}
