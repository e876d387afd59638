#!/usr/bin/env bash
# Written by chokepoint install --shims. Source it.

# Sets the array CLAUDE_LANE_CMD to what starts claude on HIMMEL_CLAUDE_LANE.
# shellcheck disable=SC2034
claude_lane_resolve() {
	local lane
	lane=$(/usr/bin/chokepoint claude-lane resolve --name) || return
	if [ "$lane" = native ]; then
		CLAUDE_LANE_CMD=(claude)
	else
		CLAUDE_LANE_CMD=(/usr/bin/chokepoint claude-lane exec --lane "$lane" --)
	fi
}

# Returns 3 unless the folder may go to the lane's provider.
claude_lane_egress() {
	local dir=${1:-.}
	/usr/bin/chokepoint claude-lane egress -- "$dir" || return
	if [ "${CHOKEPOINT_CLAUDE_LANE:-${HIMMEL_CLAUDE_LANE:-}}" = openrouter ]; then
		CLAUDE_OPENROUTER_CWD=$(CDPATH='' cd -- "$dir" && pwd -P) || return 3
		export CLAUDE_OPENROUTER_CWD
	fi
}
