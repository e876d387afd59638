package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"
)

// ParseJSONC returns the untyped value of JSON that may have comments and
// trailing commas, and a problem for each key that would replace an earlier
// one. An error quotes nothing from the file, which may hold a secret.
func ParseJSONC(data []byte) (value any, repeated []Problem, err error) {
	if err := checkShape(data, jsonSyntax); err != nil {
		return nil, nil, fmt.Errorf("line %w", err)
	}

	if !json.Valid(data) {
		data, err = hujson.Standardize(append(data, '\n'))
		if err != nil {
			// The error has no type. It reads "hujson: line 1, column 2: " and then quotes the file.
			place, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
			return nil, nil, errors.New("see " + place)
		}
	}

	if err := json.Unmarshal(data, &value); err != nil {
		return nil, nil, err
	}
	for _, key := range RepeatedKeys(data) {
		err := errors.New("is given twice, and only one could count; merge them")
		repeated = append(repeated, Problem{Key: key, Err: err})
	}
	return value, repeated, nil
}

// RepeatedKeys names the keys that a valid JSON document gives twice, with different values.
func RepeatedKeys(data []byte) []string {
	return repeatedIn(gjson.ParseBytes(data), "", 0)
}

func repeatedIn(node gjson.Result, path string, depth int) (repeated []string) {
	if depth > maxDepth {
		return nil
	}

	seen := map[string]string{}
	for key, value := range node.ForEach {
		var here string
		if node.IsArray() {
			here = fmt.Sprintf("%s[%d]", path, key.Int())
		} else {
			here = joinKey(path, key.Str)
			earlier, given := seen[key.Str]
			if given && earlier != value.Raw {
				repeated = append(repeated, here)
			}
			seen[key.Str] = value.Raw
		}

		if value.Type == gjson.JSON {
			repeated = append(repeated, repeatedIn(value, here, depth+1)...)
		}
	}
	return repeated
}
