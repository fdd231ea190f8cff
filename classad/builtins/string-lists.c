/* Functions of lists that are written as one string, such as "a, b, c". */
#include "classad/builtins/builtins.h"
#include "classad/builtins/regex.h"

#include <math.h>
#include <string.h>

/* HTCondor's functions do not agree on their default delimiters, nor on trimming spaces. */
static const char COMMA_OR_SPACE[] = ", ";
static const char COMMA_OR_ANY_SPACE[] = ", \t\r\n";

/* Walks over the items that are not empty. An item is not NUL-terminated. */
typedef struct {
    Evaluator *evaluator;
    const char *cursor;
    bool trims;
    uint64_t delimiters[4]; /* a bit for each byte value */
    const char *item;
    size_t length;
} Items;

static Items items_of(const BuiltinCall *call, size_t index, const char *delimiters)
{
    Items items = {.evaluator = call->evaluator, .cursor = call_string(call, index, ""), .trims = true};
    items.delimiters[0] = 1; /* the end of the string */
    for (const guchar *byte = (const guchar *)delimiters; *byte != '\0'; byte++)
        items.delimiters[*byte / 64] |= UINT64_C(1) << *byte % 64;
    return items;
}

static inline bool is_delimiter(const Items *items, guchar byte)
{
    return items->delimiters[byte / 64] >> byte % 64 & 1;
}

static inline bool items_next(Items *items)
{
    const char *start = items->cursor;
    while (*start != '\0' && (is_delimiter(items, *start) || (items->trims && g_ascii_isspace(*start))))
        start++;
    const char *end = start;
    while (!is_delimiter(items, *end))
        end++;
    size_t scanned = (size_t)(end - items->cursor);
    items->cursor = end;
    while (items->trims && end > start && g_ascii_isspace(end[-1]))
        end--;
    items->item = start;
    items->length = (size_t)(end - start);
    return evaluator_spend(items->evaluator, 1 + scanned / BYTES_PER_STEP) && end > start;
}

static bool items_contain(Items items, const char *wanted, size_t length, bool ignore_case)
{
    while (items_next(&items)) {
        if (items.length == length && (ignore_case ? g_ascii_strncasecmp(items.item, wanted, length)
                                                   : memcmp(items.item, wanted, length)) == 0)
            return true;
    }
    return false;
}

Value builtin_string_list_size(const BuiltinCall *call)
{
    Items items = items_of(call, 0, call_string(call, 1, COMMA_OR_SPACE));
    int64_t count = 0;
    while (items_next(&items))
        count++;
    return value_integer(count);
}

/* The number that the item starts with: an integer if the item has only signs and digits. */
static Value item_number(const Items *items)
{
    const char *text =
        g_string_append_len(evaluator_buffer(items->evaluator), items->item, (gssize)items->length)->str;
    char *end = NULL;
    double real = g_ascii_strtod(text, &end);
    if (end == text)
        return VALUE_OF_ERROR;
    bool integral = text[strspn(text, "+-0123456789")] == '\0' && fabs(real) < 0x1p63;
    return integral ? value_integer(g_ascii_strtoll(text, NULL, 10)) : value_real(real);
}

/* The result is an integer, even as an average, if every item is. */
Value builtin_string_list_summary(const BuiltinCall *call)
{
    ListSummary summary = (ListSummary)call->variant;
    Items items = items_of(call, 0, call_string(call, 1, COMMA_OR_SPACE));
    Value result = VALUE_OF_UNDEFINED;
    int64_t count = 0;
    for (; items_next(&items); count++) {
        Value number = item_number(&items);
        if (number.type == VALUE_ERROR)
            return number;
        result = summary_add(summary, result, number);
    }
    if (count == 0)
        return summary == SUMMARY_SUM || summary == SUMMARY_AVERAGE ? value_real(0) : result;
    return summary == SUMMARY_AVERAGE ? value_apply(OP_DIVIDE, result, value_integer(count)) : result;
}

