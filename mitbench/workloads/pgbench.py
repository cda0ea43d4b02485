"""pgbench, on a throwaway PostgreSQL cluster that listens on a private socket alone."""

import re
from shlex import quote
from typing import Literal

from mitbench.errors import SampleFailed
from mitbench.schema import Count, Seconds
from mitbench.workloads.base import Measurement, Output, Site, Tool, Workload


class Pgbench(Workload):
    mode: Literal["read-only", "read-write"] = "read-only"
    scale: Count = 10
    clients: Count = 4
    seconds: Seconds = 30

    def tools(self) -> list[Tool]:
        return [
            Tool("initdb", apt="postgresql", dnf="postgresql-server"),
            Tool("pgbench", apt="postgresql", dnf="postgresql-contrib"),
        ]

    def user_instead_of_root(self) -> str:
        return "nobody"

    def expected_seconds(self) -> float:
        return self.seconds + 1

    def prelude(self) -> str:
        return (
            "for bin in /usr/lib/postgresql/[1-9][0-9]/bin /usr/pgsql-[1-9][0-9]/bin; do\n"
            '  [ ! -x "$bin/initdb" ] || PATH=$bin:$PATH\ndone'
        )

    def version_script(self) -> str:
        return "postgres --version"

    def prepare_script(self, site: Site) -> str:
        return (
            f"cd {quote(site.folder)}\ninitdb -N -A trust -U bench -D data\n"
            f"{self.start_script(site)}\n"
            f"pgbench -i -q -s {self.scale} {_connection(site)}\n{self.stop_script(site)}"
        )

    def start_script(self, site: Site) -> str:
        options = f"-c listen_addresses= -k {quote(site.folder)} -p 5432"
        return f"cd {quote(site.folder)}\npg_ctl -w -D data -l log -o {quote(options)} start"

    def sample_script(self, site: Site) -> str:
        mode = "-S" if self.mode == "read-only" else ""
        return f"pgbench -n {mode} -c {self.clients} -T {self.seconds} {_connection(site)}"

    def stop_script(self, site: Site) -> str:
        return f"cd {quote(site.folder)}\npg_ctl -w -D data -m fast stop"

    def parse(self, output: Output) -> list[Measurement]:
        rates = re.findall(r"^tps = ([\d.]+)", output.stdout, re.M)
        if "aborted" in output.stderr or not rates:
            raise SampleFailed("pgbench did not finish")
        return [Measurement("tps", float(rates[-1]), "tps", "higher")]


def _connection(site: Site) -> str:
    return f"-h {quote(site.folder)} -p 5432 -U bench postgres"
