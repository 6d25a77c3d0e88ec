/* The shortcuts that patterns and --changes take in a large tree must not change any result. */
#include "support/dice.h"
#include "support/sandbox.h"

#define LISTINGS "\"$HOME\"/.cache/sbx/listings-1"
#define AGENT "sbx explain -p agent "

/* Waits for the clock that stamps files to move on. */
#define NEXT_TICK "touch ../a; until touch ../b; [ ../b -nt ../a ]; do :; done; sleep 0.02; "

static void enter(void)
{
    harness_enter();
    if (sh("stat -f -c %T . | grep -qE 'ext2|xfs|btrfs|tmpfs'").status != 0)
        skip("this file system's ctime is not relied on");
}

TestSuite(large_trees, .init = enter, .fini = harness_leave);
TestSuite(slow_large_trees, .init = enter, .fini = harness_leave);

/* The cache is loaded part of the way through big/, and so serves all of big/N/ in a second walk.
 */
static void make_cached_tree(void)
{
    succeeds("mkdir -p big/{1..30}/{1..20}; " NEXT_TICK AGENT ". >/dev/null; ls " LISTINGS "/*");
}

/* A directory that the walk reaches last, when it is using the cache. */
static const char *late(int from_end)
{
    return succeeds(fmt("printf big/%%s $(ls -U big | tail -n %d | sed -n 1p)", from_end));
}

static void hides_exactly_the_env_files(void)
{
    prints("find . -name .env >../want; " AGENT "$(cat ../want) . | grep -vc ' hidden'", "1\n");
}

Test(large_trees, a_small_project_gets_no_cache)
{
    succeeds("mkdir -p a/{1..50}; " NEXT_TICK AGENT ".; test ! -e \"$HOME\"/.cache/sbx");
}

Test(large_trees, a_repeated_walk_reads_fewer_directories_and_hides_a_new_secret)
{
    need_namespaces();
    if (sh("strace -o /dev/null true").status != 0)
        skip("strace does not work here");
    make_cached_tree();
    prints("ASAN_OPTIONS=detect_leaks=0 strace -o ../calls -e getdents64 " AGENT ". >/dev/null; "
           "n=$(grep -c ' = 0$' ../calls); echo $((n < 300))",
           "1\n");
    const char *secret = fmt("%s/7/.env", late(1));
    prints(fmt("echo key >%s; sbx -- cat %s", secret, secret), "key\n");
    denied(fmt("sbx -p agent -- cat %s", secret));
}

Test(large_trees, renames_moves_and_a_reset_mtime_do_not_reveal_a_secret)
{
    make_cached_tree();
    succeeds(fmt("a=%s b=%s; touch -r $a/1 ../time; touch $a/1/.env; touch -r ../time $a/1; "
                 "touch $a/2/x $b/3/.env; " NEXT_TICK "rm -r " LISTINGS "; " AGENT ".; "
                 "mv $a/2/x $a/2/.env; mv $b/3 $a/3/moved; mv $b/4 $b/3; "
                 "touch -r $a/5 ../time; touch $a/5/.env; touch -r ../time $a/5",
                 late(1), late(2)));
    hides_exactly_the_env_files();
}

Test(large_trees, a_mount_over_a_cached_directory_is_read)
{
    need_namespaces();
    make_cached_tree();
    assert_contains(succeeds(fmt("mkdir ../other; touch ../other/.env; unshare -rm sh -ec '"
                                 "mount --bind ../other %s/1; " AGENT "%s/1/.env'",
                                 late(1), late(1))),
                    " hidden");
}

Test(large_trees, another_pattern_does_not_use_the_first_ones_listings)
{
    succeeds("mkdir -p big/{1..30}/{1..20}; touch big/{1..30}/1/key");
    make_cached_tree();
    prints("sbx explain --hide '**/key' big/*/1/key | grep -c ' hidden'", "30\n");
}

Test(large_trees, a_damaged_or_forged_cache_is_replaced)
{
    succeeds("mkdir -p big/{1..30}/{1..20}; touch big/{1..30}/1/.env");
    make_cached_tree();
    const char *harms[] = {"LC_ALL=C sed -i 's/[.]env/.xyz/g' $f",
                           "truncate -s 1000 $f",
                           ": >$f",
                           "rm $f; mkfifo $f",
                           "truncate -s 1G $f",
                           "echo >\"$HOME\"/.local/state/sbx/listings-key-1"};
    for (size_t i = 0; i < sizeof harms / sizeof *harms; i++) {
        succeeds(fmt("f=$(echo " LISTINGS "/*); %s", harms[i]));
        hides_exactly_the_env_files();
        succeeds("grep -q '[.]env' " LISTINGS "/*");
    }
}

