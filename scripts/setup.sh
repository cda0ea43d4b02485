# Shared by scripts/demo and scripts/test, which run from the top of the checkout.

LAB_PACKAGES="qemu-system-x86 mmdebstrap e2fsprogs debian-archive-keyring openssh-client"
[ "$(id -u)" = 0 ] || LAB_PACKAGES="$LAB_PACKAGES fakeroot uidmap"

# Installs those of the named Debian packages that are missing. Starts no service.
system_packages() {
    missing=
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu. Going on, in the hope that you have:$missing" >&2
        return 0
    fi
    echo "Installing:$missing" >&2
    if [ "$(id -u)" = 0 ]; then
        sh mitbench/runner/install.sh $missing >&2
    elif sudo -n true 2>/dev/null || { [ -t 0 ] && sudo -v; }; then
        sudo sh mitbench/runner/install.sh $missing >&2
    else
        echo "That needs root. Run this, then try again:" >&2
        echo "  sudo apt-get update && sudo apt-get install --no-install-recommends$missing" >&2
        exit 2
    fi
}

# Makes .venv with the given requirement in it, unless that was done for this pyproject.toml.
python_environment() {
    if [ ! -x .venv/bin/pip ]; then
        command -v python3 >/dev/null || system_packages python3
        for python in python3 python3.14 python3.13 python3.12 python3.11 none; do
            "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
        done
        if [ "$python" = none ]; then
            # Ubuntu 22.04.
            python=python3.11
            system_packages python3.11
        fi
        "$python" -c 'import ensurepip' 2>/dev/null || system_packages "$python-venv"
        "$python" -m venv .venv
    fi
    stamp=.venv/installed-$({ echo "$1"; cat pyproject.toml; } | cksum | cut -d ' ' -f 1)
    if [ ! -e "$stamp" ]; then
        echo "Installing mitbench into .venv" >&2
        .venv/bin/pip install --quiet --editable "$1"
        touch "$stamp"
    fi
    PATH=$PWD/.venv/bin:$PATH
}
