/* No output file replaces something that the run reads. */
#include "behaviour/isolate.h"
#include "behaviour/session.h"

SESSION_SUITE(overwrite);

struct input {
    const char *file;
    const char *arguments;
    const char *role;
};

static void make_inputs(void)
{
    write_file("bin/tool", "#!/bin/sh\necho tool\n");
    write_file("sbx.ini", "[limits]\ntimeout = 1m\n");
    write_file("own.ini", "[sandbox]\nextends = ./base.ini\n");
    write_file("base.ini", "[limits]\ntimeout = 1m\n");
    write_file("filter.json", "{\"defaultAction\": \"SCMP_ACT_ALLOW\"}\n");
    write_file("requirements.txt", "-r more.txt\n");
    write_file("more.txt", "# none\n");
    write_file("package.json", "{}\n");
    write_file("package-lock.json", "{}\n");
    write_file("data", "data\n");
    succeeds("chmod +x bin/tool; tar cf image.tar bin; ln data link");
}

/* The script is refused for that reason, and the file is unchanged. */
static void spares(const char *script, const char *file, const char *role)
{
    succeeds(fmt("cp %s $T/before", file));
    refused(script, fmt("is also %s", role));
    succeeds(fmt("cmp %s $T/before", file));
}

static const char *const outputs[] = {"--report", "--stdout", "--stderr"};

Test(overwrite, a_run_refuses_each_output_that_is_one_of_its_inputs)
{
    const struct input inputs[] = {
        {"bin/tool", "-- bin/tool", "the command's program"},
        {"bin/tool", "-C bin -- ./tool", "the command's program"},
        {"bin/tool", "-e PATH=$PWD/bin -- tool", "the command's program"},
        {"bin/tool", "-e PATH=bin -- tool", "the command's program"},
        {"bin/tool", "--mount bin:/mnt -- /mnt/tool", "the command's program"},
        {"sbx.ini", "-- true", "a policy in use"},
        {"base.ini", "-p own.ini -- true", "a policy in use"},
        {"image.tar", "--root image.tar -- true", "the image"},
        {"filter.json", "--seccomp filter.json -- true", "the seccomp profile"},
        {"link", "--stdin data -- true", "the input"},
        {"data", "-- true <data", "the input"},
        {"data", "--keep-fd 3 -- true 3<data", "the input on descriptor 3"},
        {"data", "--read data -- true", "a file that the command is given to read"},
        {"more.txt", "--pip requirements.txt -- true", "a file of dependencies"},
        {"package-lock.json", "--npm package.json -- true", "a file of dependencies"},
        {"data", "--pip auto -- python3 data", "the script"},
    };
    make_inputs();
    for (size_t i = 0; i < COUNT(inputs); i++)
        for (size_t j = 0; j < COUNT(outputs); j++)
            spares(fmt("sbx %s %s %s", outputs[j], inputs[i].file, inputs[i].arguments),
                   inputs[i].file, inputs[i].role);
    spares("PATH=$PWD/bin:$PATH sbx --report bin/tool -- tool", "bin/tool", "the command's");
    prints("sbx --stdout data --report more.txt -- bin/tool; cat data", "tool\n");
}

Test(overwrite, an_input_is_spared_when_the_policy_has_an_error)
{
    make_inputs();
    spares("sbx --memory bad --root image.tar --report image.tar -- true", "image.tar",
           "the image");
    write_file("sbx.ini", "not a policy\n");
    spares("sbx --report sbx.ini -- true", "sbx.ini", "a policy in use");
}

Test(overwrite, a_forgotten_report_name_does_not_cost_the_command)
{
    make_inputs();
    refused("sbx --report bin/tool", "left as it is");
    refused("sbx --report bin/tool argument", "left as it is");
    refused("sbx --report data", "left as it is");
    refused(EXEC "--report bin/tool", "left as it is");
    prints("bin/tool; cat data", "tool\ndata\n");
    refused("sbx --report r -- true; sbx --report r", "no command");
    cr_assert_str_eq(field(parse_json(read_file("r")), "verdict"), "error");
}

Test(overwrite, exec_refuses_an_output_that_the_session_or_the_command_reads)
{
    make_inputs();
    spares(EXEC "--report sbx.ini -- true", "sbx.ini", "a project's policy");
    open_session("-p own.ini --seccomp filter.json -e PATH=$PWD/bin:/usr/bin:/bin");
    for (size_t i = 0; i < COUNT(outputs); i++) {
        const char *exec = fmt(EXEC "%s", outputs[i]);
        spares(fmt("%s sbx.ini -- echo x", exec), "sbx.ini", "a project's policy");
        spares(fmt("%s base.ini -- echo x", exec), "base.ini", "a policy in use");
        spares(fmt("%s filter.json -- echo x", exec), "filter.json", "the seccomp profile");
        spares(fmt("%s bin/tool -- tool", exec), "bin/tool", "the command's program");
        spares(fmt("%s bin/tool -C bin -- ./tool", exec), "bin/tool", "the command's program");
    }
}

Test(overwrite, exec_writes_to_an_executable_file_that_is_not_its_program)
{
    make_inputs();
    open_session("");
    prints(": >o; chmod +x o; " EXEC "--stdout o -- bin/tool && cat o", "tool\n");
}

Test(overwrite, a_batch_and_its_jobs_refuse_an_output_that_is_an_input)
{
    make_inputs();
    write_file("jobs", "{\"command\": \"true\", \"stdout\": \"jobs\"}\n"
                       "{\"command\": \"true\", \"report\": \"filter.json\"}\n"
                       "{\"command\": [\"bin/tool\"], \"stderr\": \"bin/tool\"}\n");
    const char *flags[] = {"--report", "--resume"};
    for (size_t i = 0; i < COUNT(flags); i++) {
        const char *batch = fmt("sbx batch %s", flags[i]);
        spares(fmt("%s jobs jobs", batch), "jobs", "the job file");
        spares(fmt("%s sbx.ini jobs", batch), "sbx.ini", "a policy in use");
        spares(fmt("%s image.tar --root image.tar jobs", batch), "image.tar", "the image");
        spares(fmt("%s data --stdin data jobs", batch), "data", "the input");
    }
    const char *reports = sh("sbx batch --seccomp filter.json jobs").out;
    assert_contains(reports, "is also the job file");
    assert_contains(reports, "is also the seccomp profile");
    assert_contains(reports, "is also the command's program");
}

Test(overwrite, the_fronts_refuse_a_result_file_that_is_an_input)
{
    isolate_enter();
    succeeds("cp /bin/true $BOX/prog; cp /bin/true prog; echo text | tee in >$BOX/in");
    exits("isolate -M $BOX/prog --run -- prog", 2, "is also the command's program");
    exits("isolate -M $BOX/in -i in --run -- prog", 2, "is also the input");
    exits("isolate -M in --run -- prog <in", 2, "is also the input");
    exits("sbx libsandbox $T/root --save_usage_stat prog --add_elf_file prog /p -- /p", 1,
          "is also the command's program");
    prints("cmp prog /bin/true && cmp $BOX/prog /bin/true && cat in $BOX/in", "text\ntext\n");
    succeeds("isolate -M $BOX/in --run -- prog");
}
