/* The cases in the .jsonl files of this folder, which docs/testing.md describes. */
#pragma once

#include "classad/eval.h"

/* What time() gives in every case. */
#define CASE_NOW 1700000000

/* Absent fields are NULL. So is `expect`, for a syntax error. */
typedef struct {
    char *id;
    char *expr;
    char *my;
    char *target;
    char *expect;
    char *reason;
} Case;

/* Owns its cases. A relative path starts from this folder. */
GPtrArray *cases_read(const char *path);

/* These fail the test on a syntax error. NULL gives NULL. */
const Ad *ad_of(const char *text);
const Expr *expr_of(const char *text);

char *value_text(Value value);
/* The printed value, or NULL for a syntax error. Either ad may be NULL. */
char *answer(const char *expr, const char *my, const char *target);
