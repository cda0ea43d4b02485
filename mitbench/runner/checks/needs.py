"""Whether a machine has what the workloads need: tools, accounts, CPUs and room on its disks."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from posixpath import normpath
from shlex import quote

from mitbench.diagnostics import Diagnostic, error, info, warning
from mitbench.hosts.facts import Facts, cpu_list
from mitbench.hosts.host import Host
from mitbench.local_files import list_entries
from mitbench.runner.checks.phoronix import survey
from mitbench.runner.job import Job, run_job
from mitbench.runner.machine import Machine, Role
from mitbench.runner.packages import install_command, packages_of
from mitbench.runner.sites import assign_sites, disk_needs, user_for
from mitbench.runner.workload_jobs import secrets_of
from mitbench.text import listed, printable, size
from mitbench.workloads import Site, Tool, Workload
from mitbench.workloads.command import Command
from mitbench.workloads.phoronix.choice import base_name
from mitbench.workloads.phoronix.dependencies import Need
from mitbench.workloads.phoronix.workload import Phoronix
from mitbench.workloads.served import Served

_ALWAYS = [Tool(name, "coreutils", "coreutils") for name in ("timeout", "tail", "mktemp")]


@dataclass
class Needs:
    """One inspection of a machine, and what it has found."""

    machine: Machine
    facts: Facts
    may_install: bool
    tried: Mapping[str, str] = field(default_factory=dict)
    """The packages that this run has tried to install, each with why that failed, if it did."""
    said: list[Diagnostic] = field(default_factory=list)
    lengths: dict[str, list[float | None]] = field(default_factory=dict)
    """For each Phoronix workload, the seconds that each of its runs takes."""
    _installable: dict[str, list[str]] = field(default_factory=dict)
    _doubtful: dict[str, list[str]] = field(default_factory=dict)
    """Both by what is missing. A test may well do without these."""
    _answers: dict[str, str] = field(default_factory=dict)

    @property
    def packages(self) -> tuple[str, ...]:
        """Those to install."""
        return tuple(_all_of(self._installable))

    @property
    def _installs(self) -> bool:
        return self.may_install and self.machine.host.has_root

    def check(self, is_used: bool) -> None:
        """`is_used` where a dead run's data is on the disks."""
        host, matrix, facts = self.machine.host, self.machine.matrix, self.facts
        if self._has(_ALWAYS, lambda script: host.run(script).stdout, ""):
            groups: dict[str, dict[str, Phoronix]] = defaultdict(dict)
            for name, site in assign_sites(
                matrix, Site(facts.cpus, facts.memory_mb), "", ""
            ).items():
                workload = matrix.workloads[name]
                if self._check_workload(name, workload, site) and isinstance(workload, Phoronix):
                    groups[site.folder][name] = workload
            for group in groups.values():
                self._check_tests(group)
            if self.machine.role is not Role.CLIENT:
                self.said += _check_room(host, disk_needs(matrix, facts), is_used)
        if self._doubtful:
            packages = _all_of(self._doubtful)
            how = f": {install_command(packages, facts)}" if packages else ""
            text = f"it lacks {', '.join(self._doubtful)}. If a build fails, install that{how}"
            self.said.append(warning("missing-tool", text))
        if self.packages and not self._installs:
            other_way = " (or use `mitbench run --install`)" if host.has_root else ""
            text = f"it lacks {', '.join(self._installable)}. Install there{other_way}"
            command = install_command(list(self.packages), facts)
            self.said.append(error("missing-tool", f"{text}: {command}"))
            self._installable = {}

    def _check_workload(self, name: str, workload: Workload, site: Site) -> bool:
        """Returns whether nothing stands in its way so far."""
        host, facts, run = self.machine.host, self.facts, partial(self._ask, workload)
        is_client, is_equipped = self.machine.role is Role.CLIENT, False
        problems: list[str] = []
        if is_client:
            tools = workload.client_tools() if isinstance(workload, Served) else []
            self._has(tools, run, f"{name}: ")
        elif problem := _account_problem(host, facts, workload):
            self.said.append(error("wrong-account", f"{name}: {problem}"))
            return False
        else:
            tools = workload.tools() + ([Tool("taskset", "util-linux")] if workload.pin else [])
            problems += _pin_problems(facts, workload)
            problems += run(_place_check(facts, workload)).splitlines()
            if is_equipped := self._has(tools, run, f"{name}: "):
                problems += run(workload.check_script(site)).splitlines()
            self._tell(warning, "measures-otherwise", name, workload.remarks(site))
        self._tell(error, "workload-cannot-run", name, problems)
        if isinstance(workload, Command) and is_client == bool(workload.client):
            self._tell(warning, "no-program", name, list(_program(workload, run)))
        return is_equipped and not problems

    def _check_tests(self, group: dict[str, Phoronix]) -> None:
        needs: dict[Tool, list[Need]] = defaultdict(list)
        for name, choice in survey(self.machine, self.facts, group, self._obstacle):
            self._tell(error, "workload-cannot-run", name, choice.problems)
            self._tell(warning, "test-left-out", name, choice.left_out)
            self.lengths[name] = [run.seconds for run in choice.runs]
            for need in choice.needs:
                needs[need.tool].append(need)
        for tool, own in needs.items():
            tests = dict.fromkeys(base_name(one.test) for one in own)
            what = f"{tool.program} (for {listed(tests, 3)})"
            packages = packages_of(tool, self.facts)
            if own[0].is_vital or (self._installs and not self._obstacle(own[0])):
                self._installable[what] = [name for name in packages if name not in self.tried]
            else:
                self._doubtful[what] = packages

    def _obstacle(self, need: Need) -> str | None:
        why = self._why_not_installable(need.tool)
        skip = f"If it can do without, set SKIP_EXTERNAL_DEPENDENCIES: {need.tool.program} in `env`"
        return why and f"{why}. {skip}"

    def _why_not_installable(self, tool: Tool) -> str | None:
        if not (packages := packages_of(tool, self.facts)):
            return f"it lacks {tool.program}. {tool.advice or 'Install it there'}"
        if failed := [name for name in packages if self.tried.get(name)]:
            return f"could not install {failed[0]}: {self.tried[failed[0]].rstrip('.')}"
        if all(name in self.tried for name in packages):
            return f"it still lacks {tool.program}, though {listed(packages)} is installed"
        return None

    def _has(self, tools: list[Tool], run: Callable[[str], str], who: str) -> bool:
        absent = run(lookup_script(tools)).splitlines()
        for tool in (missing := [tool for tool in tools if tool.program in absent]):
            if why := self._why_not_installable(tool):
                self.said.append(error("missing-tool", who + why))
            else:
                self._installable[tool.program] = packages_of(tool, self.facts)
        return not missing

    def _ask(self, workload: Workload, script: str) -> str:
        """Varied workloads mostly ask the same questions."""
        user = None if self.machine.role is Role.CLIENT else user_for(workload, self.facts.user)
        whole, secrets = f"{workload.prelude()}\n{script}", secrets_of(workload)
        job = Job(
            whole, 120, None, workload.env | self.machine.env, bool(user), user, secrets=secrets
        )
        if script and (key := repr((job, secrets))) not in self._answers:
            ending = run_job(self.machine.host, job)
            stuck = ending.problem and ending.output.status in (124, 126, 127)
            self._answers[key] = str(ending.problem) if stuck else ending.output.stdout
        return self._answers[key] if script else ""

    def _tell(
        self, kind: Callable[..., Diagnostic], code: str, name: str, lines: list[str]
    ) -> None:
        mask = self.machine.host.mask
        self.said += [kind(code, f"{name}: {printable(mask.text(line))}") for line in lines]


