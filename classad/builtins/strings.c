/* Functions of strings. */
#include "classad/builtins/builtins.h"

#include <string.h>

Value builtin_first(const BuiltinCall *call)
{
    return call->arguments[0];
}

/* Every piece is a string or undefined. The separator goes wherever text precedes a string. */
static Value concatenate(Evaluator *evaluator, const Value *pieces, size_t count, Value separator)
{
    size_t most = 0;
    for (size_t i = 0; i < count; i++)
        most += pieces[i].type == VALUE_STRING ? (size_t)pieces[i].length + separator.length : 0;
    if (!evaluator_spend_bytes(evaluator, most))
        return VALUE_OF_ERROR;
    char *text = arena_allocate(&evaluator->arena, most + 1);
    char *end = text;
    for (size_t i = 0; i < count; i++) {
        if (pieces[i].type != VALUE_STRING)
            continue;
        if (end > text)
            end = mempcpy(end, separator.string, separator.length);
        end = mempcpy(end, pieces[i].string, pieces[i].length);
    }
    *end = '\0';
    return value_string(text, (size_t)(end - text));
}

Value builtin_strcat(const BuiltinCall *call)
{
    Value *pieces = evaluator_values(call->evaluator, call->count);
    for (size_t i = 0; i < call->count; i++) {
        pieces[i] = evaluator_text(call->evaluator, call->arguments[i]);
        if (pieces[i].type != VALUE_STRING)
            return pieces[i];
    }
    return concatenate(call->evaluator, pieces, call->count, value_string("", 0));
}

/* join(separator, item...), join(separator, list) or join(list). Undefined items are passed over. */
Value builtin_join(const BuiltinCall *call)
{
    Value separator = value_string("", 0);
    if (call->count == 0)
        return separator;
    Value last = call->arguments[call->count - 1];
    bool from_list = call->count <= 2 && last.type == VALUE_LIST;
    if (!from_list || call->count == 2)
        separator = evaluator_text(call->evaluator, call->arguments[0]);
    size_t count = from_list ? value_list_length(last) : call->count - 1;
    if (separator.type == VALUE_ERROR || !evaluator_spend(call->evaluator, count))
        return VALUE_OF_ERROR;
    Value *pieces = evaluator_values(call->evaluator, count);
    bool any_defined = false;
    for (size_t i = 0; i < count; i++) {
        Value item = from_list ? call_item(call, last, i) : call->arguments[i + 1];
        pieces[i] = evaluator_text(call->evaluator, item);
        if (pieces[i].type == VALUE_ERROR)
            return VALUE_OF_ERROR;
        any_defined |= pieces[i].type == VALUE_STRING;
    }
    if (!any_defined && (count > 0 || separator.type == VALUE_UNDEFINED))
        return VALUE_OF_UNDEFINED;
    return concatenate(call->evaluator, pieces, count,
                       separator.type == VALUE_STRING ? separator : value_string("", 0));
}

/* A negative offset counts from the end, and a negative length leaves that much off the end. */
Value builtin_substr(const BuiltinCall *call)
{
    int64_t size = call->arguments[0].length;
    int64_t start = call->arguments[1].integer;
    start = start < 0 ? MAX(size + start, 0) : MIN(start, size);
    int64_t rest = size - start;
    int64_t length = call->count > 2 ? call->arguments[2].integer : rest;
    length = length < 0 ? MAX(rest + length, 0) : MIN(length, rest);
    return evaluator_string(call->evaluator, call->arguments[0].string + start, (size_t)length);
}

/* The variant is whether to make upper case. */
Value builtin_change_case(const BuiltinCall *call)
{
    Value text = call->arguments[0];
    char first = call->variant ? 'a' : 'A';
    char *changed = arena_allocate(&call->evaluator->arena, text.length + 1);
    for (size_t i = 0; i <= text.length; i++)
        changed[i] = (char)(text.string[i] ^ ((guchar)(text.string[i] - first) < 26 ? 'a' ^ 'A' : 0));
    return value_string(changed, text.length);
}

