/* pip = imports: finds the modules that Python code imports, and the packages that provide them.
 * The code is not trusted. It can only choose among the packages of a fixed table. */
#pragma once

#include "base/text.h"

/* The first parts of the names in absolute imports, sorted, each once. */
strings imports_scan(struct arena *arena, const char *code, size_t length);

bool imports_is_standard(const char *module);

/* The package that provides a well-known module, or NULL. */
const char *imports_package_of(const char *module);
