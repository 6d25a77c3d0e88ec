#!/bin/bash
# Writes the files that release a015e3d leaves after these commands, in the current directory:
#   sbx session open s --overlay . -e A=b
#   sbx session exec s -c 'echo new >changed; rm removed; echo hi >added'
#   sbx session stop s
# The dead socket, and the kernel's scratch files and attributes in the layer, are left out.
set -eu

digest() { sha256sum | cut -d' ' -f1; }

project=$(pwd -P)
now=$(date +%s%N)
session=$HOME/.local/state/sbx/sessions/s
layer=$session/store/$(printf %s "$project" | digest | cut -c-32)
policy=$(printf '%s\n' "$project" 'preset default' "overlay ${#project} $project 0 " \
    'env 3 A=b 0 ' | digest)

umask 077
mkdir -p "$layer/upper" "$layer/work"
chmod 711 "$layer"
chmod --reference=. "$layer/upper"
touch "$session"/{lock,present,notes}
printf '%s\0' version=1 "opened_at=$now" "directory=$project" \
    argument={open,s,--overlay,.,-e,A=b} "variable=HOME=$HOME" "policy=$policy" >"$session/record"
printf '%s\0' sbx-layer=1 "tree=$project" spare=.sbx-apply-17087-5c90704b2ca6a351 "since=$now" \
    guard=.{bash_login,bash_logout,bash_profile,bashrc,envrc,git,gitconfig,gitmodules,idea} \
    guard=.{mcp.json,profile,vscode,zlogin,zlogout,zprofile,zshenv,zshrc} guard=sbx.ini end= \
    >"$layer/record"

umask 022
echo new >"$layer/upper/changed"
echo hi >"$layer/upper/added"
mknod -m 0 "$layer/upper/removed" c 0 0
