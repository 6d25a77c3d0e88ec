#!/bin/sh
# usage: deb.sh ROOT VERSION DIRECTORY
# Turns ROOT, into which sbx was installed with the prefix /usr, into a .deb in DIRECTORY.
# SOURCE_DATE_EPOCH gives its date.
set -eu
umask 022

root=$(cd "$1" && pwd -P)
version=$2
out=$(cd "$3" && pwd -P)
if ! command -v dpkg-shlibdeps >/dev/null; then
    echo "make deb needs dpkg-shlibdeps; install dpkg-dev" >&2
    exit 1
fi

# Debian requires an address. The reserved domain .invalid says that there is none.
maintainer="${DEBFULLNAME:-unspecified} <${DEBEMAIL:-unspecified@sbx.invalid}>"

docs=$root/usr/share/doc/sbx
install -d "$docs"
install -m 644 src/packaging/copyright "$docs"
# The package has no man/ beside the README, so the links to it become plain names.
sed -E 's|\[([^]]*)\]\(man/[^)]*\)|\1|g' README.md >"$docs/README.md"
gzip -9n >"$docs/changelog.gz" <<EOF
sbx ($version) unstable; urgency=medium

  * Release $version. sbx-upgrading(7) lists the results that it corrects.

 -- $maintainer  $(date -u -R -d "@$SOURCE_DATE_EPOCH")
EOF
cd "$root"
chmod 755 .
"${STRIP:-strip}" --remove-section=.comment usr/bin/sbx
find usr/share/man -type f -exec gzip -9n {} +
[ ! -d usr/share/zsh ] || mv usr/share/zsh/site-functions usr/share/zsh/vendor-completions

# dpkg-shlibdeps must run in a source package. It cannot see what sbx loads by dlopen: libarchive,
# which an image needs, and OpenSSL, which only secret and allow_request do. The first is a
# dependency so that images keep working after an upgrade from 0.1.0, which ran tar.
mkdir DEBIAN debian
: >debian/control
depends=$(dpkg-shlibdeps -O "$root/usr/bin/sbx")
rm -r debian

find usr -type f -exec md5sum {} + | LC_ALL=C sort -k 2 >DEBIAN/md5sums
cat >DEBIAN/control <<EOF
Package: sbx
Version: $version
Architecture: ${DEB_HOST_ARCH:-$(dpkg --print-architecture)}
Maintainer: $maintainer
Installed-Size: $(du -sk --apparent-size usr | cut -f 1)
Depends: ${depends#shlibs:Depends=}, libarchive13
Recommends: libssl3
Suggests: bubblewrap
Section: utils
Priority: optional
Description: run a command in a sandbox that a policy describes
 sbx confines a command's files, network, system calls and resources, with no
 setuid bit and no daemon. It is for CI jobs, coding agents and judges.
EOF
dpkg-deb --root-owner-group --build . "$out"
