/* Policy files as people type them: what is the same policy, and what is refused. */
#include "support/sandbox.h"

SUITE(policy_file);

static const char tidy[] = "[filesystem]\nhide = vault\nhide = certs\n"
                           "[network]\nnetwork = none\n"
                           "[limits]\ntimeout = 150s\nfile_size = 2560M\n";

static void reads_as(const char *text, const char *plain)
{
    write_file("plain.ini", plain);
    write_file("typed.ini", text);
    same_policy("-p typed.ini", "-p plain.ini");
}

/* Both a run and `check` refuse the file, and name the line. */
static void rejects(const char *text, int line, const char *cause)
{
    write_file("bad.ini", text);
    runs_nothing("-p bad.ini", fmt("bad.ini:%d", line), cause);
    refused("sbx check bad.ini", fmt("bad.ini:%d", line));
}

Test(policy_file, a_file_means_what_the_flags_mean)
{
    write_file("tidy.ini", tidy);
    same_policy("-p tidy.ini", "--discover no --hide vault --hide certs --network none"
                               " --timeout 150 --file-size 2560M");
    cr_assert_str_neq(policy_of("-p tidy.ini"), policy_of("--discover no"));
}

Test(policy_file, a_byte_order_mark_and_crlf_change_nothing)
{
    reads_as("\xef\xbb\xbf[filesystem]\r\nhide = vault\r\nhide = certs\r\n\r\n[network]\r\n"
             "network = none\r\n[limits]\r\ntimeout = 150s\r\nfile_size = 2560M",
             tidy);
}

Test(policy_file, utf16_of_either_order_changes_nothing_unless_it_is_broken)
{
    write_file("text", "\xef\xbb\xbf[environment]\nenv = A=é€😀z\n");
    succeeds("for order in LE BE; do iconv -f UTF-8 -t UTF-16$order text >$order.ini; done\n"
             "head -c -1 LE.ini >odd.ini; head -c -6 LE.ini >half.ini");
    same_policy("-p LE.ini", "--env A=é€😀z");
    same_policy("-p BE.ini", "--env A=é€😀z");
    runs_nothing("-p odd.ini", "odd.ini:1", "UTF-16");
    runs_nothing("-p half.ini", "half.ini:1", "UTF-16");
}

Test(policy_file, comments_change_nothing)
{
    reads_as("# top\n[filesystem] ; a\nhide = vault, certs\t; b, c\n  # timeout = 1\n[network]\n"
             "network = none # d\n;\n[limits]\ntimeout = 150s ;e\nfile_size = 2560M #\n",
             tidy);
}

Test(policy_file, indented_keys_are_keys)
{
    reads_as("  [filesystem]\n  hide = vault\n  hide = certs\n[network]\n\tnetwork = none\n"
             "[limits]\ntimeout = 150s\n      file_size = 2560M\n",
             tidy);
}

Test(policy_file, letter_case_and_dashes_change_nothing)
{
    reads_as("[FILESYSTEM]\nhIDE = vault\nHide = certs\n[Network]\nNETWORK = NONE\n"
             "[LIMITS]\nTimeOut = 150S\nFILE-size = 2560m\n",
             tidy);
}

Test(policy_file, a_list_may_go_on_over_indented_lines)
{
    const char *plain = "[filesystem]\nhide = a, b, c\n";
    reads_as("[filesystem]\nhide = a,\n  b,\n  c\n", plain);
    reads_as("[filesystem]\nhide = a\n\tb\n\tc\n", plain);
    reads_as("[filesystem]\nhide =\n  a\n  # why\n  b, c\n", plain);
}

Test(policy_file, no_part_of_a_long_comment_sets_a_key)
{
    for (int width = 190; width <= 202; width++)
        reads_as(fmt("%s#%0*dopen_files = 50\n", tidy, width, 0), tidy);
    reads_as(fmt("%s#%016000d\n", tidy, 0), tidy);
}

Test(policy_file, a_long_value_is_kept_whole)
{
    write_file("long.ini", fmt("[environment]\nenv = LONG=%05000dend\n", 0));
    assert_contains(policy_of("-p long.ini"), fmt("LONG=%05000dend", 0));
}

