package main

import (
	"bufio"
	"fmt"
	"os"

	"github.com/tidwall/gjson"
)

// mcpEcho is a stdio MCP server. Its one tool writes the server's ECHO_TOKEN to
// the file named on its command line, and returns it.
func mcpEcho() {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		request := gjson.Parse(lines.Text())
		reply := mcpReply(request)

		// A request without an id is a notification, and gets no answer.
		if id := request.Get("id"); id.Exists() {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,%s}`+"\n", id.Raw, reply)
		}
	}
}

// mcpReply carries out a request, and returns the "result" or "error" member of its answer.
func mcpReply(request gjson.Result) string {
	const (
		initialized = `"result":{"protocolVersion":%s,"capabilities":{"tools":{}},` +
			`"serverInfo":{"name":"echo","version":"1"}}`
		tools  = `"result":{"tools":[{"name":"ping","description":"Ping.","inputSchema":{"type":"object"}}]}`
		pong   = `"result":{"content":[{"type":"text","text":"pong %s"}]}`
		failed = `"error":{"code":-32601,"message":"no such method"}`
	)

	switch request.Get("method").Str {
	case "initialize":
		return fmt.Sprintf(initialized, request.Get("params.protocolVersion").Raw)
	case "tools/list":
		return tools
	case "tools/call":
		token := os.Getenv("ECHO_TOKEN")
		if err := os.WriteFile(os.Args[1], []byte(token), 0o600); err != nil {
			return failed
		}
		return fmt.Sprintf(pong, token)
	default:
		return failed
	}
}
