/* Knobs that have no effect: mistyped ones, and those that only look like the negotiator's. */
#include "config/knobs.h"
#include "tools/config/check/check.h"
#include "tools/config/check/coverage.h"

#include <string.h>

/* The longer a name, the less likely that another daemon's knob comes near it: STARTD is no typo of START. */
enum {
    LENGTH_FOR_ONE_EDIT = 8,
    LENGTH_FOR_TWO_EDITS = 24,
};

static bool is_typo(const Suggestion *suggestion)
{
    size_t length = strlen(suggestion->typed);
    size_t edits = (length >= LENGTH_FOR_ONE_EDIT) + (length >= LENGTH_FOR_TWO_EDITS);
    return suggestion->nearest != NULL && suggestion->distance <= edits;
}

static bool is_per_group(const Knob *knob)
{
    return g_str_has_suffix(knob->name, "<group>");
}

static bool is_listed_group(const ConfigCheck *check, const char *name)
{
    /* A group that the tree ignores has been reported, and is still mentioned in GROUP_NAMES. */
    return check->groups == NULL || group_tree_find(check->groups, name) != NULL ||
           check_is_mentioned(check, name);
}

static bool is_one_edit(const char *typed, size_t length, const char *right, size_t right_length)
{
    g_autofree char *part = g_strndup(typed, length);
    g_autofree char *right_part = g_strndup(right, right_length);
    Suggestion suggestion = {.typed = part};
    suggestion_offer(&suggestion, right_part);
    return suggestion.nearest != NULL && suggestion.distance == 1;
}

/* The member of the family that the name would be, but for one slip in the part that all members share. */
static char *intended_member(const ConfigCheck *check, const char *name, const Knob *family)
{
    size_t length = strlen(name);
    size_t prefix = knob_prefix_length(family);
    const char *suffix = knob_suffix(family);
    size_t shared = prefix > 0 ? prefix : strlen(suffix);
    for (size_t typed = shared + 1; typed + 1 >= shared; typed--) {
        if (typed >= length)
            continue;
        if (prefix > 0 && is_one_edit(name, typed, family->name, prefix) && name[typed] != '_' &&
            (!is_per_group(family) || is_listed_group(check, name + typed)))
            return g_strdup_printf("%.*s%s", (int)prefix, family->name, name + typed);
        if (prefix == 0 && name[length - typed] == *suffix &&
            is_one_edit(name + length - typed, typed, suffix, shared) &&
            g_ascii_isdigit(*config_raw_value(check->config, name)))
            return g_strdup_printf("%.*s%s", (int)(length - typed), name, suffix);
    }
    return NULL;
}

static char *intended_name(const ConfigCheck *check, const char *name)
{
    static const char daemon[] = "NEGOTIATOR";
    size_t before_dot = strcspn(name, ".");
    if (name[before_dot] == '.' && knob_find(name + before_dot + 1) != NULL &&
        is_one_edit(name, before_dot, daemon, strlen(daemon)) && !g_ascii_isdigit(name[before_dot - 1]))
        return g_strconcat(daemon, name + before_dot, NULL);

    Suggestion suggestion = {.typed = name};
    knob_suggest(&suggestion);
    coverage_suggest(&suggestion);
    char *intended = is_typo(&suggestion) ? g_strdup(suggestion.nearest) : NULL;
    size_t count = 0;
    const Knob *knobs = knob_table(&count);
    for (size_t i = 0; intended == NULL && i < count; i++)
        if (knob_is_family(&knobs[i]))
            intended = intended_member(check, name, &knobs[i]);
    return intended;
}

static bool report_typo(ConfigCheck *check, const char *name)
{
    g_autofree char *intended = intended_name(check, name);
    if (intended == NULL)
        return false;
    g_autofree char *remedy = g_strdup_printf("Did you mean %s?", intended);
    check_report(check, (Finding){SEVERITY_WARNING, "typo", name, remedy}, "%s is no knob, and has no effect",
                 name);
    return true;
}

static void report_unknown_group(ConfigCheck *check, const char *name, const char *group)
{
    g_autofree char *hint = group_tree_hint(check->groups, group);
    g_autofree char *remedy =
        g_strdup_printf("List the group, or correct its name%s", *hint != '\0' ? hint : ".");
    check_report(check, (Finding){SEVERITY_WARNING, "unknown-group", name, remedy},
                 "%s has no effect, as GROUP_NAMES has no %s", name, group);
}

/* The master and the other daemons have knobs about the negotiator, and a dot marks another daemon's. */
static bool looks_like_negotiator_knob(const char *name)
{
    return g_regex_match_simple(
        "^(?!.*(\\.|_(ARGS|ENVIRONMENT|USERID|HOST|ADMIN_EMAIL|ADDRESS_FILE|ATTRS|EXPRS)$))"
        "(NEGOTIATOR|GROUP|PREEMPTION|ACCOUNTANT)_",
        name, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* HTCondor once read NEGOTIATOR.LOCALNAME.KNOB, and like Haggle no longer does. */
static bool report_two_prefixes(ConfigCheck *check, const char *name)
{
    const char *dot = strchr(name, '.');
    const Knob *knob = dot ? knob_find(dot + 1) : NULL;
    g_autofree char *written = g_strconcat("NEGOTIATOR.", name, NULL);
    if (knob == NULL || knob_prefix_length(knob) == 0 || !config_is_set(check->config, written))
        return false;
    g_autofree char *remedy = g_strdup_printf("Write %s, with the local name alone.", name);
    check_report(check, (Finding){SEVERITY_WARNING, KIND_NOT_ACTED_ON, written, remedy},
                 "%s has two prefixes, and no effect", written);
    return true;
}

static void check_name(ConfigCheck *check, const char *name)
{
    if (report_two_prefixes(check, name))
        return;
    const Knob *knob = knob_find(name);
    if (knob != NULL) {
        const char *group = name + knob_prefix_length(knob);
        if (is_per_group(knob) && !is_listed_group(check, group) && !report_typo(check, name))
            report_unknown_group(check, name, group);
        return;
    }
    if (coverage_names_knob(name) || check_is_mentioned(check, name) || report_typo(check, name) ||
        !looks_like_negotiator_knob(name))
        return;
    check_report(check,
                 (Finding){SEVERITY_WARNING, KIND_NOT_ACTED_ON, name,
                           "Remove it, or find the knob that was meant in `haggle config --knobs`."},
                 "Haggle does not act on %s, and no other knob uses it", name);
}

void check_names(ConfigCheck *check)
{
    g_auto(GStrv) names = config_names(check->config);
    for (char **name = names; *name != NULL; name++)
        check_name(check, *name);
}
