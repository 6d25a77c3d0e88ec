# shellcheck shell=bash disable=SC2016
# coreutils, findutils, sed, awk, grep, diffutils, patch and the shell. See ../compare.sh.

test_mv() { # every layout
    run mv notes.txt src/
    run mv docs manual
    run mv -b tool.sh src/main.c
}

test_cp() {
    touch -d 2020-02-02 notes.txt
    run cp -a docs copy
    run cp -p notes.txt dated.txt
    run cp -l tool.sh linked.sh
    run cp --reflink=auto --sparse=always latest plain.txt
}

test_cp_from_home() { # every layout
    touch -d 2020-02-02 ~/Documents/thesis.txt
    run cp -a ~/Documents .
}

test_cp_a_system_file() {
    run cp /etc/passwd /bin/true .
    run install -m 750 /bin/true installed
}

test_rm() {
    run rm -r docs latest
    fails rm missing
    fails rmdir src
}

test_ln_and_readlink() { # every layout
    run ln notes.txt hard
    run ln -sfn docs latest
    run ln -sr src/main.c docs/main.c
    run ln -s ~/Documents/thesis.txt thesis
    run cat thesis
    run readlink -f latest thesis
}

test_modes_and_times() {
    run chmod -R go-rwx docs
    run chmod +t src
    run touch -h -d 2020-02-02 notes.txt latest
    run chown "$(id -u):$(id -g)" tool.sh
    run mkdir -p -m 700 a/b/c
    run mkfifo fifo
    run truncate -s 1M sparse
}

test_umask() {
    umask 027
    run sh -c 'umask; touch file; mkdir directory'
}

test_install() {
    run install -D -m 755 tool.sh stage/usr/bin/tool
    run install -d -o "$(id -u)" -g "$(id -g)" stage/etc
}

test_ls_and_stat() { # every layout
    run stat -c '%n %F %a %u %g %h %s' notes.txt latest ~/Documents/thesis.txt
    run ls -AF . docs ~/Documents
    run du -s --apparent-size docs
}

test_working_directory() { # every layout
    run pwd -P
    run realpath . ..
    run sh -c 'cd src && cat ../notes.txt'
    run cat "$PWD/notes.txt" "$(pwd -P)/notes.txt"
}

test_logical_working_directory() { # every layout
    run sh -c 'echo "$PWD"; pwd'
    run sh -c 'echo text >"$1/new"' - "$PWD"
}

test_text_filters() {
    run sort -o notes.txt notes.txt
    run uniq -c notes.txt
    run split -l 2 notes.txt part.
    run sha256sum notes.txt
    run awk '{ print NR, $0 >"numbered" }' notes.txt
}

test_sort_with_temporary_files() {
    seq 20000 >numbers
    run sort -S 64K -r -o sorted numbers
}

test_dd_and_shred() {
    run dd if=/dev/zero of=image bs=4k count=4 seek=2 conv=fsync status=none
    run shred -u notes.txt
    run sync image
}

test_mktemp_then_mv() { # every layout
    run sh -ec 'new=$(mktemp); sort notes.txt >"$new"; mv "$new" notes.txt'
    run sh -ec 'new=$(mktemp -d); cp -a docs "$new"; mv "$new" staged'
}

test_sed_in_place() { # every layout
    run sed -i.bak s/apple/plum/ notes.txt
    run sed -i --follow-symlinks 1d latest
}

test_find_and_xargs() {
    run sh -c 'find docs src -type f -print0 | sort -z | xargs -0 wc -c'
    run find docs -name '*.txt' -execdir mv {} renamed.md ';'
    run find . -maxdepth 1 -type l -delete
    run find src -user "$(id -u)" -writable
}

test_grep() {
    run grep -rn first docs
    fails grep missing notes.txt
}

test_diff_and_patch() {
    need patch
    sed s/fig/date/ notes.txt >new.txt
    diff -u --label notes.txt --label notes.txt notes.txt new.txt >change.patch || true
    fails diff notes.txt new.txt
    run patch -b -p0 -i change.patch
    run cmp notes.txt new.txt
}

test_perl_in_place() {
    need perl
    run perl -pi -e 's/pear/lime/' notes.txt
}

test_file() {
    need file
    run file notes.txt latest tool.sh src
}

test_extended_attributes() {
    need setfattr
    setfattr -n user.origin -v web notes.txt || skip 'the file system has no user attributes'
    run cp -a notes.txt copy
    run setfattr -n user.tag -v red copy
    run getfattr -d copy
}

test_access_control_lists() {
    need setfacl
    setfacl -m "u:$(id -u):r" notes.txt || skip 'the file system has no access control lists'
    run cp -p notes.txt copy
    run sed -i 1d notes.txt
    getfacl -n notes.txt copy
}

test_unusual_names() {
    run touch -- '-rf' 'two words' $'new\nline' $'\xff' 'é'
    run mv -- '-rf' '$HOME'
    run printf '[%s]' '' ' ' '*' --help
}

test_scripts() { # every layout
    echo 'echo no interpreter line' >plain
    chmod +x plain
    run ./tool.sh one
    run "$PWD/tool.sh" two
    run ./plain
    PATH=$PWD:$PATH run tool.sh three
}

test_program_in_home() { # every layout
    mkdir -p ~/bin ~/.tools/bin
    cp tool.sh ~/.tools/bin/real
    ln -s ../.tools/bin/real ~/bin/tool
    PATH=~/bin:$PATH run tool
    PATH=~/bin:$PATH run sh -c tool
}
