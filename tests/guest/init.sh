#!/busybox sh
# shellcheck shell=sh
# The guest's first process, in the initramfs. It builds a root on a tmpfs and hands over to
# passes.sh there, since pivot_root, which sbx needs, fails on an initramfs.
set -eu

/busybox mkdir -p /bin /new
/busybox --install -s /bin
PATH=/bin
for module in /modules/*; do
    case $module in
    *-brd.ko) insmod "$module" rd_nr=2 rd_size=524288 ;;
    *) insmod "$module" ;;
    esac
done

mount -t tmpfs -o mode=755 root /new
cp -a /root/. /new
cd /new
mkdir -p usr proc sys dev run root home var/cache
mkdir -m 1777 tmp var/tmp
for name in bin sbin lib lib64; do
    ln -s "usr/$name" "$name"
done
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 usr usr
mount -t proc proc proc
mount -t sysfs sysfs sys
mount -t cgroup2 -o nsdelegate cgroup2 sys/fs/cgroup
mount -t devtmpfs dev dev
mkdir dev/pts dev/shm
mount -t devpts -o ptmxmode=666 devpts dev/pts
mount -t tmpfs shm dev/shm
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr

printf '%s\n' root:x:0:0::/root:/bin/sh tester:x:1000:1000::/home/tester:/bin/sh \
    nobody:x:65534:65534::/:/bin/false >etc/passwd
printf '%s\n' root:x:0: tester:x:1000: nogroup:x:65534: >etc/group
echo '127.0.0.1 localhost guest' >etc/hosts
hostname guest
ip link set lo up

# Two RAM disks: swap, and a file system for the tests' files, which unlike a tmpfs has a page cache.
mkswap dev/ram0 >/dev/null
swapon dev/ram0
mke2fs -b 4096 dev/ram1 >/dev/null
mount -t ext4 dev/ram1 home
mkdir home/tester home/cache
chown 1000:1000 home/tester
mount -o bind home/cache var/cache

exec switch_root /new /bin/bash /opt/source/tests/guest/passes.sh
