# shellcheck shell=bash disable=SC2016
# Writes outside the project: each is refused, or a copy is kept. See ../compare.sh.

readonly_error='Read-only file system'

test_mv_to_documents() { # every layout
    refused "$readonly_error" mv notes.txt ~/Documents/
    refused "$readonly_error" mv docs ~/Documents/
}

test_rename_and_remove_in_documents() {
    refused "$readonly_error" mv ~/Documents/thesis.txt ~/Documents/final.txt
    refused "$readonly_error" rm ~/Documents/final.txt
}

test_mv_to_the_parent_directory() { # every layout
    # Under /tmp, the project's parent is in the sandbox's own /tmp, which is temporary.
    if [[ $PWD = /tmp/* ]]; then
        options -w ..
        run mv notes.txt ../
    else
        refused "$readonly_error" mv notes.txt ../
    fi
}

test_edit_through_a_link() {
    ln -s ~/Documents/thesis.txt thesis
    refused "$readonly_error" sh -c 'echo more >>thesis'
}

test_rsync_removing_the_source() {
    need rsync
    refused "$readonly_error" rsync -a --remove-source-files docs ~/Documents/
}

test_tar_removing_the_source() {
    refused "$readonly_error" tar --mtime=@0 --remove-files -cf ~/Documents/a.tar notes.txt
}

test_write_outside_home() {
    refused "$readonly_error" mv notes.txt "$OUTSIDE"
}

test_new_file_in_home() { # every layout
    saved pear cp notes.txt ~/new.txt
}

test_edit_a_dot_file() {
    saved vim git config --global core.editor vim
    saved pear cp notes.txt ~/.config/tool.conf
}

test_granted_directory() { # every layout
    options -w ~/Documents
    touch -d 2020-02-02 notes.txt
    run mv notes.txt docs ~/Documents/
    run sed -i s/chapter/part/ ~/Documents/thesis.txt
}

test_credentials() {
    mkdir ~/.ssh
    echo key >~/.ssh/id_ed25519
    refused 'No such file|Permission denied' cat ~/.ssh/id_ed25519
}

test_protected_file() {
    echo 'export A=1' >.envrc
    refused "$readonly_error" sh -c 'echo export B=2 >>.envrc'
    refused 'Device or resource busy' rm .envrc
}
