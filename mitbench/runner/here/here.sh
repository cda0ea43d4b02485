#!/bin/sh
# Carries a `mitbench here` through one boot. It reboots only if mitbench has armed a boot during
# this one, which mitbench counts first. Whatever else happens ends in the restore.
state=$(dirname "$0")
# Sets $out and $deadline, and "$@" to the command that goes on with the run.
. "$state/settings"
boot=$(cat /proc/sys/kernel/random/boot_id)
armed_in() { cat "$state/armed" 2>/dev/null; }
ending() { [ -s "$out/ending.txt" ] || echo "$1" >"$out/ending.txt"; }
# mitbench gets the signal too, and stops.
trap : TERM

[ ! -e "$state/restoring" ] || exit 0
if [ -z "$(armed_in)" ]; then
    ending 'The machine was reset or shut down in the middle of the run.'
elif [ "$(armed_in)" != "$boot" ] && rm "$state/armed" && sync; then
    timeout 300 systemctl is-system-running --wait >/dev/null 2>&1
    left=$((deadline - $(date +%s)))
    status=124
    [ $left -le 0 ] || { timeout -k 60 $left "$@"; status=$?; }
    case $status in
    0) ;;
    124) ending 'The run has reached its deadline. A longer --max-time moves that.' ;;
    143) ending 'The run was stopped.' ;;
    126 | 127) ending "mitbench could not be started: $1 is gone." ;;
    *) ending "mitbench has failed with status $status; see journalctl -u mitbench-here." ;;
    esac
fi

[ -d "$state" ] && [ ! -e "$state/restoring" ] || exit 0
# After a shutdown that someone has asked for, the next boot goes on from here.
[ "$(systemctl is-system-running)" != stopping ] || exit 0
if [ "$(armed_in)" = "$boot" ]; then
    sh "$state/reboot"
    status=$?
    [ $status != 0 ] && [ $status -lt 128 ] || exit 0
    ending 'The machine has refused to reboot.'
fi
exec sh "$state/restore" --reboot
