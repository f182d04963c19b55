#!/bin/sh
# Writes a small Debian system into a folder. It installs vim, git and cron from a repository of its own, offline.
set -eu
root=$(realpath -m "$1")
rm -rf "$root"
mkdir -p "$root"
debootstrap --variant=minbase bookworm "$root" >/dev/null

DEBIAN_FRONTEND=noninteractive unshare --mount --pid --fork --mount-proc="$root/proc" chroot "$root" sh -eu >/dev/null <<'INSIDE'
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
apt-get update
apt-get install --yes --no-install-recommends python3-jinja2 python3-yaml python3-psutil python3-venv \
    systemd-sysv udev kmod linux-image-cloud-amd64 procps iproute2 tzdata openssh-server gnupg \
    apt-utils dnf dnf-plugins-core rpm createrepo-c curl dnsmasq-base nftables ipxe </dev/null
apt-get clean
apt-get install --yes --no-install-recommends --download-only vim git cron </dev/null
mkdir /srv/debs
for package in /var/cache/apt/archives/*.deb; do mv "$package" "/srv/debs/$(basename "$package" | tr -d %)"; done
cd /srv/debs
apt-ftparchive packages . >Packages
echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list
rm -r /usr/sbin/policy-rc.d /var/lib/apt/lists/*
systemctl disable ssh
INSIDE
touch "$root/.built"
