# Runs in the guest before a kind's `layout`, which moves the boot to the two spare disks.
# Each has a partition for GRUB's core image (1), one for UEFI (2) and one for the rest (3).
set -eu
modprobe -a virtio_pci virtio_blk
for disk in /dev/vda /dev/vdb; do
    printf '%s\n' 'label: gpt' ',1M,21686148-6449-6E6F-744E-656564454649' ',400M,U' ',,L' |
        sfdisk -q $disk
done

# A lean guest has no udev, and does not read fstab.
printf '%s\n' '[Unit]' 'Before=ssh.service' '[Service]' 'Type=oneshot' 'RemainAfterExit=yes' \
    'ExecStart=sh -e /etc/lab-disks' >/etc/systemd/system/lab-disks.service
ln -s ../lab-disks.service /etc/systemd/system/multi-user.target.wants/
echo 'modprobe -a virtio_pci virtio_blk' >/etc/lab-disks
in_each_boot() { echo "$*" >>/etc/lab-disks; }

# mirror NAME PARTITION [OPTION...]
mirror() {
    array=/dev/$1 members="/dev/vda$2 /dev/vdb$2"; shift 2
    mdadm --create $array --run --assume-clean --level=1 --raid-devices=2 "$@" $members
    in_each_boot mdadm --assemble $array $members
}

# volume NAME SIZE, as /dev/lab/NAME
volume() {
    modprobe dm_mod
    vgcreate lab /dev/vda3 && lvcreate --name "$1" --size "$2" lab
}

# move_boot [OPTION...] DEVICE
move_boot() {
    mount "$@" /mnt && cp -a /boot/. /mnt/ && umount /mnt
    rm -r /boot/* && mount "$@" /boot
    in_each_boot mount "$@" /boot
}

make_esp() {
    mkfs.vfat "$1" && mkdir -p /boot/efi && mount "$1" /boot/efi
    in_each_boot mount "$1" /boot/efi
    in_each_boot 'mountpoint -q /sys/firmware/efi/efivars || { modprobe efivarfs || true;' \
        'mount -t efivarfs none /sys/firmware/efi/efivars; }'
}

grub_for_bios() { grub-install --target=i386-pc /dev/vda && update-grub; }

# The firmware has no entry for it, and so takes the path for removable disks.
grub_for_uefi() {
    rm -rf /boot/grub/i386-pc
    grub-install --target="$(uname -m | sed s/aarch64/arm64/)-efi" --removable --no-nvram "$@"
    update-grub
}
