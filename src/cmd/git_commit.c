/* Reads files from one commit; see git_commit.h.
 *
 * git runs in a sandbox, in a new empty repository that borrows only the checkout's objects and
 * remote-tracking refs. So it reads none of the checkout's configuration, hooks or attributes, and
 * has no remote to fetch from. git does not check the hash of every object that it reads, so each
 * commit and tree is hashed again here, and a file is compared by its hash. */
#include "cmd/git_commit.h"

#include "run/run.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define REMOTES "refs/remotes/"

/* It expects $common, $hash and $storage. */
static const char prologue[] =
    "command -v git >/dev/null || { echo 'git is not installed' >&2; exit 1; }\n"
    "GIT_DIR=$(mktemp -d)\n"
    "export GIT_DIR GIT_OBJECT_DIRECTORY=\"$common/objects\" GIT_NO_REPLACE_OBJECTS=1\n"
    "export HOME=\"$GIT_DIR\" GIT_CONFIG_NOSYSTEM=1 LC_ALL=C\n"
    "unset XDG_CONFIG_HOME\n"
    "cd \"$GIT_DIR\"\n"
    "mkdir refs\n"
    "echo 'ref: refs/heads/none' >HEAD\n"
    "printf '[core]\\nrepositoryformatversion = 1\\nbare = true\\n[extensions]\\n' >config\n"
    "echo \"objectformat = $hash\" >>config\n"
    "if [ \"$storage\" = reftable ]; then\n"
    "    echo 'refstorage = reftable' >>config\n"
    "    ln -s \"$common/reftable\" reftable\n"
    "else\n"
    "    ln -s \"$common/refs/remotes\" refs/remotes\n"
    "    ln -s \"$common/packed-refs\" packed-refs\n"
    "fi\n"
    "verify() {\n"
    "    [ \"$(git cat-file -t \"$2\" 2>/dev/null)\" = \"$1\" ] ||\n"
    "        { echo \"the repository has no $1 $2; fetch it first\" >&2; exit 1; }\n"
    "    [ \"$(git cat-file \"$1\" \"$2\" | git hash-object --literally -t \"$1\" --stdin)\" = \\\n"
    "        \"$2\" ] || { echo \"the $1 $2 does not match its hash\" >&2; exit 1; }\n"
    "}\n";

static bool has_extension(const struct git_commit *commit, const char *key, const char *value)
{
    const char *found = git_config_get(&commit->repository->config, key);
    return found && text_equal(found, value);
}

static bool uses_sha256(const struct git_commit *commit)
{
    return has_extension(commit, "extensions.objectformat", "sha256");
}

/* The caller's PATH, without the directories that the checkout could supply programs in. */
static const char *search_path(const struct git_commit *commit)
{
    const char *path = getenv("PATH");
    strings all = text_split(commit->arena, path ? path : "", ":");
    strings kept = {0};
    const char *top = commit->repository->top;
    vec_each (directory, &all)
        if (**directory == '/' && !path_within(*directory, top) &&
            !path_within(path_resolve(commit->arena, "/", *directory).path, top))
            vec_push(commit->arena, &kept, *directory);
    strings_add(commit->arena, &kept, "/usr/bin", "/bin");
    return text_join(commit->arena, &kept, ":");
}

/* Runs shell commands, which find `argument` in $1. */
static bool run_git(const struct git_commit *commit, const char *commands, const char *argument,
                    struct buffer input, struct buffer *output, struct error *error)
{
    struct arena *arena = commit->arena;
    struct sandboxed_script call = {
        .script = text_format(
            arena, "set -e -- %s\nPATH=%s common=%s hash=%s storage=%s\n%s%s",
            text_shell_word(arena, argument), text_shell_word(arena, search_path(commit)),
            text_shell_word(arena, commit->repository->common),
            uses_sha256(commit) ? "sha256" : "sha1",
            has_extension(commit, "extensions.refstorage", "reftable") ? "reftable" : "files",
            prologue, commands),
        .input = input,
        .timeout = "2m"};
    vec_push(arena, &call.shown, commit->repository->common);
    bool succeeded = sandboxed_script_run(arena, &call, output, error);
    buffer_add(arena, output, "", 0);
    return succeeded;
}

static bool is_object_id(const struct git_commit *commit, const char *text)
{
    return strlen(text) == (uses_sha256(commit) ? 64U : 40U) &&
           text_consists_of(text, "0123456789abcdefABCDEF");
}

