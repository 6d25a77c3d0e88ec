#!/bin/sh
# usage: run.sh DIRECTORY
# Builds sbx in DIRECTORY for aarch64 Linux and for arm64 and x86-64 macOS, through ./configure and
# make, with warnings as errors. Run it from the top of the source tree.
set -eu

mkdir -p "$1"
work=$(cd "$1" && pwd -P)
debian=$work/debian
archives=$debian/usr/lib/aarch64-linux-gnu

die() {
    echo "check-cross: $*" >&2
    exit 1
}

# have WHAT PROGRAM...: whether all the programs are there; if not, says that WHAT is skipped.
have() {
    what=$1
    shift
    for program; do
        command -v "$program" >/dev/null || {
            echo "skipped $what: $program is not installed"
            return 1
        }
    done
}

# build NAME CC CONFIGURE-OPTION [CPPFLAGS]: configures unless that is done, and makes $work/NAME/sbx.
build() {
    [ -e "$work/$1/config.mk" ] ||
        CC_FOR_BUILD=cc ./configure --build-dir="$work/$1" CC="$2" "$3" \
            CFLAGS='-O0 -Werror -fno-sanitize=undefined' CPPFLAGS="${4-}" LDFLAGS= >/dev/null
    "${MAKE:-make}" -s BUILD="$work/$1"
}

check_aarch64() {
    export PKG_CONFIG_LIBDIR="$archives/pkgconfig" PKG_CONFIG_SYSROOT_DIR="$debian"
    build aarch64-linux aarch64-linux-gnu-gcc --enable-static \
        "-I$debian/usr/include/aarch64-linux-gnu"
    "${MAKE:-make}" -s BUILD="$work/aarch64-linux" "$work/aarch64-linux/tests/cross/filters"
    version=$(qemu-aarch64-static "$work/aarch64-linux/sbx" --version)
    [ "${version%% *}" = sbx ] || die "sbx --version printed \"$version\" on aarch64"
    qemu-aarch64-static "$work/aarch64-linux/tests/cross/filters"
    echo "ok aarch64-linux: links, starts, and has the right filters"
}

# write_stub NAME SYMBOLS: the text that a Mac's linker takes in place of a shared library.
write_stub() {
    cat >"$work/libraries/lib$1.tbd" <<END
--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos, x86_64-macos ]
install-name: '@rpath/lib$1.dylib'
exports:
  - targets: [ arm64-macos, x86_64-macos ]
    symbols: [ $2 ]
...
END
}

# describe_library NAME HEADER...: from Debian's headers, and the names that its build defines.
describe_library() {
    name=$1
    shift
    for header; do cp -p "$debian/usr/include/$header" "$work/libraries"; done
    write_stub "$name" "$(nm -g --defined-only "$archives/lib$name.a" |
        awk 'NF == 3 { printf "%s_%s", n++ ? ", " : "", $3 }')"
    cat >"$work/libraries/$name.pc" <<END
Name: $name
Description: $name
Version: 0
Cflags: -isystem $work/libraries
Libs: -L$work/libraries -l$name
END
}

# check_macos ARCHITECTURE HEADER: HEADER is Mach-O's magic number and processor type.
check_macos() {
    export PKG_CONFIG_LIBDIR="$work/libraries" PKG_CONFIG_SYSROOT_DIR=
    export ZIG_GLOBAL_CACHE_DIR="$work/zig-cache" ZIG_LOCAL_CACHE_DIR="$work/zig-cache"
    build "$1-macos" "$work/zig/bin/zig cc -target $1-macos" --enable-shared-libs
    [ "$(od -An -tx1 -N8 "$work/$1-macos/sbx" | tr -d ' ')" = "$2" ] ||
        die "$work/$1-macos/sbx is not a Mach-O file for $1"
    echo "ok $1-macos: links; it cannot be run here"
}

if ! grep -qsx ID=debian /etc/os-release; then
    echo "skipped cross-compiling: its libraries come from Debian's archive, and this is not Debian"
    exit 0
fi
sh tests/cross/fetch.sh "$debian"

if have aarch64-linux aarch64-linux-gnu-gcc qemu-aarch64-static; then
    check_aarch64
fi
if [ -x "$work/zig/bin/zig" ] || have macOS micromamba; then
    [ -x "$work/zig/bin/zig" ] ||
        micromamba create -q -y -p "$work/zig" --override-channels -c conda-forge zig=0.15
    mkdir -p "$work/libraries"
    describe_library inih ini.h
    describe_library jansson jansson.h jansson_config.h
    check_macos aarch64 cffaedfe0c000001
    check_macos x86_64 cffaedfe07000001
fi
