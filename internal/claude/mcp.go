package claude

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// MCPServer is one entry of an MCP config.
type MCPServer struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// MCPServers are a run's servers by name.
type MCPServers map[string]MCPServer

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
		if err := m[name].Validate(); err != nil {
			return fmt.Errorf("server %q %w", name, err)
		}
	}
	return nil
}

// Validate checks that the server can be started or reached.
func (s MCPServer) Validate() error {
	switch cmp.Or(s.Type, "stdio") {
	case "stdio":
		if s.Command == "" {
			return errors.New(`needs a command, or type "http" and a url`)
		}
	case "http", "sse":
		if !strings.HasPrefix(s.URL, "http://") && !strings.HasPrefix(s.URL, "https://") {
			return errors.New("needs an http or https url")
		}
	default:
		return fmt.Errorf("has transport %q; use stdio or http", s.Type)
	}
	return nil
}

// JSON encodes the servers for --mcp-config.
func (m MCPServers) JSON() []byte {
	data, _ := json.Marshal(map[string]MCPServers{"mcpServers": m}) // strings always encode
	return data
}

// AddSecrets adds the values that no record may show.
func (m MCPServers) AddSecrets(secrets *text.Secrets) {
	for _, s := range m {
		secrets.Add(slices.Collect(maps.Values(s.Env))...)
		for _, value := range s.Headers {
			_, token, _ := strings.Cut(value, " ") // as in "Bearer TOKEN"
			secrets.Add(value, token)
		}
		secrets.Add(URLPassword(s.URL))
	}
}

// URLPassword is the password in a URL, or "".
func URLPassword(raw string) string {
	u, err := url.Parse(raw)
	if err != nil {
		return ""
	}
	password, _ := u.User.Password()
	return password
}
