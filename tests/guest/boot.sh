#!/bin/sh
# usage: boot.sh BUILD MINUTES
# Boots BUILD/guest/vmlinuz with no network and no disk, and exits as the passes inside did. The
# guest sees the host's /usr read-only, and gets a copy of everything else in its initramfs. The
# caller's TEST_* and GUEST_* variables go with it.
set -eu

for program in qemu-system-x86_64 busybox cpio; do
    if ! command -v "$program" >/dev/null; then
        echo "boot.sh: $program is missing; run ./configure --install-deps=all" >&2
        exit 1
    fi
done

build=$(cd "$1" && pwd -P)
source=$(cd "$(dirname "$0")/../.." && pwd -P)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM
umask 022

# What becomes the guest's root. It is a tmpfs because 9p mounts cannot be id-mapped.
root=$work/initramfs/root
mkdir -p "$root/opt/build/tests" "$root/opt/source" "$root/etc"
cp "$build/sbx" "$root/opt/build"
(cd "$build/tests" && cp -R run programs submissions "$root/opt/build/tests")
(cd "$source" && tar -c --exclude="./${1#./}" --exclude=./build --exclude=./.git .) |
    tar -x -C "$root/opt/source"
for path in /etc/alternatives /etc/ld.so.cache /etc/java-*; do
    [ ! -e "$path" ] || cp -RP "$path" "$root/etc"
done
env -0 | grep -zE '^(TEST|GUEST)_' | grep -zv '^TEST_BASE=' >"$root/opt/settings"
chmod -R a+rX "$root"

cp -R "$build/guest/modules" "$(command -v busybox)" "$work/initramfs"
install -m 755 "$source/tests/guest/init.sh" "$work/initramfs/init"
(cd "$work/initramfs" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initramfs.cpio"

# The first serial port is the console; the second carries the exit status. With addresses that are
# the same in every process, the emulator translates each library once rather than at every start.
timeout --foreground "$2m" qemu-system-x86_64 -accel tcg,thread=multi -cpu qemu64 -smp 2 -m 3G \
    -nodefaults -nic none -display none -no-reboot -serial stdio -serial "file:$work/status" \
    -virtfs local,path=/usr,mount_tag=usr,security_model=none,readonly=on,multidevs=remap \
    -kernel "$build/guest/vmlinuz" -initrd "$work/initramfs.cpio" \
    -append 'console=ttyS0 loglevel=1 panic=-1 mitigations=off norandmaps init_on_alloc=0' \
    </dev/null ||
    echo "boot.sh: QEMU failed, or ran for more than $2 minutes (GUEST_MINUTES)" >&2
grep -q '^passed' "$work/status"
