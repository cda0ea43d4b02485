"""Builds a bootable Debian disk with no loop device and no mount, and keeps it in the cache."""

import fcntl
import hashlib
import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from mitbench.errors import TargetError
from mitbench.lab.disk import DISK_BYTES, DISK_ID, boot_sector, partitions
from mitbench.lab.guest import Guest, GuestSpec, Image
from mitbench.lab.keys import new_key
from mitbench.lab.platforms import PLATFORMS
from mitbench.lab.recipe import Recipe, script
from mitbench.lab.tools import BUILD_TOOLS, SBIN_PATH, cache_folder, require

_SETUP_SECONDS = 1800
_SPARE_BYTES = 4 << 30
_NO_DEFAULT_CLUSTER = (
    'mkdir -p "$1/etc/postgresql-common/createcluster.d" && '
    'echo create_main_cluster=false >"$1/etc/postgresql-common/createcluster.d/lab.conf"'
)

# A setup hook, so that the kernel comes from the backports of whichever package source is in use.
_BACKPORTS = """cd "$1/etc/apt"
sed -n '1s/ {suite} / {suite}-backports /p' sources.list >sources.list.d/backports.list
printf 'Package: linux-*\\nPin: release n={suite}-backports\\nPin-Priority: 500\\n' \\
    >preferences.d/backports"""

# For another CPU, the scripts run as the guest's first process.
_FOREIGN = """cd "$1"
printf %s "$SCRIPTS" >lab-init && chmod +x lab-init
(umask 077; printf %s "$HOST_KEY" >etc/ssh/ssh_host_ed25519_key)
echo "$HOST_PUBLIC_KEY" >etc/ssh/ssh_host_ed25519_key.pub"""


def image_of(recipe: Recipe) -> Image:
    """Where its image is cached. That of another recipe, or of another mitbench, is elsewhere."""
    layout = script("layout.sh") if recipe.layout else ""
    content = replace(recipe, about=""), recipe.all_packages, recipe.scripts, layout
    digest = hashlib.sha256(repr(content).encode()).hexdigest()[:12]
    folder = cache_folder() / f"{recipe.release}-{digest}"
    return Image(folder, recipe.counts_connections, PLATFORMS[recipe.platform])


def ensure_image(
    recipe: Recipe, say: Callable[[str], None], mirror: str | None = None, rebuild: bool = False
) -> Image:
    image = image_of(recipe)
    if image.exists and not rebuild:
        return image
    require(image.platform.tools | BUILD_TOOLS)
    plain = ensure_image(recipe.before_layout, say, mirror, rebuild) if recipe.layout else None
    cache_folder().mkdir(parents=True, exist_ok=True)
    with image.folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if image.exists and not rebuild:
            return image
        # The image gets its name only when it is whole.
        draft = Image(image.folder.with_suffix(".draft"), False, (plain or image).platform)
        shutil.rmtree(draft.folder, ignore_errors=True)
        draft.folder.mkdir(mode=0o700)
        try:
            if plain:
                say("building the lab guest: laying out its disks")
                _lay_out(plain, draft, recipe.layout)
            else:
                say(f"building the lab guest: installing Debian {recipe.release} (a minute or two)")
                _build_disk(recipe, draft, mirror or os.environ.get("MITBENCH_MIRROR"))
                say("building the lab guest: first boot")
                _run_inside(draft, f"[ ! -d /boot/grub ] || update-grub\n{recipe.first_boot}")
            shutil.rmtree(image.folder, ignore_errors=True)
            draft.folder.rename(image.folder)
        finally:
            shutil.rmtree(draft.folder, ignore_errors=True)
    return image


def _lay_out(plain: Image, image: Image, layout: str) -> None:
    _run(["cp", "-a", "--sparse=always", f"{plain.folder}/.", str(image.folder)], {}, image)
    for file in image.spare_disks:
        with file.open("wb") as disk:
            disk.truncate(_SPARE_BYTES)
    _run_inside(image, script("layout.sh") + layout)


