"""systemd-boot's one-shot: a copy of the booted entry, chosen through an EFI variable."""

import re
from dataclasses import dataclass, replace
from posixpath import basename, dirname
from shlex import quote

from mitbench.boot.method import BootMethod, Unsuitable, require_writable
from mitbench.boot.stock_entry import bls_texts, locate, read_bls
from mitbench.boot.uki import read_image
from mitbench.hosts.host import Host
from mitbench.kernel.cmdline import Cmdline

_ENTRY = "mitbench-once.conf"
# Four bytes of attributes, then UTF-16. These files cannot seek, so tail must not open them.
EFI_FUNCTIONS = """variable() {
    cat /sys/firmware/efi/efivars/$1-${2:-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f} 2>/dev/null |
        tail -c +5 | tr -d '\\0'
}
has_secure_boot() { [ -n "$(variable SecureBoot 8be4df61-93ca-11d2-aa0d-00e098032b8c)" ]; }"""
_PROBE = f"""{EFI_FUNCTIONS}
printf '%s\\0' "$(variable LoaderInfo)" "$(variable StubInfo)" "$(variable LoaderEntrySelected)"
case $(variable LoaderInfo) in systemd-boot*) ;; *) exit 0 ;; esac
for root in $(bootctl -x) $(bootctl -p); do
    for file in "$root"/loader/entries/* "$root"/EFI/Linux/*; do
        [ ! -f "$file" ] || printf '%s\\0' "$file"
    done
done
"""
_COUNTER = re.compile(r"\+\d+(-\d+)?(?=(\.conf|\.efi)?$)", re.I)
_IMAGES = "/EFI/Linux/"


@dataclass(frozen=True)
class Booted:
    id: str
    root: str = ""
    text: str = ""
    """Of its entry, if that was found. An image in EFI/Linux has none, and gets a line for it."""
    is_unified: bool = False
    images: tuple[str, ...] = ()
    """The files in EFI/Linux."""

    def require_entry(self) -> None:
        if not read_bls(self.text).kernel:
            raise Unsuitable(
                f"systemd-boot has booted {self.id}, which is on no mounted partition. "
                "If the EFI system partition is not mounted, as on Proxmox, mount it at /efi"
            )


def find_systemd_boot(host: Host) -> Booted | None:
    loader, stub, name, *files = _probe(host)
    if not loader.startswith("systemd-boot"):
        return None
    file = next((one for one in files if _plain(one) == _plain(name)), None)
    if file is None:
        return Booted(name)
    # Boot counting renames the file. Some versions of the loader count that as part of the id.
    name = basename(file) if _COUNTER.search(name) else name
    root = dirname(dirname(dirname(file)))
    images = tuple(dict.fromkeys(one for one in files if one.startswith(root + _IMAGES)))
    text = f"efi {file.removeprefix(root)}"
    if file not in images:
        text = host.run(f"cat {quote(file)}", root=True).stdout
    return Booted(name, root, text, bool(stub) or file in images, images)


def _probe(host: Host) -> list[str]:
    return host.check("read the EFI variables", _PROBE, root=True).split("\0")[:-1]


def _plain(name: str) -> str:
    return re.sub(r"\.(conf|efi)$", "", _COUNTER.sub("", basename(name)).lower())


def entry_of(host: Host, booted: Booted, version: str) -> Booted:
    """`booted`, with the text of that kernel's entry."""
    named = rf"(version\s+|(linux|efi|uki)\s.*[/_-]){re.escape(version)}"
    names_it = rf"""^\s*{named}(/|(\+[\d-]+)?(\.efi)?["']?\s*$)"""
    images = (f"efi {file.removeprefix(booted.root)}" for file in booted.images)
    for text in (*bls_texts(host, booted.root), *images):
        if re.search(names_it, text, re.M) and read_bls(text).kernel:
            return replace(booted, text=text)
    raise Unsuitable(f"systemd-boot has no entry for the kernel {version}; run kernel-install")


def _require_usable(host: Host, booted: Booted) -> None:
    kernel, *_ = locate(host, read_bls(booted.text), (booted.root,))
    if host.run(f"{EFI_FUNCTIONS}\nhas_secure_boot", root=True).status != 0:
        return
    if (image := read_image(host, kernel)) and image.cmdlines:
        raise Unsuitable(
            f"under Secure Boot, the unified kernel image {kernel} ignores all flags but its own. "
            "Turn Secure Boot off for the run, or boot a signed image that has no command line "
            "built in, from an entry with `options`"
        )


