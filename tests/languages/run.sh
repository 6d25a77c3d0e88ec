#!/bin/sh
# usage: run.sh SBX [LANGUAGE...]
# Compiles a program in each language under `compile`, runs it under `judge` and `sbx isolate`, and
# compares its standard output and error with those that it has outside.
#
# Each program reads a count, allocates and drops that many blocks of 40,000 bytes (more in all than
# the memory limit), in a thread where the language has them, and prints the sum of their sizes.
set -eu

sbx=$(realpath "$1")
programs=$(cd "$(dirname "$0")" && pwd -P)
shift
selected=$*
seconds=$((60 * ${TEST_SLOWDOWN:-1}))
dotnet=$(PATH=${DOTNET_ROOT:+$DOTNET_ROOT:}$PATH command -v dotnet || echo /usr/bin/dotnet)
dotnet_root=$(dirname "$(realpath "$dotnet")")

# As in tests/run.sh, the files must be where a sandbox can show them.
if [ "$(id -u)" = 0 ]; then base=/var/cache; else base=$HOME; fi
scratch=$(mktemp -d "${TEST_BASE:-$base}/sbx-languages.XXXXXX")
trap 'chmod -R u+rwX "$scratch"; rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
mkdir "$scratch/home"
echo 10000 >"$scratch/input"
echo 400000000 >"$scratch/expected.out"
echo finished >"$scratch/expected.err"
passed=0 failed=0 skipped=0
search=/usr/local/bin:/usr/bin:/bin

# Runs a command outside any sandbox, with the environment that `judge` gives.
plain() {
    env -i PATH=$search HOME="$scratch/home" LANG=C.UTF-8 "$@"
}

# capture NAME COMMAND...: keeps the output in NAME.out and NAME.err, and shows it on failure.
capture() {
    log=$scratch/$1
    shift
    "$@" <"$scratch/input" >"$log.out" 2>"$log.err" && return
    echo "status $? from: $*"
    cat "$log.out" "$log.err"
    return 1
}

same_output() {
    diff -u "$scratch/$1.out" "$scratch/$2.out" && diff -u "$scratch/$1.err" "$scratch/$2.err"
}

# A compiler that prints anything must print the same outside.
# shellcheck disable=SC2086 # the options and commands are lists of words
compiles() {
    capture compile plain "$sbx" -p compile $options --timeout "$seconds" -- $compile || return
    [ -s "$scratch/compile.out" ] || [ -s "$scratch/compile.err" ] || return 0
    (cd "$scratch/$name-outside" && capture outside plain $compile) && same_output outside compile
}

# shellcheck disable=SC2086
runs() {
    capture outside plain $run && same_output expected outside &&
        capture judge plain "$sbx" -p judge $options --read . --timeout "$seconds" -- $run &&
        same_output outside judge &&
        box=$(plain "$sbx" isolate --init) && cp -R . "$box/box" &&
        capture isolate plain "$sbx" isolate --silent --processes=64 --time=10 \
            --wall-time="$seconds" --env=PATH=$search --env=HOME=/tmp --env=LANG=C.UTF-8 \
            --dir=/etc:noexec $isolate_options --run -- /usr/bin/env $run &&
        same_output outside isolate
}

# language NAME SOURCE VERSION-COMMAND SBX-OPTIONS COMPILE-COMMAND RUN-COMMAND [ISOLATE-OPTIONS]
# shellcheck disable=SC2086
language() {
    name=$1 options=$4 compile=$5 run=$6 isolate_options=${7:-}
    case " ${selected:-$name} " in *" $name "*) ;; *) return ;; esac
    if ! (PATH=$search && command -v "${3%% *}" >/dev/null); then
        echo "skipped $name: ${3%% *} is not installed"
        skipped=$((skipped + 1))
        return
    fi
    for directory in "$name-outside" "$name"; do
        mkdir "$scratch/$directory"
        cd "$scratch/$directory"
        cp "$programs/$2" .
    done
    version=$(plain $3 2>&1 | grep -v warning | grep -m1 '[0-9]\.[0-9]') || true
    if compiles && runs; then
        result=passed passed=$((passed + 1))
    else
        result=FAILED failed=$((failed + 1))
    fi
    plain "$sbx" isolate --cleanup
    echo "$result $name: $version"
}

# The C# compiler is called directly: `dotnet build` takes many times as long, and needs a project.
cat >"$scratch/csc" <<END
#!/bin/sh
set -e
for sdk in "$dotnet_root"/sdk/*/Roslyn; do :; done
for pack in "$dotnet_root"/packs/Microsoft.NETCore.App.Ref/*; do :; done
printf '{"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "%s"}}}' \
    "\${pack##*/}" >main.runtimeconfig.json
printf -- '-r:%s\\n' "\$pack"/ref/*/*.dll >references
exec "$dotnet_root/dotnet" "\$sdk/bincore/csc.dll" -nologo -optimize @references -out:main.dll main.cs
END
chmod 755 "$scratch/csc"

language c main.c 'gcc --version' '' 'gcc -O2 -pthread -o main main.c' ./main
language c++ main.cpp 'g++ --version' '' 'g++ -O2 -pthread -o main main.cpp' ./main
language python main.py 'python3 --version' '' 'python3 -m py_compile main.py' 'python3 main.py'
language pypy main.py 'pypy3 --version' '' 'pypy3 -m py_compile main.py' 'pypy3 main.py'
language java Main.java 'javac -version' '-p java' 'javac Main.java' 'java Main'
language kotlin main.kt 'kotlinc -version' '-p java' \
    'kotlinc main.kt -include-runtime -d main.jar' 'java -jar main.jar'
language node main.js 'node --version' '-p node' 'node --check main.js' 'node main.js'
language go main.go 'go version' '' 'go build -o main main.go' ./main
language rust main.rs 'rustc --version' '' 'rustc -O main.rs' ./main
language mono main.cs 'mono --version' '-p mono' 'mcs -optimize+ main.cs' 'mono main.exe'
language dotnet main.cs "$dotnet_root/dotnet --list-runtimes" \
    "--read $dotnet_root --read $scratch/csc --file-size 1M" "$scratch/csc" \
    "$dotnet_root/dotnet main.dll" "--dir=$dotnet_root"
language pascal main.pas 'fpc -iV' '-p pascal' 'fpc -O2 -l- -v0 main.pas' ./main
language ruby main.rb 'ruby --version' '' 'ruby -c main.rb' 'ruby main.rb'
language php main.php 'php --version' '-p php' 'php -l main.php' 'php main.php'
language perl main.pl 'perl --version' '' 'perl -c main.pl' 'perl main.pl'
language haskell main.hs 'ghc --version' '-p haskell' 'ghc -v0 -O -threaded main.hs' ./main

[ "$skipped" = 0 ] || cat <<END
To install the toolchains on Debian:
  apt-get install gcc g++ python3 pypy3 default-jdk kotlin nodejs golang rustc mono-mcs fpc ruby \\
      php-cli perl ghc
  micromamba create -p PREFIX -c conda-forge dotnet-sdk; export DOTNET_ROOT=PREFIX/lib/dotnet
END
echo "$passed passed, $failed failed, $skipped skipped"
[ "$failed" = 0 ] && [ $((passed + skipped)) != 0 ]
