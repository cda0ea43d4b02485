#!/bin/sh
# Restores this machine by itself when the mitbench that uses it falls silent.
# It sleeps until the time is up, so it costs a sample nothing.
state=$(cd "$(dirname "$0")" && pwd)
read -r patience <"$state/patience" || exit
owner=$(cat "$state/owner")
contact=/run/mitbench-contact
echo $$ >/run/mitbench-timer
trap 'kill $nap 2>/dev/null; exit' TERM

pause() { sleep "$1" & nap=$!; wait $nap; }
now() { read -r now rest </proc/uptime; now=${now%.*}; }
last_contact() { { read -r last rest <$contact; } 2>/dev/null; last=${last%.*}; }

# A job ends by its own deadline, so one that runs is healthy, however long it takes.
job_runs() { grep -qs 'mitbench-timer [$]status' /proc/[0-9]*/cmdline; }

# An entry that GRUB cannot clear by itself goes as soon as it has booted.
[ ! -e "$state/when-booted" ] || sh "$state/when-booted"

# A restore that has begun goes on at once on the stock boot.
if [ ! -e "$state/restoring" ] || grep -q 'mitbench\.boot=' /proc/cmdline; then
    now; busy=$now; last=0; overdue=
    while [ -d "$state" ]; do
        now; last_contact
        left=$(((${last:-0} > busy ? ${last:-0} : busy) + patience - now))
        if [ $left -gt 0 ]; then
            overdue=; pause $left
        elif job_runs; then
            busy=$now
        elif [ -z "$overdue" ]; then
            # A job may have ended this moment, with the controller about to speak.
            overdue=yes; pause 10
        else
            break
        fi
    done
fi

[ -d "$state" ] || exit 0
rm -f /run/mitbench-timer
# If rebooting does not bring the stock flags back, stop trying.
[ "$(cat "$state/restoring" 2>/dev/null | wc -l)" -lt 3 ] || exit 1
echo >>"$state/restoring"
timeout 600 systemctl is-system-running --wait >/dev/null 2>&1
exec sh "$state/restore" --reboot "$owner"
