"""Guests that play a user's own machine, reached as an `ssh` target."""

from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial

from mitbench.boot.method import REBOOT
from mitbench.boot.reboot import is_up, start_reboot
from mitbench.hosts.ssh import SshHost
from mitbench.hosts.waiting import reconnect
from mitbench.lab.guest import Guest, GuestSpec
from mitbench.lab.image import ensure_image
from mitbench.lab.recipe import Recipe, kinds
from mitbench.stop import Stop

VM = {"vm": {"qemu": {}, "idle_timeout": 0}}
FAST = kinds()["fast"]
WITH_TOOLS = FAST.with_packages(
    ["btrfs-progs", "cpio", "dosfstools", "fdisk", "kexec-tools", "sudo", "systemd-boot"]
)
# As a cloud image comes: with no key, no address and no host key until cloud-init has run.
CLOUD = Recipe(
    packages=("cloud-guest-utils", "cloud-init", "dbus", "e2fsprogs", "ifupdown", "sudo", "udev"),
    setup="touch /etc/cloud/cloud-init.disabled",
    first_boot="""systemctl disable lab-network.service
rm -r /root/.ssh /etc/ssh/ssh_host_* /etc/ssh/sshd_config.d/lab.conf /etc/cloud/cloud-init.disabled
""",
)

_FINGERPRINT = """
cat /proc/cmdline
find /boot /etc/default /etc/systemd/system /efi -type f -exec md5sum {} + -o -print 2>&1 | sort
stat -c '%n %a %U %Y' /boot/grub/custom.cfg 2>&1 || true
ls -A /var/lib /var/tmp | grep -v systemd-private
systemctl list-units --all --plain --no-legend --state=failed,running 'mitbench*'
"""


@dataclass
class Server:
    guest: Guest
    host: SshHost

    def target(self, user="root", **more):
        return {
            "ssh": f"{user}@127.0.0.1:{self.guest.port}",
            "identity": str(self.guest.image.client_key),
            "known_hosts": str(self.guest.image.known_hosts),
            **more,
        }

    def await_it(self):
        reconnect(self.host, 600, Stop(), partial(is_up, self.host))

    def sh(self, script):
        self.await_it()
        return self.host.check("set up the guest", script, timeout=600)

    def reboot(self):
        self.await_it()
        reconnect(self.host, 600, Stop(), start_reboot(self.host, REBOOT))

    def fingerprint(self):
        """All that a run could change, and must put back."""
        return self.sh(_FINGERPRINT).splitlines()


@contextmanager
def server(recipe=FAST, arguments=(), cpus=2):
    """The bundled guest, or one built to `recipe`."""
    image = ensure_image(recipe, print)
    with (
        Guest(image, GuestSpec(cpus, extra_arguments=arguments)) as guest,
        closing(guest.connect()) as host,
    ):
        # With kexec-tools' default, mitbench rightly refuses every boot method.
        host.check("set up the guest", "rm -f /etc/default/kexec")
        yield Server(guest, host)
