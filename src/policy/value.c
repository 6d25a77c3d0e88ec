/* Parses and formats the value of each type of key; see value.h. */
#include "policy/value.h"

#include "base/path.h"
#include "base/text.h"
#include "policy/linux_capabilities.h"
#include "policy/request_rules.h"
#include "policy/units.h"
#include "seccomp/filter.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* The inputs and outputs of parsing one item. */
struct parse {
    struct arena *arena;
    const struct key *key;
    const char *item;     /* as written */
    const char *unquoted; /* without quotes */
    struct item_context context;
    struct setting *setting;
    struct error *error;
};

const char *value_suggestion(struct arena *arena, const char *word, const strings *candidates)
{
    const char *nearest = text_nearest(word, candidates);
    return nearest ? text_format(arena, " (did you mean \"%s\"?)", nearest) : "";
}

static bool find_word(const struct parse *p, const char *word)
{
    strings words = text_split(p->arena, p->key->words, " ");
    vec_each (known, &words)
        if (text_same_word(*known, word)) {
            p->setting->text = *known;
            p->setting->number = known - words.items;
            return true;
        }
    return false;
}

static bool unknown_word(const struct parse *p, const char *alternative)
{
    strings words = text_split(p->arena, p->key->words, " ");
    return fail(p->error, "\"%s\" is not one of %s%s%s", p->unquoted,
                text_join(p->arena, &words, ", "), alternative,
                value_suggestion(p->arena, p->unquoted, &words));
}

static bool parse_word(const struct parse *p)
{
    return find_word(p, p->unquoted) || unknown_word(p, "");
}

static bool parse_switch(const struct parse *p)
{
    static const char *const spellings[] = {"yes", "no", "true", "false", "on", "off", "1", "0"};
    for (size_t i = 0; i < COUNT(spellings); i++)
        if (text_same_word(p->unquoted, spellings[i]))
            return find_word(p, spellings[i % 2]);
    return fail(p->error, "\"%s\" is neither yes nor no", p->unquoted);
}

static bool parse_number(const struct parse *p)
{
    if (!units_parse(p->key->type, p->unquoted, p->key->least, &p->setting->number, p->error))
        return false;
    p->setting->text = units_format(p->arena, p->key->type, p->setting->number);
    return true;
}

static bool parse_cpu_list(const struct parse *p)
{
    struct cpu_list cpus;
    if (text_same_word(p->unquoted, "unlimited"))
        return p->setting->clears = true;
    if (!units_parse_cpus(p->unquoted, &cpus, p->error))
        return false;
    p->setting->text = units_format_cpus(p->arena, &cpus);
    return true;
}

static bool parse_hostname(const struct parse *p)
{
    return (text_consists_of(p->unquoted, LETTERS_AND_DIGITS "-._") && strlen(p->unquoted) <= 64) ||
           fail(p->error, "\"%s\" is not a host name; use up to 64 letters, digits, - and .",
                p->unquoted);
}

static bool parse_user(const struct parse *p)
{
    strings parts = text_split(p->arena, p->unquoted, ":");
    return (text_consists_of(p->unquoted, LETTERS_AND_DIGITS "-._:$@") && parts.count <= 2 &&
            p->unquoted[0] != '-' && text_equal(text_join(p->arena, &parts, ":"), p->unquoted)) ||
           fail(p->error, "\"%s\" is not a user; write UID, UID:GID or a name", p->unquoted);
}

/* Checks that the path exists. The planner checks again; checking here lets all of a file's errors
 * be reported together. */
static bool check_exists(const struct parse *p, const char *item, bool needed)
{
    const struct setting *setting = p->setting;
    struct stat status;
    if (setting->text[0] != '/' || setting->pattern || setting->optional ||
        (!needed && !setting->mistake_hint) || stat(setting->text, &status) == 0)
        return true;
    if (errno != ENOENT)
        return fail_errno(p->error, "cannot use %s", item);
    if (setting->mistake_hint)
        return fail(p->error, "%s names nothing: %s", item, setting->mistake_hint);
    const char *fix = "check the name";
    if (setting->key == KEY_WRITE)
        fix = "end it with / to have the directory made";
    else if (strpbrk(item, "*?"))
        fix = "only hide and protect take patterns";
    else if (p->context.literal && strpbrk(item, ",~"))
        fix = "a flag takes one path, and does not expand it";
    else if (!p->context.literal && p->key->list)
        fix = "check the name, or start it with - if it may be missing";
    return fail(p->error, "%s does not exist; %s", item, fix);
}

