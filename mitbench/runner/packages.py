"""Tools that a target lacks: the command that installs them, and doing so on request."""

from importlib.resources import files
from shlex import join

from mitbench.errors import TargetError
from mitbench.hosts.facts import Facts
from mitbench.hosts.host import Host
from mitbench.runner.job import Job, run_job
from mitbench.stop import Stop
from mitbench.workloads import Tool

_MANAGERS = {"debian": "apt-get", "ubuntu": "apt-get", "rhel": "dnf", "fedora": "dnf"}


def package_manager(facts: Facts) -> str | None:
    return next((_MANAGERS[name] for name in facts.distribution.split() if name in _MANAGERS), None)


def packages_of(tool: Tool, facts: Facts) -> list[str]:
    names = {"apt-get": tool.apt, "dnf": tool.dnf}.get(package_manager(facts) or "") or ""
    if names == "linux-perf" and "ubuntu" in facts.distribution.split():
        # Ubuntu builds perf for each kernel.
        names = f"linux-tools-common linux-tools-{facts.kernel}"
    return names.split()


def install_command(packages: list[str], facts: Facts) -> str:
    sudo = "" if facts.user == "root" else "sudo "
    return f"{sudo}{package_manager(facts)} install {join(packages)}"


def install(host: Host, packages: tuple[str, ...], abandon: Stop) -> None:
    script = (files(__package__) / "install.sh").read_text()
    job = Job(
        f"set -- {join(packages)}\n{script}",
        3600,
        root=True,
        keep_children=True,
        what="install packages",
    )
    if problem := run_job(host, job, abandon).problem:
        raise TargetError(f"could not install {' '.join(packages)}: {problem}")
