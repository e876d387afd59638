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
	doc := gjson.ParseBytes(data)
	if err == nil && (!json.Valid(data) || !doc.IsObject()) {
		err = fmt.Errorf("%s is not a JSON object", path)
	}
	return doc, err
}

// ImportMatrix converts Himmel's JSON matrix. What has no key of its own here
// is kept under meta, by its dotted path.
func ImportMatrix(path string) (*egress.Matrix, error) {
	doc, err := readObject(path)
	if err != nil {
		return nil, err
	}
	m := &egress.Matrix{Meta: map[string]string{}, Providers: map[string]egress.Provider{}}
	var problems []config.Problem
	// take binds the known keys of an object, and keeps the rest as notes.
	take := func(at string, object gjson.Result, v any, known ...string) {
		tree := config.Tree{}
		for key, value := range object.ForEach {
			if slices.Contains(known, key.Str) {
				tree[key.Str] = value.Value()
			} else {
				note(m.Meta, strings.TrimPrefix(at+"."+key.Str, "."), value)
			}
		}
		problems = append(problems, config.Bind(tree, at, v)...)
	}
	for key, value := range doc.ForEach {
		switch {
		case key.Str == "corpora" && value.IsObject():
			for name, description := range value.ForEach {
				m.Corpora = append(m.Corpora, egress.Corpus{Name: name.Str, Description: description.String()})
			}
		case key.Str == "providers" && value.IsObject():
			for name, provider := range value.ForEach {
				var p egress.Provider
				take("providers."+name.Str, provider, &p, "region", "note")
				m.Providers[name.Str] = p
			}
		case key.Str == "rules" && value.IsArray():
			m.Rules = make([]egress.Rule, len(value.Array()))
			for i, rule := range value.Array() {
				take(fmt.Sprintf("rules[%d]", i), rule, &m.Rules[i], "corpus", "provider", "purpose", "verdict", "hard", "condition", "why")
			}
		case key.Str == "default" || key.Str == "purposes":
			problems = append(problems, config.Bind(config.Tree{key.Str: value.Value()}, "", m)...)
		default:
			note(m.Meta, key.Str, value)
		}
	}
	if err = m.Validate(); len(problems) > 0 {
		err = problems[0]
	} else if m.Rules == nil {
		err = errors.New(`it has no list of "rules"`)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

func note(meta map[string]string, at string, value gjson.Result) {
	if !value.IsObject() {
		meta[at] = value.String()
		return
	}
	for key, inner := range value.ForEach {
		note(meta, at+"."+key.Str, inner)
	}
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
		} else if !listed.IsArray() {
			return "", fmt.Errorf("%s: %s.seam_env_vars is not a list", path, key.Str)
		}
		var internal []string
		for key, value := range entry.Get("internal_seams").ForEach { // a list of names, or reasons by name
			if key.Type == gjson.String {
				value = key
			}
			internal = append(internal, value.Str)
		}
		seams[key.Str] = []string{}
		for _, name := range listed.Array() {
			if !slices.Contains(internal, name.String()) {
				seams[key.Str] = append(seams[key.Str], name.String())
			}
		}
	}
	if err = seams.Validate(); len(seams) == 0 {
		err = errors.New("no entry has seam_env_vars")
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return EncodeTOML(map[string]seamguard.Config{"seams": seams})
}
