#!/usr/bin/env bash
# Written by chokepoint install --shims.
exec /usr/bin/chokepoint bank-preflight "$@"
