"""Which account and which folders each workload gets on a target, and putting its files there."""

import io
import os
import tarfile
from collections.abc import Callable
from dataclasses import replace
from posixpath import dirname
from posixpath import join as join_path
from shlex import join, quote
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from mitbench.errors import TargetError
from mitbench.hosts.facts import Facts
from mitbench.local_files import LocalEntry
from mitbench.matrix.model import Matrix
from mitbench.runner.undo.fallback import Fallback
from mitbench.workloads import Site, Workload

if TYPE_CHECKING:
    from mitbench.runner.machine import Machine

_SUMS = ".mitbench-sums"
_SLOWEST_BYTES_A_SECOND = 50_000


def user_for(workload: Workload, login: str) -> str | None:
    """The account that a workload runs as, where that is not the login."""
    user = workload.user or (workload.user_instead_of_root() if login == "root" else None)
    return None if user == login else user


def assign_sites(matrix: Matrix, sizes: Site, scratch: str, tag: str) -> dict[str, Site]:
    """By workload. Those that can share their data get the same folders."""
    numbers: dict[object, int] = {}
    sites = {}
    for name, workload in matrix.workloads.items():
        key = workload.sharing_key(sizes)
        owner = (workload.kind, workload.user, workload.directory, str(workload.env), key)
        number = numbers.setdefault(name if key is None else owner, len(numbers) + 1)
        folder, data, probes = (
            join_path(place, f"mitbench-{tag}-{end}")
            for place, end in (
                (scratch, number),
                (workload.directory or scratch, number),
                (scratch, "probes"),
            )
        )
        sites[name] = replace(sizes, folder=folder, data=data, probes=probes)
    return sites


def disk_needs(matrix: Matrix, facts: Facts) -> dict[str, int]:
    """Megabytes, by directory."""
    by_folder: dict[str, int] = {}
    sites = assign_sites(matrix, Site(facts.cpus, facts.memory_mb), facts.scratch, "")
    for name, site in sites.items():
        by_folder[site.data] = max(
            by_folder.get(site.data, 0), matrix.workloads[name].disk_mb(site)
        )
    needs: dict[str, int] = {}
    for folder, megabytes in by_folder.items():
        needs[dirname(folder)] = needs.get(dirname(folder), 0) + megabytes
    return needs


def make_folders(machine: "Machine", *folders: str, mode: int = 700) -> None:
    names, parents = join(dict.fromkeys(folders)), join(dict.fromkeys(map(dirname, folders)))
    undo = f"chmod -R u+rwX {names} 2>/dev/null || true\nrm -rf {names}\nflush {parents}"
    script = f"mkdir -m {mode} {names}"
    machine.record.change(f"create {folders[-1]}", script, name="folder", undo=undo)


def fill_folders(
    machine: "Machine",
    site: Site,
    entries: list[LocalEntry],
    password: str | None,
    user: str,
    timer: Fallback,
) -> None:
    """The folders become the user's last, so that root never writes where another can.

    `timer` is the target's, which must be told of a long copy to its client too.
    """
    make_folders(machine, site.folder, site.data)
    if entries:
        _copy(machine, entries, site.data, timer)
    # In a file, since any user can read a job's script in /proc.
    lines = [f"(umask 077; echo {password} >{quote(site.folder)}/password)"] if password else []
    if machine.host.has_root:
        lines.append(f"chown -Rh {quote(f'{user}:')} {join({site.folder, site.data})}")
    if lines:
        machine.record.change(f"hand over {site.data}", "\n".join(lines))


def _copy(machine: "Machine", entries: list[LocalEntry], folder: str, timer: Fallback) -> None:
    """As one stream, so that neither the size nor the number of files costs memory."""
    files = [one for one in entries if not one.is_folder]
    sums = os.fsencode("".join(f"{one.sha256}  ./{one.name}\n" for one in files))

    def feed(write: Callable[[bytes], object]) -> None:
        def write_unless_stopped(data: bytes) -> None:
            machine.stop.check()
            write(data)

        sink: Any = SimpleNamespace(write=write_unless_stopped)
        with tarfile.open(fileobj=sink, mode="w|", bufsize=1 << 16) as archive:
            for entry in entries:
                member = tarfile.TarInfo(entry.name)
                member.mode, member.mtime = entry.mode, int(entry.status.st_mtime)
                if entry.is_folder:
                    member.type = tarfile.DIRTYPE
                    archive.addfile(member)
                else:
                    member.size = entry.status.st_size
                    with entry.path.open("rb") as content:
                        archive.addfile(member, content)
            member = tarfile.TarInfo(_SUMS)
            member.size = len(sums)
            archive.addfile(member, io.BytesIO(sums))

    timeout = 600 + sum(one.status.st_size for one in files) / _SLOWEST_BYTES_A_SECOND
    timer.keep_alive(silent_for=timeout)
    script = f"""set -e; cd {quote(folder)}
tar -xpof - <&3
[ ! -s {_SUMS} ] || sha256sum -c {_SUMS} >/dev/null
rm {_SUMS}; sync -f . 2>/dev/null || sync"""
    host, what = machine.host, f"copy the files to {folder}"
    done = host.run(
        script, what=what, timeout=timeout, root=host.has_root, stop=machine.stop, feed=feed
    )
    machine.stop.check()
    if done.status != 0:
        raise TargetError(f"could not {what}: {done.complaint}")
    timer.speak()
