"""kexec: the running kernel starts the next one. No boot file changes, and any reset is stock."""

from posixpath import dirname
from shlex import join, quote

from mitbench.boot.grub_syntax import Entry
from mitbench.boot.method import BootMethod, Unsuitable
from mitbench.boot.stock_entry import find_grub, grub_entry, grub_entry_of, locate, read_bls
from mitbench.boot.systemd_boot import entry_of, find_systemd_boot
from mitbench.hosts.host import Host
from mitbench.kernel.cmdline import Cmdline

_OBSTACLES = """
[ -e /sys/kernel/kexec_loaded ] || echo 'its kernel is built without kexec'
[ -d /run/systemd/system ] || echo 'kexec needs systemd to shut the host down first'
command -v kexec >/dev/null ||
    echo 'it lacks kexec; install kexec-tools there, and let it not handle reboots'
grep -qsx 1 /proc/sys/kernel/kexec_load_disabled && echo 'kernel.kexec_load_disabled is set'
grep -qsx 1 /sys/kernel/kexec_loaded && echo 'a kernel is loaded already; unload it with kexec -u'
"""
# Linux sets Automatic IBRS in EFER, and never clears it. Nor does it rewrite the first CPU's
# SPEC_CTRL as it boots.
_CAUTIONS = """
echo 'kexec resets no hardware, so microcode that one boot has loaded stays for the next'
grep -Eqs 'Enhanced.* IBRS|BHI_DIS_S' /sys/devices/system/cpu/vulnerabilities/spectre_v2 &&
    echo 'Enhanced or Automatic IBRS probably stays on too, even where the status files say' \\
        'that it is off, so the cost of Spectre v2 may come out too low. Prefer `boot: auto`'
grep -qs '[[]integrity]\\|[[]confidentiality]' /sys/kernel/security/lockdown &&
    echo 'The kernel is locked down, so kexec loads only a signed kernel'
"""
# Where no boot entry says so: the usual names, early microcode first.
_USUAL_FILES = """
version=${version:-$(uname -r)}
ls /boot/vmlinuz-$version || exit
for file in intel-uc.img intel-ucode.img amd-uc.img amd-ucode.img early_ucode.cpio microcode.cpio \\
    initrd.img-$version initramfs-$version.img initrd-$version; do
    [ ! -f /boot/$file ] || echo /boot/$file
done
"""


class Kexec(BootMethod):
    name = "kexec"
    reboot_script = "systemctl kexec -i"

    def __init__(self, stock: Cmdline, kernel: str, *initrds: str) -> None:
        self.stock, self.kernel, self.initrds = stock, kernel, initrds

    @classmethod
    def detect(cls, host: Host, stock: Cmdline, reboot_timeout: float) -> "Kexec":
        if obstacles := host.run(_OBSTACLES, root=True).stdout.splitlines():
            raise Unsuitable(obstacles[0])
        method = cls(stock, *_files(host, stock))
        method.warning = ". ".join(host.run(_CAUTIONS, root=True).stdout.splitlines())
        return method

    def with_kernel(self, host: Host, version: str) -> "Kexec":
        return Kexec(self.stock, *_files(host, self.stock, version))

    def kernel_folder(self, host: Host) -> str:
        return dirname(self.kernel)

    @property
    def has_initrd(self) -> bool:
        return bool(self.initrds)

    def with_files(self, kernel: str, initrd: str | None) -> "Kexec":
        entry = Entry(self.kernel, self.initrds).with_files(kernel, initrd)
        return Kexec(self.stock, entry.kernel, *entry.initrds)

    def backup_script(self) -> str:
        return ""

    def arm_script(self, cmdline: Cmdline) -> str:
        # kexec takes one initrd, and the kernel reads archives one after another.
        joined = f'cat {join(self.initrds)} >"$state/initrd"' if self.initrds else ""
        initrd = '--initrd="$state/initrd"' if self.initrds else ""
        load = f"kexec -a -l {quote(self.kernel)} {initrd} --command-line={quote(str(cmdline))}"
        return f'{joined}\n{load}\nrm -f "$state/initrd"'

    def disarm_script(self) -> str:
        return "! grep -qx 1 /sys/kernel/kexec_loaded || kexec -s -u || kexec -u"

    def undo_script(self) -> str:
        return self.disarm_script()


def _files(host: Host, stock: Cmdline, version: str = "") -> list[str]:
    """Of that kernel, or else of the running one."""
    booted = find_systemd_boot(host)
    if booted and booted.text and not booted.is_unified:
        text = entry_of(host, booted, version).text if version else booted.text
        return locate(host, read_bls(text), (booted.root,))
    if grub := find_grub(host, stock):
        entry = grub_entry_of(host, grub, stock, version) if version else None
        return locate(host, entry or grub_entry(host, grub, stock))
    usual = host.run(f"version={quote(version)}{_USUAL_FILES}", root=True).stdout.splitlines()
    if not usual:
        raise Unsuitable("the kernel's file is not in /boot, so kexec has nothing to load")
    return usual
