/* Lists of NAME=VALUE fields, as sbx stores them in files and sends them over sockets. */
#pragma once

#include "base/text.h"

#include <stdint.h>

/* A name may be repeated. A value may hold any byte but NUL. */
struct field {
    const char *name;
    const char *value;
};

typedef VEC(struct field) fields;

void fields_add(struct arena *arena, fields *list, const char *name, const char *value);
void fields_add_number(struct arena *arena, fields *list, const char *name, int64_t value);
void fields_add_all(struct arena *arena, fields *list, const char *name, const strings *values);

/* The last value of a name, or `otherwise`. */
const char *fields_get(const fields *list, const char *name, const char *otherwise);
int64_t fields_number(const fields *list, const char *name, int64_t otherwise);
strings fields_all(struct arena *arena, const fields *list, const char *name);

/* Each field is encoded as NAME=VALUE and a NUL. Decoding accepts untrusted bytes; the values
 * point into them. */
void fields_encode(struct arena *arena, const fields *list, struct buffer *bytes);
bool fields_decode(struct arena *arena, const char *bytes, size_t length, fields *list);
