"""Settings that are files under /proc/sys and /sys."""

from collections.abc import Iterable, Mapping
from shlex import join, quote

from mitbench.hosts.host import Host
from mitbench.kernel.tunables import PARTNERS, agrees, current, shown_name
from mitbench.text import last_line


def read_files(host: Host, paths: Iterable[str]) -> dict[str, str]:
    """Those that can be read."""
    if not (wanted := list(paths)):
        return {}
    script = f"""for file in {join(wanted)}; do
    if text=$(cat "$file" 2>/dev/null); then printf '=%s\\0' "$text"; else printf '\\0'; fi
done"""
    texts = host.check("read the kernel's settings", script, root=host.has_root).split("\0")
    return {path: text[1:] for path, text in zip(wanted, texts, strict=False) if text}


def save_files(host: Host, paths: Iterable[str]) -> dict[str, str]:
    """All that must be put back after writing these, in the order of putting back."""
    names = [name for path in reversed([*paths]) for name in (PARTNERS.get(path), path) if name]
    return read_files(host, dict.fromkeys(names))


def _write(path: str, value: str) -> str:
    # Unlike dash's redirection, tee says why the kernel refused.
    return f"printf '%s\\n' {quote(value)} | tee {quote(path)} >/dev/null"


def undo_script(saved: Mapping[str, str]) -> str:
    lines = [
        f'[ ! -e {quote(path)} ] || [ "$(cat {quote(path)})" = {quote(text)} ] || '
        f"{_write(path, current(text))} || status=1"
        for path, text in saved.items()
    ]
    return "\n".join(["status=0", *lines, "[ $status = 0 ]"])


def write_files(host: Host, values: Mapping[str, str]) -> str | None:
    """Writes, and reads back. Returns what did not hold."""
    lines = [f"[ ! -e {quote(path)} ] || {_write(path, value)}" for path, value in values.items()]
    refusals = host.run("\n".join(lines), root=True).stderr
    now = read_files(host, values)
    for path, value in values.items():
        if path not in now:
            return f"{shown_name(path)} does not exist in this boot"
        if not agrees(value, now[path]):
            said = "".join(line for line in refusals.splitlines() if path in line)
            why = f" ({last_line(said.rpartition(': ')[2])})" if said else ""
            return f"{shown_name(path)} reads '{last_line(now[path])}' after writing '{value}'{why}"
    return None
