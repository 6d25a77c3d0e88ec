/* The example judge of sbx-judge(7), on right and wrong solutions. */
#include "support/harness.h"

SUITE(judge);

static const char *judging(const char *problem, const char *body)
{
    need_namespaces();
    need_program("jq");
    write_file("solution.c", fmt("#include <stdio.h>\nint main(void) { %s }\n", body));
    return fmt("cp -R \"$SOURCE/tests/examples/judge-%s\" problem &&"
               "CPU_TIME=%dms \"$SOURCE/tests/examples/judge.sh\" solution.c problem",
               problem, (int)(300 * slowdown()));
}

Test(judge, a_right_solution_is_accepted)
{
    prints(judging("sum", "long a, b; scanf(\"%ld%ld\", &a, &b); printf(\"%ld\\n\", a + b);"),
           "large: accepted\nsmall: accepted\n");
}

Test(judge, each_case_is_compared_by_itself)
{
    prints(judging("sum", "puts(\"3\");"), "large: wrong_answer\nsmall: accepted\n");
}

Test(judge, a_limit_is_told_from_an_exit_status_that_looks_like_it)
{
    prints(judging("sum", "if (getchar() == '1') return 124; for (;;);"),
           "large: cpu_time\nsmall: exit\n");
}

Test(judge, a_compiler_error_is_shown)
{
    struct result result = sh(judging("sum", "return nonsense;"));
    cr_assert_str_eq(result.out, "compile: exit\n");
    assert_contains(result.err, "nonsense");
}

Test(judge, neither_the_compiler_nor_the_solution_can_read_the_answers)
{
    const char *answer = succeeds("printf %s \"$PWD/problem/small.out\"");
    const char *included = fmt("printf(\"%%d\\n\",\n#include \"%s\"\n);", answer);
    prints(judging("sum", included), "compile: exit\n");
    prints("gcc solution.c && ./a.out && rm -r problem", "3\n");

    const char *opened =
        fmt("if (freopen(\"%s\", \"r\", stdin)) printf(\"%%c\\n\", getchar());", answer);
    prints(judging("sum", opened), "large: wrong_answer\nsmall: wrong_answer\n");
    prints("gcc solution.c && ./a.out", "3\n");
}

Test(judge, a_solution_talks_to_an_interactor)
{
    prints(judging("guess", "int low = 1, high = 1000; char reply = 0;"
                            "while (reply != '=') {"
                            "  int guess = (low + high) / 2;"
                            "  printf(\"%d\\n\", guess); fflush(stdout);"
                            "  if (scanf(\" %c\", &reply) != 1) return 1;"
                            "  if (reply == '<') high = guess - 1; else low = guess + 1;"
                            "}"),
           "high: accepted\nlow: accepted\n");
}

Test(judge, an_interactor_rejects_a_solution_that_gives_up)
{
    prints(judging("guess", "puts(\"1\"); fflush(stdout); getchar();"),
           "high: wrong_answer\nlow: accepted\n");
}

Test(judge, a_solution_that_outlives_the_interactors_rejection_has_a_wrong_answer)
{
    prints(judging("guess", "puts(\"x\"); fflush(stdout); return getchar() != EOF;"),
           "high: wrong_answer\nlow: wrong_answer\n");
}

/* Runs the manual's literal block that holds `marker`. */
static const char *manual_example(const char *marker)
{
    return fmt("awk -v marker='%s' '/^\\.Ed/ { if (index(text, marker)) printf \"%%s\", text }"
               " { text = text $0 \"\\n\" } /^\\.[BE]d/ { text = \"\" }'"
               " \"$SOURCE/man/sbx-judge.7\" | sed 's/\\\\e/\\\\/' >\"$T/example\" &&"
               "test -s \"$T/example\" && bash -e \"$T/example\"",
               marker);
}

Test(judge, the_manuals_first_example_works)
{
    judging("sum", "putchar(getchar());");
    write_file("case.in", "x");
    prints(manual_example("-p compile"), "ok\n");
    prints("cat case.txt", "x");
}

Test(judge, the_manuals_example_of_other_languages_works)
{
    need_namespaces();
    need_program("python3");
    need_program("javac");
    need_program("node");
    write_file("main.py", "print(1)\n");
    write_file("Main.java", "class Main { public static void main(String[] words) {"
                            " System.out.println(2); } }\n");
    write_file("main.js", "console.log(3)\n");
    succeeds("sbx -p compile -p java -- javac -d classes Main.java");
    prints(manual_example("-p python"), "1\n2\n3\n");
}

Test(judge, the_manuals_interactive_example_works)
{
    judging("guess", "puts(\"5\"); fflush(stdout); return getchar() != '=';");
    write_file("case.in", "5\n");
    succeeds(
        "gcc -o solution solution.c && cp \"$SOURCE/tests/examples/judge-guess/interactor\" .");
    succeeds(manual_example("mkfifo"));
    prints("jq -r .verdict solution.json", "ok\n");
}
