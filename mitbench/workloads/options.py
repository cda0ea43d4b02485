"""Option types and shell pieces that several workloads share."""

import math
import re
from collections.abc import Mapping
from shlex import quote
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PlainValidator

from mitbench.workloads.base import Site


def _count_or_cpus(written: Any) -> int | Literal["cpus"]:
    if written == "cpus":
        return "cpus"
    if not re.fullmatch(r"[1-9]\d{0,5}", str(written), re.ASCII):
        raise ValueError("expected a whole number from 1 up, or `cpus` for one per CPU")
    return int(written)


PerCpu = Annotated[int | Literal["cpus"], PlainValidator(_count_or_cpus)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]*$")]
Size = Annotated[str, Field(pattern=r"^[1-9]\d*[kKmMgGtT]$")]
ToolOptions = dict[Name, str | None]


def fixed(count: PerCpu, site: Site) -> int:
    return site.cpus if count == "cpus" else count


def megabytes(size: Size) -> int:
    return math.ceil((int(size[:-1]) << 10 * "kmgt".index(size[-1].lower())) / 1024)


def flags(options: Mapping[str, object]) -> str:
    """`--name=value` for each, or `--name` alone for a value that is true or empty."""
    return " ".join(
        quote(f"--{name}" if value in (None, "true") else f"--{name}={value}")
        for name, value in options.items()
        if value != "false"
    )


def without(*reserved: str) -> AfterValidator:
    """Refuses options that mitbench sets itself, and the abbreviations that getopt accepts."""

    def check(options: ToolOptions) -> ToolOptions:
        for name in options:
            if any(word.startswith(name.replace("_", "-")) for word in reserved):
                raise ValueError(f"mitbench has to control `{name}` itself; remove it")
        return options

    return AfterValidator(check)


def choose_port(site: Site) -> str:
    """Shell that enters the folder, and leaves a free TCP port in $port and in the file `port`."""
    return f"""cd {quote(site.folder)}
port=$((20000 + $$ % 10000))
while grep -qs "^ *[0-9]*: [0-9A-F]*:$(printf %04X $port) " /proc/net/tcp /proc/net/tcp6; do
    port=$((port + 1))
done
echo $port >port
"""


def recall_port(site: Site) -> str:
    return f"cd {quote(site.folder)}\nread port <port\n"


# Follows the start of a server in the background, with its output in the file `log`.
WAIT_FOR_PORT = """
server=$!; tries=0
until grep -q ": 0100007F:$(printf %04X $port) 00000000:0000 0A " /proc/net/tcp; do
    tries=$((tries + 1))
    if [ $tries -gt 600 ] || ! kill -0 $server 2>/dev/null; then cat log; exit 1; fi
    sleep 0.1
done
"""
MORE_FILES = 'ulimit -n "$(ulimit -Hn)" 2>/dev/null || true'
