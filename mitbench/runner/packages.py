"""The command that installs missing tools on a target's distribution."""

from mitbench.hosts.facts import Facts
from mitbench.workloads import Tool


def install_command(tools: list[Tool], facts: Facts) -> str:
    red_hat = bool({"rhel", "fedora", "centos"} & set(facts.distribution.split()))
    packages = dict.fromkeys((tool.dnf if red_hat else tool.apt) or tool.program for tool in tools)
    sudo = "" if facts.user == "root" else "sudo "
    return f"{sudo}{'dnf' if red_hat else 'apt-get'} install {' '.join(packages)}"
