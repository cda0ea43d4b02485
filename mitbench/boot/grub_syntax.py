"""Reads and writes GRUB's script language, as far as one menu entry needs. Pure."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mitbench.kernel.cmdline import MARKER, STUCK, Cmdline, Token

ENTRY_ID = "mitbench-once"
LINUX = ("linux", "linux16", "linuxefi")
_VARIABLE_DEVICE = re.compile(r"\(\$\{?(\w+)\}?\)")
_SETUP_COMMANDS = ("insmod", "cryptomount", "search", "load_video", "devicetree")


@dataclass(frozen=True)
class Entry:
    """How the stock boot loads its kernel. Paths are GRUB's own."""

    kernel: str
    initrds: tuple[str, ...]
    setup: tuple[str, ...] = ()
    suffix: str = ""
    """RHEL 7 spells the commands linux16 and initrd16, or linuxefi and initrdefi."""

    def with_files(self, kernel: str, initrd: str | None) -> "Entry":
        """Those of these names beside its kernel. Its microcode images stay."""
        folder = self.kernel.rpartition("/")[0]
        own = [f"{folder}/{initrd}"] if initrd else []
        early = [path for path in self.initrds if re.search(r"ucode|-uc\.|microcode|early", path)]
        return replace(self, kernel=f"{folder}/{kernel}", initrds=(*early, *own))


def without_device(path: str) -> str:
    return re.sub(r"^\([^)]*\)", "", path)


def find_entry(grub_cfg: str, booted: Cmdline, has_booted: bool = True) -> Entry | None:
    """The entry in grub.cfg that comes nearest to that kernel and its command line.

    Ubuntu's entries try without an initrd first. Only a kernel that `has_booted` is known to need
    none.
    """
    kernel = without_device(booted.value("BOOT_IMAGE") or "")
    wanted = {token.text for token in booted.kernel}
    candidates: list[tuple[tuple[bool, int], Entry]] = []
    before: list[str] = []
    lines = [words_of(line) for line in grub_cfg.splitlines()]
    for number, (line, words) in enumerate(zip(grub_cfg.splitlines(), lines, strict=True)):
        if words[:1] == ["menuentry"]:
            before = []
        before.append(line.strip())
        if len(words) > 1 and words[0] in LINUX and without_device(words[1]) == kernel:
            initrds, suffix = initrds_in(lines[number + 1 :]), words[0].removeprefix("linux")
            entry = Entry(words[1], initrds, _setup(before, [words[1], *initrds]), suffix)
            distance = not (has_booted or initrds), len(wanted ^ set(words[2:]))
            candidates.append((distance, entry))
    return min(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def words_of(line: str) -> list[str]:
    try:
        return shlex.split(line, comments=True)
    except ValueError:
        return []


def _setup(lines: list[str], paths: list[str]) -> tuple[str, ...]:
    names = "|".join(["root", "gfxpayload", *_VARIABLE_DEVICE.findall(" ".join(paths))])
    wanted = re.compile(rf"({'|'.join(_SETUP_COMMANDS)})(\s|$)|set ({names})=")
    return tuple(filter(wanted.match, lines))


def initrds_in(following: list[list[str]]) -> tuple[str, ...]:
    """All of them, in order: losing an early microcode image would change the mitigations."""
    # Of the `if` blocks that are open within a branch that this `linux` line excludes.
    skipped = 0
    for words in filter(None, following):
        if words[0] in ("}", "menuentry") or (words[0] in LINUX and not skipped):
            break
        if skipped:
            skipped += (words[0] == "if") - (words[-1] == "fi")
        elif words[0] in ("else", "elif"):
            skipped = 1
        elif words[0] in ("initrd", "initrd16", "initrdefi"):
            return tuple(words[1:])
    return ()


def quote(word: str) -> str:
    return "'" + word.replace("'", "'\\''") + "'"


def arguments(cmdline: Cmdline) -> str:
    # GRUB puts a backslash before \, ' and " on the way to the kernel. The host's own tokens
    # have been through that once, so undo it, or each boot would add more.
    return " ".join(quote(re.sub(r"""\\([\\'"])""", r"\1", token.text)) for token in cmdline.tokens)


def menu_entry(
    entry: Entry, cmdline: Cmdline, stock: Cmdline, guard: Sequence[str], other: Entry | None = None
) -> str:
    """An entry that uses `cmdline`, and the `other` kernel, only if the `guard` succeeds."""
    stuck = Cmdline(
        (
            *(token for token in stock.kernel if token.name != "BOOT_IMAGE"),
            Token(MARKER, STUCK),
        ),
        stock.init,
    )
    # An entry that fails would wait for a key forever, and a reboot gives the stock boot. Fedora's
    # GRUB has no `true`.
    lines = [
        *entry.setup,
        *guard[:-1],
        f"if {guard[-1]}; then",
        *(f"\tif ! {one}; then reboot; fi" for one in _commands(other or entry, cmdline)),
        "\tboot",
        "\treboot",
        "else",
        *(f"\t{one}" for one in _commands(entry, stuck)),
        "fi",
    ]
    body = "".join(f"\t{line}\n" for line in lines)
    return f"menuentry 'mitbench (one boot)' --id {ENTRY_ID} --unrestricted {{\n{body}}}\n"


def _commands(entry: Entry, cmdline: Cmdline) -> list[str]:
    linux = f"linux{entry.suffix} {_path(entry.kernel)} {arguments(cmdline)}"
    initrd = " ".join([f"initrd{entry.suffix}", *map(_path, entry.initrds)])
    return [linux, initrd] if entry.initrds else [linux]


def _path(path: str) -> str:
    """A variable that names the device is left for GRUB to expand."""
    device = _VARIABLE_DEVICE.match(path)
    return f'"{device[0]}"{quote(path[device.end() :])}' if device else quote(path)
