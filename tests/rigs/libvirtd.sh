#!/bin/sh
# A libvirt host without systemd, with all its files in one folder. Run it in its own mount and UTS namespaces.
# Arguments: the folder, and the host's address. As on a real host, QEMU does not run as root.
set -eu
folder=$1
hostname "$(basename "$folder")"
mkdir -p "$folder"
cd "$folder"
mkdir -p etc run lib/libvirt log/libvirt cache/libvirt
[ -e etc/libvirtd.conf ] ||
    printf '%s\n' "host_uuid=\"$(cat /proc/sys/kernel/random/uuid)\"" 'auth_unix_rw="none"' >etc/libvirtd.conf
printf '%s\n' 'security_driver="none"' remember_owner=0 \
    'cgroup_controllers=[]' 'namespaces=[]' "migration_host=\"$2\"" "migration_address=\"$2\"" >etc/qemu.conf
echo "127.0.0.1 localhost $(hostname)" >hosts
printf '%s\n' root:x:0:0::/root:/bin/sh libvirt-qemu:x:64055:64055::/:/bin/false >passwd
printf '%s\n' root:x:0: tty:x:5: libvirt-qemu:x:64055: kvm:x:64056: >group
for each in hosts passwd group; do mount --bind $each /etc/$each; done
mount --bind etc /etc/libvirt
for each in lib log cache; do mount --bind $each /var/$each; done
case $folder in /run/*) ;; *) mount --bind run /run ;; esac
mount -t sysfs sys /sys 2>/dev/null || true
[ -e /dev/pts/ptmx ] || { mkdir -p /dev/pts; mount -t devpts pts /dev/pts; }
[ ! -e /dev/kvm ] || { install -m 0 /dev/null no-kvm; mount --bind no-kvm /dev/kvm; }
virtlogd --daemon
# It is started again if it dies, once the file "hold" is gone. This shell also reaps QEMU.
while :; do [ -e hold ] || libvirtd || true; sleep 1; done