static bool read_path(const struct parse *p, const char *item)
{
    struct item_context context = p->context;
    context.wildcards = p->key->type == TYPE_PATTERN;
    p->setting->text = item_path(p->arena, item, &context, p->setting, p->error);
    p->setting->create &= p->setting->key == KEY_WRITE;
    return p->setting->text != NULL;
}

static bool parse_path(const struct parse *p)
{
    return read_path(p, p->item) &&
           check_exists(p, p->item, p->key->type == TYPE_PATH && !p->setting->create);
}

static bool parse_image(const struct parse *p)
{
    const char *name = item_trim(p->arena, p->unquoted + strlen(IMAGE_PREFIX));
    p->setting->text = text_format(p->arena, IMAGE_PREFIX "%s", name);
    p->setting->number = ROOT_ENGINE;
    return (isalnum((unsigned char)name[0]) &&
            text_consists_of(name, LETTERS_AND_DIGITS "._-/:@")) ||
           fail(p->error, "\"%s\" is not an image's name; write it as in image:debian:12", name);
}

static bool parse_word_or_path(const struct parse *p)
{
    struct stat status;
    if (find_word(p, p->unquoted))
        return true;
    bool root = p->setting->key == KEY_ROOT;
    if (root && strncasecmp(p->unquoted, IMAGE_PREFIX, strlen(IMAGE_PREFIX)) == 0)
        return parse_image(p);
    p->setting->number = (int64_t)text_split(p->arena, p->key->words, " ").count;
    if (!read_path(p, p->item))
        return false;
    bool exists = stat(p->setting->text, &status) == 0;
    const char *scheme = strstr(p->unquoted, "://");
    if (!exists && root && strchr(p->unquoted, ':'))
        return fail(p->error, "%s does not exist; for an image of podman or docker, write image:%s",
                    p->unquoted, scheme ? scheme + strlen("://") : p->unquoted);
    if (exists && root && S_ISFIFO(status.st_mode))
        return fail(p->error, "%s is not a directory or a regular file; save the archive first",
                    p->unquoted);
    if (exists && root && access(path_join(p->arena, p->setting->text, "oci-layout"), F_OK) == 0)
        return fail(p->error, "%s is an OCI layout; name a tar of its contents", p->unquoted);
    if (!exists && !strpbrk(p->unquoted, "/.~$"))
        return unknown_word(p, " or a path");
    if (exists && root && S_ISREG(status.st_mode))
        p->setting->number = ROOT_ARCHIVE;
    p->setting->optional = false;
    return exists || check_exists(p, p->item, true);
}

/* Returns the text before the first separator, and advances `*rest` past the separator. */
static const char *next_piece(const struct parse *p, const char **rest, const char *separator)
{
    size_t length = p->context.literal ? strcspn(*rest, separator) : item_span(*rest, separator);
    const char *piece = text_slice(p->arena, *rest, length);
    *rest += length + ((*rest)[length] != '\0');
    return p->context.literal ? piece : item_trim(p->arena, piece);
}

static bool read_second_path(const struct parse *p, const char *item)
{
    struct setting second = {.expanded = p->setting->expanded};
    p->setting->second = item_path(p->arena, item, &p->context, &second, p->error);
    p->setting->expanded = second.expanded;
    return p->setting->second != NULL;
}

static bool parse_mount(const struct parse *p)
{
    const char *rest = p->item;
    const char *source = next_piece(p, &rest, ":");
    const char *destination = next_piece(p, &rest, ":");
    const char *mode = item_trim(p->arena, rest);
    p->setting->writable = text_same_word(mode, "rw");
    if (!*source || !*destination ||
        (*mode && !p->setting->writable && !text_same_word(mode, "ro")))
        return fail(p->error,
                    "%s is not a mount; write SOURCE:DESTINATION, then :rw if it is to be "
                    "writable",
                    p->item);
    return read_path(p, source) && check_exists(p, source, true) &&
           read_second_path(p, destination);
}

static bool parse_command(const struct parse *p)
{
    if (strchr(p->unquoted, '/'))
        return read_path(p, p->item) && check_exists(p, p->item, false);
    return p->item[0] == '"' || !strpbrk(p->unquoted, " \t,;*?'") ||
           fail(p->error,
                "%s is not a program's name; give one to a flag, separate them with commas in a "
                "file, and leave out arguments and patterns",
                p->item);
}

