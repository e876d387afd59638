package model

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

// ObjectSchema rewrites a tool's schema so that every provider accepts it: an object with properties,
// and no alternatives at its root. The alternatives become optional properties, so the tool itself must
// refuse a wrong mix of them.
func ObjectSchema(schema json.RawMessage) json.RawMessage {
	root := membersOf(schema)
	properties := membersOf(root["properties"])

	for _, key := range []string{"allOf", "anyOf", "oneOf"} {
		var branches []json.RawMessage
		_ = json.Unmarshal(root[key], &branches) // anything else has no branches
		delete(root, key)

		for _, branch := range branches {
			for name, property := range membersOf(membersOf(branch)["properties"]) {
				properties[name] = either(properties[name], property)
			}
		}
	}

	root["type"] = encoded("object")
	root["properties"] = encoded(properties)
	return withItems(encoded(root))
}

// withItems gives each array in a schema the items that OpenAI and Gemini require. It also sorts the keys, so that
// a cache keeps matching.
func withItems(schema json.RawMessage) json.RawMessage {
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(schema))
	decoder.UseNumber()
	_ = decoder.Decode(&tree) // we have encoded it
	addItems(tree)
	return encoded(tree)
}

// addItems walks a schema, or a list of schemas. It leaves data alone, such as a default that looks like a schema.
func addItems(tree any) {
	if list, isList := tree.([]any); isList {
		for _, schema := range list {
			addItems(schema)
		}
	}
	schema, isObject := tree.(map[string]any)
	if !isObject {
		return
	}

	types, _ := schema["type"].([]any)
	if schema["items"] == nil && (schema["type"] == "array" || slices.Contains(types, "array")) {
		schema["items"] = map[string]any{}
	}
	for _, key := range []string{"items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf"} {
		addItems(schema[key])
	}
	for _, key := range []string{"properties", "patternProperties", "$defs", "definitions"} {
		named, _ := schema[key].(map[string]any)
		addItems(slices.Collect(maps.Values(named)))
	}
}

// membersOf returns a JSON object's members, or an empty map for any other value.
func membersOf(object json.RawMessage) map[string]json.RawMessage {
	var members map[string]json.RawMessage
	if json.Unmarshal(object, &members) != nil || members == nil {
		return map[string]json.RawMessage{}
	}
	return members
}

// either returns a schema that accepts what a or b accepts. a may be nil.
func either(a, b json.RawMessage) json.RawMessage {
	if a == nil || string(a) == string(b) {
		return b
	}
	return encoded(map[string][]json.RawMessage{"anyOf": {a, b}})
}
