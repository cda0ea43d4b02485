# Runs in the new root file system, for every image: SSH access and a network.
set -eu

echo mitbench-lab >/etc/hostname
printf '127.0.0.1 localhost mitbench-lab\n' >/etc/hosts
: >/etc/resolv.conf
echo "PARTUUID=$DISK_ID-01 / ext4 defaults 0 0" >/etc/fstab
mkdir -p /root/.ssh
echo "$CLIENT_KEY" >/root/.ssh/authorized_keys
echo 'HostKey /etc/ssh/ssh_host_ed25519_key' >/etc/ssh/sshd_config.d/lab.conf

if [ "$LOGIN" != root ]; then
    useradd -m -s /bin/bash "$LOGIN"
    cp -r /root/.ssh "/home/$LOGIN/" && chown -R "$LOGIN:" "/home/$LOGIN/.ssh"
    mkdir -p /etc/sudoers.d
    echo "$LOGIN ALL=(ALL) NOPASSWD: ALL" >"/etc/sudoers.d/$LOGIN"
fi

# QEMU's user network always hands out this address, so DHCP would only cost time.
cat >/etc/systemd/system/lab-network.service <<'UNIT'
[Unit]
Description=QEMU's user network
DefaultDependencies=no
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=sh -c 'modprobe -a virtio_pci virtio_net && ip addr add 10.0.2.15/24 dev eth0 && ip link set eth0 up'
ExecStart=sh -c '! grep -qs online /sys/class/dmi/id/product_version || { ip route add default via 10.0.2.2 && echo nameserver 10.0.2.3 >/etc/resolv.conf; }'
[Install]
WantedBy=multi-user.target
UNIT
systemctl enable lab-network.service

mkdir -p /etc/default/grub.d
cat >/etc/default/grub.d/lab.cfg <<GRUB
GRUB_TIMEOUT=0
GRUB_TERMINAL=console
GRUB_DISABLE_LINUX_PARTUUID=false
GRUB_CMDLINE_LINUX="console=$CONSOLE net.ifnames=0 rootwait"
GRUB
