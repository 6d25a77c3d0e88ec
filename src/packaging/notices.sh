#!/bin/sh
# usage: notices.sh MAP
# Prints the copyright notices and licences of the static libraries that the linker's map names.
# They come from the Debian packages that own the libraries.
set -eu
export LC_ALL=C

archives=$(grep -o '/[^ ()]*\.a(' "$1" | tr -d '(' | sort -u | xargs -r realpath | sort -u)
if [ -z "$archives" ]; then
    echo "notices.sh: $1 names no static library; remove the executable and run make again" >&2
    exit 1
fi
# Lines of the form "PACKAGE:ARCHITECTURE: FILE". A library that no package owns is reported below.
# shellcheck disable=SC2086 # the list is meant to split
owners=$(dpkg-query --search $archives 2>/dev/null) || true

echo "This sbx executable contains the libraries below. Distribute this file with it."
notices=
for package in $(echo "$owners" | cut -d: -f1 | sort -u); do
    [ -s "/usr/share/doc/$package/copyright" ] || continue
    owned=$(echo "$owners" | awk -F ': ' -v name="$package" 'index($0, name ":") == 1 { print $2 }')
    archives=$(echo "$archives" | grep -vxF "$owned") || true
    notices="$notices /usr/share/doc/$package/copyright"
    printf '\n== %s, from the source package %s\n\n' "$(echo "$owned" | xargs basename -a | xargs)" \
        "$(dpkg-query --show --showformat '${source:Package} ${source:Version}\n' "$package" | uniq)"
    cat "/usr/share/doc/$package/copyright"
done

for archive in $archives; do
    printf '\n== %s\n\nNo notice was found for this library.\n' "${archive##*/}"
    echo "warning: no Debian package has a notice for $archive; add it before you distribute sbx" >&2
done

# Debian's notices refer to the common licences by path, which another system does not have.
# shellcheck disable=SC2086
grep -oh '/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]' $notices /dev/null | sort -u |
    while read -r licence; do
        [ -f "$licence" ] || continue
        printf '\n== %s\n\n' "$licence"
        cat "$licence"
    done
