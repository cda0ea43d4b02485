"""Each boot method on a real guest. Other distributions' layouts are built inside Debian."""

import re

import pytest

from mitbench.lab.platforms import PLATFORMS
from tests.guest.machines import WITH_TOOLS, server
from tests.helpers import command, stored

pytestmark = [pytest.mark.guest, pytest.mark.slow]

# The kernel says how much initrd it was given, which shows whether any image was lost.
INITRD_SIZE = "dmesg | grep -o 'Freeing initrd memory: .*'"
EARLY_IMAGES = """
cd /tmp
for name in early.cpio other.cpio; do
    head -c 300000 /dev/urandom >blob && echo blob | cpio -o -H newc >$DESTINATION/$name
done
"""


@pytest.fixture
def second_disk(cli):
    """QEMU's arguments for an empty disk that the firmware sees."""
    with (cli.folder / "disk").open("wb") as disk:
        disk.truncate(400 << 20)
    drive = f"file={cli.folder / 'disk'},format=raw,if=none,id=second,cache=unsafe"
    return "-drive", drive, "-device", "virtio-blk-pci,drive=second,bootindex=2"


def mount_at_boot(host, folder):
    mount = f"modprobe -a virtio_pci virtio_blk && mount /dev/vda1 {folder}"
    host.sh(f"""mkdir -p {folder}
printf '%s\\n' '[Unit]' 'Before=ssh.service' '[Service]' 'Type=oneshot' \\
    "ExecStart=sh -c '{mount}'" >/etc/systemd/system/second.service
ln -s ../second.service /etc/systemd/system/multi-user.target.wants/""")


def move_boot(host, mkfs):
    host.sh(f"""modprobe virtio_blk
echo ',,L,*' | sfdisk -q /dev/vda
{mkfs} /dev/vda1 && mount /dev/vda1 /mnt && cp -a /boot/. /mnt/ && umount /mnt
rm -r /boot/* && mount /dev/vda1 /boot
DESTINATION=/boot; {EARLY_IMAGES}
echo 'GRUB_EARLY_INITRD_LINUX_CUSTOM="early.cpio other.cpio"' >/etc/default/grub.d/early.cfg
grub-install /dev/nvme0n1 && update-grub""")
    mount_at_boot(host, "/boot")
    host.reboot()


def boots_and_restores(cli, host, name, code=0, configs=None, **target):
    before, initrd = host.fingerprint(), host.sh(INITRD_SIZE)
    matrix = cli.matrix(
        targets={"t": host.target(allow_reboot=True, idle_timeout=5, **target)},
        configs=configs or {"off": "mitigations=off odd=$a;b"},
        workloads={"w": command(f"test \"$({INITRD_SIZE})\" = '{initrd.strip()}'")},
    )
    said = cli("run", matrix, "--out", name, code=code).stderr
    (row,) = cli.export(name)
    assert (row["vuln.meltdown"], " odd=$a;b " in row["cmdline"]) == ("Vulnerable", True)
    assert host.fingerprint() == before
    return said


