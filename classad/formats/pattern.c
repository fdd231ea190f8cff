/* Data. A pattern is a type, the bytes that follow the value, and the last real or string that it read.
 *
 * What holds. It reads only spellings that mean the same in every format: decimal integers with no leading
 * zero, reals with a point, and ASCII strings with no escape. It refuses anything else, which then goes to
 * the format's own parser, so a pattern never changes a value. A new value never has the address of the
 * one before, as the assembler compares values by address.
 *
 * Cost. One pass over the value, and an allocation for a real or string that differs from the last. A
 * pattern belongs to one cache, and so to one thread. */
#include "classad/formats/pattern.h"
#include "classad/invariant.h"

#include <string.h>

static const char *skip_digits(const char *text, const char *end)
{
    while (text < end && g_ascii_isdigit(*text))
        text++;
    return text;
}

/* NULL unless a real with a point starts here. */
static const char *real_end(const char *text, const char *end)
{
    end = end - text > PATTERN_REAL_BYTES ? text + PATTERN_REAL_BYTES : end;
    const char *first = text + (text < end && *text == '-'), *point = skip_digits(first, end);
    if (point == first || point == end || *point != '.' || (*first == '0' && point - first > 1))
        return NULL;
    const char *after = skip_digits(point + 1, end);
    if (after == point + 1)
        return NULL;
    bool has_exponent =
        end - after > 2 && *after == 'E' && (after[1] == '+' || after[1] == '-') && g_ascii_isdigit(after[2]);
    return has_exponent ? skip_digits(after + 2, end) : after;
}

/* The first byte that some format would read as other than itself. */
static const char *string_end(const char *text, const char *end, bool in_markup)
{
    enum {
        PLAIN,
        MARKUP,
        SPECIAL
    };
    static const uint8_t kinds[256] = {
        [0 ... ' ' - 1] = SPECIAL,
        ['"'] = SPECIAL,
        ['\\'] = SPECIAL,
        [128 ... 255] = SPECIAL,
        ['<'] = MARKUP,
        ['>'] = MARKUP,
        ['&'] = MARKUP,
    };
    if (starts_with(text, end, JSON_EXPR_START))
        return text;
    uint8_t stop = in_markup ? MARKUP : SPECIAL;
    while (text < end && kinds[(uint8_t)*text] < stop)
        text++;
    return text;
}

/* The old value goes last, so that the new one has another address. */
static void replace_last(Pattern *pattern, Value value)
{
    g_autoptr(ConstExpr) old G_GNUC_UNUSED = pattern->last;
    pattern->last = expr_from_value(value);
}

static const char *read_real(Pattern *pattern, const char *text, const char *end, bool whole)
{
    const char *value_end = real_end(text, end), *after = pattern_pass_suffix(pattern, value_end, end, whole);
    if (after == NULL)
        return NULL;
    size_t length = value_end - text;
    if (pattern->last_real[length] != '\0' || memcmp(pattern->last_real, text, length) != 0) {
        *(char *)mempcpy(pattern->last_real, text, length) = '\0';
        replace_last(pattern, value_real(g_ascii_strtod(pattern->last_real, NULL)));
    }
    return after;
}

static const char *read_string(Pattern *pattern, const char *text, const char *end, bool whole)
{
    const char *after = NULL;
    if (pattern->last != NULL) {
        Value last = expr_literal(pattern->last);
        if ((size_t)(end - text) >= last.length && memcmp(text, last.string, last.length) == 0 &&
            (after = pattern_pass_suffix(pattern, text + last.length, end, whole)) != NULL)
            return after;
    }
    const char *value_end = string_end(text, end, pattern->in_markup);
    if ((after = pattern_pass_suffix(pattern, value_end, end, whole)) != NULL) {
        replace_last(pattern, value_string(text, value_end - text));
    }
    return after;
}

const char *pattern_read_real_or_string(Pattern *pattern, const char *text, const char *end, bool whole)
{
    INVARIANT(pattern->type == VALUE_REAL || pattern->type == VALUE_STRING);
    return (pattern->type == VALUE_REAL ? read_real : read_string)(pattern, text, end, whole);
}

/* Whether the text is outside any quotes at its end, and has no comment, escape or markup but a tag's. */
static bool is_simple_name(const char *text, const char *end)
{
    bool quoted = false;
    for (; text < end; text++) {
        if (!g_ascii_isalnum(*text) && !g_ascii_isspace(*text) && strchr("_.-\"<=", *text) == NULL)
            return false;
        quoted ^= *text == '"';
    }
    return !quoted;
}

/* Where the value of this type starts, if it comes right after the name with at most spaces before it. */
static const char *find_gap(const Dialect *dialect, const char *text, const char *end, ValueType type)
{
    const char *gap = memchr(text, dialect->name_end, end - text);
    if (gap == NULL || !is_simple_name(text, gap))
        return NULL;
    gap = skip_space(gap + 1, end);
    const char *opening = type == VALUE_STRING ? "\"" : "";
    if (dialect->is_markup)
        opening = type == VALUE_STRING ? "<s>" : type == VALUE_REAL ? "<r>" : "<i>";
    return starts_with(gap, end, opening) ? gap + strlen(opening) : NULL;
}

/* Whether nothing but closing marks and spaces follows the value. */
static bool is_suffix(const Dialect *dialect, const char *text, const char *end, ValueType type)
{
    if (dialect->is_markup)
        return end - text == sizeof "</i></a>" - 1 && starts_with(text, end, "</");
    if (type == VALUE_STRING && (text == end || *text++ != '"'))
        return false;
    text = skip_space(text, end);
    return text == end || (text + 1 == end && *text == dialect->terminator);
}

const char *pattern_learn(Pattern *pattern, const Dialect *dialect, const char *text, const char *end,
                          const Expr *value)
{
    ValueType type = expr_kind(value) == EXPR_LITERAL ? expr_literal(value).type : VALUE_ERROR;
    if (type != VALUE_INTEGER && type != VALUE_REAL && type != VALUE_STRING)
        return NULL;
    const char *gap = find_gap(dialect, text, end, type);
    if (gap == NULL)
        return NULL;
    const Expr *integer = NULL;
    const char *suffix = type == VALUE_INTEGER ? pattern_read_integer(gap, end, &integer)
                         : type == VALUE_REAL  ? real_end(gap, end)
                                               : string_end(gap, end, dialect->is_markup);
    if (suffix == NULL || end - suffix > PATTERN_SUFFIX_BYTES || !is_suffix(dialect, suffix, end, type))
        return NULL;
    *pattern = (Pattern){.type = type, .suffix_length = end - suffix, .in_markup = dialect->is_markup};
    memcpy(pattern->suffix, suffix, end - suffix);
    return gap;
}
