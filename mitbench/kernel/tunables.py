"""The files under /proc/sys and /sys through which a running kernel is set. Pure."""

import re

# Only a reboot takes these back.
_ONE_WAY = {
    "/proc/sys/kernel/modules_disabled": "1",
    "/proc/sys/kernel/kexec_load_disabled": "1",
    "/proc/sys/kernel/unprivileged_bpf_disabled": "1",
    "/proc/sys/kernel/yama/ptrace_scope": "3",
    "/sys/devices/system/cpu/smt/control": "forceoff",
}
# Writing one of a pair sets the other to 0, and 0 cannot be written back.
_PAIRS = (
    ("dirty_bytes", "dirty_ratio"),
    ("dirty_background_bytes", "dirty_background_ratio"),
    ("overcommit_kbytes", "overcommit_ratio"),
)
PARTNERS = {
    f"/proc/sys/vm/{one}": f"/proc/sys/vm/{other}"
    for pair in _PAIRS
    for one, other in (pair, pair[::-1])
}
_SWITCHES = {"y": "1", "n": "0", "true": "1", "false": "0"}


def sysctl_path(name: str) -> str:
    path = name.removeprefix("/proc/sys/") if "/" in name else name.replace(".", "/")
    if not re.fullmatch(r"\w[\w.@:-]*(/\w[\w.@:-]*)+", path, re.ASCII):
        raise ValueError("name it as sysctl does, such as vm.swappiness")
    return f"/proc/sys/{path}"


def sysfs_path(name: str) -> str:
    path = name.removeprefix("/sys/")
    if not re.fullmatch(r"\w[\w.@:+-]*(/\w[\w.@:+-]*)+", path, re.ASCII):
        raise ValueError("name a file under /sys, such as kernel/mm/transparent_hugepage/enabled")
    return f"/sys/{path}"


def shown_name(path: str) -> str:
    is_sysctl = path.startswith("/proc/sys/")
    return path.removeprefix("/proc/sys/").replace("/", ".") if is_sysctl else path


def is_one_way(path: str, value: str) -> bool:
    return _ONE_WAY.get(path) == value.strip()


def current(text: str) -> str:
    """What to write to get this state back: `always [madvise] never` stands for madvise."""
    chosen = re.search(r"\[([^]]+)\]", text)
    return chosen[1] if chosen else text.strip()


def choices(text: str) -> list[str]:
    """What a file that lists its values accepts. Empty for any other."""
    return re.sub(r"[][]", "", text).split() if re.search(r"\[[^]]+\]", text) else []


def agrees(wanted: str, text: str) -> bool:
    return _words(wanted) == _words(current(text))


def _words(value: str) -> list[str | int]:
    words = [_SWITCHES.get(word, word) for word in value.lower().split()]
    return [
        int(word, 0) if re.fullmatch(r"0x[\da-f]+|0|[1-9]\d*", word) else word for word in words
    ]
