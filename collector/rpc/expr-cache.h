/* Expressions that were parsed lately, by their text. Slots and jobs that come a few at a time say much the
 * same as earlier ones, and so share it. Any thread may use a cache. */
#pragma once

#include "classad/expr.h"

typedef struct ExprCache ExprCache;

ExprCache *expr_cache_new(void);
void expr_cache_free(ExprCache *cache);

/* As expr_parse(), in the bracketed syntax. The cache may be NULL. */
const Expr *expr_cache_parse(ExprCache *cache, const char *text, GError **error);
