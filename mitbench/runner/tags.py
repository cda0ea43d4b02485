"""Finding and ending a run's processes on a target, by a tag in their limit on file locks.

Linux has not enforced that limit since 2.4, children inherit it, /proc shows it, and unlike a
process group or an environment variable it survives setsid, `env -i` and servers that overwrite
their own title.
"""

import re
import secrets
from enum import StrEnum

from mitbench.hosts.host import Host


class Kind(StrEnum):
    """A process's tag is its run's, and one of these."""

    SERVER = "1"
    SAMPLE = "2"
    SETUP = "3"
    COUNTER = "4"
    ANY = "."


def new_tag() -> str:
    """Names a run's folders too."""
    return str(10**7 + secrets.randbelow(9 * 10**7))


def tagging_script(tag: str) -> str:
    # dash calls the limit -w; bash and BusyBox call it -x.
    return f"ulimit -x {tag} 2>/dev/null || ulimit -w {tag} 2>/dev/null"


def _search(tag: str) -> str:
    return f"grep -lsE '^Max file locks +{tag} ' /proc/[0-9]*/limits"


def tagged_processes(host: Host, tag: str) -> list[str]:
    return re.findall(r"\d+", host.run(_search(tag), root=host.has_root).stdout)


def sweep_script(tag: str) -> str:
    """Kills every process that carries `tag`. A daemon that is just forking can slip one search."""
    return f"""
seen=nothing
while found=$({_search(tag)}); [ "$found" != "$seen" ]; do
    for file in $found; do pid=${{file#/proc/}}; kill -KILL "${{pid%/*}}" 2>/dev/null || true; done
    seen=$found
done
"""
