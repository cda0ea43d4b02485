"""Whether a target has what the workloads need: tools, accounts, CPUs and room on its disks."""

from dataclasses import dataclass, field
from shlex import quote

from mitbench.hosts.facts import Facts, cpu_list
from mitbench.hosts.host import Host
from mitbench.matrix.model import Matrix
from mitbench.runner.job import Job, run_job
from mitbench.runner.measure.sites import SCRATCH, disk_needs, user_for
from mitbench.runner.packages import packages_of
from mitbench.text import printable, size
from mitbench.workloads import Site, Tool, Workload
from mitbench.workloads.served import Served

_ALWAYS = [Tool(name, "coreutils", "coreutils") for name in ("timeout", "tail", "mktemp")]


@dataclass
class Needs:
    problems: list[str] = field(default_factory=list)
    installable: dict[str, list[str]] = field(default_factory=dict)
    """Missing programs, with the packages that have them."""
    disks: list[str] = field(default_factory=list)

    @property
    def packages(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.installable.values() for name in names))


def check_needs(host: Host, facts: Facts, matrix: Matrix, room_is_taken: bool) -> Needs:
    """`room_is_taken` where an earlier run's data is still on the disks."""
    needs, site = Needs(), Site(facts.cpus, facts.memory_mb)
    if _note_missing(needs, facts, _ALWAYS, host.run(_lookup(_ALWAYS)).stdout, ""):
        return needs
    # Varied workloads mostly ask the same questions.
    answers: dict[str, str] = {}

    def ask(workload: Workload, script: str) -> str:
        user = user_for(workload, facts.user)
        job = Job(f"{workload.prelude()}\n{script}", 120, None, workload.env, bool(user), user)
        if script and repr(job) not in answers:
            ending = run_job(host, job)
            stuck = ending.problem and ending.output.status in (124, 126, 127)
            answers[repr(job)] = str(ending.problem) if stuck else ending.output.stdout
        return answers.get(repr(job), "")

    for name, workload in matrix.workloads.items():
        if problem := _account_problem(host, facts, workload):
            needs.problems.append(f"{name}: {problem}")
            continue
        tools = workload.tools() + ([Tool("taskset", "util-linux")] if workload.pin else [])
        said = _pin_problem(facts, workload) + ask(workload, _directory_check(workload))
        if not _note_missing(needs, facts, tools, ask(workload, _lookup(tools)), f"{name}: "):
            said += ask(workload, workload.check_script(site))
        needs.problems += [f"{name}: {printable(line)}" for line in said.splitlines()]
    _check_room(needs, host, disk_needs(matrix, site), room_is_taken)
    return needs


def check_client_needs(host: Host, facts: Facts, matrix: Matrix) -> Needs:
    needs = Needs()
    for name, workload in matrix.workloads.items():
        tools = _ALWAYS + (workload.client_tools() if isinstance(workload, Served) else [])
        said = host.run(f"{workload.prelude()}\n{_lookup(tools)}", what="look for tools").stdout
        _note_missing(needs, facts, tools, said, f"{name}: ")
    return needs


def _lookup(tools: list[Tool]) -> str:
    # dash's `command -v` accepts any path that exists, and BusyBox's gives an applet's bare name.
    return "\n".join(
        f"found=$(command -v {name}); case $found in '') false ;; */*) [ -x \"$found\" ] ;; esac "
        f"|| echo {name}"
        for name in (quote(tool.program) for tool in tools)
    )


def _note_missing(needs: Needs, facts: Facts, tools: list[Tool], said: str, who: str) -> bool:
    missing = [tool for tool in tools if tool.program in said.splitlines()]
    for tool in missing:
        if packages := packages_of(tool, facts):
            needs.installable[tool.program] = packages
        else:
            advice = tool.advice or "Install it there"
            needs.problems.append(f"{who}it lacks {tool.program}. {advice}")
    return bool(missing)


def _account_problem(host: Host, facts: Facts, workload: Workload) -> str | None:
    user = user_for(workload, facts.user)
    if user is None:
        return None
    if not host.has_root:
        return f"running as {user} needs root or sudo; log in as {user}, or remove `user`"
    if host.run(f"id {quote(user)}").status != 0:
        return f"there is no account {user}; name another in `user`"
    if host.run("command -v setpriv").status != 0:
        return "switching users needs setpriv, from util-linux"
    return None


def _pin_problem(facts: Facts, workload: Workload) -> str:
    if workload.pin and not set(cpu_list(workload.pin)) <= set(cpu_list(facts.online)):
        return f"`pin` is {workload.pin}, but the CPUs online are {facts.online}\n"
    return ""


def _directory_check(workload: Workload) -> str:
    directory = workload.directory or SCRATCH
    problem = f"{directory} is missing, or closed to its user; name another in `directory`"
    return (
        f"[ -d {quote(directory)} ] && [ -x {quote(directory)} ] || printf '%s\\n' {quote(problem)}"
    )


def _check_room(needs: Needs, host: Host, wanted: dict[str, int], room_is_taken: bool) -> None:
    by_mount: dict[str, tuple[list[str], int, int]] = {}
    for directory, megabytes in wanted.items():
        line = host.run(f"df -Pk {quote(directory)} | tail -n 1").stdout.split()
        if megabytes and len(line) >= 6 and line[3].isdigit():
            names, total, _ = by_mount.get(line[5], ([], 0, 0))
            by_mount[line[5]] = [*names, directory], total + megabytes, int(line[3]) // 1024
    for names, total, free in by_mount.values():
        text = f"needs {size(total)} in {', '.join(names)}, where {size(free)} is free"
        needs.disks.append(text)
        if total > free and not room_is_taken:
            needs.problems.append(f"it {text}. Make room, or name another disk in `directory`")
