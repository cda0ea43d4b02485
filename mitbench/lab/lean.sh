# Runs after common.sh for a `lean` kind. Under emulation every process started at boot
# costs about a tenth of a second, so start only what sshd needs.
set -eu

# The cloud kernel has NVMe and ext4 built in.
rm -f /boot/initrd.img-* /initrd.img /initrd.img.old
echo 'GRUB_CMDLINE_LINUX_DEFAULT="quiet rw cryptomgr.notests"' >>/etc/default/grub.d/lab.cfg

mkdir -p /etc/systemd/system-generators
for generator in /lib/systemd/system-generators/*; do
    ln -s /dev/null "/etc/systemd/system-generators/${generator##*/}"
done
for unit in /lib/systemd/system/sysinit.target.wants/* /lib/systemd/system/sockets.target.wants/* \
    /lib/systemd/system/multi-user.target.wants/* /etc/systemd/system/*.target.wants/*; do
    case ${unit##*/} in
    ssh.service | lab-network.service | systemd-journald*) ;;
    *) ln -sf /dev/null "/etc/systemd/system/${unit##*/}" ;;
    esac
done

# The default key exchange is post-quantum, and PAM starts several programs for each login.
# Without PAM, sshd takes an account that has no password for a locked one.
usermod -p '*' "$LOGIN"
printf 'KexAlgorithms curve25519-sha256@libssh.org\nUsePAM no\n' >>/etc/ssh/sshd_config.d/lab.conf
