#include "simulator/daemon-knobs.h"

#include "classad/ad.h"
#include "config/range.h"
#include "config/templates.h"
#include "config/unfollowed.h"

#include <string.h>

#define CONSUMPTION "CONSUMPTION_"

static const char *const patterns[DAEMON_KIND_COUNT] = {
    [DAEMON_MANAGER] = "NEGOTIATOR|NEGOTIATOR_MIN_INTERVAL|DEFRAG_(?:INTERVAL|DRAINING_MACHINES_PER_HOUR"
                       "|DRAINING_SCHEDULE|MAX_CONCURRENT_DRAINING|MAX_WHOLE_MACHINES|REQUIREMENTS|RANK"
                       "|WHOLE_MACHINE_EXPR|CANCEL_REQUIREMENTS)",
    [DAEMON_SCHEDD] = "SCHEDD_(?:MIN_)?INTERVAL",
    [DAEMON_STARTD] =
        "CLAIM_WORKLIFE|CLAIM_PARTITIONABLE_LEFTOVERS|MAXJOBRETIREMENTTIME|UPDATE_INTERVAL|" CONSUMPTION
        "\\w+",
};

/* Each turns on something that HTCondor's negotiator lacks. */
static const char *const haggles_own[] = {"RESERVATION_DELAY", "RESERVATION_DEBT_DELAY", "START_LIMIT_NAMES",
                                          "JOB_LOAD_ADJUSTMENT", "NEGOTIATOR_OPTIMIZE_BATCH"};

/* These move HTCondor's cycles and drains. A live pool has no such timers, so config_unfollowed() is silent.
 */
#define UNMODELLED_TIMERS \
    "SCHEDD_SEND_RESCHEDULE|SCHEDD_INTERVAL_TIMESLICE|NEGOTIATOR_MAX_TIME_PER_\\w+|DEFRAG_SCHEDULE"

static const char *const in_slot_ads[] = {"START", "RANK"};

const char *daemon_knobs_pattern(DaemonKind kind)
{
    return patterns[kind];
}

/* Reads knobs as one daemon does, and stops at the first error. */
typedef struct {
    const Config *config;
    const char *daemon;
    GError *failure;
    char name[128];
} KnobReader;

/* DAEMON.KNOB comes before KNOB. */
static const char *name_for(KnobReader *reader, const char *knob)
{
    g_snprintf(reader->name, sizeof reader->name, "%s.%s", reader->daemon, knob);
    return config_is_set(reader->config, reader->name) ? reader->name : knob;
}

static double read_number(KnobReader *reader, const char *knob, double least, double usual)
{
    if (reader->failure == NULL)
        config_get_at_least(reader->config, name_for(reader, knob), least, &usual, &reader->failure);
    return usual;
}

static bool read_boolean(KnobReader *reader, const char *knob, bool usual)
{
    if (reader->failure == NULL)
        config_get_boolean(reader->config, name_for(reader, knob), &usual, &reader->failure);
    return usual;
}

/* `usual` may be NULL, and then so may the result. */
static const Expr *read_expr(KnobReader *reader, const char *knob, const char *usual)
{
    const Expr *expr = NULL;
    if (reader->failure == NULL)
        config_get_expr(reader->config, name_for(reader, knob), &expr, &reader->failure);
    return expr != NULL || usual == NULL ? expr : expr_parse_trusted(usual);
}

static char *read_text(KnobReader *reader, const char *knob)
{
    char *text = NULL;
    if (reader->failure == NULL)
        config_get_string(reader->config, name_for(reader, knob), &text, &reader->failure);
    return text;
}

static const char *without_daemon(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot != NULL ? dot + 1 : name;
}

static const Ad *read_consumption(KnobReader *reader)
{
    AdBuilder *ad = ad_builder_new(NULL);
    g_auto(GStrv) names = config_names(reader->config);
    for (char **name = names; *name != NULL; name++) {
        const char *knob = without_daemon(*name);
        if (g_ascii_strncasecmp(knob, CONSUMPTION, strlen(CONSUMPTION)) != 0 ||
            g_ascii_strcasecmp(knob, CONSUMPTION "POLICY") == 0)
            continue;
        g_autofree char *attribute = g_strconcat("Consumption", knob + strlen(CONSUMPTION), NULL);
        const Expr *amount = read_expr(reader, knob, NULL);
        if (amount != NULL)
            ad_builder_take(ad, name_permanent(attribute), amount);
    }
    return ad_builder_end(ad);
}

