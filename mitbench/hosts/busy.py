"""What keeps a host from being idle."""

import re
from collections import Counter

from mitbench.hosts.host import Host
from mitbench.text import printable

_SCRIPT = """
cat /proc/[0-9]*/stat; sleep 1; echo 'a second later'; cat /proc/[0-9]*/stat
grep -Els '^TYPE=(x11|wayland)$' /run/systemd/sessions/* | xargs -r grep -hx CLASS=user
"""
# The fourteenth and fifteenth fields are its clock ticks as a user and in the kernel.
_STAT = re.compile(r"^(\d+) \((.*)\)(?: \S+){11} (\d+) (\d+) ", re.M)
_LEAST_TICKS = 2


def what_is_busy(host: Host) -> list[str]:
    return parse_busy(host.run(_SCRIPT, what="see what is busy", root=host.has_root).stdout)


def parse_busy(text: str) -> list[str]:
    before, after = (
        {(pid, name): int(user) + int(system) for pid, name, user, system in _STAT.findall(part)}
        for part in text.partition("\na second later\n")[::2]
    )
    ticks = Counter[str]()
    for (pid, name), now in after.items():
        ticks[name] += now - before.get((pid, name), now)
    names = [printable(name) for name, used in ticks.most_common(3) if used >= _LEAST_TICKS]
    return names + ["a desktop session"] * ("CLASS=user" in text.split("\n"))
