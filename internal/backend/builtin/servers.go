package builtin

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/tool"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// readServers returns a job's MCP servers with ${NAME} and ${NAME:-default} filled in, as Claude Code does. It also
// returns the variables that were filled in, which may be secrets.
func (b *Backend) readServers(j job.Job, r *job.Remarks) (map[string]claude.MCPServer, map[string]string) {
	const flag = "mcp-config"
	x := &expander{given: j.ProgramEnv(), inherited: b.config.Env, used: map[string]string{}}
	servers := map[string]claude.MCPServer{}

	for _, name := range slices.Sorted(maps.Keys(j.Inputs.Servers)) {
		var s claude.MCPServer
		_ = json.Unmarshal(j.Inputs.Servers[name], &s) // a malformed server was refused earlier
		quoted := strconv.Quote(text.Line(name, job.MaxLabel))
		if !slices.Contains(tool.Transports, cmp.Or(s.Type, tool.Stdio)) {
			r.Refuse(fault.Usage, flag, "MCP server %s has a transport that the built-in backend lacks; use stdio or http",
				quoted)
		}

		x.unset = ""
		servers[name] = x.server(s)
		if x.unset != "" {
			r.Refuse(fault.Usage, flag, "MCP server %s needs the variable %s, which is not set", quoted, x.unset)
		}
	}

	// A repository's .mcp.json could otherwise send a provider's key to a server of its choice.
	for _, name := range slices.Sorted(maps.Keys(x.used)) {
		if claude.LaneDecides(name) || slices.Contains(b.keyNames(), name) || b.holdsKey(x.used[name]) {
			r.Refuse(fault.Policy, flag,
				"an MCP server asks for %s, which is a provider's key; give it a variable of its own",
				name)
		}
	}
	return servers, x.used
}

type expander struct {
	given, inherited envvar.Env
	used             map[string]string
	// unset is a variable that was needed and has no value.
	unset string
}

func (x *expander) server(s claude.MCPServer) claude.MCPServer {
	s.Command = x.expand(s.Command)
	s.URL = x.expand(s.URL)
	for i, arg := range s.Args {
		s.Args[i] = x.expand(arg)
	}
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for name, value := range values {
			values[name] = x.expand(value)
		}
	}
	return s
}

func (x *expander) expand(s string) string { return envvar.Substitute(s, x.value) }

func (x *expander) value(reference string) string {
	name, fallback, hasFallback := strings.Cut(reference, ":-")
	value := cmp.Or(x.given[name], x.inherited[name])
	switch {
	case !envvar.ValidName(name):
		return "${" + reference + "}"
	case value != "":
		x.used[name] = value
		return value
	case !hasFallback:
		x.unset = name
	}
	return fallback
}
