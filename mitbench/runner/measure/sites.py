"""Which account and which folders each workload gets on a target."""

from dataclasses import replace
from posixpath import join

from mitbench.matrix.model import Matrix
from mitbench.workloads import Site, Workload

SCRATCH = "/var/tmp"


def user_for(workload: Workload, login: str) -> str | None:
    """The account that a workload runs as, where that is not the login."""
    user = workload.user or (workload.user_instead_of_root() if login == "root" else None)
    return None if user == login else user


def assign_sites(matrix: Matrix, sizes: Site, tag: str) -> dict[str, Site]:
    """By workload. Those that can share their data get the same folders."""
    numbers: dict[object, int] = {}
    sites = {}
    for name, workload in matrix.workloads.items():
        key = workload.sharing_key(sizes)
        owner = (workload.kind, workload.user, workload.directory, str(workload.env), key)
        number = numbers.setdefault(name if key is None else owner, len(numbers) + 1)
        folder = f"mitbench-{tag}-{number}"
        sites[name] = replace(
            sizes, folder=join(SCRATCH, folder), data=join(workload.directory or SCRATCH, folder)
        )
    return sites


def disk_needs(matrix: Matrix, sizes: Site) -> dict[str, int]:
    """Megabytes, by directory."""
    by_folder: dict[tuple[str, str], int] = {}
    for name, site in assign_sites(matrix, sizes, "").items():
        workload = matrix.workloads[name]
        key = workload.directory or SCRATCH, site.data
        by_folder[key] = max(by_folder.get(key, 0), workload.disk_mb(site))
    needs: dict[str, int] = {}
    for (directory, _), megabytes in by_folder.items():
        needs[directory] = needs.get(directory, 0) + megabytes
    return needs
