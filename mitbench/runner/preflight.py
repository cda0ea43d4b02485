"""Inspects a target, changing nothing, and lists what stands in the way of a run."""

from dataclasses import dataclass, field
from shlex import quote

from mitbench.boot.detect import choose_method
from mitbench.boot.method import BootMethod, Unsuitable
from mitbench.hosts.facts import Facts, is_this_machine, read_facts
from mitbench.hosts.host import Host
from mitbench.kernel import cmdline
from mitbench.matrix.model import Matrix, Target
from mitbench.runner.packages import install_command
from mitbench.runner.record import Owner, UndoRecord
from mitbench.text import printable
from mitbench.workloads import Site, Tool, Workload

_ALWAYS = [Tool(name, "coreutils", "coreutils") for name in ("timeout", "tail", "mktemp")]
_TO_SWITCH_USER = Tool("setpriv", "util-linux", "util-linux")


@dataclass
class Inspection:
    name: str
    target: Target
    host: Host
    facts: Facts
    record: UndoRecord
    method: BootMethod | None = None
    leftover: Owner | None = None
    """A run that has ended without restoring the target."""
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def user_for(self, workload: Workload) -> str | None:
        """The account that a workload runs as, where that is not the login."""
        return workload.user_instead_of_root() if self.facts.user == "root" else None


def inspect(name: str, host: Host, matrix: Matrix, resuming: str | None = None) -> Inspection:
    found = Inspection(name, matrix.targets[name], host, read_facts(host), UndoRecord(host))
    _check_free(found, matrix, resuming)
    if matrix.needs_reboot:
        _check_reboots(found, matrix)
    _check_workloads(found, matrix)
    return found


def _check_free(found: Inspection, matrix: Matrix, resuming: str | None) -> None:
    owner = found.record.owner()
    restore = f"`mitbench restore {quote(str(matrix.file))}`"
    if owner is None:
        if cmdline.parse(found.facts.cmdline).value(cmdline.MARKER):
            found.problems.append(
                f"it runs with the kernel flags of an earlier mitbench boot. Run {restore}"
            )
    elif owner.alive is False or (owner.alive is None and owner.run == resuming):
        found.leftover = owner
        found.warnings.append(f"{owner} ended without restoring it; `run` will do that first")
    else:
        advice = "" if owner.alive else f" If that run is dead, clean up with {restore}"
        found.problems.append(f"it is busy with {owner}. Wait for it to end.{advice}")


def _check_reboots(found: Inspection, matrix: Matrix) -> None:
    if is_this_machine(found.facts.boot_id):
        found.problems.append(
            "it is the machine that mitbench runs on, which is never rebooted. "
            "Run mitbench on another machine"
        )
        return
    if not found.host.has_root:
        user = found.facts.user
        found.problems.append(
            f"rebooting needs root, and `sudo -n` fails for {user}. Log in as root, or run there: "
            f"echo '{user} ALL=(ALL) NOPASSWD: ALL' | sudo tee /etc/sudoers.d/mitbench"
        )
        return
    stock = cmdline.parse(found.facts.cmdline)
    try:
        found.method = choose_method(found.target.boot, found.host, stock)
    except Unsuitable as error:
        found.problems.append(f"cannot boot it with other flags: {error}")
    for name, config in matrix.configs.items():
        size = len(str(cmdline.compose(stock, config.flags, "0" * 20)).encode())
        # The loader adds the kernel's path.
        if size + len(f"BOOT_IMAGE={stock.value('BOOT_IMAGE')} ") > cmdline.MAX_BYTES:
            found.problems.append(
                f"with the host's own flags, the command line of '{name}' is over the kernel's "
                f"limit of {cmdline.MAX_BYTES} bytes; shorten it"
            )


def _check_workloads(found: Inspection, matrix: Matrix) -> None:
    site = Site(found.facts.cpus, found.facts.memory_mb)
    missing = _missing(found.host, "", _ALWAYS)
    for name, workload in matrix.workloads.items():
        tools = workload.tools() + ([_TO_SWITCH_USER] if found.user_for(workload) else [])
        lacks = _missing(found.host, workload.prelude(), tools)
        missing += lacks
        if not lacks and (script := workload.check_script(site)):
            said = found.host.run(f"{workload.prelude()}\n{script}").stdout
            found.problems += [f"{name}: {printable(line)}" for line in said.splitlines()]
    if missing:
        programs = ", ".join(dict.fromkeys(tool.program for tool in missing))
        found.problems.append(
            f"it lacks {programs}. Install there: {install_command(missing, found.facts)}"
        )


def _missing(host: Host, prelude: str, tools: list[Tool]) -> list[Tool]:
    if not tools:
        return []
    tests = [
        f"command -v {quote(tool.program)} >/dev/null || echo {index}"
        for index, tool in enumerate(tools)
    ]
    return [tools[int(index)] for index in host.run("\n".join([prelude, *tests])).stdout.split()]