static bool parse_policy(const struct parse *p)
{
    size_t length = strlen(p->unquoted);
    if (strchr(p->unquoted, '/') ||
        (length > 4 && text_same_word(p->unquoted + length - 4, ".ini")))
        return read_path(p, p->item) && check_exists(p, p->item, true);
    return true;
}

static bool parse_waiver(const struct parse *p)
{
    enum key_id id = key_find(p->unquoted);
    if (id == ITEM_COUNT) {
        strings names = key_names(p->arena, ITEM_COUNT);
        return fail(p->error, "\"%s\" is neither a key nor a guarantee%s", p->unquoted,
                    value_suggestion(p->arena, p->unquoted, &names));
    }
    p->setting->text = key_get(id)->name;
    p->setting->number = id;
    return true;
}

static bool parse_variables(const struct parse *p)
{
    return text_consists_of(p->unquoted, LETTERS_AND_DIGITS "_.-*?") ||
           fail(p->error,
                "\"%s\" is not a variable's name or a pattern; give one to a flag, and "
                "separate them with commas in a file",
                p->unquoted);
}

static const char *without_outer_quotes(struct arena *arena, const char *text)
{
    size_t length = strlen(text);
    bool quoted = length >= 2 && text[0] == '"' && text[length - 1] == '"';
    return quoted ? text_slice(arena, text + 1, length - 2) : text;
}

static bool parse_assignment(const struct parse *p)
{
    const char *text = p->context.literal ? p->item : without_outer_quotes(p->arena, p->item);
    size_t length = strcspn(text, "=");
    const char *name = text_slice(p->arena, text, length);
    const char *value = text[length] ? text + length + 1 : NULL;
    if (value && !p->context.literal && text == p->item) {
        name = item_trim(p->arena, name);
        value = item_trim(p->arena, value);
        if (strchr(value + (*value != '\0'), '"') == strrchr(value, '"'))
            value = without_outer_quotes(p->arena, value);
    }
    if (!text_consists_of(name, LETTERS_AND_DIGITS "_.-"))
        return fail(p->error,
                    "\"%s\" is not a variable's name; write one NAME=VALUE, or one NAME "
                    "to pass the caller's",
                    name);
    p->setting->text = value ? text_format(p->arena, "%s=%s", name, value) : name;
    return true;
}

static const char *lower_case(struct arena *arena, const char *text, char hyphen)
{
    char *lower = text_copy(arena, text);
    for (char *at = lower; *at; at++)
        *at = (char)(*at == '-' ? hyphen : tolower((unsigned char)*at));
    return lower;
}

static bool parse_syscall(const struct parse *p)
{
    p->setting->text = lower_case(p->arena, p->unquoted, '_');
    if (filter_knows(p->setting->text))
        return true;
    strings names = filter_syscall_names(p->arena);
    return fail(p->error, "unknown system call \"%s\"%s", p->unquoted,
                value_suggestion(p->arena, p->unquoted, &names));
}

static bool parse_capability(const struct parse *p)
{
    const char *name = lower_case(p->arena, p->unquoted, '_');
    p->setting->clears = text_equal(name, "none");
    p->setting->text = text_starts(name, "cap_") ? name + strlen("cap_") : name;
    return p->setting->clears || capability_find(p->setting->text, &p->setting->number, p->error);
}

static bool parse_host(const struct parse *p)
{
    struct host_rule rule;
    p->setting->text = lower_case(p->arena, p->unquoted, '-');
    return network_parse_host(p->arena, p->unquoted, &rule, p->error);
}

static bool parse_request(const struct parse *p)
{
    struct request_rule rule;
    if (!request_rule_parse(p->arena, p->unquoted, &rule, p->error))
        return false;
    p->setting->text =
        text_format(p->arena, "%s %s%s", rule.method, lower_case(p->arena, rule.host.text, '-'),
                    text_trim(p->arena, strchr(p->unquoted, '/')));
    return true;
}

static bool parse_secret(const struct parse *p)
{
    struct secret_rule rule;
    return secret_rule_parse(p->arena, p->unquoted, &rule, p->error);
}

static bool parse_port(const struct parse *p)
{
    uint16_t port = 0;
    return network_parse_port(p->unquoted, &port, p->error);
}

