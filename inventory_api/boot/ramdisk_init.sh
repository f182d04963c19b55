#!/bin/sh
# The ramdisk's first and only service: bring up devices and the network, then run ironic-python-agent.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin:/opt/ipa/bin LANG=C.UTF-8

if [ $$ != 1 ]; then # udhcpc calls this same file with what it has leased.
    case $1 in bound | renew)
        ip address replace "$ip/$mask" dev "$interface"
        # Only the network that served the ramdisk is known to lead back to the server.
        if [ -z "$BOOT_MAC" ] || [ "$(cat "/sys/class/net/$interface/address")" = "$BOOT_MAC" ]; then
            [ -n "$router" ] && ip route replace default via "${router%% *}" dev "$interface"
            for server in $dns; do echo "nameserver $server"; done >/etc/resolv.conf
            touch /run/online
        fi
        ;;
    esac
    exit 0
fi

mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mount -t tmpfs run /run
mkdir /dev/shm && mount -t tmpfs shm /dev/shm # For the pool that erases whole disks.
/lib/systemd/systemd-udevd --daemon
udevadm trigger --action=add
udevadm settle
modprobe -q -a ipmi_si ipmi_ssif ipmi_devintf isofs vfat efivarfs
[ -d /sys/firmware/efi ] && mount -t efivarfs efivarfs /sys/firmware/efi/efivars

BOOT_MAC=$(sed -n 's/.*BOOTIF=\(01-\)\{0,1\}\([^ ]\{17\}\).*/\2/p' /proc/cmdline | tr A-F- a-f:)
export BOOT_MAC
ip link set lo up
for device in /sys/class/net/*/device; do
    name=$(basename "$(dirname "$device")")
    ip link set "$name" up && busybox udhcpc -f -i "$name" -s /init -A 3 >/dev/null 2>&1 &
done
waited=0 # A switch port may block for most of a minute while spanning tree settles.
while [ ! -e /run/online ] && [ $((waited += 1)) -le 120 ]; do sleep 1; done

while :; do
    ironic-python-agent --config-file /etc/ironic-python-agent.conf
    sleep 30
done