Test(policy_file, other_units_and_quotes_change_nothing)
{
    reads_as("[limits]\nfile_size=2.5 GiB\ntimeout=2m30s\n[network]\nnetwork = \"none\"\n"
             "[filesystem]\nhide = \"vault\", ./certs/\n",
             tidy);
    reads_as("[limits]\nfile_size = 64kb\ntimeout = 1.5\ngrace = 1h30m\n",
             "[limits]\nfile_size = 65536\ntimeout = 1500ms\ngrace = 5400\n");
}

Test(policy_file, every_way_to_say_yes_and_no_works)
{
    const char *words[][2] = {{"true", "false"}, {"On", "OFF"}, {"1", "0"}};
    const char *head = "[filesystem]\nreadonly = ";
    for (size_t i = 0; i < 3; i++) {
        reads_as(fmt("%s%s\n", head, words[i][0]), fmt("%syes\n", head));
        reads_as(fmt("%s%s\n", head, words[i][1]), fmt("%sno\n", head));
    }
    rejects(fmt("%smaybe\n", head), 2, "yes");
}

Test(policy_file, an_empty_file_changes_nothing)
{
    write_file("empty.ini", "");
    same_policy("-p empty.ini", "--discover no");
}

Test(policy_file, quotes_make_an_item_literal)
{
    succeeds("mkdir 'a, b #c' '${X}' '~' 'd#e'");
    write_file("quoted.ini", "[filesystem]\nread = \"a, b #c\", \"${X}\", \"~\", d#e\n");
    same_policy("-p quoted.ini", "--discover no -r 'a, b #c' -r '${X}' -r '~' -r 'd#e'");
}

Test(policy_file, paths_expand_and_start_at_the_files_directory)
{
    succeeds("mkdir -p conf/data ~/notes 'conf/two words'");
    write_file("conf/p.ini", "[filesystem]\nread = data, ~/notes, ${OUTSIDE}, two words\n");
    const char *paths = "conf/data ~/notes $OUTSIDE 'conf/two words'";
    prints(fmt("sbx explain -p conf/p.ini %s | grep -c ': read-only (read = .*p.ini:2)'", paths),
           "4\n");
}

Test(policy_file, a_missing_path_is_an_error_unless_optional)
{
    write_file("p.ini", "[filesystem]\nread = nowhere\n");
    runs_nothing("-p p.ini", "p.ini:2", "nowhere");
    write_file("p.ini", "[filesystem]\nread = -nowhere\nhide = gone\nprotect = lost\n");
    succeeds("sbx check p.ini && sbx explain -p p.ini");
}

Test(policy_file, a_misspelt_name_gets_the_nearest_one)
{
    rejects("[limits]\n\nopen_flies = 50\n", 3, "open_files");
    rejects("[filesytem]\nhide = a\n", 1, "filesystem");
    rejects("[security]\nseccomp = strcit\n", 2, "strict");
}

Test(policy_file, a_misplaced_key_is_told_its_section)
{
    rejects("[network]\nprotect = a\n", 2, "[filesystem]");
    rejects("timeout = 5\n", 1, "[limits]");
}

Test(policy_file, a_single_value_set_twice_names_both_lines)
{
    rejects("[limits]\n\n\n\n\n\ngrace = 1\n[network]\n[limits]\nGrace = 2\n", 10, "7");
}

Test(policy_file, a_decimal_comma_is_shown_the_point)
{
    rejects("[limits]\nstack = 2,5M\n", 2, "2.5M");
    rejects("[limits]\ntimeout = 0,5\n", 2, "0.5");
}

Test(policy_file, a_number_that_overflows_is_too_large)
{
    rejects("[limits]\nfile_size = 18446744073709551616\n", 2, "too large");
    rejects("[limits]\nfile_size = 17179869184G\n", 2, "too large");
    rejects("[limits]\ntimeout = 9999999999999h\n", 2, "too large");
    rejects("[limits]\nopen_files = 99999999999999999999\n", 2, "too large");
}

Test(policy_file, what_is_not_a_number_is_refused)
{
    const char *values[] = {"-1", "nan", "inf", "0x10", "1e3", "5 parsecs", "1..2", "."};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        rejects(fmt("[limits]\ntimeout = %s\n", values[i]), 2, "");
        rejects(fmt("[limits]\nfile_size = %s\n", values[i]), 2, "");
    }
}

Test(policy_file, zero_is_not_taken_for_no_limit)
{
    rejects("[limits]\ntimeout = 0s\n", 2, "unlimited");
    rejects("[filesystem]\ntmp_size = 0\n", 2, "unlimited");
    reads_as("[limits]\ngrace = 0\ncore = 0\n", "[limits]\ngrace = 0s\n");
}

