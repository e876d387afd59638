package model

import (
	"encoding/json"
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
	return encoded(root) // with its keys sorted, so that a cache keeps matching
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
