#!/bin/sh
# usage: fresh.sh BUILD VERSION
# Makes a minimal root of this machine's Debian release, from the mirror that its apt uses. There it
# installs and removes the .deb, and runs the README's commands on the tarball. Needs root.
set -eu
umask 022

if [ "$(id -u)" != 0 ] || ! command -v debootstrap >/dev/null; then
    echo "check-fresh needs root and debootstrap" >&2
    exit 1
fi
# shellcheck disable=SC2016 # apt expands these
archive=$(apt-get indextargets --format '$(CODENAME) $(REPO_URI)' 'Label: Debian' | head -n 1)
if [ -z "$archive" ]; then
    echo "check-fresh: apt knows no Debian archive; run apt-get update" >&2
    exit 1
fi

root=$(mktemp -d "${TEST_BASE:-/var/cache}/sbx-fresh.XXXXXX")
trap 'rm -rf --one-file-system "$root"' EXIT
trap 'exit 1' HUP INT TERM
chmod 755 "$root"
debootstrap --variant=minbase "${archive% *}" "$root" "${archive#* }" >/dev/null
cp /etc/hosts "$root/etc/hosts"
apt-config dump | sed -n '/^Acquire::https*::Proxy/p' >"$root/etc/apt/apt.conf.d/proxy"
tar -xzf "$1/sbx-$2.tar.gz" -C "$root/srv"
cp "$1/sbx_$2_$(dpkg --print-architecture).deb" "$root/srv/sbx.deb"

cat >"$root/srv/commands" <<EOF
set -eux
dpkg --install /srv/sbx.deb || apt-get install -qq -y --fix-broken
cd /srv/sbx-$2
sbx -- cat /etc/debian_version
dpkg --purge sbx
EOF
grep '^[.]/configure --install-deps && make ' README.md | sed 's/$/ || exit/' >>"$root/srv/commands"
[ "$(grep -c '^[.]/configure' "$root/srv/commands")" = 2 ]

# Not chroot, under which the kernel gives no user namespaces. The mounts end with their namespace.
# shellcheck disable=SC2016
unshare --mount --pid --fork --kill-child sh -euc '
    mount --bind "$0" "$0" && cd "$0"
    mount -t proc proc proc && mount --rbind /dev dev && mount --rbind -o ro /sys sys
    pivot_root . mnt && umount --lazy /mnt
    exec env -i HOME=/root PATH=/usr/sbin:/usr/bin ${http_proxy:+"http_proxy=$http_proxy"} \
        sh /srv/commands' "$root" </dev/null
echo "check-fresh: the README's commands work in a minimal ${archive% *}"
