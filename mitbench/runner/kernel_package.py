"""Puts the kernel of a package on a machine for a trial's boot, in place of the last such one.

No package manager is involved, and the files have names that no menu is made from. So the kernel
can never become the default boot.
"""

from collections.abc import Callable
from pathlib import Path
from shlex import quote

from mitbench.boot.method import BootMethod
from mitbench.errors import TargetError
from mitbench.runner.machine import Machine

_STEP, _KERNEL, _INITRD = "kernel", "mitbench-kernel", "mitbench-initrd"
_SECONDS = 1800
_UNFIT = 65
# Prints its version, and whether its modules are new to the machine.
_UNPACK = f"""
unfit() {{ echo "$1" >&2; exit {_UNFIT}; }}
rm -rf "$state/package" && mkdir "$state/package" && cd "$state/package" && cat >../file <&3 || exit
tool=$(command -v $tool) || {{ echo "it lacks the tool for such packages" >&2; exit 1; }}
case $tool in *dpkg-deb) $tool -x ../file . ;; *) $tool ../file | cpio -idm --quiet ;; esac ||
    {{ [ "$(stat -f -c %a .)" -gt 1000 ] || exit 1; unfit 'its package cannot be unpacked'; }}
rm ../file
kernel=$(ls boot/vmlinu[xz]-* lib/modules/*/vmlinuz usr/lib/modules/*/vmlinuz 2>/dev/null |
    head -n 1)
[ -f "$kernel" ] || unfit 'its package holds no kernel'
modules=$(ls -d lib/modules/*/ usr/lib/modules/*/ 2>/dev/null | head -n 1)
version=$(basename "${{modules:-${{kernel#*vmlinu?-}}}}")
cp "$kernel" kernel || exit
echo "$version"
[ -n "$modules" ] || exit 0
mv "$modules" modules
[ -e "/lib/modules/$version" ] || {{ echo new; exit 0; }}
for part in $(ls modules | grep -x kernel); do
    ! diff -rq modules/$part "/lib/modules/$version/$part" 2>&1 | grep -qv '^Only in /' ||
        unfit "other modules of $version are installed; give each build its own LOCALVERSION"
done
"""
_MAKE_INITRD = f"""cd "$state/package"
if own=$(ls boot/initrd.img-* boot/initramfs-*.img 2>/dev/null | grep -m 1 .); then mv "$own" initrd
elif [ -z "$wanted" ] && [ ! -e "/boot/initrd.img-$stock" ]; then exit 0
elif command -v mkinitramfs; then mkinitramfs -o "$PWD/initrd" "$version"
elif command -v dracut; then dracut --no-uefi "$PWD/initrd" "$version"
else mkinitcpio -k "$version" -g "$PWD/initrd"
fi >/dev/null || exit {_UNFIT}
echo made"""


class UnfitPackage(Exception):
    """It costs the trial."""


def provide(machine: Machine, package: Path, usual: BootMethod) -> BootMethod:
    """Returns the method that boots it."""
    if machine.package and machine.package[0] == package:
        return machine.package[1]
    record, machine.package = machine.record, None
    machine.reporter.doing(f"installing {package.name}")
    record.take_back(_STEP)
    tool = "dpkg-deb" if package.suffix == ".deb" else "rpm2cpio"
    version, *is_new = _run(machine, f"tool={tool}{_UNPACK}", package).split()
    if is_new:
        modules = quote(f"/lib/modules/{version}")
        script = f'mkdir -p /lib/modules\ncp -R "$state/package/modules" {modules}\n'
        script += f"depmod {quote(version)}"
        undo = f"rm -rf {modules}\nsync"
        machine.fallback.keep_alive(silent_for=_SECONDS)
        record.change(
            f"add the modules of {version}", script, name=_STEP, undo=undo, timeout=_SECONDS
        )
    names = f"version={quote(version)} stock={quote(machine.facts.kernel)}"
    names += f" wanted={'yes' * usual.has_initrd}"
    has_initrd = bool(_run(machine, f"{names}\n{_MAKE_INITRD}"))
    folder = usual.kernel_folder(machine.host)
    kernel, initrd = (quote(f"{folder}/{name}") for name in (_KERNEL, _INITRD))
    script = f'cat "$state/package/kernel" >{kernel}\n'
    script += f'(umask 077; cat "$state/package/initrd" >{initrd})\n' * has_initrd
    script += 'rm -rf "$state/package"\nsync'
    record.change(
        f"put a kernel in {folder}", script, name=_STEP, undo=f"rm -f {kernel} {initrd}\nsync"
    )
    machine.fallback.speak()
    machine.package = (
        package,
        usual.with_files(_KERNEL, _INITRD if has_initrd else None),
    )
    return machine.package[1]


def _run(machine: Machine, script: str, file: Path | None = None) -> str:
    def feed(write: Callable[[bytes], object]) -> None:
        assert file
        with file.open("rb") as stream:
            while chunk := stream.read(1 << 16):
                write(chunk)

    machine.record.confirm()
    machine.fallback.keep_alive(silent_for=_SECONDS)
    result = machine.host.run(
        f"state={quote(machine.record.folder.path)}\n{script}",
        what="prepare a kernel",
        timeout=_SECONDS,
        root=True,
        feed=feed if file else None,
    )
    if result.status == _UNFIT:
        raise UnfitPackage(result.complaint)
    if result.status != 0:
        raise TargetError(f"could not prepare the kernel of a package: {result.complaint}")
    return result.stdout
