# shellcheck shell=bash disable=SC2016
# Archivers, compressors, rsync and Debian's packaging tools. See ../compare.sh.

set_times() {
    find docs src notes.txt latest tool.sh -exec touch -h -d 2020-02-02 {} +
}

test_tar_create() {
    set_times
    run tar --sort=name -czf all.tar.gz docs latest tool.sh
    run tar -tvf all.tar.gz
}

test_tar_extract() { # every layout
    ln notes.txt docs/hard
    set_times
    tar --sort=name -cf all.tar docs latest notes.txt tool.sh
    mkdir out
    run tar -xpf all.tar -C out
}

test_tar_extract_another_users_files() {
    set_times
    tar --sort=name --owner=1000 --group=1000 -cf all.tar docs
    mkdir out
    run tar -xf all.tar -C out
    # Outside, root gives the files to user 1000. Inside, they belong to the project's owner.
    chown -R "$(id -u):$(id -g)" out
}

test_gzip() {
    set_times
    run gzip notes.txt
    run zcat notes.txt.gz
    run gzip -r docs
    run gunzip docs/old/draft.txt.gz
}

test_xz() {
    need xz
    set_times
    run xz notes.txt
    run xz -dc notes.txt.xz >plain
}

test_zip() {
    need zip unzip
    set_times
    run zip -Xry all.zip docs latest tool.sh
    run unzip all.zip -d out
}

test_zip_to_standard_output() {
    need zip
    set_times
    run zip -Xq - notes.txt >all.zip
}

test_cpio() {
    need cpio
    set_times
    find docs | run cpio -pdm out
}

test_rsync() { # every layout
    need rsync
    set_times
    mkdir mirror
    touch mirror/stale
    run rsync -aH --delete docs/ latest mirror/
    run rsync -a ~/Documents/ documents/
}

test_rsync_with_hard_links() {
    need rsync
    run rsync -a docs/ monday/
    run rsync -a --link-dest=../monday docs/ tuesday/
}

test_fakeroot() {
    need fakeroot
    run fakeroot sh -ec 'chown 12:34 notes.txt; mknod null c 1 3; stat -c "%u:%g %F" notes.txt null'
    # Outside, root's fakeroot really changes the owner.
    chown "$(id -u):$(id -g)" notes.txt
}

test_dpkg_deb() {
    need fakeroot dpkg-deb
    mkdir -p package/DEBIAN
    printf '%s\n' 'Package: tool' 'Version: 1' 'Architecture: all' \
        'Maintainer: Test <test@example.org>' 'Description: a tool' >package/DEBIAN/control
    run fakeroot install -D -o 0 -g 0 tool.sh package/usr/bin/tool
    run env SOURCE_DATE_EPOCH=1600000000 fakeroot dpkg-deb -b package tool.deb
    run dpkg-deb -c tool.deb
    run dpkg-deb -x tool.deb out
}
