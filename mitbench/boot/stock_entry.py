"""Finds how the stock boot loads its kernel: in grub.cfg, or in a BLS entry file."""

import re
from dataclasses import dataclass, replace
from shlex import quote

from mitbench.boot import grub_syntax
from mitbench.boot.grub_syntax import Entry, without_device
from mitbench.boot.kernels import as_if_booted
from mitbench.boot.method import Unsuitable
from mitbench.hosts.host import Host
from mitbench.kernel.cmdline import Cmdline

_PROBE = """
for tools in grub2 grub; do command -v $tools-editenv >/dev/null && break; done || exit 0
# Under UEFI, RHEL 7 and 8 keep the menu in their own folder. A former system may have left one too.
if [ -d /sys/firmware/efi ]; then
    id=$(sed -n 's/^ID=//p' /etc/os-release | tr -dc a-z | sed s/rhel/redhat/)
    own="$(dirname "$(readlink -f /etc/grub2-efi.cfg)") /boot/efi/EFI/$id" any='/boot/efi/EFI/*'
fi
for folder in ${own-} /boot/$tools /boot/grub ${any-} ''; do
    grep -Eqs 'next_entry|custom.cfg' "$folder/grub.cfg" && break
done
for folder in $folder /boot/$tools /boot/grub; do [ ! -f "$folder/grub.cfg" ] || break; done
[ -f "$folder/grub.cfg" ] || exit 0
block=$(readlink -f "$folder/grubenv")
[ -f "$block" ] || block=$folder
abstraction=$(echo $($tools-probe --target=abstraction "$block"))
[ "$($tools-probe --target=device "$block" | wc -l)" -le 1 ] || : "${abstraction:=several disks}"
printf '%s\\0' "$tools" "$folder" "$($tools-probe --target=fs "$block")" "$abstraction" \\
    "$(cat "$folder/grub.cfg")" "$([ ! -f "$block" ] || $tools-editenv "$block" list)"
"""


@dataclass(frozen=True)
class Grub:
    tools: str
    """The prefix of GRUB's programs: grub, or grub2."""
    folder: str
    file_system: str
    abstraction: str
    config: str
    environment: str

    @property
    def uses_bls(self) -> bool:
        return bool(re.search(r"^\s*blscfg\b", self.config, re.M))


def find_grub(host: Host, stock: Cmdline) -> Grub | None:
    if stock.value("BOOT_IMAGE") is None:
        return None
    if host.run("[ -s /etc/kernel/proxmox-boot-uuids ]").status == 0:
        raise Unsuitable(
            "proxmox-boot-tool keeps its GRUB menus on partitions that it alone mounts"
        )
    fields = host.run(_PROBE, root=True).stdout.split("\0")[:-1]
    return Grub(*fields) if fields else None


def grub_entry(host: Host, grub: Grub, stock: Cmdline, has_booted: bool = True) -> Entry:
    entry = grub_syntax.find_entry(grub.config, stock, has_booted)
    if entry is None and grub.uses_bls:
        entry = _bls_entry(host, grub, without_device(stock.value("BOOT_IMAGE") or ""))
    if entry is None:
        raise Unsuitable(
            f"GRUB has no entry for the running kernel, {stock.value('BOOT_IMAGE')}. If the "
            "kernel was updated, reboot the host first"
        )
    return entry


def grub_entry_of(host: Host, grub: Grub, stock: Cmdline, version: str) -> Entry:
    try:
        return grub_entry(host, grub, as_if_booted(stock, version), has_booted=False)
    except Unsuitable:
        raise Unsuitable(f"GRUB has no entry for the kernel {version}; run update-grub") from None


def bls_texts(host: Host, root: str) -> list[str]:
    files = f"{quote(root)}/loader/entries/*.conf"
    listing = f'for file in {files}; do cat "$file"; printf "\\0"; done'
    return host.run(listing, root=True).stdout.split("\0")


def _bls_entry(host: Host, grub: Grub, kernel: str) -> Entry | None:
    entries = map(read_bls, bls_texts(host, "/boot"))
    entry = next((one for one in entries if one.kernel and kernel.endswith(one.kernel)), None)
    if entry is None:
        return None
    # The entries name GRUB's variables, which are set in grub.cfg or, with more weight, in grubenv.
    assignments = re.findall(r"^\s*set (\w+)=(.*)", grub.config, re.M)
    variables = dict(assignments + re.findall(r"^(\w+)=(.*)", grub.environment, re.M))
    variables = {name: value.strip("\"'") for name, value in variables.items()}
    folder = kernel.rpartition("/")[0]
    early = [f"{folder}/{name}" for name in variables.get("early_initrd", "").split()]
    named = re.sub(r"\$\{?(\w+)\}?", lambda m: variables.get(m[1], ""), " ".join(entry.initrds))
    uuid = host.run(f"{grub.tools}-probe --target=fs_uuid /boot", root=True).stdout.strip()
    setup = (f"search --no-floppy --fs-uuid --set=root {grub_syntax.quote(uuid)}",) if uuid else ()
    return replace(entry, kernel=kernel, initrds=(*early, *named.split()), setup=setup)


def read_bls(text: str) -> Entry:
    keys = re.findall(r"^\s*(\w+)\s+(.*\S)", text, re.M)
    kernels = [_paths(value) for key, value in keys if key in ("linux", "efi", "uki")]
    initrds = [path for key, value in keys if key == "initrd" for path in _paths(value)]
    return Entry(" ".join(kernels[0]) if kernels else "", tuple(initrds))


def _paths(value: str) -> list[str]:
    """systemd-boot also takes quotes, backslashes and no leading slash. GRUB takes variables."""
    is_quoted = len(value) > 2 and value[0] == value[-1] and value[0] in "\"'"
    paths = (one.replace("\\", "/") for one in ([value[1:-1]] if is_quoted else value.split()))
    return [path if path[0] in "/$(" else f"/{path}" for path in paths]


def locate(host: Host, entry: Entry, roots: tuple[str, ...] = ("/boot", "")) -> list[str]:
    """The kernel and the initrds as files. An entry that names a missing one would not boot."""
    paths = [without_device(path) for path in (entry.kernel, *entry.initrds)]
    lines = []
    for path in paths:
        # The last serves a path that begins with a btrfs subvolume or a ZFS dataset.
        places = [*(root + path for root in roots), f"/boot/{path.rpartition('/')[2]}"]
        words = " ".join(map(quote, places))
        lines.append(f'for file in {words} ""; do [ ! -f "$file" ] || break; done; echo "$file"')
    found = host.run("\n".join(lines), root=True).stdout.split("\n")[:-1]
    for path, file in zip(paths, found, strict=True):
        if not file:
            raise Unsuitable(f"its boot entry names {path}, which is missing; mend that first")
    return found
