package claude

import (
	"encoding/json"
	"errors"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// LocalSettings is a project's file of settings that are the user's alone.
const LocalSettings = ".claude/settings.local.json"

// Project is what .claude.json has on one repository. The CLI finds it by the path of the main checkout.
type Project struct {
	IsTrusted bool `json:"hasTrustDialogAccepted"`
	// Servers are the MCP servers that the user has added for this repository alone.
	Servers MCPServers `json:"mcpServers"`
	// Disabled are the servers that the user has turned off for the repository.
	Disabled []string `json:"disabledMcpServers"`
	// Declined are the servers of its .mcp.json that the user has refused to start.
	Declined []string `json:"disabledMcpjsonServers"`
}

// ReadProject returns the entry for the repository at root. A missing or broken .claude.json gives an empty Project.
func ReadProject(globalFile, root string) Project {
	var global struct {
		Projects map[string]json.RawMessage `json:"projects"`
	}
	var project Project
	data, _ := text.ReadFound(globalFile, maxGlobal)
	_ = json.Unmarshal(data, &global)
	_ = json.Unmarshal(global.Projects[root], &project)
	return project
}

// JoinSettings merges two documents as the CLI does: lists are joined, and otherwise the
// stronger value wins. If either document is empty, the other is returned as it is.
func JoinSettings(weaker, stronger []byte) ([]byte, error) {
	if len(weaker) == 0 || len(stronger) == 0 {
		return append(weaker, stronger...), nil
	}
	if !json.Valid(weaker) || !json.Valid(stronger) {
		return nil, errors.New("the worktree's and the main checkout's settings are not both JSON")
	}
	return json.Marshal(joinJSON(weaker, stronger))
}

func joinJSON(weaker, stronger json.RawMessage) any {
	var weakerList, strongerList []json.RawMessage
	if json.Unmarshal(weaker, &weakerList) == nil && json.Unmarshal(stronger, &strongerList) == nil {
		return append(weakerList, strongerList...)
	}

	var weakerObject, strongerObject map[string]json.RawMessage
	if json.Unmarshal(weaker, &weakerObject) != nil || json.Unmarshal(stronger, &strongerObject) != nil || weakerObject == nil {
		return stronger
	}
	for key, value := range strongerObject {
		if old, has := weakerObject[key]; has {
			value, _ = json.Marshal(joinJSON(old, value)) // both were parsed from JSON
		}
		weakerObject[key] = value
	}
	return weakerObject
}

// UsersServers returns the MCP servers that a .claude.json has for every project, and for the one at root.
func UsersServers(globalFile, root string) []MCPServers {
	var everywhere MCPServers
	data, _ := text.ReadFound(globalFile, maxGlobal)
	_ = json.Unmarshal([]byte(gjson.GetBytes(data, "mcpServers").Raw), &everywhere) // most files have none
	return []MCPServers{everywhere, ReadProject(globalFile, root).Servers}
}
