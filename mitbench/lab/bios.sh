# Runs after common.sh on x86-64. grub-install and update-grub need the disk, which does not exist
# yet. This core image and grub.cfg are enough for one boot, in which the builder runs update-grub.
set -eu

# Where GRUB finds what the system calls /boot.
boot='(hd0,msdos1)/boot'
if [ -n "$SEPARATE_BOOT" ]; then
    boot='(hd0,msdos2)'
    echo "PARTUUID=$DISK_ID-02 /boot ext4 defaults 0 2" >>/etc/fstab
fi

mkdir -p /boot/grub/i386-pc
cp /usr/lib/grub/i386-pc/*.mod /usr/lib/grub/i386-pc/*.lst /usr/lib/grub/i386-pc/boot.img \
    /boot/grub/i386-pc/
grub-mkimage -O i386-pc -p "$boot/grub" -o /usr/lib/grub/lab-core.img biosdisk part_msdos ext2
grub-editenv /boot/grub/grubenv create
kernel=$(ls /boot/vmlinuz-* | head -n 1)
cat >/boot/grub/grub.cfg <<GRUB
linux $boot${kernel#/boot} root=PARTUUID=$DISK_ID-01 rootwait rw quiet console=ttyS0 net.ifnames=0
boot
GRUB
