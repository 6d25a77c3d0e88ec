# shellcheck shell=bash disable=SC2016
# Compilers, build systems, debuggers and language runtimes. See ../compare.sh.

test_gcc() { # every layout
    need gcc
    run gcc -g -o hello src/main.c
    run ./hello
}

test_binutils() {
    need gcc ar
    gcc -c src/main.c
    run ar rcs libmain.a main.o
    run nm libmain.a
    run strip main.o
    run ldd -r /bin/true >/dev/null
}

test_address_sanitizer() {
    need gcc
    gcc -fsanitize=address -o hello src/main.c || skip 'gcc has no AddressSanitizer'
    run ./hello
}

test_make() { # every layout
    need make
    printf 'all: a b\na b: notes.txt\n\t@sort $< >$@\nwhere:\n\t@echo "$(CURDIR)"\n' >Makefile
    run make -j2
    run make
    run make where
    fails make missing
}

test_cmake() {
    need cmake make gcc
    printf '%s\n' 'cmake_minimum_required(VERSION 3.13)' 'project(hello C)' \
        'add_executable(hello src/main.c)' 'install(TARGETS hello)' >CMakeLists.txt
    run cmake -B build -DCMAKE_INSTALL_PREFIX=stage -DCMAKE_C_COMPILER_FORCED=1 >/dev/null
    run cmake --build build --target install
    run stage/bin/hello
    # Its logs hold random names.
    rm -r build
}

test_gdb() {
    need gdb gcc
    gcc -g -o hello src/main.c
    run gdb -batch -ex 'break main' -ex run -ex backtrace -ex 'print &main' ./hello
}

test_strace() {
    need strace
    run strace -qq -e trace=unlinkat rm notes.txt
}

test_python_files() { # every layout
    need python3
    run python3 -c 'if True:
        import os, pathlib, shutil, tempfile
        shutil.copytree("docs", "copy")
        shutil.copy2(pathlib.Path.home() / "Documents/thesis.txt", ".")
        with tempfile.NamedTemporaryFile("w", delete=False) as new:
            new.write("replaced")
        shutil.move(new.name, "notes.txt")
        os.replace("docs", "manual")
        print(os.getcwd())'
}

test_python_processes() {
    need python3
    run python3 -c 'if True:
        import multiprocessing, subprocess
        from multiprocessing import shared_memory
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(abs, [-1, -2]))
        memory = shared_memory.SharedMemory(create=True, size=16)
        memory.close()
        memory.unlink()
        print(subprocess.check_output(["./tool.sh"]))'
}

test_python_server() {
    need python3
    run python3 -c 'if True:
        import socket
        with socket.create_server(("localhost", 0)) as server:
            socket.create_connection(server.getsockname()).send(b"hello")
            print(server.accept()[0].recv(5))
        socket.socket(socket.AF_UNIX).bind("socket")'
}

test_python_venv() {
    need python3
    run python3 -m venv --without-pip .venv
    run .venv/bin/python -c 'import sys; print(sys.prefix)'
}

test_node_files() {
    need node
    run node -e 'const fs = require("fs");
        fs.cpSync("docs", "copy", {recursive: true});
        fs.promises.rename("notes.txt", "src/notes.txt");
        const watcher = fs.watch("docs", (event, name) => { console.log(name); watcher.close(); });
        fs.writeFileSync("docs/new", require("child_process").execSync("./tool.sh"));'
}

test_node_long_output() {
    need node
    run node -e 'console.log("x".repeat(499999)); process.exit(0)' >long
}

test_npm() {
    need npm
    echo 'update-notifier=false' >.npmrc
    echo '{"name": "library", "version": "1.0.0"}' >docs/package.json
    echo '{"name": "app", "scripts": {"postinstall": "./tool.sh"},
           "dependencies": {"library": "file:docs"}}' >package.json
    run npm install --offline --silent
}

test_npm_settings() {
    need npm
    printf 'update-notifier=false\nignore-scripts=true\n' >~/.npmrc
    options -p node
    run npm config get ignore-scripts
}

test_go() {
    need go
    echo 'module example' >go.mod
    echo 'package main; func main() {println("hello")}' >main.go
    run go fmt
    run go build -o hello
    run ./hello
}

test_java() {
    need javac jar
    echo 'class Main { public static void main(String[] arguments) throws Exception {
        java.io.File.createTempFile("main", null).deleteOnExit();
        System.out.println(new java.io.File("notes.txt").getCanonicalPath()); } }' >Main.java
    run javac -J-XX:TieredStopAtLevel=1 Main.java
    run java Main
}
