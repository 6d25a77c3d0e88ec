# shellcheck shell=bash disable=SC2016
# git and Git LFS. See ../compare.sh.

allow_commits() {
    options -w "$(git rev-parse --git-common-dir)"
}

test_status_and_diff() { # every layout
    echo kiwi >>notes.txt
    touch new tool.sh
    run git status
    run git diff
}

test_history() { # every layout
    run git log --stat
    run git blame notes.txt
    run git grep -n apple
    run git describe --always --dirty
    run git rev-parse --show-toplevel --show-prefix
}

test_archive_and_format_patch() {
    run git archive -o source.tar HEAD
    run git format-patch --root HEAD
    run git bundle create -q all.bundle --all
}

test_apply() {
    echo kiwi >>notes.txt
    git diff >change.patch
    run git apply -R change.patch
}

test_stash_is_refused() { # every layout
    echo kiwi >>notes.txt
    # git 2.39 fails here without a message, so sbx has to name the cause.
    options --explain-denials
    refused 'index\.lock' git stash
}

test_commit_is_refused() { # every layout
    echo kiwi >>notes.txt
    refused 'Read-only file system' git commit -am second
}

test_commit() { # every layout
    allow_commits
    echo kiwi >>notes.txt
    run git mv docs manual
    run git commit -am second
    run git tag -a -m release v1
}

test_stash() {
    allow_commits
    echo kiwi >>notes.txt
    run git stash
    run git stash pop
}

test_branch_and_rebase() {
    allow_commits
    run git tag base
    run git rm -q tool.sh
    run git commit -qm second
    run git tag second
    run git switch -qc topic base
    run git rm -q latest
    run git commit -qm third
    run git rebase -q second
    run git log --oneline
}

test_gc() {
    allow_commits
    run git -c pack.threads=1 gc -q
    run git fsck
}

test_clean() {
    mkdir build
    touch build/main.o
    run git clean -fd
}

test_clone() { # every layout
    run git clone -q --no-hardlinks --template= "$(git rev-parse --show-toplevel)" copy
    run git -C copy log --oneline
}

test_init_a_nested_repository() {
    run git init -q -b main --template= docs
    run git -C docs add .
    run git -C docs commit -m first
}

test_hooks_run() {
    allow_commits
    hooks=$(git rev-parse --git-path hooks)
    mkdir -p "$hooks"
    cp tool.sh "$hooks/pre-commit"
    run git commit --allow-empty -m second
}

test_config_is_refused() {
    allow_commits
    refused 'Device or resource busy|Read-only file system' git config core.pager cat
}

test_submodule() { # every layout
    git init -q --template= -b main ~/library
    git -C ~/library commit -q --allow-empty -m first
    git -c protocol.file.allow=always submodule -q add ~/library library
    run git submodule status
    run git status --short
    cd library || return
    run git log --oneline
}

test_lfs() { # every layout
    need git-lfs
    git config --global filter.lfs.process 'git-lfs filter-process'
    git config --global filter.lfs.required true
    echo '*.bin filter=lfs' >.gitattributes
    echo data >large.bin
    git add .
    git commit -qm second
    touch -d 2020-02-02 large.bin
    run git status --short
}