static bool both_undefined(const BuiltinCall *call)
{
    return call->arguments[0].type == VALUE_UNDEFINED && call->arguments[1].type == VALUE_UNDEFINED;
}

/* Here and below, the variant is whether to ignore letter case, and an undefined list is empty. */
Value builtin_string_list_member(const BuiltinCall *call)
{
    Value wanted = call->arguments[0];
    if (wanted.type == VALUE_UNDEFINED)
        return both_undefined(call) ? wanted : value_boolean(false);
    if (!call->variant && strstr(call_string(call, 1, ""), wanted.string) == NULL)
        return value_boolean(false);
    Items items = items_of(call, 1, call_string(call, 2, COMMA_OR_ANY_SPACE));
    return value_boolean(items_contain(items, wanted.string, wanted.length, call->variant));
}

/* Counts the items of one list that are in another, and those that are not. */
typedef struct {
    size_t present;
    size_t absent;
} Overlap;

static char *item_key(const Items *items, bool ignore_case)
{
    char *key = arena_allocate(&items->evaluator->arena, items->length + 1);
    for (size_t i = 0; i < items->length; i++)
        key[i] = (char)(ignore_case ? g_ascii_tolower(items->item[i]) : items->item[i]);
    key[items->length] = '\0';
    return key;
}

/* A few items are each searched for. The rest go through a set, which keeps long lists linear. */
static Overlap overlap_of(Items wanted, Items within, bool ignore_case)
{
    enum {
        SEARCHED_ITEMS = 4
    };
    g_autoptr(GHashTable) set = NULL;
    Overlap overlap = {0};
    while (items_next(&wanted)) {
        if (overlap.present + overlap.absent == SEARCHED_ITEMS) {
            set = g_hash_table_new(g_str_hash, g_str_equal);
            while (items_next(&within))
                g_hash_table_add(set, item_key(&within, ignore_case));
        }
        bool found = set != NULL ? g_hash_table_contains(set, item_key(&wanted, ignore_case))
                                 : items_contain(within, wanted.item, wanted.length, ignore_case);
        overlap.present += found;
        overlap.absent += !found;
    }
    return overlap;
}

Value builtin_string_list_subset(const BuiltinCall *call)
{
    if (both_undefined(call))
        return VALUE_OF_UNDEFINED;
    const char *delimiters = call_string(call, 2, COMMA_OR_ANY_SPACE);
    Overlap overlap = overlap_of(items_of(call, 0, delimiters), items_of(call, 1, delimiters), call->variant);
    /* In HTCondor, a list of nothing but delimiters is no subset, though "" is. */
    return value_boolean(overlap.absent == 0 && (overlap.present > 0 || *call_string(call, 0, "") == '\0'));
}

Value builtin_string_lists_intersect(const BuiltinCall *call)
{
    const char *delimiters = call_string(call, 2, "");
    Items first = items_of(call, 0, *delimiters != '\0' ? delimiters : COMMA_OR_SPACE);
    Items second = items_of(call, 1, *delimiters != '\0' ? delimiters : COMMA_OR_SPACE);
    first.trims = second.trims = false;
    return value_boolean(overlap_of(first, second, false).present > 0);
}

Value builtin_string_list_regexp(const BuiltinCall *call)
{
    Items items = items_of(call, 1, call_string(call, 2, COMMA_OR_SPACE));
    if (!items_next(&items))
        return VALUE_OF_UNDEFINED;
    g_autofree char *options = call->count > 3 ? g_ascii_strdown(call->arguments[3].string, -1) : NULL;
    Regex *regex = regex_compile(call->evaluator, call->arguments[0].string, options != NULL ? options : "");
    if (regex == NULL)
        return VALUE_OF_ERROR;
    Value found;
    do
        found = regex_test(call->evaluator, regex, items.item, items.length);
    while (!logical_settles(found, true) && items_next(&items));
    return found;
}