class SystemdBoot(BootMethod):
    name = "systemd-boot"

    def __init__(self, booted: Booted) -> None:
        self.booted = booted
        self.folder = quote(f"{booted.root}/loader/entries")
        self.file = f"{self.folder}/{_ENTRY}"

    @classmethod
    def detect(cls, host: Host, stock: Cmdline, reboot_timeout: float) -> "SystemdBoot | None":
        booted = find_systemd_boot(host)
        if booted is None:
            if stock.value("BOOT_IMAGE") is None and _probe(host)[1]:
                raise Unsuitable(
                    "its unified kernel image is not started by systemd-boot, and mitbench never "
                    "changes the firmware's entries. Install that loader with `bootctl install`"
                )
            return None
        booted.require_entry()
        _require_usable(host, booted)
        require_writable(host, booted.root, [], 64)
        return cls(booted)

    def with_kernel(self, host: Host, version: str) -> "SystemdBoot":
        _require_usable(host, other := entry_of(host, self.booted, version))
        return SystemdBoot(other)

    def kernel_folder(self, host: Host) -> str:
        return dirname(self.booted.root + read_bls(self.booted.text).kernel)

    @property
    def has_initrd(self) -> bool:
        return self.booted.is_unified or bool(read_bls(self.booted.text).initrds)

    def with_files(self, kernel: str, initrd: str | None) -> "SystemdBoot":
        entry = read_bls(self.booted.text).with_files(kernel, initrd)
        lines = [f"linux {entry.kernel}", *(f"initrd {path}" for path in entry.initrds)]
        return SystemdBoot(replace(self.booted, text="\n".join(lines)))

    def backup_script(self) -> str:
        return f"""{EFI_FUNCTIONS}
variable LoaderEntryDefault >"$state/default"
variable LoaderEntryOneShot >"$state/one-shot"
# A host with nothing but unified images may lack them.
for folder in {self.folder} "$(dirname {self.folder})"; do
    [ -d "$folder" ] || echo "$folder"
done >"$state/new-folders"
"""

    def _keeping_the_owners(self) -> str:
        """What an admin has chosen during the run is what the restore puts back."""
        return f"""{EFI_FUNCTIONS}
keep() {{
    variable $1 >"$state/scratch"
    case $(cat "$state/scratch") in '' | "$3") ;; *) put "$state/scratch" "$state/$2" ;; esac
}}
keep LoaderEntryDefault default {quote(self.booted.id)}
keep LoaderEntryOneShot one-shot {_ENTRY}"""

    def fingerprint_script(self) -> str:
        return f"""{EFI_FUNCTIONS}
for name in LoaderEntryDefault LoaderEntryOneShot; do
    variable $name | sha256sum | sed "s/-/the EFI variable $name/"
done
sha256sum {self.file}* 2>/dev/null
"""

    def arm_script(self, cmdline: Cmdline) -> str:
        kept = re.findall(r"^\s*(?:linux|efi|uki|initrd|devicetree\S*)\s.*", self.booted.text, re.M)
        entry = "\n".join(["title mitbench (one boot)", *kept, f"options {cmdline}", ""])
        # A default that is a pattern, or simply the newest entry, could otherwise become ours.
        return f"""{self._keeping_the_owners()}
bootctl set-default {quote(self.booted.id)}
printf %s {quote(entry)} >"$state/entry"
mkdir -p {self.folder}
put "$state/entry" {self.file}
sync
bootctl set-oneshot {_ENTRY}
"""

    def disarm_script(self) -> str:
        return f"""{self._keeping_the_owners()}
[ -z "$(variable LoaderEntryOneShot)" ] || bootctl set-oneshot ''
discard {self.file} {self.file}.mitbench-draft
sync
"""

    def undo_script(self) -> str:
        return f"""{self.disarm_script()}
default=$(cat "$state/default")
[ "$(variable LoaderEntryDefault)" = "$default" ] || bootctl set-default "$default"
while read -r folder; do rmdir "$folder" 2>/dev/null || true; done <"$state/new-folders"
sync
"""

    def late_undo_script(self) -> str:
        return '[ ! -s "$state/one-shot" ] || bootctl set-oneshot "$(cat "$state/one-shot")"'
