#!/bin/sh
# usage: deb.sh ROOT VERSION DIRECTORY
# Turns ROOT, into which sbx was installed with the prefix /usr, into a .deb in DIRECTORY.
set -eu
umask 022

root=$(cd "$1" && pwd -P)
version=$2
out=$(cd "$3" && pwd -P)
if ! command -v dpkg-shlibdeps >/dev/null; then
    echo "make deb needs dpkg-shlibdeps; install dpkg-dev" >&2
    exit 1
fi

install -D -m 644 README.md "$root/usr/share/doc/sbx/README.md"
cd "$root"
chmod 755 .
"${STRIP:-strip}" --remove-section=.comment usr/bin/sbx
find usr/share/man -type f -exec gzip -9n {} +
[ ! -d usr/share/zsh ] || mv usr/share/zsh/site-functions usr/share/zsh/vendor-completions

# dpkg-shlibdeps must run in a source package. It cannot see what sbx loads by dlopen.
mkdir DEBIAN debian
: >debian/control
depends=$(dpkg-shlibdeps -O "$root/usr/bin/sbx")
rm -r debian

find usr -type f -exec md5sum {} + | LC_ALL=C sort -k 2 >DEBIAN/md5sums
cat >DEBIAN/control <<EOF
Package: sbx
Version: $version
Architecture: ${DEB_HOST_ARCH:-$(dpkg --print-architecture)}
Maintainer: ${DEBFULLNAME:-unspecified}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk --apparent-size usr | cut -f 1)
Depends: ${depends:+${depends#shlibs:Depends=}, }libarchive13, libssl3
Suggests: bubblewrap
Section: utils
Priority: optional
Description: run a command in a sandbox that a policy describes
 sbx confines a command's files, network, system calls and resources, with no
 setuid bit and no daemon. It is for CI jobs, coding agents and judges.
EOF
dpkg-deb --root-owner-group --build . "$out"
