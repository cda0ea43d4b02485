"""Edits GRUB's defaults, as one would by hand. Only on request: a bad boot repeats forever."""

from shlex import quote

from mitbench.boot import grub_syntax
from mitbench.boot.method import BootMethod, Unsuitable
from mitbench.boot.stock_entry import Grub, find_grub
from mitbench.hosts.host import Host
from mitbench.kernel.cmdline import Cmdline

_DEFAULTS = "/etc/default/grub"
_KERNELS = "ls -d /boot/vmlinu* /boot/Image* 2>/dev/null || true"


class GrubPersistent(BootMethod):
    name = "grub-persistent"
    warning = (
        "grub-persistent alone cannot fall back from a bad boot: a config that does not boot "
        "needs someone at the console"
    )

    def __init__(self, grub: Grub, file: str) -> None:
        self.grub, self.file = grub, file

    @classmethod
    def detect(cls, host: Host, stock: Cmdline) -> "GrubPersistent | None":
        grub = find_grub(host, stock)
        if grub is None:
            return None
        if grub.uses_bls:
            raise Unsuitable("its entries are BLS files, which ignore GRUB's defaults")
        # Of the files that are read, the last wins. Cloud images reset the flags in a drop-in.
        last = host.run(
            f"""mkconfig=$(command -v {grub.tools}-mkconfig) || exit
ls {_DEFAULTS}
! grep -q 'default/grub.d' "$mkconfig" || ls {_DEFAULTS}.d/*.cfg""",
            root=True,
        ).stdout.splitlines()
        if not last:
            raise Unsuitable(f"it lacks {grub.tools}-mkconfig or {_DEFAULTS}")
        return cls(grub, last[-1])

    def _with_names(self, script: str) -> str:
        config = quote(f"{self.grub.folder}/grub.cfg")
        regenerate = f'regenerate() {{ {self.grub.tools}-mkconfig -o "$config"; }}'
        return f"defaults={quote(self.file)}; config={config}\n{regenerate}\n{script}"

    def backup_script(self) -> str:
        return self._with_names(f"""
cp -pL "$defaults" "$state/defaults"
cp -pL "$config" "$state/grub.cfg"
({_KERNELS}) >"$state/kernels"
""")

    def arm_script(self, cmdline: Cmdline) -> str:
        lines = f"\nGRUB_CMDLINE_LINUX={quote(grub_syntax.arguments(cmdline))}\n"
        lines += "GRUB_CMDLINE_LINUX_DEFAULT=\n"
        return self._with_names(f"""
: >"$state/armed"
cp "$state/defaults" "$defaults"
printf %s {quote(lines)} >>"$defaults"
regenerate
sync
""")

    def disarm_script(self) -> str:
        return self._with_names(f"""
[ -e "$state/armed" ] || exit 0
cp -p "$state/defaults" "$defaults"
# The old menu would not know a kernel that was installed or removed since.
if [ "$({_KERNELS})" = "$(cat "$state/kernels")" ]; then
    cp -p "$state/grub.cfg" "$config"
else
    regenerate
fi
sync
rm "$state/armed"
""")

    def undo_script(self) -> str:
        return self.disarm_script()
