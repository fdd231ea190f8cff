/* The text of an attribute with a gap for its value.
 *
 * Counters, measurements and unique strings never repeat, so caching their lines would only crowd out the
 * others. A pattern is learnt from a piece that a dialect has decoded, and then reads any plainly written
 * value of the same type in its place. */
#pragma once

#include "classad/formats/dialect.h"

enum {
    PATTERN_SUFFIX_BYTES = 15,
    PATTERN_REAL_BYTES = 31,
    /* So that the integer fits in a pointer. */
    PATTERN_DIGITS = sizeof(void *) >= 8 ? 18 : 9,
};

/* All that follows the text before the gap. */
typedef struct {
    ValueType type;
    uint8_t suffix_length;
    char suffix[PATTERN_SUFFIX_BYTES];
    bool in_markup;
    const Expr *last; /* the real or string last read, owned */
    char last_real[PATTERN_REAL_BYTES + 1];
} Pattern;

/* Gives the start of the gap, or NULL if the piece makes no pattern. */
const char *pattern_learn(Pattern *pattern, const Dialect *dialect, const char *text, const char *end,
                          const Expr *value);

/* The end of the suffix, if that is at `text` and, with `whole`, at the very end. */
static inline const char *pattern_pass_suffix(const Pattern *pattern, const char *text, const char *end,
                                              bool whole)
{
    if (text == NULL || (whole ? end - text != pattern->suffix_length : end - text < pattern->suffix_length))
        return NULL;
    for (size_t i = 0; i < pattern->suffix_length; i++)
        if (text[i] != pattern->suffix[i])
            return NULL;
    return text + pattern->suffix_length;
}

/* Reads an integer as every format spells it, and gives its end; NULL if there is none. */
static inline const char *pattern_read_integer(const char *text, const char *end, const Expr **value)
{
    bool negative = text < end && *text == '-';
    const char *first = text + negative, *cursor = first;
    const char *limit = end - first > PATTERN_DIGITS ? first + PATTERN_DIGITS : end;
    int64_t integer = 0;
    while (cursor < limit && (unsigned)(*cursor - '0') < 10)
        integer = integer * 10 + (*cursor++ - '0');
    if (cursor == first || (*first == '0' && cursor - text > 1))
        return NULL;
    *value = expr_from_integer(negative ? -integer : integer);
    return cursor;
}

const char *pattern_read_real_or_string(Pattern *pattern, const char *text, const char *end, bool whole);

/* Reads from the gap on, and gives the end of the suffix or NULL. The value lasts until the next success. */
static inline const char *pattern_read(Pattern *pattern, const char *text, const char *end, bool whole,
                                       const Expr **value)
{
    if (pattern->type == VALUE_INTEGER)
        return pattern_pass_suffix(pattern, pattern_read_integer(text, end, value), end, whole);
    text = pattern_read_real_or_string(pattern, text, end, whole);
    *value = pattern->last;
    return text;
}
