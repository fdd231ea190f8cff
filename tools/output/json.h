/* Writes one JSON value to standard output as it goes. Every call takes the member's key, which is NULL in
 * an array and at the top. */
#pragma once

#include "classad/value.h"

#include <glib.h>
#include <stdbool.h>

typedef struct Json Json;

/* Prints, indented. */
Json *json_new(void);

/* The same, with an object open at the top, which json_free() closes. */
Json *json_new_object(void);

/* Appends to a string instead. */
Json *json_new_string(GString *out, bool indented);

/* Writes what is left, and a line end. */
void json_free(Json *json);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Json, json_free)

void json_begin_object(Json *json, const char *key);
void json_end_object(Json *json);
void json_begin_array(Json *json, const char *key);
void json_end_array(Json *json);

/* NULL gives null, and bytes that are not UTF-8 give U+FFFD. */
void json_string(Json *json, const char *key, const char *value);
void json_integer(Json *json, const char *key, int64_t value);
/* An infinity or NaN gives null. */
void json_real(Json *json, const char *key, double value);
void json_boolean(Json *json, const char *key, bool value);
/* Null unless it is a string, a number or a boolean. */
void json_value(Json *json, const char *key, Value value);
/* Text that is JSON already, such as an ad. */
void json_raw(Json *json, const char *key, const char *text, size_t length);
