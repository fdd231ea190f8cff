/* The builtin functions. table.c lists them, and says what is checked before each is called. */
#pragma once

#include "classad/builtin-calls.h"

typedef struct {
    Evaluator *evaluator;
    const Expr *node;
    const AdValue *frame;
    const Value *arguments; /* NULL for a LAZY builtin, which evaluates the node's children itself */
    size_t count;
    int variant;
} BuiltinCall;

typedef Value BuiltinFunction(const BuiltinCall *call);

typedef enum {
    /* An undefined argument makes the result undefined, ... */
    UNDEFINED_FIRST = 1 << 0,  /* whatever the others are */
    UNDEFINED_SECOND = 1 << 1, /* unless another is error */
    LAZY = 1 << 2,
    CATCHES_CYCLES = 1 << 3, /* in its arguments */
    READS_CLOCK = 1 << 4,    /* when it has no arguments */
    READS_RANDOM = 1 << 5,
    READS_ANY_NAME = 1 << 6,
} BuiltinFlags;

typedef struct {
    const char *name;
    BuiltinFunction *function;
    /* A letter for each argument: s string, i integer, l list, t anything that string() makes text of,
     * u string or undefined, and . anything. Those after | are optional, and * repeats the last. An
     * argument of another type makes the result error. */
    const char *signature;
    BuiltinFlags flags;
    int variant; /* tells apart the builtins that share a function */
} Builtin;

extern const Builtin builtins[];

/* An optional string argument. */
static inline const char *call_string(const BuiltinCall *call, size_t index, const char *fallback)
{
    bool given = index < call->count && call->arguments[index].type == VALUE_STRING;
    return given ? call->arguments[index].string : fallback;
}

/* A list's item, evaluated where the call is, as HTCondor's functions have it. */
static inline Value call_item(const BuiltinCall *call, Value list, size_t index)
{
    return interpret_item(call->evaluator, list.list, index, call->frame);
}

/* Moves the text that was built in evaluator_buffer() into a value. */
static inline Value call_finish_text(const BuiltinCall *call, const GString *text)
{
    return evaluator_string(call->evaluator, text->str, text->len);
}

/* A list of the values that were gathered, which frees the array. */
Value call_finish_list(const BuiltinCall *call, GArray *values);

/* call.c */
BuiltinFunction builtin_if_then_else;

/* numbers.c */
typedef enum {
    ROUND_DOWN,
    ROUND_UP,
    ROUND_TO_EVEN,
} Rounding;
BuiltinFunction builtin_is_type, builtin_int, builtin_real, builtin_bool, builtin_round, builtin_pow,
    builtin_quantize, builtin_random;
/* As int() converts. */
Value value_to_integer(Value value);

/* lists.c */
typedef enum {
    SUMMARY_SUM,
    SUMMARY_AVERAGE,
    SUMMARY_MINIMUM,
    SUMMARY_MAXIMUM,
} ListSummary;
BuiltinFunction builtin_size, builtin_summary, builtin_member, builtin_compare_items;
/* Adds a number to a summary that starts as undefined. An average is gathered as a sum. */
Value summary_add(ListSummary summary, Value so_far, Value number);

/* strings.c */
BuiltinFunction builtin_first, builtin_strcat, builtin_join, builtin_substr, builtin_change_case,
    builtin_strcmp, builtin_versioncmp, builtin_version_test, builtin_version_in_range, builtin_split,
    builtin_split_at;

/* string-lists.c */
BuiltinFunction builtin_string_list_size, builtin_string_list_summary, builtin_string_list_member,
    builtin_string_list_subset, builtin_string_lists_intersect, builtin_string_list_regexp;

/* patterns.c */
typedef enum {
    REPLACE_KEEPS_REST = 1 << 0,
    REPLACE_EVERY_MATCH = 1 << 1,
} ReplaceFlags;
BuiltinFunction builtin_regexp, builtin_regexp_member, builtin_replace;

/* calendar.c */
typedef enum {
    FIELD_YEAR,
    FIELD_MONTH,
    FIELD_DAY_OF_YEAR,
    FIELD_DAY_OF_MONTH,
    FIELD_DAY_OF_WEEK,
    FIELD_DAYS,
    FIELD_HOURS,
    FIELD_MINUTES,
    FIELD_SECONDS,
} TimeField;
BuiltinFunction builtin_time, builtin_day_time, builtin_time_zone_offset, builtin_abs_time, builtin_rel_time,
    builtin_time_field, builtin_split_time, builtin_format_time, builtin_interval;

/* command-lines.c */
BuiltinFunction builtin_args_to_list, builtin_list_to_args, builtin_env_v1_to_v2, builtin_merge_environment;

/* reflection.c */
BuiltinFunction builtin_eval, builtin_unparse, builtin_unresolved, builtin_each_context;

/* users.c */
BuiltinFunction builtin_user_home, builtin_user_map;