/* The variant is whether to ignore letter case. */
Value builtin_strcmp(const BuiltinCall *call)
{
    int order =
        (call->variant ? g_ascii_strcasecmp : strcmp)(call->arguments[0].string, call->arguments[1].string);
    return value_integer((order > 0) - (order < 0));
}

/* A run of digits. A last zero is a digit of the number, not a leading one. */
typedef struct {
    int64_t length;
    int64_t leading_zeros;
} Digits;

static Digits digits_at(const char *text)
{
    int64_t length = (int64_t)strspn(text, "0123456789");
    int64_t zeros = (int64_t)strspn(text, "0");
    return (Digits){length, zeros == length && zeros > 0 ? zeros - 1 : zeros};
}

/* Orders as strverscmp() does. The size of the result is HTCondor's, since versioncmp() shows it. */
static int64_t compare_versions(const char *a, const char *b)
{
    size_t differ = 0;
    while (a[differ] != '\0' && a[differ] == b[differ])
        differ++;
    size_t number = differ;
    while (number > 0 && g_ascii_isdigit(a[number - 1]))
        number--;
    Digits first = digits_at(a + number);
    Digits second = digits_at(b + number);
    if (first.length > 0 && second.length > 0) {
        if (first.leading_zeros != second.leading_zeros)
            return second.leading_zeros - first.leading_zeros;
        if (first.leading_zeros == 0 && first.length != second.length)
            return first.length - second.length;
    }
    return (signed char)a[differ] - (signed char)b[differ];
}

Value builtin_versioncmp(const BuiltinCall *call)
{
    return value_integer(compare_versions(call->arguments[0].string, call->arguments[1].string));
}

Value builtin_version_test(const BuiltinCall *call)
{
    return value_apply((Operator)call->variant, builtin_versioncmp(call), value_integer(0));
}

Value builtin_version_in_range(const BuiltinCall *call)
{
    Value version = evaluator_text(call->evaluator, call->arguments[0]);
    Value lowest = evaluator_text(call->evaluator, call->arguments[1]);
    Value highest = evaluator_text(call->evaluator, call->arguments[2]);
    if (lowest.type == VALUE_UNDEFINED || highest.type == VALUE_UNDEFINED)
        return VALUE_OF_UNDEFINED;
    if (version.type != VALUE_STRING || lowest.type != VALUE_STRING || highest.type != VALUE_STRING)
        return VALUE_OF_ERROR;
    return value_boolean(compare_versions(lowest.string, version.string) <= 0 &&
                         compare_versions(version.string, highest.string) <= 0);
}

/* An item is empty only where the separator that ends it repeats the last one that was not a space. */
Value builtin_split(const BuiltinCall *call)
{
    const char *separators = call_string(call, 1, ", \t");
    size_t steps_per_item = 1 + strlen(separators) / BYTES_PER_STEP;
    GArray *items = g_array_new(FALSE, FALSE, sizeof(Value));
    char last_mark = '\0';
    const char *cursor = call->arguments[0].string;
    while (*cursor != '\0' && evaluator_spend(call->evaluator, steps_per_item)) {
        size_t length = strcspn(cursor, separators);
        char mark = cursor[length];
        if (length > 0 || mark == last_mark) {
            Value item = evaluator_string(call->evaluator, cursor, length);
            g_array_append_val(items, item);
        }
        if (!g_ascii_isspace(mark))
            last_mark = mark;
        cursor += length + (mark != '\0');
    }
    return call_finish_list(call, items);
}

/* The variant is the half that gets a name with no @. */
Value builtin_split_at(const BuiltinCall *call)
{
    Value name = call->arguments[0];
    Value *halves = evaluator_values(call->evaluator, 2);
    const char *at = strchr(name.string, '@');
    if (at != NULL) {
        size_t before = (size_t)(at - name.string);
        halves[0] = evaluator_string(call->evaluator, name.string, before);
        halves[1] = value_string(at + 1, name.length - before - 1);
    } else {
        halves[call->variant] = name;
        halves[!call->variant] = value_string("", 0);
    }
    return evaluator_list(call->evaluator, halves, 2);
}