static bool parse_publish(const struct parse *p)
{
    struct published_port ports;
    return network_parse_publish(p->unquoted, &ports, p->error);
}

static bool parse_listener(const struct parse *p)
{
    struct passed_listener listener;
    const char *socket = p->item;
    p->setting->text = next_piece(p, &socket, "=");
    return network_parse_listener(p->arena, p->item, &listener, p->error) &&
           read_second_path(p, p->context.literal ? socket : item_trim(p->arena, socket));
}

static bool names_package_file(const struct parse *p)
{
    const char *text = p->unquoted;
    if (strchr("./~$", text[0]))
        return true;
    if (strstr(text, "://"))
        return false;
    if (p->setting->key == KEY_NPM)
        return text_ends(text, ".json") || text_ends(text, ".lock") || text_ends(text, ".yaml");
    return text_ends(text, ".txt") || text_ends(text, ".in") || text_ends(text, ".lock") ||
           text_ends(text, ".toml");
}

static bool parse_package_file(const struct parse *p)
{
    if (!read_path(p, p->item))
        return false;
    const char *name = path_name(p->setting->text);
    p->setting->optional = false;
    if (p->setting->key == KEY_NPM && !text_equal(name, "package.json") &&
        !text_equal(name, "package-lock.json") && !text_equal(name, "npm-shrinkwrap.json"))
        return fail(p->error,
                    "npm reads package.json, package-lock.json or npm-shrinkwrap.json, "
                    "and not %s",
                    p->unquoted);
    if (p->setting->key == KEY_PIP &&
        (text_ends(name, ".toml") || text_equal(name, "uv.lock") ||
         text_equal(name, "poetry.lock") || text_equal(name, "Pipfile.lock")))
        return fail(p->error, "%s is not a requirements file; export it as one", name);
    return access(p->setting->text, F_OK) == 0 || fail_errno(p->error, "cannot use %s", p->item);
}

/* Ensures that the installer cannot read the item as an option or as two lines. The installer
 * validates the rest. */
static bool parse_package(const struct parse *p)
{
    bool pip = p->setting->key == KEY_PIP;
    const char *text = p->unquoted;
    if (!strstr(text, "://") &&
        (text_ends(text, ".whl") || text_ends(text, ".tar.gz") || text_ends(text, ".tgz")))
        return fail(p->error, "%s is a local package, which the installer cannot see; %s", text,
                    pip ? "name the package, and its directory's absolute path in PIP_FIND_LINKS"
                        : "name one in a registry");
    if (text[0] != '-' && names_package_file(p))
        return parse_package_file(p);
    if (pip && text_same_word(text, "imports")) {
        p->setting->text = "imports";
        return true;
    }
    if (text_same_word(text, "auto")) {
        p->setting->text = "auto";
        return pip || fail(p->error, "only pip has auto; name packages, or package.json");
    }
    if (strchr("<>=!", text[0]) || !strchr(text, '[') != !strchr(text, ']'))
        return fail(p->error,
                    "\"%s\" is part of an item; put double quotes around one that has a comma",
                    text);
    const char *after_name = text + strspn(text, LETTERS_AND_DIGITS "._-");
    if (*after_name == ',' ||
        (isblank((unsigned char)*after_name) &&
         (!pip || isalnum((unsigned char)after_name[strspn(after_name, " \t")]))))
        return fail(p->error, "\"%s\" looks like several packages; give each as an item of its own",
                    text);
    return ((isalnum((unsigned char)text[0]) || (!pip && text[0] == '@')) &&
            text_consists_of(text, LETTERS_AND_DIGITS " \t._-+*/:;,@#%&?^~|<>=!()[]'\"")) ||
           fail(p->error, "\"%s\" is not a package; write a name with any version, or a file",
                text);
}

