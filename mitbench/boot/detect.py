"""Chooses the boot method for a host, or says which one would work."""

from contextlib import suppress

from mitbench.boot.grub import GrubOneShot
from mitbench.boot.grub_persistent import GrubPersistent
from mitbench.boot.kexec import Kexec
from mitbench.boot.method import BootMethod, Unsuitable
from mitbench.boot.systemd_boot import SystemdBoot
from mitbench.hosts.host import Host
from mitbench.kernel.cmdline import Cmdline

_METHODS: dict[str, type[BootMethod]] = {
    method.name: method for method in (Kexec, SystemdBoot, GrubOneShot, GrubPersistent)
}
# kexec hangs some machines and grub-persistent can strand any, so the user must ask for them.
_AUTOMATIC = (SystemdBoot, GrubOneShot)


def choose_method(wanted: str, host: Host, stock: Cmdline, timeout: float) -> BootMethod:
    # Debian's kexec-tools is installed this way.
    if host.run("command -v kexec && grep -q '^LOAD_KEXEC=true' /etc/default/kexec").status == 0:
        raise Unsuitable(
            "its reboots skip the boot loader, so a config's flags would stay. "
            "Set LOAD_KEXEC=false in /etc/default/kexec"
        )
    candidates = _AUTOMATIC if wanted == "auto" else (_METHODS[wanted],)
    try:
        for candidate in candidates:
            if method := candidate.detect(host, stock, timeout):
                return method
        reason = f"it was not booted by {' or '.join(one.name for one in candidates)}"
    except Unsuitable as error:
        reason = str(error)
    raise Unsuitable(" ".join([f"{reason}.", *_other_ways(candidates, host, stock, timeout)]))


def _other_ways(
    tried: tuple[type[BootMethod], ...], host: Host, stock: Cmdline, timeout: float
) -> list[str]:
    ways = []
    if Kexec not in tried:
        try:
            Kexec.detect(host, stock, timeout)
            ways.append("`boot: kexec` works here.")
        except Unsuitable as error:
            ways.append(f"`boot: kexec` would do, but {error}.")
    for method in _METHODS.values():
        with suppress(Unsuitable):
            if method not in (*tried, Kexec) and (found := method.detect(host, stock, timeout)):
                caution = ", but cannot fall back from a bad boot" if found.warning else ""
                ways.append(f"`boot: {method.name}` works here{caution}.")
    return ways
