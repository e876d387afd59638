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
	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// The corpora of the himmel preset.
const (
	salus     = "salus"
	clippings = "luna-clippings"
	personal  = "luna-personal"
	handover  = "handover-state"
	code      = "himmel-code"
)

// vaultTemplate is the empty vault that Himmel tracks, for new users to copy.
const vaultTemplate = "templates/luna-second-brain"

// HimmelMatrix gives Himmel's corpora their paths, for the checkout that holds
// dir. The rules come from its JSON matrix or, without one, are those that its
// two lanes meet.
func HimmelMatrix(env envvar.Env, dir, matrixFile string) (m *egress.Matrix, err error) {
	m = builtInMatrix()
	if matrixFile != "" {
		m, err = ImportMatrix(matrixFile)
		if err != nil {
			return nil, err
		}
	}

	corpora, err := himmelCorpora(env, dir)
	if err != nil {
		return nil, err
	}
	for _, imported := range m.Corpora {
		i := slices.IndexFunc(corpora, func(c egress.Corpus) bool { return c.Name == imported.Name })
		if i < 0 {
			corpora = append(corpora, imported)
			continue
		}
		corpora[i].Description = imported.Description
	}

	m.Corpora = corpora
	return m, m.Validate()
}

func builtInMatrix() *egress.Matrix {
	rules := []egress.Rule{
		{
			Corpus:   salus,
			Provider: egress.Any,
			Purpose:  egress.Any,
			Verdict:  egress.Deny,
			Hard:     true,
			Why:      "health data stays on this machine",
		},
		{
			Corpus:   code,
			Provider: egress.Any,
			Purpose:  egress.Any,
			Verdict:  egress.Allow,
			Why:      "public code",
		},
		{
			Corpus:   handover,
			Provider: "openrouter",
			Purpose:  egress.Inference,
			Verdict:  egress.Allow,
		},
		{
			Corpus:    handover,
			Provider:  "openai-codex",
			Purpose:   egress.Inference,
			Verdict:   egress.Conditional,
			Condition: "only within a worker's brief",
		},
	}
	return &egress.Matrix{Default: egress.Deny, Rules: rules}
}

func himmelCorpora(env envvar.Env, dir string) ([]egress.Corpus, error) {
	checkout, err := findCheckout(dir)
	if err != nil {
		return nil, err
	}
	roots, err := dotenvRoots(env, checkout)
	if err != nil {
		return nil, err
	}

	vaults := slices.Concat(roots["LUNA_VAULT"], roots["LUNA_VAULT_PATH"])
	var clippingDirs []string
	for _, vault := range vaults {
		if _, err := os.Stat(env.Expand(vault + "/Clippings")); err == nil {
			clippingDirs = append(clippingDirs, filepath.Join(vault, "Clippings"))
		}
	}

	var lists []string
	for _, dir := range []string{"~/.config/claude-glm", "~/.config/claude-codex", "$CLAUDE_GLM_CONFIG_DIR"} {
		lists = append(lists, dir+"/phi-roots", dir+"/egress-denylist")
	}

	return []egress.Corpus{
		{
			Name:       salus,
			Markers:    []string{".salus", ".salus-profile"},
			RootsFiles: lists,
		},
		// Before the vault that holds it, or it would never match.
		{
			Name:     clippings,
			Roots:    clippingDirs,
			RootsEnv: []string{"LUNA_VAULT/Clippings", "LUNA_VAULT_PATH/Clippings"},
		},
		{
			Name:     personal,
			Markers:  []string{".obsidian"},
			Unmarked: []string{filepath.Join(files.Real(checkout), vaultTemplate)},
			Roots:    vaults,
			RootsEnv: []string{"LUNA_VAULT", "LUNA_VAULT_PATH"},
		},
		{
			Name:     handover,
			Roots:    roots["HANDOVER_DIR"],
			RootsEnv: []string{"HANDOVER_DIR"},
		},
		{
			Name:     code,
			GitRepos: []string{checkout},
		},
	}, nil
}

// findCheckout returns the top of the git checkout that holds dir.
func findCheckout(dir string) (string, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}

	top, found := checkout.TopAbove(absolute)
	if !found {
		err := fmt.Errorf("%s is in no git checkout", dir)
		return "", fault.Try(err, "run this in Himmel's, or pass --checkout")
	}
	return top, nil
}

// dotenvRoots reads the root paths that a checkout's .env sets, and nothing else of it.
func dotenvRoots(env envvar.Env, checkout string) (map[string][]string, error) {
	data, err := text.ReadFound(filepath.Join(checkout, ".env"), text.MiB)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}

	roots := map[string][]string{}
	homeAsTilde := strings.NewReplacer("${HOME}", "~", "$HOME", "~")
	for line := range strings.Lines(string(data)) {
		name, value := parseDotenvLine(line)
		if value == "" || !slices.Contains([]string{"LUNA_VAULT", "LUNA_VAULT_PATH", "HANDOVER_DIR"}, name) {
			continue
		}

		path := homeAsTilde.Replace(value)
		if !filepath.IsAbs(env.Expand(path)) {
			err := fmt.Errorf("%s/.env sets %s to %q, which is not a full path", checkout, name, path)
			return nil, fault.Try(err, "make it one")
		}
		roots[name] = []string{path}
	}
	return roots, nil
}

// parseDotenvLine reads NAME=value, less any "export", quotes and comment.
func parseDotenvLine(line string) (name, value string) {
	line = strings.TrimPrefix(strings.TrimSpace(line), "export ")
	name, value, _ = strings.Cut(line, "=")

	value = strings.TrimSpace(value)
	if strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'") {
		quote := value[:1]
		value, _, _ = strings.Cut(value[1:], quote)
	} else {
		value, _, _ = strings.Cut(" "+value, " #") // the space lets a comment be the whole value
	}
	return strings.TrimSpace(name), strings.TrimSpace(value)
}
