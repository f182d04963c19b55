#!/bin/sh
# Writes two tiny systems into a folder, from Debian packages that are unpacked and not installed.
# tiny.kernel with tiny.initramfs mounts this machine's root read-only, and runs what it is sent on port 23 inside that.
# tiny.qcow2 is a cloud image for BIOS and UEFI: it takes its address and user data from its config drive.
set -eu
mkdir -p "$1"
output=$(realpath "$1")
here=$(realpath "$(dirname "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

apt-get download -qq busybox-static "$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ {print $2}')"
for package in ./*.deb; do dpkg-deb --extract "$package" unpacked; done
busybox=$(find "$work/unpacked" -type f -name busybox -perm -u+x | head -1)
modules=$(find "$work/unpacked" -type d -path '*/lib/modules/*' -prune)
version=$(basename "$modules")

# Arguments: a folder, and the modules to put into it.
make_root() {
    root=$1
    shift
    mkdir -p "$root/bin" "$root/proc" "$root/sys" "$root/dev" "$root/host" "$root/lib/modules/$version"
    cp "$busybox" "$root/bin"
    for name; do grep "/$name\.ko[^ ]*:" "$modules/modules.dep"; done | tr -d : | tr ' ' '\n' | sort -u |
        (cd "$modules" && xargs cp --parents -t "$work/$root/lib/modules/$version")
    "$busybox" depmod -b "$root" "$version"
}

pack() {
    chmod +x "$1/init"
    (cd "$1" && find . | cpio --create --format=newc --quiet | zstd -q -3 -f -o "$2")
}

"$busybox" depmod -b "${modules%/lib/modules/*}" "$version"
cp "unpacked/boot/vmlinuz-$version" "$output/tiny.kernel"

wanted='virtio_pci virtio_net virtio_blk virtio_console isofs vfat nls_cp437 nls_ascii nls_utf8 button evdev'
make_root cloud $wanted
echo "$wanted" >cloud/modules
cp "$here/cloud_init.sh" cloud/init
pack cloud "$work/initrd"
printf '%s\n' 'DEFAULT tiny' 'LABEL tiny' 'LINUX kernel.efi' 'APPEND initrd=initrd console=ttyS0 quiet' >syslinux.cfg
printf '%s\r\n' 'fs0:' 'kernel.efi initrd=\initrd console=ttyS0 quiet' >startup.nsh
cp "$output/tiny.kernel" kernel.efi
mkfs.vfat -C disk 32768 >/dev/null
mcopy -i disk kernel.efi initrd syslinux.cfg startup.nsh ::
syslinux --install disk
qemu-img convert -f raw -O qcow2 disk "$output/tiny.qcow2"

wanted='crc32c_generic crct10dif_generic crc64_rocksoft_generic virtio_pci virtio_net 9p 9pnet_virtio'
wanted="$wanted vfio_iommu_type1 vfio-pci nvme snd-hda-intel"
make_root root $wanted
cat >root/init <<INIT
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
modprobe -a $wanted
ip link set lo up; ip link set eth0 up; ip address add "\$address/24" dev eth0
over=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o \$over,ro,cache=loose root /host
for each in proc sys dev; do mount --bind /\$each /host/\$each; done
mount -t tmpfs run /host/run; mkdir /host/run/kept; mount -t 9p -o \$over kept /host/run/kept
export PATH=/usr/sbin:/usr/bin:/sbin:/bin TMPDIR=/run
echo "The guest is ready."
exec nc -ll -p 23 -e chroot /host /bin/sh
INIT
pack root "$output/tiny.initramfs"