/* show-ref --verify takes a ref's exact name, where rev-parse would also try it as a branch's. */
static bool resolve_remote_ref(struct git_commit *commit, const char *name, struct error *error)
{
    struct arena *arena = commit->arena;
    struct buffer output = {0};
    const char *ref = text_starts(name, REMOTES)      ? name
                      : text_starts(name, "remotes/") ? text_format(arena, "refs/%s", name)
                                                      : text_format(arena, REMOTES "%s", name);
    if (!run_git(commit,
                 "case $(git symbolic-ref -q \"$1\" || echo \"$1\") in\n" REMOTES
                 "*) git show-ref --verify --hash \"$1\" || true ;;\nesac\n",
                 ref, (struct buffer){0}, &output, error))
        return false;
    commit->id = text_trim(arena, output.data);
    return is_object_id(commit, commit->id) ||
           fail(error,
                "\"%s\" is neither a full commit id nor a remote-tracking ref that has been "
                "fetched, such as origin/main; a checkout could redefine a branch, a tag or a "
                "short id",
                name);
}

bool git_commit_open(struct arena *arena, const struct git_repository *repository, const char *name,
                     struct git_commit *commit, struct error *error)
{
    *commit = (struct git_commit){.arena = arena, .repository = repository};
    if (is_object_id(commit, name)) {
        char *id = text_copy(arena, name);
        for (char *at = id; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        commit->id = id;
    } else if (!resolve_remote_ref(commit, name, error)) {
        return false;
    }
    struct buffer output = {0};
    if (!run_git(commit, "verify commit $1\ngit cat-file commit $1 | sed -n '1s/^tree //p'\n",
                 commit->id, (struct buffer){0}, &output, error))
        return false;
    commit->tree_id = text_trim(arena, output.data);
    return is_object_id(commit, commit->tree_id) ||
           fail(error, "the commit %s names no tree", commit->id);
}

/* Each record of `git ls-tree -z` is "MODE TYPE ID\tNAME". */
static struct git_entry parse_entry(struct arena *arena, const char *record)
{
    size_t length = strcspn(record, "\t");
    strings words = text_split(arena, text_slice(arena, record, length), " ");
    if (words.count != 3 || !record[length])
        return (struct git_entry){.name = ""};
    enum git_entry_kind kind = text_equal(words.items[1], "tree")     ? GIT_TREE
                               : text_equal(words.items[1], "commit") ? GIT_SUBMODULE
                               : text_equal(words.items[0], "120000") ? GIT_LINK
                                                                      : GIT_FILE;
    return (struct git_entry){record + length + 1, kind, words.items[2]};
}

/* The result is valid until the next call. */
static const struct git_tree *read_tree(struct git_commit *commit, const char *id,
                                        struct error *error)
{
    vec_each (known, &commit->trees)
        if (text_equal(known->id, id))
            return known;
    struct git_tree tree = {.id = id};
    struct buffer output = {0};
    if (!run_git(commit, "verify tree $1\ngit ls-tree -z $1\n", id, (struct buffer){0}, &output,
                 error))
        return NULL;
    for (size_t at = 0; at < output.length; at += strlen(output.data + at) + 1)
        vec_push(commit->arena, &tree.entries, parse_entry(commit->arena, output.data + at));
    vec_push(commit->arena, &commit->trees, tree);
    return &commit->trees.items[commit->trees.count - 1];
}

bool git_commit_find(struct git_commit *commit, const char *path, struct git_entry *entry,
                     struct error *error)
{
    strings names = text_split(commit->arena, path, "/");
    *entry = (struct git_entry){"", GIT_TREE, commit->tree_id};
    vec_each (name, &names) {
        struct git_entry parent = *entry;
        *entry = (struct git_entry){.name = *name};
        if (parent.kind != GIT_TREE)
            break;
        const struct git_tree *tree = read_tree(commit, parent.id, error);
        if (!tree)
            return false;
        vec_each (child, &tree->entries)
            if (text_equal(child->name, *name))
                *entry = *child;
    }
    return true;
}

bool git_commit_matches(const struct git_commit *commit, const struct git_entry *entry,
                        struct buffer content, bool *same, struct error *error)
{
    struct buffer output = {0};
    if (!run_git(commit, "git hash-object --no-filters --stdin\n", "", content, &output, error))
        return false;
    *same = text_equal(text_trim(commit->arena, output.data), entry->id);
    return true;
}

strings git_commit_diff(const struct git_commit *commit, const struct git_entry *entry,
                        struct buffer content)
{
    struct buffer output = {0};
    struct error ignored = {0}; /* the caller refuses with or without the diff */
    run_git(commit,
            "cat >new\n"
            "if [ \"$1\" ]; then git cat-file blob $1; fi >old\n"
            "git diff --no-index --text -U1 old new | sed -n '5,44p;45s/.*/.../p' | cut -c 1-200\n",
            entry->kind == GIT_FILE ? entry->id : "", content, &output, &ignored);
    return text_split(commit->arena, output.data, "\n");
}
