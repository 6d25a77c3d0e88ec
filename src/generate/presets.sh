#!/bin/sh
# usage: presets.sh FILE...
# Prints each preset as a C initializer. Comments are left out, since every launch reads them.
set -eu
for file; do
    printf '{"%s", ""\n' "$(basename "$file" .ini)"
    sed -e '/^ *#/d' -e '/^$/d' -e 's/[\\"?]/\\&/g' -e 's/.*/"&\\n"/' "$file"
    echo '},'
done
