#include "classad/builtins/builtins.h"

#include <stdlib.h>
#include <string.h>

enum {
    UNKNOWN_BUILTIN = 0
};

static Value builtin_unknown(G_GNUC_UNUSED const BuiltinCall *call)
{
    return VALUE_OF_ERROR;
}

/* Sorted by lower-case name. */
const Builtin builtins[] = {
    [UNKNOWN_BUILTIN] = {"", builtin_unknown, "|.*", LAZY, 0},
    {"absTime", builtin_abs_time, "|..", READS_CLOCK, 0},
    {"allCompare", builtin_compare_items, "...", 0, true},
    {"anyCompare", builtin_compare_items, "...", 0, false},
    {"argsToList", builtin_args_to_list, "s|i", 0, 0},
    {"avg", builtin_summary, "l", UNDEFINED_FIRST, SUMMARY_AVERAGE},
    {"bool", builtin_bool, ".", UNDEFINED_FIRST, 0},
    {"ceil", builtin_round, ".", 0, ROUND_UP},
    {"ceiling", builtin_round, ".", 0, ROUND_UP},
    {"countMatches", builtin_each_context, "..", LAZY, true},
    {"currentTime", builtin_abs_time, "", READS_CLOCK, 0},
    {"dayTime", builtin_day_time, "", READS_CLOCK, 0},
    {"debug", builtin_first, ".", 0, 0},
    {"envV1ToV2", builtin_env_v1_to_v2, "s", UNDEFINED_FIRST, 0},
    {"eval", builtin_eval, "t", READS_ANY_NAME, 0},
    {"evalInEachContext", builtin_each_context, "..", LAZY, false},
    {"floor", builtin_round, ".", 0, ROUND_DOWN},
    {"formatTime", builtin_format_time, "|.s", READS_CLOCK, 0},
    {"getDayOfMonth", builtin_time_field, ".", 0, FIELD_DAY_OF_MONTH},
    {"getDayOfWeek", builtin_time_field, ".", 0, FIELD_DAY_OF_WEEK},
    {"getDayOfYear", builtin_time_field, ".", 0, FIELD_DAY_OF_YEAR},
    {"getDays", builtin_time_field, ".", 0, FIELD_DAYS},
    {"getHours", builtin_time_field, ".", 0, FIELD_HOURS},
    {"getMinutes", builtin_time_field, ".", 0, FIELD_MINUTES},
    {"getMonth", builtin_time_field, ".", 0, FIELD_MONTH},
    {"getSeconds", builtin_time_field, ".", 0, FIELD_SECONDS},
    {"getYear", builtin_time_field, ".", 0, FIELD_YEAR},
    {"identicalMember", builtin_member, "..", 0, OP_IS},
    {"ifThenElse", builtin_if_then_else, "...", LAZY, 0},
    {"int", builtin_int, ".", UNDEFINED_FIRST, 0},
    {"interval", builtin_interval, ".", 0, 0},
    {"isAbsTime", builtin_is_type, ".", 0, VALUE_ABSOLUTE_TIME},
    {"isBoolean", builtin_is_type, ".", 0, VALUE_BOOLEAN},
    {"isClassAd", builtin_is_type, ".", 0, VALUE_AD},
    {"isError", builtin_is_type, ".", 0, VALUE_ERROR},
    {"isInteger", builtin_is_type, ".", 0, VALUE_INTEGER},
    {"isList", builtin_is_type, ".", 0, VALUE_LIST},
    {"isReal", builtin_is_type, ".", 0, VALUE_REAL},
    {"isRelTime", builtin_is_type, ".", 0, VALUE_RELATIVE_TIME},
    {"isString", builtin_is_type, ".", 0, VALUE_STRING},
    {"isUndefined", builtin_is_type, ".", 0, VALUE_UNDEFINED},
    {"join", builtin_join, "|.*", 0, 0},
    {"listToArgs", builtin_list_to_args, "l|i", 0, 0},
    {"max", builtin_summary, "l", UNDEFINED_FIRST, SUMMARY_MAXIMUM},
    {"member", builtin_member, "..", UNDEFINED_FIRST, OP_EQUAL},
    {"mergeEnvironment", builtin_merge_environment, "|u*", 0, 0},
    {"min", builtin_summary, "l", UNDEFINED_FIRST, SUMMARY_MINIMUM},
    {"pow", builtin_pow, "..", 0, 0},
    {"quantize", builtin_quantize, "..", 0, 0},
    {"random", builtin_random, "|.", READS_RANDOM, 0},
    {"real", builtin_real, ".", UNDEFINED_FIRST, 0},
    {"regexp", builtin_regexp, "ss|s", UNDEFINED_SECOND, 0},
    {"regexpMember", builtin_regexp_member, "sl|s", UNDEFINED_SECOND, 0},
    {"regexps", builtin_replace, "sss|s", UNDEFINED_SECOND, 0},
    {"relTime", builtin_rel_time, ".", UNDEFINED_FIRST, 0},
    {"replace", builtin_replace, "sss|s", UNDEFINED_SECOND, REPLACE_KEEPS_REST},
    {"replaceAll", builtin_replace, "sss|s", UNDEFINED_SECOND, REPLACE_KEEPS_REST | REPLACE_EVERY_MATCH},
    {"round", builtin_round, ".", 0, ROUND_TO_EVEN},
    {"size", builtin_size, ".", UNDEFINED_FIRST, 0},
    {"split", builtin_split, "s|s", 0, 0},
    {"splitSlotName", builtin_split_at, "s", 0, 1},
    {"splitTime", builtin_split_time, ".", UNDEFINED_FIRST, 0},
    {"splitUserName", builtin_split_at, "s", 0, 0},
    {"strcat", builtin_strcat, "|.*", 0, 0},
    {"strcmp", builtin_strcmp, "tt", UNDEFINED_FIRST, false},
    {"stricmp", builtin_strcmp, "tt", UNDEFINED_FIRST, true},
    {"string", builtin_first, "t", UNDEFINED_FIRST, 0},
    {"stringList_regexpMember", builtin_string_list_regexp, "ss|ss", 0, 0},
    {"stringListAvg", builtin_string_list_summary, "s|s", 0, SUMMARY_AVERAGE},
    {"stringListIMember", builtin_string_list_member, "uu|u", 0, true},
    {"stringListISubsetMatch", builtin_string_list_subset, "uu|u", 0, true},
    {"stringListMax", builtin_string_list_summary, "s|s", 0, SUMMARY_MAXIMUM},
    {"stringListMember", builtin_string_list_member, "uu|u", 0, false},
    {"stringListMin", builtin_string_list_summary, "s|s", 0, SUMMARY_MINIMUM},
    {"stringListsIntersect", builtin_string_lists_intersect, "ss|s", UNDEFINED_SECOND | CATCHES_CYCLES, 0},
    {"stringListSize", builtin_string_list_size, "s|s", 0, 0},
    {"stringListSubsetMatch", builtin_string_list_subset, "uu|u", 0, false},
    {"stringListSum", builtin_string_list_summary, "s|s", 0, SUMMARY_SUM},
    {"substr", builtin_substr, "si|i", UNDEFINED_FIRST, 0},
    {"sum", builtin_summary, "l", UNDEFINED_FIRST, SUMMARY_SUM},
    {"time", builtin_time, "", READS_CLOCK, 0},
    {"timeZoneOffset", builtin_time_zone_offset, "", READS_CLOCK, 0},
    {"toLower", builtin_change_case, "t", UNDEFINED_FIRST, false},
    {"toUpper", builtin_change_case, "t", UNDEFINED_FIRST, true},
    {"unparse", builtin_unparse, ".", LAZY | READS_ANY_NAME, 0},
    {"unresolved", builtin_unresolved, ".|.", LAZY | READS_ANY_NAME, 0},
    {"userHome", builtin_user_home, ".|.", 0, 0},
    {"userMap", builtin_user_map, "..|..", 0, 0},
    {"version_in_range", builtin_version_in_range, "...", 0, 0},
    {"versioncmp", builtin_versioncmp, "tt", UNDEFINED_FIRST, 0},
    {"versionEQ", builtin_version_test, "tt", UNDEFINED_FIRST, OP_EQUAL},
    {"versionGE", builtin_version_test, "tt", UNDEFINED_FIRST, OP_GREATER_OR_EQUAL},
    {"versionGT", builtin_version_test, "tt", UNDEFINED_FIRST, OP_GREATER},
    {"versionLE", builtin_version_test, "tt", UNDEFINED_FIRST, OP_LESS_OR_EQUAL},
    {"versionLT", builtin_version_test, "tt", UNDEFINED_FIRST, OP_LESS},
};

G_STATIC_ASSERT(G_N_ELEMENTS(builtins) <= UINT8_MAX);

static int compare_name(const void *name, const void *builtin)
{
    const char *known = ((const Builtin *)builtin)->name;
    int first = *(const guchar *)name - *known;
    return first != 0 ? first : g_ascii_strcasecmp(name, known);
}

static bool accepts(const char *signature, size_t count)
{
    size_t required = strcspn(signature, "|");
    size_t most = strlen(signature) - (signature[required] == '|');
    return count >= required && (count <= most || g_str_has_suffix(signature, "*"));
}

unsigned builtin_find(const Name *name, size_t argument_count)
{
    const Builtin *found =
        bsearch(name->key->text, builtins, G_N_ELEMENTS(builtins), sizeof *found, compare_name);
    if (found == NULL || !accepts(found->signature, argument_count))
        return UNKNOWN_BUILTIN;
    return (unsigned)(found - builtins);
}
