/* The verbs that speak another tool's command line. Each returns that tool's exit status. */
#pragma once

int verb_isolate(int argc, char **argv);
int verb_libsandbox(int argc, char **argv);