static void read_startd(DaemonKnobs *knobs, KnobReader *reader)
{
    reader->daemon = "STARTD";
    knobs->leftovers = read_boolean(reader, "CLAIM_PARTITIONABLE_LEFTOVERS",
                                    read_boolean(reader, "NEGOTIATOR_USE_SLOT_WEIGHTS", true));
    knobs->consumption_policy = read_boolean(reader, "CONSUMPTION_POLICY", false);
    knobs->defrag.update_interval = read_number(reader, "UPDATE_INTERVAL", 1, 300);
    knobs->consumption = read_consumption(reader);
    AdBuilder *slot = ad_builder_new(NULL);
    const Name *const published[] = {NAME("CLAIM_WORKLIFE"), NAME("MaxJobRetirementTime")};
    for (size_t i = 0; i < G_N_ELEMENTS(published); i++) {
        const char *knob = published[i]->text;
        const Expr *expr =
            config_is_set(reader->config, name_for(reader, knob)) ? read_expr(reader, knob, NULL) : NULL;
        if (expr != NULL)
            ad_builder_take(slot, published[i], expr);
    }
    knobs->of_slots = ad_builder_end(slot);
}

static bool read_is_graceful(KnobReader *reader)
{
    const char *knob = "DEFRAG_DRAINING_SCHEDULE";
    g_autofree char *schedule = read_text(reader, knob);
    if (schedule == NULL || g_ascii_strcasecmp(schedule, "graceful") == 0)
        return true;
    g_autofree char *origin = config_origin(reader->config, name_for(reader, knob));
    if (g_ascii_strcasecmp(schedule, "quick") != 0 && g_ascii_strcasecmp(schedule, "fast") != 0)
        g_set_error(&reader->failure, CONFIG_ERROR, CONFIG_ERROR_INVALID,
                    "%s: %s must be graceful, quick or fast", origin, knob);
    return false;
}

static void read_defrag(DefragKnobs *knobs, KnobReader *reader)
{
    reader->daemon = "DEFRAG";
    knobs->interval = read_number(reader, "DEFRAG_INTERVAL", -1, 600);
    knobs->machines_per_hour = read_number(reader, "DEFRAG_DRAINING_MACHINES_PER_HOUR", 0, 0);
    knobs->max_draining = read_number(reader, "DEFRAG_MAX_CONCURRENT_DRAINING", -1, -1);
    knobs->max_whole = read_number(reader, "DEFRAG_MAX_WHOLE_MACHINES", -1, -1);
    knobs->requirements = read_expr(reader, "DEFRAG_REQUIREMENTS", "true");
    knobs->whole = read_expr(reader, "DEFRAG_WHOLE_MACHINE_EXPR", "Cpus == TotalSlotCpus");
    knobs->cancel = read_expr(reader, "DEFRAG_CANCEL_REQUIREMENTS", NULL) ?: expr_ref(knobs->whole);
    knobs->rank = read_expr(reader, "DEFRAG_RANK", "-ExpectedMachineGracefulDrainingBadput");
    knobs->is_graceful = read_is_graceful(reader);
}

static bool names_haggle(const Config *config)
{
    g_autofree char *path = config_expand(config, "NEGOTIATOR", NULL);
    g_autofree char *program = g_path_get_basename(path ?: "");
    return strstr(program, "haggle") != NULL;
}

bool daemon_knobs_read(DaemonKnobs *knobs, const Config *config, GError **error)
{
    KnobReader reader = {.config = config, .daemon = "NEGOTIATOR"};
    knobs->is_haggle = names_haggle(config);
    knobs->negotiator_min_interval = read_number(&reader, "NEGOTIATOR_MIN_INTERVAL", 0, 5);
    reader.daemon = "SCHEDD";
    knobs->schedd_interval = read_number(&reader, "SCHEDD_INTERVAL", 1, 300);
    knobs->schedd_min_interval = read_number(&reader, "SCHEDD_MIN_INTERVAL", 0, 5);
    read_startd(knobs, &reader);
    read_defrag(&knobs->defrag, &reader);
    if (reader.failure != NULL)
        g_propagate_error(error, reader.failure);
    return reader.failure == NULL;
}

