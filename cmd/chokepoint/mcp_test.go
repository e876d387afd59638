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
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		request := gjson.Parse(lines.Text())
		reply := `"error":{"code":-32601,"message":"no such method"}`
		switch request.Get("method").Str {
		case "initialize":
			reply = fmt.Sprintf(`"result":{"protocolVersion":%s,"capabilities":{"tools":{}},"serverInfo":{"name":"echo","version":"1"}}`, request.Get("params.protocolVersion").Raw)
		case "tools/list":
			reply = `"result":{"tools":[{"name":"ping","description":"Ping.","inputSchema":{"type":"object"}}]}`
		case "tools/call":
			if err := os.WriteFile(os.Args[1], []byte(os.Getenv("ECHO_TOKEN")), 0o600); err == nil {
				reply = fmt.Sprintf(`"result":{"content":[{"type":"text","text":"pong %s"}]}`, os.Getenv("ECHO_TOKEN"))
			}
		}
		if id := request.Get("id"); id.Exists() {
			fmt.Printf("{\"jsonrpc\":\"2.0\",\"id\":%s,%s}\n", id.Raw, reply)
		}
	}
}