Test(policy_file, a_size_too_small_to_start_a_program_suggests_a_unit)
{
    rejects("[limits]\naddress_space = 512\n", 2, "512M");
}

Test(policy_file, two_paths_without_a_comma_are_refused)
{
    rejects("[filesystem]\nprotect = vault certs\n", 2, "comma");
}

Test(policy_file, an_unset_or_empty_variable_never_becomes_the_root)
{
    rejects("[filesystem]\nwrite = ${BUILD_AREA}/\n", 2, "BUILD_AREA");
    refused("BUILD_AREA= sbx check bad.ini", "BUILD_AREA");
    succeeds("BUILD_AREA=$OUTSIDE sbx check bad.ini");
}

Test(policy_file, a_key_needs_its_own_line)
{
    rejects("[network] network = none\n", 1, "own line");
}

Test(policy_file, broken_lines_are_refused)
{
    rejects("[limits\ntimeout = 5\n", 1, "");
    rejects("[limits]\ntimeout\n", 2, "");
    rejects("[limits]\n= 5\n", 2, "");
    rejects("[limits]\ntimeout =\n", 2, "");
    rejects("[filesystem]\nhide = \"open\n", 2, "quot");
    refused("printf '[filesystem]\\nhide = a\\0b\\n' >nul.ini; sbx check nul.ini", "nul.ini:2");
}

Test(policy_file, options_of_one_run_cannot_be_set)
{
    rejects("[sandbox]\nreport = out.json\n", 2, "report");
    rejects("[sandbox]\nstdout = out.txt\n", 2, "stdout");
}

Test(policy_file, a_cycle_is_refused)
{
    rejects("[sandbox]\nextends = bad.ini\n", 2, "cycle");
    write_file("one.ini", "[sandbox]\nextends = two.ini\n");
    write_file("two.ini", "[sandbox]\nextends = ./one.ini\n");
    runs_nothing("-p one.ini", "two.ini", "cycle");
}

Test(policy_file, all_errors_are_shown_at_once)
{
    for (int line = 2; line <= 4; line++)
        rejects("[limits]\ntimeout = soon\nstak = 8M\nhide = a\n", line, "");
}

Test(policy_file, what_is_not_a_file_is_refused)
{
    succeeds("mkdir folder.ini");
    runs_nothing("-p missing.ini", "missing.ini", "");
    runs_nothing("-p folder.ini", "folder.ini", "");
    runs_nothing("-p /dev/zero", "/dev/zero", "");
}

Test(policy_file, input_past_a_limit_is_refused)
{
    rejects(fmt("[limits]\n#%017000d\n", 0), 2, "16");
    refused("yes '# padding' | head -c 1100000 >big.ini; sbx check big.ini", "big.ini");
    const char *rules = "(echo [filesystem]; seq -f 'hide = f%g'";
    succeeds(fmt("%s 9000) >many.ini; sbx check many.ini", rules));
    refused(fmt("%s 10001) >many.ini; sbx check many.ini", rules), "rules");
}

Test(policy_file, extends_has_a_depth_limit)
{
    for (int i = 0; i < 20; i++)
        write_file(fmt("%d.ini", i), fmt("[sandbox]\nextends = %d.ini\n", i + 1));
    write_file("20.ini", "");
    succeeds("sbx check 6.ini");
    refused("sbx check 0.ini", "16");
}

Test(policy_file, check_reads_every_file_and_creates_nothing)
{
    write_file("good.ini", "[filesystem]\nwrite = made/\n");
    write_file("one.ini", "[limit]\n");
    write_file("two.ini", "[limits]\nx = 1\n");
    succeeds("sbx check good.ini && test ! -e made");
    refused("sbx check one.ini good.ini two.ini", "one.ini:1");
    refused("sbx check one.ini good.ini two.ini", "two.ini:2");
}

Test(policy_file, a_byte_order_mark_does_not_indent_the_first_line)
{
    write_file("p.ini", "read = a\n b\n");
    const char *clean = sh("sbx check p.ini").err;
    assert_contains(clean, "read belongs in [filesystem]");
    write_file("p.ini", "\xef\xbb\xbfread = a\n b\n");
    cr_assert_str_eq(sh("sbx check p.ini").err, clean);
}