static const struct {
    bool (*parse)(const struct parse *);
    const char *placeholder;
} types[] = {
    [TYPE_WORD] = {parse_word, ""},
    [TYPE_SWITCH] = {parse_switch, ""},
    [TYPE_WORD_OR_PATH] = {parse_word_or_path, "|PATH"},
    [TYPE_SIZE] = {parse_number, "SIZE"},
    [TYPE_TIME] = {parse_number, "TIME"},
    [TYPE_COUNT] = {parse_number, "N"},
    [TYPE_SHARE] = {parse_number, "SHARE"},
    [TYPE_CPU_LIST] = {parse_cpu_list, "LIST"},
    [TYPE_HOSTNAME] = {parse_hostname, "NAME"},
    [TYPE_USER] = {parse_user, "USER[:GROUP]"},
    [TYPE_PATH] = {parse_path, "PATH"},
    [TYPE_PLACE] = {parse_path, "PATH"},
    [TYPE_PATTERN] = {parse_path, "PATTERN"},
    [TYPE_MOUNT] = {parse_mount, "SRC:DST[:rw]"},
    [TYPE_COMMAND] = {parse_command, "NAME|PATH"},
    [TYPE_POLICY] = {parse_policy, "NAME|FILE"},
    [TYPE_WAIVER] = {parse_waiver, "KEY"},
    [TYPE_VARIABLES] = {parse_variables, "NAME"},
    [TYPE_ASSIGNMENT] = {parse_assignment, "NAME[=VALUE]"},
    [TYPE_SYSCALL] = {parse_syscall, "NAME"},
    [TYPE_CAPABILITY] = {parse_capability, "NAME"},
    [TYPE_HOST] = {parse_host, "HOST[:PORT]"},
    [TYPE_REQUEST] = {parse_request, "'METHOD HOST/PATH'"},
    [TYPE_SECRET] = {parse_secret, "NAME@HOST[:PORT]"},
    [TYPE_PORT] = {parse_port, "PORT"},
    [TYPE_PUBLISH] = {parse_publish, "[HOSTPORT:]PORT"},
    [TYPE_LISTENER] = {parse_listener, "ADDR=SOCKET"},
    [TYPE_PACKAGE] = {parse_package, "PACKAGE|FILE"},
};

bool value_parse(struct arena *arena, const char *text, struct item_context context,
                 struct setting *setting, struct error *error)
{
    const struct key *key = key_get(setting->key);
    const char *unquoted = context.literal ? text : item_unquote(arena, text);
    struct parse parse = {arena, key, text, unquoted, context, setting, error};
    setting->written = text;
    setting->text = unquoted;
    if (!*unquoted)
        return fail(error, "the value is empty; is a variable unset?");
    bool named = key->type == TYPE_WORD || key->type == TYPE_WAIVER || key->type == TYPE_SYSCALL ||
                 key->type == TYPE_CAPABILITY;
    if (key->list && named && strchr(unquoted, ','))
        return fail(error, "\"%s\" is more than one name; repeat the flag or the key for each",
                    unquoted);
    return types[key->type].parse(&parse);
}

static const char *spell_path(struct arena *arena, const struct setting *setting, const char *path,
                              const char *project)
{
    if (project && path[0] != '/')
        path = path_join(arena, setting->pattern ? item_escape(arena, project) : project, path);
    if (setting->create && !text_equal(path, "/"))
        path = text_format(arena, "%s/", path);
    return text_format(arena, "%s%s", setting->optional && path != setting->second ? "-" : "",
                       item_quote(arena, path, setting->pattern));
}

const char *value_format(struct arena *arena, const struct setting *setting, const char *project)
{
    const char *text = setting->text;
    switch (key_get(setting->key)->type) {
    case TYPE_PATH:
    case TYPE_PLACE:
    case TYPE_PATTERN:
        return spell_path(arena, setting, text, project);
    case TYPE_WORD_OR_PATH:
    case TYPE_COMMAND:
    case TYPE_PACKAGE:
        return spell_path(arena, setting, text, NULL);
    case TYPE_MOUNT:
        return text_format(arena, "%s:%s%s", spell_path(arena, setting, text, project),
                           spell_path(arena, setting, setting->second, project),
                           setting->writable ? ":rw" : "");
    case TYPE_LISTENER:
        return text_format(arena, "%s=%s", text, item_quote(arena, setting->second, false));
    case TYPE_REQUEST:
        return strpbrk(text, ",;") ? text_format(arena, "\"%s\"", text) : text;
    case TYPE_ASSIGNMENT:
        return strpbrk(text, "\" \t\f\v\xc2\xe2\xef") ? text_format(arena, "\"%s\"", text) : text;
    default:
        return text;
    }
}

const char *value_placeholder(struct arena *arena, enum key_id id)
{
    const struct key *key = key_get(id);
    strings words = text_split(arena, key->words ? key->words : "", " ");
    return text_format(arena, "%s%s", text_join(arena, &words, "|"), types[key->type].placeholder);
}
