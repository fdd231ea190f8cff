/* What the scanner, the parser and their driver share. */
#pragma once

#include "classad/ad.h"

typedef struct {
    const char *text;
    size_t length;
    Syntax syntax;
    size_t token_start;
    size_t token_end;
    bool after_operand; /* a minus sign is then an operator, not part of a number */
    const Expr *result;
    GError *error;
    size_t error_offset;
} Parse;

/* Only the first failure is kept. */
void parse_fail(Parse *parse, size_t offset, ClassAdError code, const char *format, ...) G_GNUC_PRINTF(4, 5);
/* Fails at the current token. `expected` is what alone could stand there, or NULL. */
void parse_fail_at_token(Parse *parse, const char *expected);
void parse_fail_too_deep(Parse *parse, size_t offset);

/* Each of these fails the parse if it gives NULL. */

/* The current token, which is a run of quoted pieces. */
const Expr *parse_string(Parse *parse);
const Name *parse_quoted_name(Parse *parse);
const Expr *parse_integer(Parse *parse, const char *digits);
/* Takes over the arguments. */
const Expr *parse_call(Parse *parse, size_t offset, const Name *function, GPtrArray *arguments);

/* An array that owns its expressions. */
GPtrArray *parse_items_new(const Expr *first);
const Expr *parse_list(GPtrArray *items);

/* Scans and parses the whole text. */
void parse_run(Parse *parse);
