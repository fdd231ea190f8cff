/* Attributes that a program has written as plain values, read without evaluating anything. */
#pragma once

#include "classad/ad.h"

/* Undefined if the attribute is absent, and error if it is not a literal. */
static inline Value ad_literal(const Ad *ad, const Name *name)
{
    const Expr *expr = ad_lookup(ad, name);
    if (expr == NULL)
        return VALUE_OF_UNDEFINED;
    return expr_kind(expr) == EXPR_LITERAL ? expr_literal(expr) : VALUE_OF_ERROR;
}

/* Borrowed from the ad; NULL unless it is a string. */
static inline const char *literal_string(const Ad *ad, const Name *name)
{
    Value value = ad_literal(ad, name);
    return value.type == VALUE_STRING ? value.string : NULL;
}

/* Likewise, but empty unless it is a string. */
static inline const char *literal_text(const Ad *ad, const Name *name)
{
    const char *text = literal_string(ad, name);
    return text != NULL ? text : "";
}

/* 0 unless it is an integer or a boolean. */
static inline int64_t literal_integer(const Ad *ad, const Name *name)
{
    Value value = ad_literal(ad, name);
    return value.type == VALUE_INTEGER || value.type == VALUE_BOOLEAN ? value.integer : 0;
}

/* The fallback unless it is an integer. */
static inline int64_t literal_integer_or(const Ad *ad, const Name *name, int64_t fallback)
{
    Value value = ad_literal(ad, name);
    return value.type == VALUE_INTEGER ? value.integer : fallback;
}

/* The fallback unless it is a number or a boolean. */
static inline double literal_number_or(const Ad *ad, const Name *name, double fallback)
{
    value_to_number(ad_literal(ad, name), &fallback);
    return fallback;
}

static inline double literal_number(const Ad *ad, const Name *name)
{
    return literal_number_or(ad, name, 0);
}
