#!/bin/sh
# Writes tiny.kernel and tiny.initramfs into a folder, from Debian packages that are unpacked and not installed.
# The guest mounts this machine's root read-only, and runs what it is sent on port 23 inside that.
set -eu
mkdir -p "$1"
output=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

apt-get download -qq busybox-static "$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ {print $2}')"
for package in ./*.deb; do dpkg-deb --extract "$package" unpacked; done
busybox=$(find "$work/unpacked" -type f -name busybox -perm -u+x | head -1)
modules=$(find "$work/unpacked" -type d -path '*/lib/modules/*' -prune)
version=$(basename "$modules")
wanted='crc32c_generic crct10dif_generic crc64_rocksoft_generic virtio_pci virtio_net 9p 9pnet_virtio'
wanted="$wanted vfio_iommu_type1 vfio-pci nvme snd-hda-intel"

mkdir -p root/bin root/proc root/sys root/dev root/host "root/lib/modules/$version"
cp "$busybox" root/bin
"$busybox" depmod -b "${modules%/lib/modules/*}" "$version"
for name in $wanted; do grep "/$name\.ko[^ ]*:" "$modules/modules.dep"; done | tr -d : | tr ' ' '\n' | sort -u |
    (cd "$modules" && xargs cp --parents -t "$work/root/lib/modules/$version")
"$busybox" depmod -b root "$version"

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
chmod +x root/init
cp "unpacked/boot/vmlinuz-$version" "$output/tiny.kernel"
(cd root && find . | cpio --create --format=newc --quiet | zstd -q -3 -f -o "$output/tiny.initramfs")
