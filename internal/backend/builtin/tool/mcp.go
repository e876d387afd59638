package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

const (
	callLimit      = 2 * time.Minute
	maxServerTools = 1000
	// maxName is the longest name of a tool that every provider takes.
	maxName = 64
	// maxInstructions is how many characters of a server's instructions the model gets, with every request.
	maxInstructions = 8000
)

// Tools returns the tools of all the servers, under names such as mcp__SERVER__TOOL.
func (servers *Servers) Tools() ([]Tool, error) {
	if servers.failure != nil {
		return nil, servers.failure
	}

	var tools []Tool
	names := map[string]bool{}
	for _, s := range servers.all {
		for _, listed := range s.tools {
			t := s.tool(listed, servers.toolbox.Secrets)
			if names[t.Name] {
				return nil, fault.New(fault.MCP, "two MCP tools would be named %s", t.Name).Try("rename a server")
			}
			names[t.Name] = true
			tools = append(tools, t)
		}
	}
	return tools, nil
}

// Instructions returns, for the end of the system prompt, what each server with an offered tool says of its use.
func (servers *Servers) Instructions(isOffered func(fullName string) bool) string {
	var all strings.Builder
	for _, s := range servers.all {
		said := strings.TrimSpace(s.session.InitializeResult().Instructions)
		isUsed := slices.ContainsFunc(s.tools, func(t *mcp.Tool) bool { return isOffered(s.fullName(t)) })
		if said != "" && isUsed {
			said = text.Cut(servers.toolbox.Secrets.Mask(said), maxInstructions)
			fmt.Fprintf(&all, "\n\nThe MCP server %s says how to use its tools:\n%s", s.name, said)
		}
	}
	return all.String()
}

func (s *server) fullName(listed *mcp.Tool) string {
	return guard.PlainName(guard.MCPPrefix + s.name + "__" + listed.Name)
}

func (s *server) tool(listed *mcp.Tool, secrets secret.Set) Tool {
	name := s.fullName(listed)
	schema, _ := json.Marshal(listed.InputSchema) // it was decoded from JSON

	prepare := func(input json.RawMessage) (Action, error) {
		run := func(ctx context.Context, _ string, out *Output) error {
			out.masked.Secrets = secrets
			return s.call(ctx, &mcp.CallToolParams{Name: listed.Name, Arguments: input}, out)
		}
		return Action{Access: guard.Access{Tool: name}, Run: run}, nil
	}

	return Tool{
		Tool: model.Tool{
			Name:        shortened(name),
			Description: secrets.Mask(listed.Description),
			Schema:      model.ObjectSchema([]byte(secrets.Mask(string(schema)))),
		},
		FullName: name,
		Prepare:  prepare,
	}
}

// shortened cuts a name to maxName, ending it in a digest so that long names stay distinct. Rules match the full name.
func shortened(name string) string {
	if len(name) <= maxName {
		return name
	}
	digest := text.Digest(name)[:8]
	return name[:maxName-len(digest)] + digest
}

func (s *server) call(ctx context.Context, params *mcp.CallToolParams, out *Output) error {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	result, err := s.session.CallTool(ctx, params)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the server did not answer within %s", text.Span(callLimit))
	}
	if err != nil {
		return err
	}

	for _, content := range result.Content {
		out.Printf("%s\n", textOf(content))
	}
	if result.StructuredContent != nil && !repeatsAsText(result) {
		data, _ := json.Marshal(result.StructuredContent) // it was decoded from JSON
		out.Printf("%s\n", data)
	}
	if result.IsError {
		return errors.New("the tool failed")
	}
	return nil
}

// repeatsAsText reports whether a result's text is its structured content again, as the protocol advises.
func repeatsAsText(result *mcp.CallToolResult) bool {
	return slices.ContainsFunc(result.Content, func(content mcp.Content) bool {
		var value any
		return json.Unmarshal([]byte(textOf(content)), &value) == nil && reflect.DeepEqual(value, result.StructuredContent)
	})
}

func textOf(content mcp.Content) string {
	switch c := content.(type) {
	case *mcp.TextContent:
		return c.Text
	case *mcp.ResourceLink:
		return c.URI
	case *mcp.EmbeddedResource:
		if c.Resource != nil && c.Resource.Text != "" {
			return c.Resource.Text
		}
	}
	return "[Content that is not text is left out.]"
}
