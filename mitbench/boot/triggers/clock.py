"""An entry that GRUB takes only within a window of the hardware clock. GRUB writes nothing."""

from dataclasses import dataclass
from shlex import quote

from mitbench.boot.grub_syntax import ENTRY_ID
from mitbench.boot.method import Unsuitable
from mitbench.boot.stock_entry import Grub
from mitbench.boot.systemd_boot import EFI_FUNCTIONS
from mitbench.boot.triggers.trigger import Trigger
from mitbench.hosts.host import Host

# What the clock shows, read as UTC whichever zone it keeps. GRUB knows no zones either.
_CLOCK = "/sys/class/rtc/rtc0/since_epoch"
_LONGEST_WINDOW = 3600
_PROBE = f"""{EFI_FUNCTIONS}
has_secure_boot && echo 'under Secure Boot it cannot load the module that reads the clock'
[ -d /sys/firmware/efi ] && only=-e || only=-ve
ls "$folder"/*/datehook.mod 2>/dev/null | grep -q $only -efi/datehook ||
    echo 'it lacks datehook.mod, the module that reads the clock'
first=$(cat {_CLOCK}) || echo 'the hardware clock cannot be read'
sleep 1.2
[ "$(cat {_CLOCK})" -gt "$first" ] || echo 'the hardware clock does not tick'
"""
# GRUB cannot add, so each minute gets a line. It writes its numbers with no leading zero.
_WINDOW = f"""
now=$(cat {_CLOCK}); end=$((now + window)); minute=$((now - now % 60))
echo 'insmod datehook'
echo 'set mitbench_now="$YEAR-$MONTH-$DAY $HOUR:$MINUTE"'
echo 'set mitbench_armed='
while [ $minute -lt $end ]; do
    set -- $(date -u -d @$minute '+%Y %m %d %H %M')
    printf 'if [ "$mitbench_now" = "%s" -a "$SECOND" -lt %d ]; then %s; fi\\n' \\
        "$1-${{2#0}}-${{3#0}} ${{4#0}}:${{5#0}}" $((end - minute)) 'set mitbench_armed=yes'
    minute=$((minute + 60))
done
echo 'if [ "$mitbench_armed" = yes ]; then set default={ENTRY_ID}; fi'
"""
# For the fallback timer, which starts before /boot is mounted. By the time that it gets the lock,
# the entry may be that of the next boot.
_WHEN_BOOTED = """
marker=$(grep -o 'mitbench\\.boot=[0-9a-z]*' /proc/cmdline) || exit 0
for try in $(seq 120); do [ -w "$folder/grub.cfg" ] && break; sleep 1; done
exec 9<"$(dirname "$0")"; flock 9 2>/dev/null
! grep -qsF "$marker" "$folder/mitbench.cfg" || { rm -f "$folder/mitbench.cfg"; sync; }
"""


@dataclass
class ClockWindow(Trigger):
    folder: str
    window: int = 0

    @classmethod
    def detect(cls, host: Host, grub: Grub, reboot_timeout: float) -> "ClockWindow":
        probe = f"folder={quote(grub.folder)}\n{_PROBE}"
        if obstacles := host.run(probe, root=True).stdout.splitlines():
            raise Unsuitable(obstacles[0])
        # The other half is for a bad boot that begins at the window's end, and the stock one.
        return cls(grub.folder, min(int(reboot_timeout) // 2, _LONGEST_WINDOW))

    @property
    def guard(self) -> tuple[str, ...]:
        return ('[ "$mitbench_armed" = yes ]',)

    def choosing_script(self) -> str:
        return f"window={self.window}{_WINDOW}"

    def arm_script(self) -> str:
        script = f"folder={quote(self.folder)}{_WHEN_BOOTED}"
        return f'printf %s {quote(script)} >"$state/when-booted"'

    def disarm_script(self) -> str:
        return "discard mitbench.cfg\nsync"
