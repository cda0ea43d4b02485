#!/bin/sh
# Installs the packages named as arguments, and leaves no new service running or enabled.
set -eu
export LC_ALL=C DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1

enabled_units() {
    systemctl list-unit-files --state=enabled --no-legend 2>/dev/null | cut -d ' ' -f 1
}

finish() {
    ! grep -qs mitbench "$policy" || rm -f "$policy"
    for unit in $(enabled_units | grep -vxF "$before"); do
        systemctl disable --now "$unit" || systemctl disable "$unit" || true
    done
}

policy=/usr/sbin/policy-rc.d
before=$(enabled_units)
trap finish EXIT
trap 'exit 1' INT TERM HUP

if command -v apt-get >/dev/null; then
    # Debian starts a service as it installs it, unless this script says no.
    if [ ! -e "$policy" ]; then
        printf '#!/bin/sh\n# Left by mitbench while it installs packages.\nexit 101\n' >"$policy"
        chmod 755 "$policy"
    fi
    # One unreachable package source must not stop the others from serving.
    apt-get -qq update || true
    apt-get -qq install -y --no-install-recommends --no-upgrade --no-remove "$@"
else
    dnf -q install -y "$@"
fi