void daemon_knobs_clear(DaemonKnobs *knobs)
{
    ad_unref(knobs->of_slots);
    ad_unref(knobs->consumption);
    expr_unref(knobs->defrag.requirements);
    expr_unref(knobs->defrag.whole);
    expr_unref(knobs->defrag.cancel);
    expr_unref(knobs->defrag.rank);
}

bool config_drop_haggles_own(Config *config, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(haggles_own); i++) {
        g_autofree char *lines = g_strdup_printf("%s =\nNEGOTIATOR.%s =\n", haggles_own[i], haggles_own[i]);
        if (config_is_set(config, haggles_own[i]) && !config_read_text(config, "default", lines, error))
            return false;
    }
    return true;
}

static bool is_one_of(const char *pattern, const char *name)
{
    g_autofree char *whole = g_strdup_printf("^(?:%s)$", pattern);
    return g_regex_match_simple(whole, without_daemon(name), G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool is_modelled(const char *name)
{
    bool found = false;
    for (DaemonKind kind = 0; kind < DAEMON_KIND_COUNT && !found; kind++)
        found = is_one_of(patterns[kind], name);
    return found;
}

static void list_knob(GString *list, const Config *config, const char *knob)
{
    g_autofree char *origin = config_origin(config, knob);
    g_string_append_printf(list, "%s%s (%s)", list->len > 0 ? ", " : "", knob, origin);
}

static void warn_of_templates(const Config *config, WarnFunc warn)
{
    size_t count = 0;
    const TemplateUse *uses = config_template_uses(config, &count);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *origin = macro_origin_text(uses[i].origin);
        if (template_has_daemon_policy(uses[i].category, uses[i].name))
            warn("the simulator ignores what `use %s : %s` (%s) sets for schedds and startds",
                 uses[i].category, uses[i].name, origin);
    }
}

void config_warn_of_ignored(const Config *config, bool with_daemons, WarnFunc warn)
{
    g_autoptr(GString) of_daemons = g_string_new(NULL);
    g_auto(GStrv) names = config_names(config);
    for (char **name = names; !with_daemons && *name != NULL; name++)
        if (is_modelled(*name))
            list_knob(of_daemons, config, *name);
    if (of_daemons->len > 0)
        warn("without --htcondor, the run ignores %s", of_daemons->str);

    g_autoptr(GString) of_haggle = g_string_new(NULL);
    for (size_t i = 0; with_daemons && !names_haggle(config) && i < G_N_ELEMENTS(haggles_own); i++)
        if (config_is_set(config, haggles_own[i]) && config_has_text(config, haggles_own[i]))
            list_knob(of_haggle, config, haggles_own[i]);
    if (of_haggle->len > 0)
        warn("HTCondor's negotiator ignores %s; the NEGOTIATOR line of 99-haggle.conf chooses Haggle's",
             of_haggle->str);

    g_autoptr(GString) of_slots = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(in_slot_ads); i++)
        if (config_is_set(config, in_slot_ads[i]))
            list_knob(of_slots, config, in_slot_ads[i]);
    if (of_slots->len > 0)
        warn("machines have the Start and Rank of their own ads, so the run ignores %s", of_slots->str);

    g_autoptr(GString) others = g_string_new(NULL);
    g_autoptr(GArray) unfollowed = config_unfollowed(config);
    for (guint i = 0; i < unfollowed->len; i++) {
        const Unfollowed *found = &g_array_index(unfollowed, Unfollowed, i);
        if (found->knob != NULL && !found->is_harmless && !is_modelled(found->knob))
            list_knob(others, config, found->knob);
    }
    for (char **name = names; *name != NULL; name++)
        if (is_one_of(UNMODELLED_TIMERS, *name))
            list_knob(others, config, *name);
    if (others->len > 0)
        warn("the simulator ignores %s", others->str);
    warn_of_templates(config, warn);
}
