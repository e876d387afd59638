#!/usr/bin/env bash
# Written by chokepoint install --shims. Source it.

# Exits the calling script with 96 unless the seams of a [seams] entry are as
# the Claude session was launched.
chokepoint_seam_guard() {
	/usr/bin/chokepoint seam-guard check -- "${1:-}" || exit 96
}
