#!/bin/sh
# usage: fetch.sh DIRECTORY
# Unpacks Debian's arm64 builds of sbx's libraries in DIRECTORY, once. apt works in there too, so
# the machine's own lists, sources and architectures stay as they are.
set -eu

mkdir -p "$1"
cd "$1"
[ ! -e usr/include/openssl/ssl.h ] || [ ! -e fetched ] || exit 0
rm -rf apt ./*.deb
mkdir -p apt/lists/partial apt/cache
touch apt/status

codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
# shellcheck disable=SC2016 # apt fills these in
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
    "Release: $codename" 'Component: main' | head -n 1)
key=/usr/share/keyrings/debian-archive-keyring.gpg
echo "deb [arch=arm64 signed-by=$key] $mirror $codename main" >apt/sources.list
cat >apt/options <<END
Dir::Etc::SourceList "$PWD/apt/sources.list";
Dir::Etc::SourceParts "-";
Dir::State::Lists "$PWD/apt/lists";
Dir::State::status "$PWD/apt/status";
Dir::Cache "$PWD/apt/cache";
Dir::Cache::pkgcache "pkgcache.bin";
APT::Architecture "arm64";
#clear APT::Architectures;
#clear APT::Update;
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
END

apt-get -qq -c apt/options update --error-on=any
apt-get -qq -c apt/options download libseccomp-dev libinih-dev libjansson-dev libmd-dev \
    libarchive-dev libacl1-dev libbz2-dev liblzma-dev libzstd-dev libssl-dev
for package in *.deb; do dpkg-deb -x "$package" .; done
rm -rf apt ./*.deb
touch fetched
