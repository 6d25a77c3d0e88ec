/* Ordinary programs work under the default policy as they do outside. */
#include "support/sandbox.h"

SANDBOX_SUITE(programs);

Test(programs, sbx_builds_itself)
{
    succeeds("cp -R \"$SOURCE\"/{configure,Makefile,src,policies,tests} . &&"
             " sbx -e CFLAGS=-O0 -c './configure && make -j2' && build/sbx --version");
}

static void make_repository(void)
{
    need_program("git");
    write_file("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.org\n");
    succeeds("git init -q && echo a >tracked && echo b >secret && git add . &&"
             " git commit -qm first && echo c >>tracked && touch new");
}

Test(programs, git_status_and_log)
{
    make_repository();
    prints("sbx -c 'git status --short && git log' 2>&1", succeeds("git status --short; git log"));
}

Test(programs, git_never_commits_a_hidden_file_as_empty)
{
    make_repository();
    sh("sbx -w .git --hide secret -- git commit -am second");
    prints("git show HEAD:secret", "b\n");
    succeeds("echo d >>tracked; sbx -w .git -- git commit -am third");
}

Test(programs, python_with_multiprocessing_asyncio_a_server_and_a_pty)
{
    need_program("python3");
    write_file(
        "all.py",
        "import asyncio, getpass, multiprocessing, os\n"
        "async def greet(reader, writer):\n"
        "    writer.write(b'hello')\n"
        "    writer.close()\n"
        "async def talk():\n"
        "    server = await asyncio.start_server(greet, '127.0.0.1', 0)\n"
        "    port = server.sockets[0].getsockname()[1]\n"
        "    reader, writer = await asyncio.open_connection('localhost', port)\n"
        "    return (await reader.read()).decode()\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.Pool(2) as pool:\n"
        "        print(pool.map(abs, [-1, -2]))\n"
        "    print(asyncio.run(talk()), os.isatty(os.openpty()[1]), bool(getpass.getuser()))\n");
    prints("sbx -- python3 all.py", "[1, 2]\nhello True True\n");
}

Test(programs, node_knows_its_user_and_reads_dev_stdin)
{
    need_program("node");
    write_file("a.js", "require('os').userInfo(); require('child_process').execSync('true');\n"
                       "console.log(require('fs').readFileSync('/dev/stdin', 'utf8'));\n");
    prints("printf text | sbx -- node a.js", "text\n");
    prints("printf text | sbx --user 4321 -- node a.js", "text\n");
    prints("printf text | sbx --seccomp strict -- node a.js", "text\n");
}

Test(programs, java_compiles_and_finds_the_local_host)
{
    need_program("javac");
    write_file("A.java",
               "class A { public static void main(String[] a) throws Exception {\n"
               "System.out.println(java.net.InetAddress.getLocalHost().getHostName()); } }\n");
    prints("sbx -c 'javac A.java && java A'", "sandbox\n");
    prints("sbx --user 4321 --root system --hostname other -- java A", "other\n");
}

Test(programs, go_test_with_a_fresh_home)
{
    need_program("go");
    write_file("go.mod", "module example\n");
    write_file("a_test.go", "package example\nimport \"testing\"\nfunc TestA(t *testing.T) {}\n");
    assert_contains(succeeds("sbx -- go test -vet=off"), "PASS");
    prints("ls -A ~", "");
}

Test(programs, bash_with_process_substitution_and_dev_fd)
{
    prints("sbx -- bash -c 'cat <(echo a) >/dev/stdout; cat /dev/fd/3 3<<<b; echo c > >(cat);"
           " wait $!' | cat",
           "a\nb\nc\n");
}

Test(programs, ssh_accepts_its_system_configuration)
{
    need_program("ssh");
    assert_contains(succeeds("sbx -- ssh -F /dev/null -G localhost"), "hostname localhost");
}
