/* One expression or one ad, as a person types it. Errors start with source:line:column. */
#pragma once

#include "classad/ad.h"

/* The text from `start` on, in the bracketed syntax. `line` is the number of the text's first line. */
const Expr *expr_parse_located(const char *source, size_t line, const char *text, size_t start,
                               GError **error);

/* Exactly one ad in any format: the text, or if that is NULL, the file that `source` names. */
const Ad *ad_read_one(const char *source, const char *text, GError **error);
