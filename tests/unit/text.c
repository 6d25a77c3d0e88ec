/* src/base/text.c: strings and buffers. */
#include "base/text.h"

#include "support/dice.h"
#include "support/harness.h"

#include <string.h>

SUITE(util_text);

Test(util_text, formatting_works_at_every_length)
{
    AUTO_ARENA struct arena arena = {0};
    struct buffer all = {0};
    for (int width = 1; width <= 600; width++) {
        const char *text = text_format(&arena, "%*d", width, 7);
        cr_assert(strlen(text) == (size_t)width && text_ends(text, "7"));
        buffer_format(&arena, &all, "%s", text);
    }
    cr_assert(all.length == 600 * 601 / 2 && strlen(all.data) == all.length);
}

Test(util_text, split_join_and_trim)
{
    AUTO_ARENA struct arena arena = {0};
    strings pieces = text_split(&arena, ",a,,b c,", ", ");
    cr_assert_str_eq(text_join(&arena, &pieces, "--"), "a--b--c");
    cr_assert(strings_have(&pieces, "b") && !strings_have(&pieces, ""));
    strings none = text_split(&arena, ",,", ",");
    cr_assert_str_eq(text_join(&arena, &none, "-"), "");
    cr_assert_str_eq(text_trim(&arena, " \ta b\r\n"), "a b");
    cr_assert_str_eq(text_trim(&arena, "  "), "");
}

Test(util_text, words_compare_without_case_or_dashes)
{
    cr_assert(text_same_word("File-Size", "file_size"));
    cr_assert(!text_same_word("file", "file_size") && !text_same_word("file_size", "file"));
    cr_assert(text_starts("abc", "ab") && !text_starts("ab", "abc"));
    cr_assert(text_ends("abc", "bc") && !text_ends("bc", "abc"));
}

Test(util_text, a_slip_finds_its_word_and_nonsense_finds_none)
{
    AUTO_ARENA struct arena arena = {0};
    strings keys = text_split(&arena, "timeout memory hide home file_size", " ");
    const char *slips[][2] = {
        {"memroy", "memory"}, {"TIMEOUT", "timeout"}, {"hid", "hide"}, {"filesize", "file_size"}};
    for (size_t i = 0; i < COUNT(slips); i++)
        cr_assert_str_eq(text_nearest(slips[i][0], &keys), slips[i][1]);
    cr_assert_null(text_nearest("banana", &keys));
    cr_assert_null(text_nearest(fmt("%0500d", 0), &keys));
}

Test(util_text, utf8_is_judged_as_jansson_judges_it)
{
    const unsigned char edges[] = {0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0};
    for (unsigned first = 0x80; first <= 0xff; first++)
        for (size_t i = 0; i < COUNT(edges) * COUNT(edges); i++) {
            const char bytes[] = {(char)first, (char)edges[i / COUNT(edges)],
                                  (char)edges[i % COUNT(edges)], (char)0x80};
            size_t shortest = 0;
            for (size_t length = sizeof bytes; length > 0; length--) {
                json_t *valid = json_stringn(bytes, length);
                shortest = valid ? length : shortest;
                json_decref(valid);
            }
            if (text_utf8_length(bytes, sizeof bytes) != shortest)
                cr_assert_fail("first byte %#x, case %zu", first, i);
        }
    cr_assert_eq(text_utf8_length("\xe2\x82\xac", 2), 0);
}

Test(util_text, printable_escapes_controls_and_keeps_letters)
{
    AUTO_ARENA struct arena arena = {0};
    cr_assert_str_eq(text_printable(&arena, "é\t\x7f\xc2\x9b\xff€"), "é\\x09\\x7f\\xc2\\x9b\\xff€");
}

Test(util_text, a_shell_reads_any_word_back)
{
    AUTO_ARENA struct arena arena = {0};
    struct dice dice = dice_seeded(20);
    const char letters[] = "a '\"\\$`*?~#=;&|<>(){}[]!\n\t\xff";
    const char *script = "printf '%s/'";
    const char *expected = "";
    for (int round = 0; round < 300; round++) {
        char word[6] = {0};
        for (size_t i = 0; i < sizeof word - 1; i++)
            word[i] = PICK(&dice, letters);
        script = fmt("%s %s", script, text_shell_word(&arena, word));
        expected = fmt("%s%s/", expected, word);
    }
    prints(script, expected);
}
