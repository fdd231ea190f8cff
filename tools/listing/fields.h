/* Prints the values of expressions for each ad, as -af and -format ask. */
#pragma once

#include "classad/eval.h"
#include "classad/user-map.h"

typedef struct Fields Fields;

/* `flags` are the letters after `-af:`, or NULL. Each fails with a USAGE_ERROR. */
Fields *fields_for_autoformat(char **sources, const char *flags, GError **error);
/* `pairs` are a printf format and an expression, in turn. */
Fields *fields_for_format(char **pairs, GError **error);
void fields_free(Fields *fields);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fields, fields_free)

/* Of const Expr: all that printing evaluates. */
const GPtrArray *fields_expressions(const Fields *fields);
/* One ad's fields, with no headings. It resets the evaluator. */
void fields_append(const Fields *fields, GString *out, Evaluator *evaluator, const Ad *ad);
void fields_print(const Fields *fields, const GPtrArray *ads, int64_t now, const UserMaps *maps);

/* An expression typed as an option's value. Fails with a USAGE_ERROR. */
const Expr *option_expression(const char *option, const char *source, GError **error);
/* Writes and empties the buffer once it is large, or if `last`. On a terminal the text is made safe. */
void listing_drain(GString *buffer, bool last);
