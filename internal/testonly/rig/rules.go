package rig

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The rules in this file and in rules_*.go come from the vendors' docs and their servers' errors. They share no code
// or table with the product, so that a mistake there is not repeated here. A model's name chooses its vendor.

// violation is a vendor's refusal of a request.
type violation struct {
	status  int
	message string
}

func invalid(format string, args ...any) *violation {
	return &violation{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

// Strict passes a request on to a stand-in for a model, unless the vendor would refuse it.
func Strict(model http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refusal := firstViolation(r, peekBody(r)); refusal != nil {
			refusal.send(w)
			return
		}
		model.ServeHTTP(w, r)
	})
}

func (v *violation) send(w http.ResponseWriter) {
	fail(w, v.status, "invalid_request_error", v.message)
}

// peekBody reads a request's body, and leaves it to be read again.
func peekBody(r *http.Request) []byte {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

// firstViolation returns how the vendor would refuse a request, or nil.
func firstViolation(r *http.Request, body []byte) *violation {
	request := gjson.ParseBytes(body)
	switch {
	case r.Method != http.MethodPost:
		return nil
	case !gjson.ValidBytes(body):
		return invalid("the body is not JSON")
	case request.Get("model").Str == "":
		return invalid("model: Field required")
	case strings.HasSuffix(r.URL.Path, "/messages"):
		return messagesViolation(r.Header, request)
	case strings.HasSuffix(r.URL.Path, "/chat/completions"):
		return chatViolation(r.URL.Path, request)
	}
	return responsesViolation(request)
}

// onlyFields refuses a member of an object that is not among the names.
func onlyFields(object gjson.Result, names string) *violation {
	for name := range object.Map() {
		if !slices.Contains(strings.Fields(names), name) {
			return invalid("%s: Extra inputs are not permitted", name)
		}
	}
	return nil
}

// oneOf refuses a value that is given, and is not among the words.
func oneOf(value gjson.Result, name, words string) *violation {
	if value.Exists() && !slices.Contains(strings.Fields(words), value.Str) {
		return invalid("%s: %s is not one of: %s", name, value.Raw, words)
	}
	return nil
}

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// toolsViolation checks what all vendors ask of tools. schemaKey is where a tool has its schema.
func toolsViolation(tools []gjson.Result, schemaKey string) *violation {
	var names []string
	for _, tool := range tools {
		name := tool.Get("name").Str
		schema := tool.Get(schemaKey)
		hasAlternatives := schema.Get("oneOf").Exists() || schema.Get("anyOf").Exists() || schema.Get("allOf").Exists()
		switch {
		case !toolName.MatchString(name):
			return invalid("tools: the name %q does not match %s", name, toolName)
		case slices.Contains(names, name):
			return invalid("tools: Tool names must be unique")
		case schema.Get("type").Str != "object" || hasAlternatives:
			return invalid("tools: the schema of %s must be an object, without oneOf, allOf or anyOf at the top level", name)
		}
		names = append(names, name)
	}
	return nil
}

// openAIToolsViolation adds that each array must say what it holds.
func openAIToolsViolation(tools []gjson.Result) *violation {
	for _, tool := range tools {
		if lacksItems(tool.Get("parameters")) {
			return invalid("Invalid schema for function '%s': array schema missing items.", tool.Get("name").Str)
		}
	}
	return toolsViolation(tools, "parameters")
}

func lacksItems(schema gjson.Result) (lacks bool) {
	isArray := func(kind gjson.Result) bool { return kind.Str == "array" }
	lacks = slices.ContainsFunc(schema.Get("type").Array(), isArray) && !schema.Get("items").Exists()
	schema.ForEach(func(key, member gjson.Result) bool {
		lacks = lacks || (member.Type == gjson.JSON && key.Str != "default" && lacksItems(member))
		return !lacks
	})
	return lacks
}

// openCalls are the calls of a conversation that have no result yet.
type openCalls []string

func (open *openCalls) add(id string) *violation {
	if id == "" || slices.Contains(*open, id) {
		return invalid("the id %q of a tool call is empty or not unique", id)
	}
	*open = append(*open, id)
	return nil
}

func (open *openCalls) answer(id string) *violation {
	at := slices.Index(*open, id)
	if at < 0 {
		return invalid("the tool result %q has no call before it", id)
	}
	*open = slices.Delete(*open, at, at+1)
	return nil
}

func (open *openCalls) mustBeNone() *violation {
	if len(*open) > 0 {
		return invalid("the tool calls %v have no result immediately after", *open)
	}
	return nil
}

func argumentsViolation(arguments gjson.Result) *violation {
	if arguments.Type != gjson.String || !gjson.Valid(arguments.Str) {
		return invalid("a call's arguments must be a string of JSON, not %s", cmp.Or(arguments.Raw, "missing"))
	}
	return nil
}
