/* Builds one attribute from the events of a JSON or XML parser. */
#pragma once

#include "classad/formats/dialect.h"

typedef struct {
    GArray *levels; /* the lists and ads that are open */
    GString *name;
    const Expr *value;
    GError *error;
} ValueBuilder;

void value_builder_init(ValueBuilder *builder);
void value_builder_clear(ValueBuilder *builder);

/* These give false, and leave an error in the builder, if they fail. */
bool value_builder_fail(ValueBuilder *builder, const char *cause);
/* Names the next value, which is the attribute's or that of a nested ad's. */
bool value_builder_name(ValueBuilder *builder, const char *text, size_t length);
/* Takes over the value. NULL fails, with the error that its maker left in the builder. */
bool value_builder_add(ValueBuilder *builder, const Expr *value);
bool value_builder_add_string(ValueBuilder *builder, const char *text, size_t length);
bool value_builder_add_source(ValueBuilder *builder, const char *text, size_t length);
/* An EXPR_LIST or EXPR_AD. */
bool value_builder_open(ValueBuilder *builder, ExprKind kind);
bool value_builder_close(ValueBuilder *builder);

/* Hands over the attribute or the error, and is ready for the next. */
bool value_builder_finish(ValueBuilder *builder, DecodedAttribute *attribute, GError **error);
