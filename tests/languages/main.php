<?php
$sum = 0;
for ($count = (int)fgets(STDIN); $count > 0; $count--) {
    $sum += strlen(str_repeat(chr($count % 128), 40000));
}
// On Debian, ctype is an extension that only the files in /etc/php load.
echo ctype_digit("$sum") ? $sum : 0, "\n";
fwrite(STDERR, "finished\n");
