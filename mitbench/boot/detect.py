"""Chooses the boot method for a host."""

from mitbench.boot.grub import GrubOneShot
from mitbench.boot.method import BootMethod, Unsuitable
from mitbench.hosts.host import Host
from mitbench.kernel.cmdline import Cmdline


def choose_method(wanted: str, host: Host, stock: Cmdline) -> BootMethod:
    method = GrubOneShot.detect(host, stock)
    if method is None:
        raise Unsuitable("it was not booted by GRUB, or GRUB's programs are not installed")
    return method
