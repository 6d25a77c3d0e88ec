# usage: awk -f generate_presets.awk FILE...
# Prints each preset's items as C, so that a launch need not read INI for them. It knows only as
# much of the format as the presets use; tests/unit/presets.c compares it with the real reader.
function add(text) {
    gsub(/[\\"?]/, "\\\\&", text)
    printf "{KEY_%s, %d, \"%s\"},\n", key, FNR, text
}
function finish() {
    if (NR > 1)
        print "{.key = KEY_COUNT}}},"
}
FNR == 1 {
    finish()
    name = FILENAME
    gsub(/^.*\/|\.ini$/, "", name)
    printf "{\"%s\", (const struct preset_item[]){\n", name
}
/^ *(#|\[|$)/ { next }
/^[a-z]/ {
    key = toupper($1)
    sub(/^[^=]*=/, "")
    if ($0 == "")
        printf "{KEY_%s, %d, NULL},\n", key, FNR
}
{
    count = split($0, items, ",")
    for (i = 1; i <= count; i++) {
        gsub(/^ +| +$/, "", items[i])
        if (items[i] != "")
            add(items[i])
    }
}
END { finish() }
