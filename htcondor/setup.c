#include "htcondor/setup.h"

#include "classad/ad.h"
#include "htcondor/cedar/auth.h"
#include "htcondor/ip-versions.h"
#include "negotiator/driver/grants.h"
#include "negotiator/driver/schedule.h"
#include "negotiator/rules/rules.h"

#include <math.h>
#include <string.h>

/* Slots and policies read these of themselves, or the cycle supplies them, or they change as a job runs. */
#define NEVER_SIGNIFICANT                                                                           \
    "CurrentTime|LastHeardFrom|MachineLastMatchTime|JobCurrentStartDate|JobState|TotalJobRunTime|"  \
    "Remote(User|Owner|UserPrio|UserFloor|(User|Group)ResourcesInUse|GroupQuota)|"                  \
    "Submitter(UserPrio|(User|Group)ResourcesInUse|Group|GroupQuota|NegotiatingGroup|Autoregroup)|" \
    "SubmittorPrio|MY|TARGET|" HAS_IPV6

enum {
    MAX_SECONDS = 100000000,
};

static bool read_seconds(const Config *config, const char *knob, double least, double *seconds,
                         GError **error)
{
    if (!config_get_number(config, knob, seconds, error))
        return false;
    *seconds = CLAMP(*seconds, least, MAX_SECONDS);
    return true;
}

static bool read_cycle_times(Setup *setup, GError **error)
{
    const Config *config = setup->config;
    if (!read_seconds(config, "NEGOTIATOR_CYCLE_DELAY", 0, &setup->cycle_delay, error) ||
        !read_seconds(config, "NEGOTIATOR_INTERVAL", 1, &setup->interval, error) ||
        !read_seconds(config, "UPDATE_INTERVAL", 1, &setup->recovery_time, error))
        return false;
    setup->cycle_delay = schedule_delay_in_htcondor_pool(config, setup->cycle_delay, setup->interval);
    /* A startd's first update may be lost with its old connection. */
    setup->recovery_time *= 2;
    return true;
}

static bool read_times(Setup *setup, GError **error)
{
    const Config *config = setup->config;
    return read_cycle_times(setup, error) &&
           read_seconds(config, "NEGOTIATOR_UPDATE_INTERVAL", 1, &setup->update_interval, error) &&
           read_seconds(config, "NEGOTIATOR_NOT_RESPONDING_TIMEOUT", 1, &setup->hang_timeout, error) &&
           read_seconds(config, "QUERY_TIMEOUT", 1, &setup->query_timeout, error) &&
           read_seconds(config, "NEGOTIATOR_TIMEOUT", 1, &setup->schedd_timeout, error) &&
           read_seconds(config, "NEGOTIATOR_MAX_TIME_PER_SCHEDD", 1, &setup->schedd_total_time, error) &&
           read_seconds(config, "NEGOTIATOR_SCHEDD_PATIENCE", 0, &setup->schedd_patience, error);
}

/* "10 Mb" and the like. A size in units of time rotates at the default size instead. */
static bool read_log_size(const Config *config, const char *knob, double *bytes, GError **error)
{
    g_autofree char *text = config_expand(config, knob, error);
    if (text == NULL)
        return false;
    char *unit = NULL;
    *bytes = g_ascii_strtod(text, &unit);
    static const char *const units[] = {"b", "kb", "mb", "gb", "tb"};
    size_t length = strlen(g_strchug(unit));
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (g_ascii_strncasecmp(unit, units[i], length) == 0) {
            *bytes *= pow(1024, (double)i);
            return true;
        }
    }
    *bytes = 10 * 1024 * 1024;
    return true;
}

static bool read_files(Setup *setup, const char *local_name, GError **error)
{
    const Config *config = setup->config;
    return account_files_read(&setup->accounts, config, local_name, error) &&
           config_get_string(config, "NEGOTIATOR_LOG", &setup->log_file, error) &&
           config_get_string(config, "NEGOTIATOR_MATCH_LOG", &setup->match_log_file, error) &&
           config_get_string(config, "NEGOTIATOR_ADDRESS_FILE", &setup->address_file, error) &&
           read_log_size(config, "MAX_NEGOTIATOR_LOG", &setup->max_log_size, error) &&
           read_log_size(config, "MAX_NEGOTIATOR_MATCH_LOG", &setup->max_match_log_size, error);
}

static bool read_name(Setup *setup, const char *local_name, GError **error)
{
    g_autofree char *chosen = NULL;
    setup->machine = config_expand(setup->config, "FULL_HOSTNAME", error);
    if (setup->machine == NULL || !config_get_string(setup->config, "NEGOTIATOR_NAME", &chosen, error))
        return false;
    /* Sites write the name in quotes. */
    g_auto(GStrv) unquoted = g_strsplit(chosen != NULL ? chosen : "", "\"", 0);
    g_autofree char *plain = g_strjoinv("", unquoted);
    const char *name = *plain != '\0' ? plain : local_name != NULL ? local_name : setup->machine;
    bool complete = strchr(name, '@') != NULL || g_ascii_strcasecmp(name, setup->machine) == 0;
    setup->name = g_strconcat(name, complete ? NULL : "@", setup->machine, NULL);
    return true;
}