Test(large_trees, a_command_can_reach_neither_the_cache_nor_its_key)
{
    need_namespaces();
    make_cached_tree();
    succeeds("sbx --write \"$HOME\" -- touch \"$HOME\"/.cache/control");
    denied("sbx --write \"$HOME\" -- touch " LISTINGS "/forged");
    denied("sbx --write \"$HOME\" -- cat \"$HOME\"/.local/state/sbx/listings-key-1");
    succeeds("XDG_STATE_HOME=$PWD/../state sbx --write \"$HOME\" -- cat \"$HOME\"/.cache/control");
    denied("XDG_STATE_HOME=$PWD/../state sbx --write \"$HOME\" -- "
           "cat \"$HOME\"/.local/state/sbx/listings-key-1");
}

Test(large_trees, the_cache_is_bounded_listed_and_cleared)
{
    make_cached_tree();
    prints("touch " LISTINGS "/other{1..30}; sbx explain --hide '**/x' . >/dev/null; ls " LISTINGS
           " | wc -l",
           "16\n");
    assert_contains(succeeds("sbx cache list"), "listings-1");
    prints("sbx cache clear; ls " LISTINGS " | grep -c ^other; ls " LISTINGS " | wc -l",
           "15\n15\n");
    succeeds("sbx cache clear --all; test ! -e " LISTINGS);
}

/* The files of a/ come first, so those of z/ are known by their inode and ctime alone. */
Test(large_trees, changes_are_exact_where_files_were_not_looked_at_before_the_run)
{
    need_namespaces();
    succeeds(
        "mkdir -p a z/{one,two}; touch a/{1..2100}; "
        "for f in same written timed mode gone kind from to one/f two/f; do echo 1 >z/$f; done");
    prints("sbx --changes -- sh -ec 'cd z; echo 2 >written; touch -r timed ../a/1; echo 2 >timed; "
           "touch -r ../a/1 timed; chmod +x mode; rm gone kind; mkdir kind; mv from to; "
           "mv one x; mv two one; mv x two; touch new' 2>&1 | cut -d ' ' -f 2-",
           "modified a/1\ndeleted z/from\ndeleted z/gone\ndeleted z/kind\nadded z/kind/\n"
           "modified z/mode\nadded z/new\nmodified z/one/f\nmodified z/timed\nmodified z/to\n"
           "modified z/two/f\nmodified z/written\n");
    assert_lacks(succeeds("echo 3 >z/same; sbx --changes -- true 2>&1"), "same");
}

Test(slow_large_trees, the_cached_walk_agrees_with_the_plain_one_after_random_changes)
{
    const char *changes[] = {"touch $a/.env",
                             "rm -f $a/.env",
                             "mkdir -p $a/s; touch $a/s/k.pem",
                             "mv -T $a $b/s",
                             "mv $a/.env $b/k.pem",
                             "rm -r $a; mkdir $a",
                             "mv $a t; mv $b $a; mv t $b",
                             "ln -s \"$PWD\"/$b $a/s",
                             "touch -r $a ../t; touch $a/.env; touch -r ../t $a"};
    const char *explain = AGENT "--hide '**/s/*.pem' big/*/*/{.env,k.pem,s/.env,s/k.pem}";
    struct dice dice = dice_seeded(22);
    make_cached_tree();
    for (int round = 0; round < 12; round++) {
        const char *script = "";
        for (int i = 0; i < 30; i++)
            script = fmt("%s a=big/%zu/%zu b=big/%zu/%zu; { %s; } || true;", script,
                         roll(&dice, 30) + 1, roll(&dice, 2) + 1, roll(&dice, 30) + 1,
                         roll(&dice, 2) + 1, PICK(&dice, changes));
        succeeds(
            fmt("%s %s shopt -s nullglob; %s . >../cached; "
                "XDG_CACHE_HOME=$(mktemp -d \"$T\"/cache.XXXXXX) %s . | diff ../cached -",
                round % 3 ? "" : "rm -r " LISTINGS "; " NEXT_TICK AGENT "--hide '**/s/*.pem' .;",
                script, explain, explain));
    }
}
