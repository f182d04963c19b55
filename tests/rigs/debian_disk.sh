#!/bin/sh
# Writes a whole-disk Debian image with cloud-init, as qcow2. It boots with BIOS and with UEFI.
set -eu
image=$(realpath -m "$1")
mkdir -p "$(dirname "$image")"
work=$(mktemp -d "$image.XXXXXX")
trap 'rm -rf "$work"' EXIT
root=$work/root
debootstrap --variant=minbase bookworm "$root" >/dev/null

DEBIAN_FRONTEND=noninteractive unshare --mount --pid --fork --mount-proc="$root/proc" chroot "$root" sh -eu >/dev/null <<'INSIDE'
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
apt-get update
apt-get install --yes --no-install-recommends systemd-sysv dbus udev kmod linux-image-amd64 zstd cloud-init ifupdown \
    isc-dhcp-client iproute2 procps curl python3-venv e2fsprogs systemd-boot-efi </dev/null
apt-get clean
rm -rf /usr/sbin/policy-rc.d /var/lib/apt/lists/* /etc/apt/apt.conf.d/*proxy* /usr/share/doc /usr/share/locale
echo 'LABEL=root / ext4 defaults 0 1' >/etc/fstab
echo 'datasource_list: [ConfigDrive, None]' >/etc/cloud/cloud.cfg.d/90_datasource.cfg
echo unnamed >/etc/hostname
: >/etc/resolv.conf
: >/etc/machine-id
cd /usr/lib/modules/*/kernel
rm -r sound drivers/gpu drivers/media drivers/net/wireless drivers/staging
INSIDE

cd "$work"
options='root=LABEL=root rw console=ttyS0 quiet'
mkdir -p esp/EFI/BOOT esp/loader/entries
cp "$root"/usr/lib/systemd/boot/efi/systemd-bootx64.efi esp/EFI/BOOT/BOOTX64.EFI
mv "$root"/boot/vmlinuz-* esp/vmlinuz
mv "$root"/boot/initrd.img-* esp/initrd
printf 'linux /vmlinuz\ninitrd /initrd\noptions %s\n' "$options" >esp/loader/entries/debian.conf
printf 'DEFAULT debian\nLABEL debian\nLINUX /vmlinuz\nINITRD /initrd\nAPPEND %s\n' "$options" >esp/syslinux.cfg
mkfs.vfat -F 16 -h 2048 -C boot $((127 * 1024)) >/dev/null
mcopy -s -i boot esp/* ::
syslinux --install boot

truncate -s 1281M disk
sfdisk --quiet disk <<'TABLE'
label: gpt
start=1MiB, size=127MiB, type=uefi, attrs=LegacyBIOSBootable
start=128MiB, size=1152MiB, type=linux
TABLE
dd if=/usr/lib/syslinux/mbr/gptmbr.bin of=disk conv=notrunc status=none
dd if=boot of=disk bs=1M seek=1 conv=notrunc status=none
mke2fs -q -t ext4 -L root -d "$root" -E offset=$((128 * 1024 * 1024)) disk 1152M
qemu-img convert -c -O qcow2 disk qcow2
mv qcow2 "$image"
