#!/bin/sh
# Takes away the AppArmor profile that postinst.sh has installed.
set -e

profile=/etc/apparmor.d/chokepoint
if [ "$1" = remove ] && [ -L "$profile" ]; then
	apparmor_parser --remove "$profile" 2>/dev/null || true # it may not be loaded
	rm "$profile"
fi