static bool read_insignificant(Setup *setup, GError **error)
{
    g_auto(GStrv) names = NULL;
    g_autofree char *removed = NULL;
    if (!config_get_list(setup->config, "REMOVE_SIGNIFICANT_ATTRIBUTES", &names, error) ||
        !config_get_string(setup->config, "REMOVE_SIGNIFICANT_ATTRIBUTES_REGEX", &removed, error))
        return false;
    g_autoptr(GString) pattern = g_string_new("^(" NEVER_SIGNIFICANT);
    for (char **name = names; name != NULL && *name != NULL; name++)
        g_string_append_printf(pattern, "|\\Q%s\\E", *name);
    g_string_append_printf(pattern, ")$|[^A-Za-z0-9_]%s%s", removed ? "|" : "", removed ? removed : "");
    setup->insignificant = g_regex_new(pattern->str, G_REGEX_CASELESS | G_REGEX_RAW, 0, error);
    g_prefix_error(error, "REMOVE_SIGNIFICANT_ATTRIBUTES_REGEX: ");
    return setup->insignificant != NULL;
}

static void allow_for_stand_ins(MatchPolicy *match)
{
    const Expr *is_real = expr_parse_trusted(STAND_IN_WEIGHT " =?= undefined");
    match->pool_size_constraint = match->pool_size_constraint != NULL
                                      ? expr_new_binary(OP_AND, is_real, match->pool_size_constraint)
                                      : is_real;
    if (match->force_slot_weight && match->slot_weight != NULL)
        match->slot_weight =
            expr_new_binary(OP_ELVIS, expr_parse_trusted(STAND_IN_WEIGHT), match->slot_weight);
}

static bool read_policy(Setup *setup, GError **error)
{
    Policy *policy = setup->policy = policy_new(setup->config, error);
    if (policy == NULL)
        return false;
    policy->match.jobs_are_requests = policy->match.submitters_are_named = true;
    allow_for_stand_ins(&policy->match);
    setup->counts_starts = config_counts_starts(setup->config);
    setup->slot_constraint = g_steal_pointer(&policy->match.slot_constraint);
    setup->submitter_constraint = g_steal_pointer(&policy->submitter_constraint);
    return true;
}

static bool read_all(Setup *setup, const char *local_name, GError **error)
{
    const Config *config = setup->config;
    setup->security = security_new(config, false, error);
    if (setup->security == NULL || !auth_check_methods(setup->security, LEVEL_CLIENT, error))
        return false;
    setup->collectors = cedar_collectors(config, NULL, error);
    return setup->collectors != NULL && read_policy(setup, error) && read_times(setup, error) &&
           read_files(setup, local_name, error) && read_name(setup, local_name, error) &&
           read_insignificant(setup, error) &&
           config_get_boolean(config, "NEGOTIATOR_ADVERTISE_ACCOUNTING", &setup->advertise_accounting,
                              error) &&
           config_get_boolean(config, "NEGOTIATOR_READ_CONFIG_BEFORE_CYCLE", &setup->read_before_cycle,
                              error);
}

Setup *setup_new(Config **config, const char *local_name, GError **error)
{
    g_autoptr(Setup) setup = g_atomic_rc_box_new0(Setup);
    setup->config = *config;
    if (!read_all(setup, local_name, error)) {
        setup->config = NULL;
        return NULL;
    }
    *config = NULL;
    return g_steal_pointer(&setup);
}

Setup *setup_ref(Setup *setup)
{
    return g_atomic_rc_box_acquire(setup);
}

static void setup_clear(gpointer data)
{
    Setup *setup = data;
    config_free(setup->config);
    g_clear_pointer(&setup->policy, policy_free);
    g_clear_pointer(&setup->security, security_unref);
    g_strfreev(setup->collectors);
    account_files_clear(&setup->accounts);
    char *texts[] = {setup->name, setup->machine, setup->log_file, setup->match_log_file,
                     setup->address_file};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    expr_unref(setup->slot_constraint);
    expr_unref(setup->submitter_constraint);
    g_clear_pointer(&setup->insignificant, g_regex_unref);
}

void setup_unref(Setup *setup)
{
    g_atomic_rc_box_release_full(setup, setup_clear);
}

bool setup_query(const Setup *setup, const AdQuery *query, GPtrArray *ads, GError **error)
{
    return cedar_query_pool(setup->security, setup->collectors, setup->query_timeout, query, ads, error);
}

void setup_log_warnings(const Setup *setup)
{
    for (const char *const *warning = config_warnings(setup->config); *warning != NULL; warning++)
        g_warning("%s", *warning);
    for (guint i = 0; i < setup->security->warnings->len; i++)
        g_warning("%s", (const char *)setup->security->warnings->pdata[i]);
    if (setup->security->kerberos.fault != NULL)
        g_warning("%s", setup->security->kerberos.fault);
    for (guint i = 0; i < setup->policy->warnings->len; i++)
        g_warning("%s", (const char *)setup->policy->warnings->pdata[i]);
}

void add_names_in(const Expr *expr, GPtrArray *names)
{
    if (expr == NULL)
        return;
    if (expr_kind(expr) == EXPR_REFERENCE || expr_kind(expr) == EXPR_SELECT)
        g_ptr_array_add(names, (gpointer)expr_name(expr));
    for (size_t i = 0; i < expr_child_count(expr); i++)
        add_names_in(expr_child(expr, i), names);
}
