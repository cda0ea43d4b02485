"""The kernels that a host has installed, and which of them a config means."""

import re
from fnmatch import fnmatchcase

from mitbench.boot.method import Unsuitable
from mitbench.hosts.host import Host
from mitbench.kernel.cmdline import Cmdline, Token

# A removed kernel can leave its folder of modules behind, but no `kernel` in it.
_INSTALLED = """
for file in /boot/vmlinuz-[0-9].*; do [ ! -f "$file" ] || echo "${file#*/vmlinuz-}"; done
for folder in /lib/modules/*; do [ ! -d "$folder/kernel" ] || echo "${folder##*/}"; done
"""


def installed_kernels(host: Host) -> list[str]:
    return sorted(set(host.run(_INSTALLED, root=True).stdout.split()))


def choose_kernel(wanted: str, installed: list[str]) -> str:
    """`wanted` is a version, its beginning (6.1 is not 6.12), or a pattern."""
    matches = [wanted] if wanted in installed else []
    matches = matches or [
        version
        for version in installed
        if fnmatchcase(version, wanted) or re.match(rf"{re.escape(wanted)}\D", version)
    ]
    if len(matches) > 1:
        raise Unsuitable(f"the kernel {wanted} could be {' or '.join(matches)}; name one")
    if not matches:
        raise Unsuitable(f"no kernel {wanted} is installed. It has: {', '.join(installed)}")
    return matches[0]


def as_if_booted(stock: Cmdline, version: str) -> Cmdline:
    """The command line that GRUB's own entry for that kernel would give."""
    folder = (stock.value("BOOT_IMAGE") or "").rpartition("/")[0]
    rest = (token for token in stock.kernel if token.name != "BOOT_IMAGE")
    return Cmdline((Token("BOOT_IMAGE", f"{folder}/vmlinuz-{version}"), *rest), stock.init)
