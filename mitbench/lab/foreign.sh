# The first process of an image for another CPU, whose packages could only be unpacked. It does
# those steps of their scripts that a boot and a login need. Running them all takes ten minutes.
set -eu
mount -t proc proc /proc
for name in passwd group; do cp /usr/share/base-passwd/$name.master /etc/$name; done
ln -s mawk /usr/bin/awk
ldconfig
depmod
useradd --system --home-dir /run/sshd --no-user-group sshd
cp /usr/share/openssh/sshd_config /etc/ssh/
echo 'GRUB_DEFAULT=0' >/etc/default/grub
systemd-machine-id-setup
systemctl enable ssh.service
