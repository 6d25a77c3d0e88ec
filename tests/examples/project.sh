# shellcheck shell=bash
# The project in which each page's examples start; see tests/behaviour/examples.c.
printf '#include <stdio.h>\nint main(void) { return putchar(getchar()) < 0; }\n' >solution.c
printf 'solution: solution.c\ntest: solution\n\t./solution <case.in\n' >Makefile
echo 7 >case.in
echo TOKEN=example >.env
mkdir -p .git docs/public
