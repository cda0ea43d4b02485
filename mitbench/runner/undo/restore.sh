#!/bin/sh
# Undoes everything that a mitbench run has changed on this machine. Safe to run again.
#
#   sh restore [--reboot]     reboots if the running kernel has a config's flags, and finishes then
#   sh restore --no-reboot    exits with 10 instead
#
# With a second argument, it exits with 76 unless that is the text of the file `owner`. It exits
# with 11 if a step has failed.
# The scripts in early/ run first, those in late/ on the stock boot; each folder newest first.
export LC_ALL=C PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin"
state=$(dirname "$0")
case $state in /*) ;; *) state=$(CDPATH='' cd "$state" && pwd) || exit ;; esac
export state
failed=

undo() {
    for step in $(ls -r "$state/$1" 2>/dev/null); do
        # A file, not our own output, which a service started by the step would keep open.
        log=$(mktemp -p /dev/shm 2>/dev/null || mktemp || echo "$state/log")
        if sh -e "$state/$1/$step" >"$log" 2>&1 </dev/null 9>&-; then
            rm -f "$state/$1/$step"
        else
            echo "$state/$1/$step failed with status $?: $(tail -n 1 "$log")" |
                tee -a "${2:-/dev/null}" >&2
            failed=yes
        fi
        rm -f "$log"
    done
}

# What a power cut has left of a folder that was being made or removed.
finish() {
    rm -rf "$state".draft.* "$state".gone
    exit 0
}

[ -d "$state" ] || finish
# Wait for a change that is still under way.
exec 9<"$state" && flock 9 2>/dev/null
[ -d "$state" ] || finish
[ -z "${2-}" ] || [ "$(cat "$state/owner")" = "$2" ] || exit 76

# From here on, the run can change and measure nothing more.
rm -f "$state".run.*
# A step that fails on a full disk may work once the others have made room.
rm -f "$state/reserve"
undo early 2>/dev/null
failed=
# Where nobody watches, this names a file for the failures.
tell=$(cat "$state/tell" 2>/dev/null)
undo early "$tell"

if [ -e "$state/rebooted" ] && { grep -q 'mitbench\.boot=' /proc/cmdline ||
    [ "$(cat "$state/rebooted")" = "$(cat /proc/sys/kernel/random/boot_id)" ]; }; then
    [ "${1-}" != --no-reboot ] || exit 10
    [ -e "$state/restoring" ] || : >"$state/restoring"
    echo "Rebooting to the stock kernel flags."
    # What blocks a shutdown, such as a package manager, gets two minutes to end.
    for _ in $(seq 24); do
        busctl get-property org.freedesktop.login1 /org/freedesktop/login1 \
            org.freedesktop.login1.Manager BlockInhibited 2>/dev/null | grep -q shutdown || break
        sleep 5
    done
    if [ -d /run/systemd/system ]; then systemctl reboot -i; else reboot; fi
    exit 10
fi

undo late "$tell"

[ -z "$failed" ] || exit 11
[ ! -s "$state/mark" ] || rm -f "$(cat "$state/mark")"
rm -rf "$state.gone"
mv "$state" "$state.gone" || exit
rm -rf "$state.gone"
sync "${state%/*}" 2>/dev/null || sync
finish
