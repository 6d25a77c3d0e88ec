# shellcheck shell=bash disable=SC2016
# Databases, OpenSSH and other tools. See ../compare.sh.

test_sqlite() { # every layout
    need sqlite3
    run sqlite3 data.db 'create table t(a); insert into t values (1), (2); vacuum'
    run sqlite3 data.db '.backup copy.db' 'select sum(a) from t'
}

test_sqlite_write_ahead_log() {
    need sqlite3
    run sqlite3 data.db 'pragma journal_mode=wal; create table t(a); insert into t values (1)'
    run sqlite3 data.db .dump
}

test_sqlite_in_documents() {
    need sqlite3
    sqlite3 ~/Documents/data.db 'create table t(a); insert into t values (1)'
    run sqlite3 ~/Documents/data.db 'select * from t'
    refused 'readonly database' sqlite3 ~/Documents/data.db 'insert into t values (2)'
}

test_ssh_configuration() {
    need ssh
    run ssh -G example.test | grep -E '^(user|hostname|port|sendenv|hashknownhosts) '
}

test_ssh_keygen() {
    need ssh-keygen
    run ssh-keygen -q -t ed25519 -N '' -C test -f key
    run ssh-keygen -q -Y sign -n file -f key notes.txt
    run ssh-keygen -q -Y check-novalidate -n file -s notes.txt.sig <notes.txt
    # The key is random, so only the modes are compared.
    truncate -s 0 key key.pub notes.txt.sig
}

test_ssh_agent() {
    need ssh-agent
    fails ssh-agent ssh-add -l
}

test_openssl() {
    need openssl
    run openssl enc -aes-128-ctr -K "$(printf %032d 1)" -iv "$(printf %032d 2)" -in notes.txt -out sealed
    run openssl dgst -sha256 sealed
}

test_curl() {
    need curl
    run curl -sS -o copy "file://$HOME/Documents/thesis.txt"
}

test_jq() {
    need jq
    run jq -R . notes.txt >notes.json
    run jq -sc . <notes.json
}
