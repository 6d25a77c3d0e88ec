#!/bin/sh
# usage: action.sh locate | build PREFIX | activate PREFIX
# The steps of action.yml. They run on a GitHub runner, outside any sandbox.
set -eu

[ "$(uname -s)" = Linux ] || {
    echo "::error::this action supports only Linux runners"
    exit 1
}
cd "$(dirname "$0")/../.."

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi
}

case ${1-} in
locate)
    # The executable depends on the source, and on the C library of the runner's image.
    digest=$({
        find Makefile configure man policies src -type f -print0 | LC_ALL=C sort -z |
            xargs -0 sha256sum
        cat /etc/os-release
    } | sha256sum | cut -c 1-32)
    key=sbx-$(uname -m)-$digest
    printf 'key=%s\nprefix=%s\n' "$key" "$RUNNER_TOOL_CACHE/sbx/$key" >>"$GITHUB_OUTPUT"
    ;;
build)
    prefix=$2
    build=$RUNNER_TEMP/sbx-build
    ./configure --prefix="$prefix" --build-dir="$build" ||
        ./configure --prefix="$prefix" --build-dir="$build" --install-deps
    make -j "$(nproc)" BUILD="$build" install
    ;;
activate)
    prefix=$2
    if [ "$(cat /proc/sys/kernel/apparmor_restrict_unprivileged_userns 2>/dev/null)" = 1 ]; then
        as_root apparmor_parser --replace "$prefix/share/sbx/apparmor/sbx" ||
            echo "::warning::the AppArmor profile was not loaded; see sbx-backends(7)"
    fi
    "$prefix/bin/sbx" --version
    echo "$prefix/bin" >>"$GITHUB_PATH"
    ;;
*)
    echo "usage: action.sh locate | build PREFIX | activate PREFIX" >&2
    exit 2
    ;;
esac
