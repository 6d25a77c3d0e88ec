#!/bin/sh
# usage: kernel.sh PACKAGE DIRECTORY
# Fetches the kernel that a Debian metapackage stands for, without installing it. Leaves
# DIRECTORY/vmlinuz, and in DIRECTORY/modules those of modules.txt, numbered in loading order.
set -eu

list=$(cd "$(dirname "$0")" && pwd -P)/modules.txt
image=$(apt-cache depends "$1" | sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')
if [ -z "$image" ]; then
    echo "kernel.sh: apt knows no $1; run apt-get update, or set GUEST_KERNEL" >&2
    exit 1
fi

mkdir -p "$2"
cd "$2"
rm -rf vmlinuz modules package
mkdir modules package
(cd package && apt-get -qq download "$image")
sed 's|.*|*/&.ko*|' "$list" >package/wanted
dpkg-deb --fsys-tarfile package/*.deb |
    tar -x -C package --wildcards './boot/vmlinuz-*' -T package/wanted

number=10
while read -r name; do
    find package -name "$name.ko*" -exec mv {} "modules/$number-$name.ko" \;
    number=$((number + 1))
done <"$list"
cp package/boot/vmlinuz-* vmlinuz
rm -rf package
