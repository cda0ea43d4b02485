"""Edits GRUB's defaults, as one would by hand. Only on request: a bad boot repeats forever."""

from posixpath import dirname
from shlex import quote

from mitbench.boot import grub_syntax
from mitbench.boot.method import BootMethod, Unsuitable, require_writable
from mitbench.boot.stock_entry import Grub, find_grub
from mitbench.hosts.host import Host
from mitbench.kernel.cmdline import MARKER, Cmdline

_DEFAULTS = "/etc/default/grub"
_KERNELS = "ls -d /boot/vmlinu* /boot/Image* 2>/dev/null || true"
_TAG = "# added by mitbench"
# The owner's menu waits beside ours, so that putting it back needs no room.
_FUNCTIONS = f"""
config=$(readlink -f "$config"); stock=$config.mitbench-stock
without_lines() {{ grep -av ' {_TAG}$' "$1" || [ $? = 1 ]; }}
remove_lines() {{
    grep -q ' {_TAG}$' "$defaults" || return 0
    without_lines "$defaults" >"$state/scratch"
    if [ "$(without_lines "$state/defaults" | sha256sum)" = "$(sha256sum <"$state/scratch")" ]
    then put "$state/defaults" "$defaults" "$state/defaults"
    else put "$state/scratch" "$defaults"; fi
}}
# grub-mkconfig overwrites its output in place.
generate() {{ $mkconfig -o "$state/menu"; }}
disarm() {{
    remove_lines
    # If the menu has no flags of ours, someone has made it anew, and it stays.
    if grep -qF {MARKER}= "$config" && [ -e "$state/kernels" ]; then
        if [ -e "$stock" ] && [ "$({_KERNELS})" = "$(cat "$state/kernels")" ]; then
            mv -f "$stock" "$config"
        else
            generate
            discard "$stock"
            put "$state/menu" "$config"
        fi
    fi
    discard "$stock"
    discard_draft "$config"; discard_draft "$defaults"
    sync
}}
"""


class GrubPersistent(BootMethod):
    name = "grub-persistent"
    warning = (
        "grub-persistent alone cannot fall back from a bad boot: a config that does not boot "
        "needs someone at the console"
    )

    def __init__(self, grub: Grub, file: str) -> None:
        self.grub, self.file = grub, file

    @classmethod
    def detect(cls, host: Host, stock: Cmdline, reboot_timeout: float) -> "GrubPersistent | None":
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
        menus = 3 * len(grub.config) // 1024 + 64
        require_writable(host, grub.folder, [f"{grub.folder}/grub.cfg"], menus)
        require_writable(host, dirname(last[-1]), [last[-1]], 64)
        return cls(grub, last[-1])

    def _with_names(self, script: str) -> str:
        config, mkconfig = quote(f"{self.grub.folder}/grub.cfg"), f"{self.grub.tools}-mkconfig"
        return (
            f"defaults={quote(self.file)} config={config} mkconfig={mkconfig}{_FUNCTIONS}{script}"
        )

    def backup_script(self) -> str:
        return ""

    def fingerprint_script(self) -> str:
        return self._with_names('sha256sum "$defaults" "$config"*')

    def arm_script(self, cmdline: Cmdline) -> str:
        lines = f"GRUB_CMDLINE_LINUX={quote(grub_syntax.arguments(cmdline))} {_TAG}\n"
        lines += f"GRUB_CMDLINE_LINUX_DEFAULT= {_TAG}\n"
        return self._with_names(f"""
disarm
cp -pL "$defaults" "$state/defaults"
({_KERNELS}) >"$state/kernels"
flush "$state/defaults" "$state/kernels" "$state"
{{ without_lines "$defaults"; printf %s {quote(lines)}; }} >"$state/scratch"
put "$state/scratch" "$defaults"
generate
remove_lines
cp -a "$config" "$stock"
flush "$stock" "${{stock%/*}}"
put "$state/menu" "$config"
sync
""")

    def disarm_script(self) -> str:
        return self._with_names("disarm")

    def undo_script(self) -> str:
        return self.disarm_script()
