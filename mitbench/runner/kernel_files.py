"""Settings that are files under /proc/sys and /sys."""

from collections.abc import Iterable, Mapping
from shlex import join, quote

from mitbench.hosts.host import Host
from mitbench.kernel.tunables import PARTNERS, agrees, current, shown_name
from mitbench.text import last_line


def read_files(host: Host, paths: Iterable[str]) -> dict[str, str]:
    """Those that can be read."""
    if not (wanted := dict.fromkeys(paths)):
        return {}
    # Not the shell's `read`: it takes a byte at a time, and a numeric sysctl then gives one digit.
    listing = host.run(f"grep -Has '' {join(wanted)}", root=host.has_root).stdout
    found: dict[str, list[str]] = {}
    for line in listing.splitlines():
        # A path may have colons too.
        heads = (line[:at] for at, char in enumerate(line) if char == ":")
        if path := next((head for head in heads if head in wanted), None):
            found.setdefault(path, []).append(line[len(path) + 1 :])
    return {path: "\n".join(lines) for path, lines in found.items()}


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


def write_files(host: Host, values: Mapping[str, str]) -> dict[str, str]:
    """Writes, and reads back. Returns what is wrong with each that did not hold."""
    lines = [f"[ ! -e {quote(path)} ] || {_write(path, value)}" for path, value in values.items()]
    if any(path.endswith("_freq") for path in values):
        # The kernel applies a frequency limit a moment later.
        lines.append("sleep 0.2")
    refusals = host.run("\n".join(lines), root=True).stderr.splitlines()
    now, problems = read_files(host, values), {}
    for path, value in values.items():
        name = shown_name(path)
        if path not in now:
            problems[path] = f"{name} does not exist in this boot"
        elif not agrees(value, now[path]):
            why = "".join(f" ({line.rpartition(': ')[2]})" for line in refusals if path in line)
            problems[path] = f"{name} reads '{last_line(now[path])}' after writing '{value}'{why}"
    return problems
