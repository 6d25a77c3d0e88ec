/* Finds the lines that differ between two texts, by the greedy algorithm of Myers, "An O(ND)
 * Difference Algorithm and Its Variations". Runs in the child of owner_run, on untrusted text.
 *
 * A search stops after MAX_EDITS edits, and the next starts from the furthest point that it
 * reached. So the time is linear in the length of any input, and the result is always correct,
 * though not always the shortest. */
#include "features/overlay/diff.h"

#include <stdlib.h>

enum {
    MAX_EDITS = 1024
};

/* A line that is still to be paired. Equal lines have the same number. */
struct candidate {
    struct line *line;
    int side;
    int number;
};

/* What is left of the two sides. */
struct search {
    struct candidate *old;
    struct candidate *new;
    int old_count;
    int new_count;
    int *reached; /* see reached() */
};

line_list lines_split(struct arena *arena, const struct buffer *text)
{
    line_list lines = {0};
    for (size_t at = 0, length; at < text->length; at += length) {
        const char *start = text->data + at;
        const char *end = memchr(start, '\n', text->length - at);
        length = end ? (size_t)(end - start) + 1 : text->length - at;
        vec_push(arena, &lines, (struct line){start, length, false});
    }
    return lines;
}

static int compare_lines(const struct line *a, const struct line *b)
{
    return a->length != b->length ? (a->length > b->length) - (a->length < b->length)
                                  : memcmp(a->start, b->start, a->length);
}

static int by_content(const void *left, const void *right)
{
    return compare_lines((*(struct candidate *const *)left)->line,
                         (*(struct candidate *const *)right)->line);
}

/* Numbers the candidates, and marks as changed each line that the other side lacks. It sorts, since
 * a command could choose lines that collide in a hash table. */
static void number_lines(struct arena *arena, struct candidate *all, size_t count)
{
    struct candidate **sorted = arena_alloc(arena, count, sizeof(struct candidate *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &all[i];
    qsort(sorted, count, sizeof(struct candidate *), by_content);
    for (size_t first = 0, end = 0; first < count; first = end) {
        bool on_both_sides = false;
        for (; end < count && by_content(&sorted[first], &sorted[end]) == 0; end++)
            on_both_sides |= sorted[end]->side != sorted[first]->side;
        for (size_t i = first; i < end; i++) {
            sorted[i]->number = (int)first;
            sorted[i]->line->changed = !on_both_sides;
        }
    }
}

/* The most old lines that a path with so many edits can use, if `deleted` of the edits are
 * deletions and the others insertions; or -1 if there is no such path. */
static int *reached(const struct search *s, int edits, int deleted)
{
    return &s->reached[edits * (edits + 1) / 2 + deleted];
}

static int new_lines_used(int old_used, int edits, int deleted)
{
    return old_used - deleted + (edits - deleted);
}

/* How many old lines the best path has used just after its last edit, or -1. */
static int after_last_edit(const struct search *s, int edits, int deleted, bool *is_deletion)
{
    int by_deletion = deleted > 0 ? *reached(s, edits - 1, deleted - 1) : -1;
    int by_insertion = deleted < edits ? *reached(s, edits - 1, deleted) : -1;
    by_deletion = by_deletion >= 0 && by_deletion < s->old_count ? by_deletion + 1 : -1;
    if (new_lines_used(by_insertion, edits, deleted) > s->new_count)
        by_insertion = -1;
    *is_deletion = by_deletion > by_insertion;
    return *is_deletion ? by_deletion : by_insertion;
}

/* Marks the edits of a path, and moves the search to its end. */
static void take_path(struct search *s, int edits, int deleted)
{
    int old_used = *reached(s, edits, deleted);
    int new_used = new_lines_used(old_used, edits, deleted);
    for (bool is_deletion; edits > 0; edits--, deleted -= is_deletion) {
        int x = after_last_edit(s, edits, deleted, &is_deletion);
        struct candidate *edited =
            is_deletion ? &s->old[x - 1] : &s->new[new_lines_used(x, edits, deleted) - 1];
        edited->line->changed = true;
    }
    s->old += old_used;
    s->old_count -= old_used;
    s->new += new_used;
    s->new_count -= new_used;
}

static void advance(struct search *s)
{
    for (int edits = 0;; edits++) {
        int best = 0;
        int most_used = -1;
        for (int deleted = 0; deleted <= edits; deleted++) {
            bool is_deletion;
            int x = edits == 0 ? 0 : after_last_edit(s, edits, deleted, &is_deletion);
            int y = new_lines_used(x, edits, deleted);
            while (x >= 0 && x < s->old_count && y < s->new_count &&
                   s->old[x].number == s->new[y].number) {
                x++;
                y++;
            }
            *reached(s, edits, deleted) = x;
            if (x >= 0 && x + y > most_used) {
                most_used = x + y;
                best = deleted;
            }
        }
        if (edits == MAX_EDITS || most_used == s->old_count + s->new_count) {
            take_path(s, edits, best);
            return;
        }
    }
}

void lines_compare(struct arena *arena, line_list sides[2])
{
    size_t first = 0;
    size_t ends[2] = {sides[0].count, sides[1].count};
    while (first < ends[0] && first < ends[1] &&
           compare_lines(&sides[0].items[first], &sides[1].items[first]) == 0)
        first++;
    while (first < ends[0] && first < ends[1] &&
           compare_lines(&sides[0].items[ends[0] - 1], &sides[1].items[ends[1] - 1]) == 0) {
        ends[0]--;
        ends[1]--;
    }
    size_t count = 0;
    struct candidate *all = arena_alloc(arena, ends[0] + ends[1] - 2 * first, sizeof *all);
    for (int side = 0; side < 2; side++)
        for (size_t i = first; i < ends[side]; i++)
            all[count++] = (struct candidate){.line = &sides[side].items[i], .side = side};
    number_lines(arena, all, count);

    int kept[2] = {0, 0};
    for (size_t i = 0; i < count; i++)
        if (!all[i].line->changed) {
            all[kept[0] + kept[1]] = all[i];
            kept[all[i].side]++;
        }
    size_t rows = (size_t)smaller(kept[0] + kept[1], MAX_EDITS) + 1;
    struct search s = {all, all + kept[0], kept[0], kept[1],
                       arena_alloc(arena, rows * (rows + 1) / 2, sizeof(int))};
    while (s.old_count + s.new_count > 0)
        advance(&s);
}
