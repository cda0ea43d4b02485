"""Opens the Host that a matrix's target stands for."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from mitbench.boot.reboot import is_up
from mitbench.errors import TargetError
from mitbench.hosts.host import Host, Prompts
from mitbench.hosts.local import LocalHost
from mitbench.hosts.waiting import reconnect
from mitbench.matrix.model import Matrix, Qemu, Target
from mitbench.stop import Stop

if TYPE_CHECKING:
    from mitbench.lab.image import Recipe

WAIT_SECONDS = 30


@contextmanager
def connect(
    target: Target, matrix: Matrix, prompts: Prompts, say: Callable[[str], None], wait: float = 0
) -> Iterator[Host]:
    """`wait` is for a target that may be in the middle of a reboot."""
    if target.qemu:
        from mitbench.lab.guest import Guest, Machine
        from mitbench.lab.image import ensure_image

        image = ensure_image(guest_recipe(target.qemu, matrix), say)
        say("starting the lab guest")
        with Guest(image, Machine(target.qemu.cpus)) as guest, closing(guest.connect()) as host:
            yield host
    else:
        with closing(_remote(target, prompts) if target.ssh else _local(matrix)) as plain:
            if wait and target.ssh:
                reconnect(plain, wait, Stop(), partial(is_up, plain))
            else:
                plain.open()
            yield plain


def _local(matrix: Matrix) -> Host:
    return LocalHost(matrix.file.absolute().parent)


def _remote(target: Target, prompts: Prompts) -> Host:
    from mitbench.hosts.ssh import SshHost
    from mitbench.hosts.ssh_config import resolve

    if target.identity and not target.identity.is_file():
        raise TargetError(
            f"the key {target.identity} does not exist. `identity` is relative to the matrix file"
        )
    return SshHost(resolve(target.ssh or "", target.identity, target.known_hosts), prompts)


def guest_recipe(qemu: Qemu, matrix: Matrix) -> "Recipe":
    """The guest has no network, so its image is built with all that the workloads need."""
    from mitbench.lab.image import Recipe

    tools = [tool for workload in matrix.workloads.values() for tool in workload.tools()]
    return Recipe.with_packages(
        [*qemu.packages, *(name for tool in tools for name in (tool.apt or "").split())]
    )