def _build_disk(recipe: Recipe, image: Image, mirror: str | None) -> None:
    with TemporaryDirectory(dir=image.folder) as scratch:
        archive, root = Path(scratch, "root.tar"), Path(scratch, "root")
        environment = {
            "DISK_ID": f"{DISK_ID:08x}",
            "CLIENT_KEY": new_key(image.client_key),
            "LOGIN": recipe.user,
            "SEPARATE_BOOT": "yes" if recipe.separate_boot else "",
            "CONSOLE": image.platform.console,
        }
        if is_foreign := recipe.arch != "amd64":
            key = Path(scratch, "key")
            public, scripts = new_key(key), _first_process(recipe, environment)
            environment = {"SCRIPTS": scripts, "HOST_PUBLIC_KEY": public}
            environment["HOST_KEY"] = key.read_text()
        if recipe.lean:
            environment["INITRD"] = "No"
        _run(_mmdebstrap(recipe, archive, mirror), environment, image)
        root.mkdir()
        with image.disk.open("wb") as disk:
            disk.truncate(DISK_BYTES)
        layout, steps = partitions(recipe.separate_boot), ['tar -xpf "$1" --numeric-owner -C "$2"']
        for one in reversed(layout):
            tree = f'"$2{one.mount_point}"'
            steps.append(
                f'mke2fs -qF -t ext4 -d {tree} -E offset={one.start} "$3" {one.size >> 10}k'
            )
            if one.mount_point != "/":
                steps.append(f"find {tree} -mindepth 1 -delete")
        fill = " && ".join(steps)
        # fakeroot remembers the files' owners from tar to mke2fs.
        as_root = [] if os.geteuid() == 0 else ["fakeroot"]
        paths = map(str, (archive, root, image.disk))
        _run([*as_root, "sh", "-c", fill, "sh", *paths], {}, image)
        with image.disk.open("r+b") as disk:
            if is_foreign:
                disk.write(boot_sector(b"", layout))
                shutil.copy(next(root.glob("boot/vmlinuz-*")), image.folder / "kernel")
            else:
                grub = root / "usr/lib/grub"
                disk.write(boot_sector((grub / "i386-pc/boot.img").read_bytes(), layout))
                disk.write((grub / "lab-core.img").read_bytes())
        kind, public = (root / "etc/ssh/ssh_host_ed25519_key.pub").read_text().split()[:2]
        image.known_hosts.write_text(f"[127.0.0.1]:* {kind} {public}\n")


def _first_process(recipe: Recipe, environment: dict[str, str]) -> str:
    exports = (f"export {name}={shlex.quote(value)}" for name, value in environment.items())
    steps = (f"sh -ec {shlex.quote(one)}" for one in recipe.scripts)
    last = "ln -sf /sbin/init /lab-init; exec /sbin/init"
    return "\n".join(["#!/bin/sh -e", "export PATH=/usr/sbin:/usr/bin", *exports, *steps, last])


def _mmdebstrap(recipe: Recipe, archive: Path, mirror: str | None) -> list[str]:
    suite, _, backports = recipe.release.partition("-")
    hooks = (f'--customize-hook=chroot "$1" sh -ec {shlex.quote(one)}' for one in recipe.scripts)
    foreign = ["--variant=extract", f"--arch={recipe.arch}", f"--extract-hook={_FOREIGN}"]
    return [
        "mmdebstrap",
        *(f"--include={package}" for package in recipe.all_packages),
        *(f"--aptopt={line}" for line in _own_apt_settings()),
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("locale", "man")),
        f"--setup-hook={_NO_DEFAULT_CLUSTER}",
        *([f"--setup-hook={_BACKPORTS.format(suite=suite)}"] if backports else []),
        *(["--variant=minbase", *hooks] if recipe.arch == "amd64" else foreign),
        "--",
        suite,
        str(archive),
        *filter(None, [mirror]),
    ]


def _own_apt_settings() -> list[str]:
    """Whether this machine takes a package source that is a dated snapshot."""
    command = ["apt-config", "dump", "Acquire::Check-Valid-Until"]
    return subprocess.check_output(command, text=True).splitlines()


def _run_inside(image: Image, shell: str) -> None:
    arguments = []
    # An image for another CPU has no boot loader until it has its layout.
    if (kernel := image.folder / "kernel").exists():
        line = f"root=PARTUUID={DISK_ID:08x}-01 rootwait rw net.ifnames=0 init=/lab-init"
        arguments = ["-kernel", str(kernel), "-append", f"{line} console={image.platform.console}"]
    with Guest(image, GuestSpec(extra_arguments=arguments), keep_changes=True) as guest:
        host = guest.connect()
        host.check("set up the guest", f"{shell}\nsync", timeout=_SETUP_SECONDS)
        host.run("(sleep 1; systemctl poweroff) >/dev/null 2>&1 &")
        host.close()
        guest.wait_for_power_off()


def _run(command: list[str], environment: dict[str, str], image: Image) -> None:
    log = image.folder.with_suffix(".log")
    with (
        log.open("w") as output,
        subprocess.Popen(
            command,
            env=os.environ | environment | {"PATH": SBIN_PATH},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process,
    ):
        try:
            process.wait()
        except BaseException:
            # mmdebstrap must get to unmount what it has mounted.
            os.killpg(process.pid, signal.SIGINT)
            process.wait()
            raise
    if process.returncode != 0:
        lines = log.read_text(errors="replace").splitlines()
        cause = "\n".join([line for line in lines if line.startswith("E:")][:3] or lines[-3:])
        raise TargetError(
            f"building the lab guest failed:\n{cause}\nThe whole log is in {log}. If the package "
            "source is at fault, name another with `mitbench lab build --mirror URL`"
        )
    log.unlink()
