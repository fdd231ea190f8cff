/* Builds one attribute from the events of a JSON or XML parser. */
#pragma once

#include "classad/formats/dialect.h"

typedef struct {
    GArray *levels; /* the lists and ads that are open */
    GString *name;
    const Expr *value;
    GError *error;
} Nest;

void nest_init(Nest *nest);
void nest_clear(Nest *nest);

/* These give false, and leave an error in the nest, if they fail. */
bool nest_fail(Nest *nest, const char *cause);
/* Names the next value, which is the attribute's or that of a nested ad's. */
bool nest_name(Nest *nest, const char *text, size_t length);
/* Takes over the value. NULL fails, with the error that its maker left in the nest. */
bool nest_add(Nest *nest, const Expr *value);
bool nest_add_string(Nest *nest, const char *text, size_t length);
bool nest_add_source(Nest *nest, const char *text, size_t length);
/* An EXPR_LIST or EXPR_AD. */
bool nest_open(Nest *nest, ExprKind kind);
bool nest_close(Nest *nest);

/* Hands over the attribute or the error, and is ready for the next. */
bool nest_finish(Nest *nest, Attribute *attribute, GError **error);
