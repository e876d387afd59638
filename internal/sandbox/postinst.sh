#!/bin/sh
# Installs the AppArmor profile where it can be loaded. One before AppArmor 4 restricts no
# namespace, and would fail on this profile at each boot.
set -e

profile=/etc/apparmor.d/chokepoint
if [ "$1" = configure ] && [ -f /etc/apparmor.d/abi/4.0 ]; then
	ln -sf /usr/share/chokepoint/apparmor "$profile"
	if aa-enabled --quiet 2>/dev/null; then
		apparmor_parser --replace "$profile" || echo "chokepoint: --confine may not work, since $profile did not load" >&2
	fi
fi