def _all_of(packages: dict[str, list[str]]) -> list[str]:
    return list(dict.fromkeys(name for own in packages.values() for name in own))


def lookup_script(tools: list[Tool]) -> str:
    """Prints the name of each that is missing."""
    # dash's `command -v` accepts any path that exists, and BusyBox's gives an applet's bare name.
    usual = "found=$(command -v {}); case $found in '') false ;; */*) [ -x \"$found\" ] ;; esac"
    tests = ((tool.test or usual.format(quote(tool.program)), tool) for tool in tools)
    return "\n".join(
        f"{{ {test}; }} >/dev/null 2>&1 || echo {quote(tool.program)}" for test, tool in tests
    )


def _program(workload: Command, run: Callable[[str], str]) -> Iterator[str]:
    """Only a warning, since a hook or `setup` may bring it."""
    if not (program := workload.program):
        return
    copied = {one.name: one for one in list_entries(workload.files)}
    if copied and "/" in program and not program.startswith("/"):
        if not (entry := copied.get(normpath(program))):
            yield f"`run` begins with {program}, which is not among its `files`"
        elif not entry.mode & 0o100:
            yield f"{entry.path} is not executable; run chmod +x on it"
    elif program in run(lookup_script([Tool(program)])).splitlines():
        advice = f"Write ./{program}" if program in copied else "Install it, or add it to `files`"
        yield f"`run` begins with {program}, which is not found there. {advice}"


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


def _pin_problems(facts: Facts, workload: Workload) -> Iterator[str]:
    if workload.pin and not set(cpu_list(workload.pin)) <= set(cpu_list(facts.online)):
        yield f"`pin` is {workload.pin}, but the CPUs online are {facts.online}"


def _place_check(facts: Facts, workload: Workload) -> str:
    place, advice = workload.directory or facts.scratch, "name another in `directory`"
    tests = {f"[ -d {quote(place)} -a -x {quote(place)} ]": "is missing, or closed to its user"}
    if (
        isinstance(workload, Command)
        and workload.files
        and (workload.program or "").startswith("./")
    ):
        tests[f"! findmnt -no OPTIONS -T {quote(place)} | grep -qw noexec"] = "is mounted noexec"
    return "\n".join(
        f"{test} || printf '%s\\n' {quote(f'{place} {why}; {advice}')}"
        for test, why in tests.items()
    )


def _check_room(host: Host, wanted: dict[str, int], is_used: bool) -> Iterator[Diagnostic]:
    by_mount: dict[str, tuple[list[str], int, int]] = {}
    for directory, megabytes in wanted.items():
        line = host.run(f"df -Pk {quote(directory)} | tail -n 1").stdout.split()
        if megabytes and len(line) >= 6 and line[3].isdigit():
            names, total, _ = by_mount.get(line[5], ([], 0, 0))
            by_mount[line[5]] = [*names, directory], total + megabytes, int(line[3]) // 1024
    for names, total, free in by_mount.values():
        text = f"needs {size(total)} in {', '.join(names)}, where {size(free)} is free"
        yield info("disk", text)
        if total > free and not is_used:
            yield error("no-room", f"it {text}. Make room, or name another disk in `directory`")
