// Package setup writes what a new installation needs: links, shims, and config
// files, fresh or converted from Himmel's.
package setup

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Starter is the commented config file.
//
//go:embed config.toml
var Starter string

// HimmelConfig is the config file of the himmel preset.
//
//go:embed himmel.toml
var HimmelConfig string

// File is a file to create.
type File struct{ Path, Content string }

// Create writes all the files, or none if one exists.
func Create(files ...File) error {
	for _, f := range files {
		if _, err := os.Lstat(f.Path); err == nil {
			return fmt.Errorf("%s exists already, so nothing was written; edit it, or move it away first", f.Path)
		}
	}
	for _, f := range files {
		if err := state.Replace(f.Path, []byte(f.Content), state.Synced); err != nil {
			return err
		}
	}
	return nil
}

// The corpora of the himmel preset.
const (
	salus     = "salus"
	clippings = "luna-clippings"
	personal  = "luna-personal"
	handover  = "handover-state"
	code      = "himmel-code"
)

// HimmelMatrix gives Himmel's corpora their paths, for the checkout that holds
// dir. The rules come from its JSON matrix or, without one, are those that its
// two lanes meet.
func HimmelMatrix(env envvar.Env, dir, matrixFile string) (m *egress.Matrix, err error) {
	m = &egress.Matrix{Default: egress.Deny, Rules: []egress.Rule{
		{Corpus: salus, Provider: egress.Any, Purpose: egress.Any, Verdict: egress.Deny, Hard: true, Why: "health data stays on this machine"},
		{Corpus: code, Provider: egress.Any, Purpose: egress.Any, Verdict: egress.Allow, Why: "public code"},
		{Corpus: handover, Provider: "openrouter", Purpose: egress.Inference, Verdict: egress.Allow},
		{Corpus: handover, Provider: "openai-codex", Purpose: egress.Inference, Verdict: egress.Conditional, Condition: "only within a worker's brief"},
	}}
	if matrixFile != "" {
		if m, err = ImportMatrix(matrixFile); err != nil {
			return nil, err
		}
	}
	corpora, err := himmelCorpora(env, dir)
	if err != nil {
		return nil, err
	}
	for _, imported := range m.Corpora {
		if i := slices.IndexFunc(corpora, func(c egress.Corpus) bool { return c.Name == imported.Name }); i >= 0 {
			corpora[i].Description = imported.Description
		} else {
			corpora = append(corpora, imported)
		}
	}
	m.Corpora = corpora
	return m, m.Validate()
}

func himmelCorpora(env envvar.Env, dir string) ([]egress.Corpus, error) {
	checkout, err := filepath.Abs(dir)
	for ; err == nil; checkout = filepath.Dir(checkout) {
		if _, err := os.Lstat(filepath.Join(checkout, ".git")); err == nil {
			break
		} else if checkout == "/" {
			return nil, fmt.Errorf("%s is in no git checkout; run this in Himmel's, or pass --checkout", dir)
		}
	}
	roots, err := dotenvRoots(env, checkout)
	if err != nil {
		return nil, err
	}
	vaults := slices.Concat(roots["LUNA_VAULT"], roots["LUNA_VAULT_PATH"])
	var clipped, lists []string
	for _, vault := range vaults {
		if _, err := os.Stat(env.Expand(vault + "/Clippings")); err == nil {
			clipped = append(clipped, filepath.Join(vault, "Clippings"))
		}
	}
	for _, dir := range []string{"~/.config/claude-glm", "~/.config/claude-codex", "$CLAUDE_GLM_CONFIG_DIR"} {
		lists = append(lists, dir+"/phi-roots", dir+"/egress-denylist")
	}
	return []egress.Corpus{
		{Name: salus, Markers: []string{".salus", ".salus-profile"}, RootsFiles: lists},
		// Before the vault that holds it, or it would never match.
		{Name: clippings, Roots: clipped, RootsEnv: []string{"LUNA_VAULT/Clippings", "LUNA_VAULT_PATH/Clippings"}},
		{Name: personal, Markers: []string{".obsidian"}, Roots: vaults, RootsEnv: []string{"LUNA_VAULT", "LUNA_VAULT_PATH"}},
		{Name: handover, Roots: roots["HANDOVER_DIR"], RootsEnv: []string{"HANDOVER_DIR"}},
		{Name: code, GitRepos: []string{checkout}},
	}, nil
}

// dotenvRoots reads the root paths that a checkout's .env sets, and nothing else of it.
func dotenvRoots(env envvar.Env, checkout string) (map[string][]string, error) {
	roots := map[string][]string{}
	data, err := text.ReadFound(filepath.Join(checkout, ".env"), text.MiB)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for line := range strings.Lines(string(data)) {
		name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if value == "" || !slices.Contains([]string{"LUNA_VAULT", "LUNA_VAULT_PATH", "HANDOVER_DIR"}, name) {
			continue
		}
		if quote := value[:1]; quote == `"` || quote == "'" {
			value, _, _ = strings.Cut(value[1:], quote)
		} else {
			value, _, _ = strings.Cut(" "+value, " #")
		}
		if value = strings.NewReplacer("${HOME}", "~", "$HOME", "~").Replace(strings.TrimSpace(value)); value == "" {
			continue
		} else if !filepath.IsAbs(env.Expand(value)) {
			return nil, fmt.Errorf("%s/.env sets %s to %q, which is not a full path; make it one", checkout, name, value)
		}
		roots[name] = []string{value}
	}
	return roots, nil
}
