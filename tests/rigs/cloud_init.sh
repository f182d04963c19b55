#!/bin/busybox sh
# The whole of the tiny cloud image's system. Its disk is on /disk, and port 23 is a shell.
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
modprobe -a $(cat /modules)
mkdir /config /disk
mount -r "$(findfs LABEL=config-2)" /config
mount -t vfat -o sync /dev/vda /disk
cd /config/openstack/latest
field() { sed -n "s/.*\"$2\": \"\([^\"]*\)\".*/\1/p" "$1"; }
hostname "$(field meta_data.json hostname)"
address=$(field network_data.json ip_address)
ip link set lo up
[ -z "$address" ] || { ip link set eth0 up; ip address add "$address/24" dev eth0; }
for button in /sys/class/input/event*; do
    grep -q Power "$button/device/name" && (head -c 1 "/dev/input/${button##*/}" >/dev/null; echo "Shutting down."; poweroff -f) &
done
[ ! -e user_data ] || sh user_data &
echo "The guest is ready."
exec nc -ll -p 23 -e /bin/sh
