# shellcheck shell=bash
# Unlike a reader, the test can reach `ps` before the shell's background child has become sleep.
sbx() {
    if [ "$1 $2" = 'session ps' ]; then
        for _ in {1..1000}; do
            [[ $(command sbx "$@") != *' sleep 600' ]] || break
            sleep 0.01
        done
    fi
    command sbx "$@"
}
