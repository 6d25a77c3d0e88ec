#!/bin/sh
# usage: check.sh BUILD VERSION
# Installs sbx outside the checkout from the tarball, a git clone, the .deb and the static
# executable, and has each run a build and judge a submission. It compiles sbx once, unoptimised.
set -eu
umask 022

source=$(pwd -P)
build=$(cd "$1" && pwd -P)
version=$2
deb=$build/sbx_${version}_$(dpkg --print-architecture).deb

# A sandbox has a /tmp of its own.
if [ "$(id -u)" = 0 ]; then base=/var/cache; else base=$HOME; fi
top=$(mktemp -d "${TEST_BASE:-$base}/sbx-packages.XXXXXX")
trap 'rm -rf "$top"' EXIT
trap 'exit 1' HUP INT TERM
chmod 755 "$top"
cd "$top"

wrong() {
    echo "check-packages: $*" >&2
    exit 1
}

# has TEXT COMMAND...: the command prints that text.
has() {
    text=$1
    shift
    "$@" 2>&1 | grep -qF -e "$text" || wrong "no \"$text\" from $*"
}

works() {
    has "sbx $version" "$2" --version
    sh "$source/tests/package/use.sh" "$2" "$top/use-$1" || wrong "$1: sbx does not work"
    echo "$1: runs a build under a checked-in policy, and judges a submission"
}

is_hardened() {
    has ' PIE' readelf -d "$1"
    has BIND_NOW readelf -d "$1"
    has GNU_RELRO readelf -lW "$1"
    readelf -lW "$1" | grep -q 'GNU_STACK.* RW ' || wrong "$1 has an executable stack"
    has __stack_chk_fail readelf -sW "$1"
    [ -z "$OPTIMIZED" ] || has printf_chk readelf -sW "$1"
}

# Only install-compat makes the links, and neither it nor uninstall touches another program.
has_compat_links() {
    [ "$(ls "$top/tarball/bin")" = sbx ] || wrong "install made more than sbx"
    $MAKE -s BUILD=build PREFIX="$1" install-compat
    has 'usage: isolate' "$1/bin/isolate" --help
    has 'usage: sandbox' "$1/bin/sandbox" --help
    rm "$1/bin/sandbox"
    echo other >"$1/bin/sandbox"
    has 'File exists' "$MAKE" -s BUILD=build PREFIX="$1" install-compat
    $MAKE -s BUILD=build PREFIX="$1" uninstall
    [ "$(cat "$1"/bin/*)" = other ] || wrong "uninstall left a link, or took another program"
}

from_tarball() (
    tar -xzf "$build/sbx-$version.tar.gz"
    cd "sbx-$version"
    ./configure --prefix="$top/tarball" CFLAGS=-O0 >/dev/null
    $MAKE -s BUILD=build install
    has_compat_links "$top/linked"
    mv build "$top/objects"
)

# The clone of a clean checkout is the tarball, file for file, and so can link the same objects.
from_clone() (
    git clone -q "file://$source" source
    cd source
    if diff -rq -x .git . "../sbx-$version"; then
        find . -name .git -prune -o -exec touch -r "../sbx-$version/Makefile" {} +
        mv "$top/objects" build
        rm build/sbx
    fi
    ./configure --prefix="$top/clone" --enable-shared-libs CFLAGS=-O0 >/dev/null
    $MAKE -s -o build/config.mk BUILD=build install
    has libjansson readelf -d "$top/clone/bin/sbx"
)

# Into a root with a database of its own, so the dependencies are checked apart, against the host's.
from_deb() {
    mkdir -p deb/var/lib/dpkg
    PATH=$PATH:/usr/sbin:/sbin dpkg --root="$top/deb" --log=/dev/null --force-not-root \
        --force-depends --install "$deb" >dpkg.log 2>&1 || wrong "$(cat dpkg.log)"
    depends=$(dpkg-deb --field "$deb" Depends)
    dpkg-checkbuilddeps -I -d "$depends, $(dpkg-deb --field "$deb" Recommends)" /dev/null
    # dpkg-shlibdeps names a library only if the executable links it dynamically.
    for library in libc6 libseccomp libmd libinih libjansson libarchive; do
        has "$library" echo "$depends"
    done
    has libssl dpkg-deb --field "$deb" Recommends
    cmp deb/usr/share/doc/sbx/copyright "$source/src/packaging/copyright"
    for page in "$source"/man/*; do
        gzip -dc "deb/usr/share/man/man${page##*.}/${page##*/}.gz" | cmp - "$page"
    done
    bash -n deb/usr/share/bash-completion/completions/sbx
    has '#compdef sbx' cat deb/usr/share/zsh/vendor-completions/_sbx
    has '"/usr/bin/sbx"' cat deb/usr/share/sbx/apparmor/sbx
}

passes_lintian() {
    if ! command -v lintian >/dev/null; then
        echo "skipped lintian, which is not installed"
        return
    fi
    lintian --allow-root --fail-on error "$deb" >lintian.log 2>&1 || wrong "$(cat lintian.log)"
    echo "deb: lintian finds no error"
}

has_notices() {
    for library in c seccomp md inih jansson archive ssl crypto acl bz2 lzma zstd; do
        has " lib$library.a" grep '^== ' "$build/sbx-static.notices"
    done
    has 'GNU LESSER GENERAL PUBLIC LICENSE' cat "$build/sbx-static.notices"
    ! grep '^No notice' "$build/sbx-static.notices" || wrong "a static library has no notice"
    echo "static: has its libraries' notices"
}

in_empty_root() {
    env -i "$(command -v unshare)" --map-root-user --root="$top/empty" /sbx "$@"
}

# A UTF-16 policy and a missing HOME are what make a C library load modules.
needs_no_other_file() {
    install -D "$build/sbx-static" empty/sbx
    has "sbx $version" in_empty_root --version
    printf '[limits]\ntimeout = 7s\n' | iconv -t UTF-16 >empty/wide.ini
    in_empty_root check wide.ini
    mkdir -p empty/etc empty/house/.ssh empty/work
    echo 'passwd: elsewhere' >empty/etc/nsswitch.conf
    echo 'root:x:0:0::/house:/sbx' >empty/etc/passwd
    has /house/.ssh in_empty_root explain --backend none
    echo "static: needs no other file"
}

from_tarball
from_clone
from_deb
rm -rf "sbx-$version" source objects
install -D "$build/sbx-static" static/sbx

is_hardened deb/usr/bin/sbx
is_hardened static/sbx
works tarball "$top/tarball/bin/sbx"
works clone "$top/clone/bin/sbx"
works deb "$top/deb/usr/bin/sbx"
works static "$top/static/sbx"
needs_no_other_file
has_notices
passes_lintian