def test_grub_with_a_separate_boot_then_with_the_bls_layout(cli, second_disk):
    with server(WITH_TOOLS, second_disk) as host:
        move_boot(host, "mkfs.ext4 -q")
        assert host.sh("cat /proc/cmdline").startswith("BOOT_IMAGE=/vmlinuz")
        configs = {"off": "mitigations=off odd=$a;b", "bad": "root=/dev/none init=/none panic=1"}
        said = boots_and_restores(cli, host, "separate", code=3, configs=configs)
        assert "(bad): the config has failed" in said
        assert sum(bool(boot["problem"]) for boot in stored(cli.folder / "separate", "boots")) == 1

        # Debian's GRUB has no blscfg command, so a function of that name stands in for it.
        host.sh(r"""cd /boot
mv grub grub2 && ln -s grub2 grub
for tool in editenv probe script-check mkconfig; do
    ln -s "$(command -v grub-$tool)" /usr/local/bin/grub2-$tool
done
kernel=$(ls vmlinuz-*); options=$(cut -d ' ' -f 2- /proc/cmdline)
grub2-editenv - set "kernelopts=$options" tuned_initrd=/other.cpio
mkdir -p loader/entries
printf '%s\n' 'title Stock' "linux /$kernel" 'initrd /early.cpio $tuned_initrd' \
    'options $kernelopts $tuned_params' >loader/entries/stock.conf
cat >grub2/blscfg.cfg <<CFG
function blscfg {
    menuentry Stock { linux (\$root)/$kernel \$kernelopts; initrd /early.cpio \$tuned_initrd; }
}
CFG
sed -i '/BEGIN .*10_linux/,/END .*10_linux/c source $prefix/blscfg.cfg\nblscfg' grub2/grub.cfg""")
        host.reboot()
        assert re.match(r"BOOT_IMAGE=\(hd", host.sh("cat /proc/cmdline"))
        boots_and_restores(cli, host, "bls")


def test_kexec_and_grub_persistent_serve_on_request(cli, second_disk):
    with server(WITH_TOOLS, second_disk) as host:
        move_boot(host, "mkfs.btrfs -q")
        assert "resets no hardware" in boots_and_restores(cli, host, "kexec", boot="kexec")
        assert "BOOT_IMAGE" not in cli.export("kexec")[0]["cmdline"]
        said = boots_and_restores(cli, host, "persistent", boot="grub-persistent")
        assert "cannot fall back from a bad boot" in said


def test_systemd_boot_under_uefi(cli, second_disk):
    with server(WITH_TOOLS, second_disk) as host:
        host.sh(f"""modprobe virtio_blk
printf 'label: gpt\\n,,U\\n' | sfdisk -q /dev/vda
mkfs.vfat /dev/vda1 && mount /dev/vda1 /mnt && mkdir -p /mnt/EFI/BOOT /mnt/loader/entries
cp /usr/lib/systemd/boot/efi/systemd-bootx64.efi /mnt/EFI/BOOT/BOOTX64.EFI
cp /boot/vmlinuz-* /mnt/linux
DESTINATION=/mnt; {EARLY_IMAGES}
# A pattern that would match a new entry too.
echo 'default *' >/mnt/loader/loader.conf
printf '%s\\n' 'linux /linux' 'initrd /early.cpio' 'initrd /other.cpio' \\
    "options $(cut -d ' ' -f 2- /proc/cmdline)" >/mnt/loader/entries/debian.conf
umount /mnt""")
    with server(WITH_TOOLS, (*second_disk, *PLATFORMS["uefi"].arguments)) as host:
        mount_at_boot(host, "/efi")
        host.sh("systemctl start second; bootctl set-oneshot debian.conf")
        variables = "cd /sys/firmware/efi/efivars; cksum LoaderEntry[DO]*"
        before = host.sh(variables)
        boots_and_restores(cli, host, "uefi")
        assert host.sh(variables) == before

        matrix = cli.matrix(targets={"t": host.target(idle_timeout=0)}, configs={"off": "nopti"})
        before = host.fingerprint()
        cli("apply", matrix, "--config", "off", "--yes")
        assert host.sh("cat /proc/cmdline").endswith(" nopti\n")
        cli("apply", matrix, "--undo", "--yes")
        assert host.fingerprint() == before

        host.sh("cp /efi/loader/entries/debian.conf /efi/loader/entries/theirs.conf")
        admin = {"w": command("bootctl set-default theirs.conf")}
        targets = {"t": host.target(allow_reboot=True, idle_timeout=0)}
        matrix = cli.matrix(targets=targets, configs={"off": "nopti"}, workloads=admin)
        assert "LoaderEntryDefault is not as it was" in cli("run", matrix).stderr
        default = host.sh("cat /sys/firmware/efi/efivars/LoaderEntryDefault-*")
        assert "theirs.conf" in default.replace("\0", "")
