/* Parses npmrc(5) files. Pure functions; the text is not trusted. */
#pragma once

#include "base/text.h"

/* Returns each KEY=VALUE up to the first section, without quotes or comments. */
strings npmrc_assignments(struct arena *arena, const char *text);

/* The same, without the keys and the parts of URLs that could hold a credential. */
strings npmrc_without_credentials(struct arena *arena, const char *text);
