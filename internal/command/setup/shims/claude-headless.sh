#!/usr/bin/env bash
# Written by chokepoint install --shims.
# Callers look for this script's name on the last line of stderr.
exec -a claude-headless.sh /usr/bin/chokepoint "$@"
