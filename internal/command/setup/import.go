package setup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/egress"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// EncodeTOML spells v as a TOML file.
func EncodeTOML(v any) (string, error) {
	var b strings.Builder
	enc := toml.NewEncoder(&b)
	enc.Indent = ""
	err := enc.Encode(v)
	return b.String(), err
}

func readObject(path string) (gjson.Result, error) {
	data, err := text.ReadFile(context.Background(), path, text.MiB)
	if err != nil {
		return gjson.Result{}, err
	}

	doc := gjson.ParseBytes(data)
	if !json.Valid(data) || !doc.IsObject() {
		return gjson.Result{}, fmt.Errorf("%s is not a JSON object", path)
	}
	return doc, nil
}

// ImportMatrix converts Himmel's JSON matrix. What has no key of its own here
// is kept under meta, by its dotted path.
func ImportMatrix(path string) (*egress.Matrix, error) {
	doc, err := readObject(path)
	if err != nil {
		return nil, err
	}

	im := matrixImport{matrix: &egress.Matrix{
		Meta:      map[string]string{},
		Providers: map[string]egress.Provider{},
	}}
	for key, value := range doc.ForEach {
		im.add(key.Str, value)
	}
	if err := im.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return im.matrix, nil
}

// matrixImport is a matrix while it is being converted, with the problems so far.
type matrixImport struct {
	matrix   *egress.Matrix
	problems []config.Problem
}

// add converts one top-level key.
func (im *matrixImport) add(key string, value gjson.Result) {
	m := im.matrix
	switch {
	case key == "corpora" && value.IsObject():
		for name, description := range value.ForEach {
			m.Corpora = append(m.Corpora, egress.Corpus{Name: name.Str, Description: description.String()})
		}
	case key == "providers" && value.IsObject():
		for name, provider := range value.ForEach {
			var p egress.Provider
			im.bindKnown("providers."+name.Str, provider, &p, []string{"region", "note"})
			m.Providers[name.Str] = p
		}
	case key == "rules" && value.IsArray():
		known := []string{"corpus", "provider", "purpose", "verdict", "hard", "condition", "why"}
		rules := value.Array()
		m.Rules = make([]egress.Rule, len(rules))
		for i, rule := range rules {
			im.bindKnown(fmt.Sprintf("rules[%d]", i), rule, &m.Rules[i], known)
		}
	case key == "default" || key == "purposes":
		im.problems = append(im.problems, config.Bind(config.Tree{key: value.Value()}, "", m)...)
	default:
		im.keepAsMeta(key, value)
	}
}

// bindKnown stores the known keys of the object at path in v, and keeps the rest as meta.
func (im *matrixImport) bindKnown(path string, object gjson.Result, v any, known []string) {
	tree := config.Tree{}
	for key, value := range object.ForEach {
		if slices.Contains(known, key.Str) {
			tree[key.Str] = value.Value()
		} else {
			im.keepAsMeta(path+"."+key.Str, value)
		}
	}
	im.problems = append(im.problems, config.Bind(tree, path, v)...)
}

func (im *matrixImport) keepAsMeta(path string, value gjson.Result) {
	if !value.IsObject() {
		im.matrix.Meta[path] = value.String()
		return
	}
	for key, inner := range value.ForEach {
		im.keepAsMeta(path+"."+key.Str, inner)
	}
}

func (im *matrixImport) check() error {
	if len(im.problems) > 0 {
		return im.problems[0]
	}
	if im.matrix.Rules == nil {
		return errors.New(`it has no list of "rules"`)
	}
	return im.matrix.Validate()
}

// ImportSeams converts Himmel's chokepoints.json to a [seams] table: for each
// key, its seam_env_vars less its internal_seams.
func ImportSeams(path string) (string, error) {
	doc, err := readObject(path)
	if err != nil {
		return "", err
	}
	if inner := doc.Get("chokepoints"); inner.IsObject() {
		doc = inner
	}

	seams := seamguard.Config{}
	for key, entry := range doc.ForEach {
		listed := entry.Get("seam_env_vars")
		if !listed.Exists() {
			continue
		}
		if !listed.IsArray() {
			return "", fmt.Errorf("%s: %s.seam_env_vars is not a list", path, key.Str)
		}

		internal := internalSeams(entry)
		seams[key.Str] = []string{}
		for _, name := range listed.Array() {
			if !slices.Contains(internal, name.String()) {
				seams[key.Str] = append(seams[key.Str], name.String())
			}
		}
	}

	if len(seams) == 0 {
		return "", fmt.Errorf("%s: no entry has seam_env_vars", path)
	}
	if err := seams.Validate(); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return EncodeTOML(map[string]seamguard.Config{"seams": seams})
}

// internalSeams reads internal_seams, which is a list of names or an object of reasons by name.
func internalSeams(entry gjson.Result) []string {
	var names []string
	for key, value := range entry.Get("internal_seams").ForEach {
		if key.Type == gjson.String {
			names = append(names, key.Str)
		} else {
			names = append(names, value.Str)
		}
	}
	return names
}
