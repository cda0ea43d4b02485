"""systemd-boot's one-shot: a copy of the booted entry, chosen through an EFI variable."""

import re
from dataclasses import dataclass, replace
from shlex import quote

from mitbench.boot.method import BootMethod, Unsuitable, require_writable
from mitbench.boot.stock_entry import bls_texts, locate, read_bls
from mitbench.hosts.host import Host
from mitbench.kernel.cmdline import Cmdline

_ENTRY = "mitbench-once.conf"
# Four bytes of attributes, then UTF-16. These files cannot seek, so tail must not open them.
_VARIABLE = """variable() {
    cat /sys/firmware/efi/efivars/$1-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f 2>/dev/null |
        tail -c +5 | tr -d '\\0'
}"""
_PROBE = f"""{_VARIABLE}
case $(variable LoaderInfo) in systemd-boot*) ;; *) exit 0 ;; esac
id=$(variable LoaderEntrySelected)
for root in "$(bootctl -x)" "$(bootctl -p)"; do
    # A counter of boot attempts may follow the name.
    for file in "$root/loader/entries/${{id%.conf}}".conf "$root/loader/entries/${{id%.conf}}"+*; do
        [ ! -f "$file" ] || {{ printf '%s\\0' "$id" "$root" "$(cat "$file")"; exit 0; }}
    done
done
printf '%s\\0' "$id" '' ''
"""


@dataclass(frozen=True)
class Booted:
    id: str
    root: str
    text: str


def find_systemd_boot(host: Host) -> Booted | None:
    fields = host.run(_PROBE, root=True).stdout.split("\0")[:-1]
    return Booted(*fields) if fields else None


def entry_of(host: Host, booted: Booted, version: str) -> Booted:
    """`booted`, with the text of that kernel's entry."""
    names_it = rf"^\s*(version\s+|linux\s.*[/-]){re.escape(version)}(/|\s*$)"
    for text in bls_texts(host, booted.root):
        if re.search(names_it, text, re.M) and read_bls(text).kernel:
            return replace(booted, text=text)
    raise Unsuitable(f"systemd-boot has no entry for the kernel {version}; run kernel-install")


class SystemdBoot(BootMethod):
    name = "systemd-boot"

    def __init__(self, booted: Booted) -> None:
        self.booted = booted
        self.file = quote(f"{booted.root}/loader/entries/{_ENTRY}")

    @classmethod
    def detect(cls, host: Host, stock: Cmdline) -> "SystemdBoot | None":
        booted = find_systemd_boot(host)
        if booted is None:
            return None
        entry = read_bls(booted.text)
        if not entry.kernel:
            raise Unsuitable(
                f"it booted {booted.id}, which is no entry file with a `linux` line. A unified "
                "kernel image may ignore flags from outside"
            )
        locate(host, entry, (booted.root,))
        require_writable(host, f"{booted.root}/loader/entries", [], 64)
        return cls(booted)

    def with_kernel(self, host: Host, version: str) -> "SystemdBoot":
        other = entry_of(host, self.booted, version)
        locate(host, read_bls(other.text), (other.root,))
        return SystemdBoot(other)

    def backup_script(self) -> str:
        return f"""{_VARIABLE}
variable LoaderEntryDefault >"$state/default"
variable LoaderEntryOneShot >"$state/one-shot"
"""

    def _keeping_the_owners(self) -> str:
        """What an admin has chosen during the run is what the restore puts back."""
        return f"""{_VARIABLE}
keep() {{
    variable $1 >"$state/scratch"
    case $(cat "$state/scratch") in '' | "$3") ;; *) put "$state/scratch" "$state/$2" ;; esac
}}
keep LoaderEntryDefault default {quote(self.booted.id)}
keep LoaderEntryOneShot one-shot {_ENTRY}"""

    def fingerprint_script(self) -> str:
        return f"""{_VARIABLE}
for name in LoaderEntryDefault LoaderEntryOneShot; do
    variable $name | sha256sum | sed "s/-/the EFI variable $name/"
done
sha256sum {self.file}* 2>/dev/null
"""

    def arm_script(self, cmdline: Cmdline) -> str:
        kept = re.findall(r"^\s*(?:linux|initrd|devicetree\S*)\s.*", self.booted.text, re.M)
        entry = "\n".join(["title mitbench (one boot)", *kept, f"options {cmdline}", ""])
        # A default that is a pattern, or simply the newest entry, could otherwise become ours.
        return f"""{self._keeping_the_owners()}
bootctl set-default {quote(self.booted.id)}
printf %s {quote(entry)} >"$state/entry"
put "$state/entry" {self.file}
sync
bootctl set-oneshot {_ENTRY}
"""

    def disarm_script(self) -> str:
        return f"""{self._keeping_the_owners()}
[ -z "$(variable LoaderEntryOneShot)" ] || bootctl set-oneshot ''
discard {self.file}; discard_draft {self.file}
sync
"""

    def undo_script(self) -> str:
        return f"""{self.disarm_script()}
default=$(cat "$state/default")
[ "$(variable LoaderEntryDefault)" = "$default" ] || bootctl set-default "$default"
"""

    def late_undo_script(self) -> str:
        return '[ ! -s "$state/one-shot" ] || bootctl set-oneshot "$(cat "$state/one-shot")"'
