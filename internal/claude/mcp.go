package claude

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// MCPServer is a server that a Go program or a task file describes.
type MCPServer struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// Validate checks that the server can be started or reached. A transport that
// we do not know is the CLI's to judge.
func (s MCPServer) Validate() error {
	switch cmp.Or(s.Type, "stdio") {
	case "stdio":
		if s.Command == "" {
			return errors.New(`needs a command, or type "http" and a url`)
		}
	case "http", "streamable-http", "sse", "ws":
		if !strings.Contains(s.URL, "://") && !strings.Contains(s.URL, "${") {
			return errors.New("needs a url, such as https://host/mcp")
		}
	}
	return nil
}

// MCPServers are a run's servers by name, each exactly as it was given.
type MCPServers map[string]json.RawMessage

// EncodeServers converts described servers. Nil stays nil.
func EncodeServers(described map[string]MCPServer) MCPServers {
	if described == nil {
		return nil
	}

	servers := MCPServers{}
	for name, server := range described {
		servers[name], _ = json.Marshal(server) // strings always encode
	}
	return servers
}

// ParseMCPConfig reads the CLI's own format: {"mcpServers": {NAME: {...}}}.
func ParseMCPConfig(data []byte) (MCPServers, error) {
	var file struct {
		Servers MCPServers `json:"mcpServers"`
	}
	if json.Unmarshal(data, &file) != nil || file.Servers == nil {
		return nil, errors.New(`is not JSON of the form {"mcpServers": {"name": {"command": "..."}}}`)
	}
	return file.Servers, nil
}

// Validate checks that each server can be started or reached.
func (m MCPServers) Validate() error {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		var server MCPServer
		if json.Unmarshal(m[name], &server) != nil {
			return fmt.Errorf("server %q must be an object whose command, url, args, env and headers hold text", name)
		}
		if err := server.Validate(); err != nil {
			return fmt.Errorf("server %q %w", name, err)
		}
	}
	return nil
}

// JSON encodes the servers for --mcp-config.
func (m MCPServers) JSON() []byte {
	data, _ := json.Marshal(map[string]MCPServers{"mcpServers": m}) // every part is valid JSON already
	return data
}

// AddSecrets adds the values that no record may show.
func (m MCPServers) AddSecrets(secrets *secret.Set) {
	for _, raw := range m {
		var server MCPServer
		_ = json.Unmarshal(raw, &server) // a field of the wrong type leaves the others

		maps.DeleteFunc(server.Env, func(name, value string) bool { return value == "${"+name+"}" }) // not a secret
		secrets.AddGiven(server.Env)
		secrets.AddGiven(server.Headers)
		secrets.AddCredential(secret.InURLs(server.URL)...)
		addArgSecrets(secrets, server.Args)
	}
}

// addArgSecrets judges "name=value" and "--name value" as if they were variables,
// and each whole argument as a value without a name.
func addArgSecrets(secrets *secret.Set, args []string) {
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if !joined && strings.HasPrefix(name, "--") && i+1 < len(args) {
			value = args[i+1]
		}
		secrets.AddEnv(map[string]string{name: value, "": arg})
	}
}

// HasCommand reports whether any of the servers is a program to start.
func (m MCPServers) HasCommand() bool {
	for _, raw := range m {
		if gjson.GetBytes(raw, "command").Exists() || gjson.GetBytes(raw, "headersHelper").Exists() {
			return true
		}
	}
	return false
}

// Words returns the programs that the servers start, with their arguments.
func (m MCPServers) Words() (words []string) {
	for _, raw := range m {
		for _, word := range gjson.GetBytes(raw, "[command,args]|@flatten").Array() {
			words = append(words, word.Str)
		}
	}
	return words
}
