/* The verbs that set a project up and look after it. */
#pragma once

int verb_init(int argc, char **argv);
int verb_cache(int argc, char **argv);
int verb_completion(int argc, char **argv);
