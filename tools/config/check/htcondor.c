/* What cannot hold when Haggle is only the negotiator, and HTCondor's daemons start the jobs. */
#include "htcondor/cedar/auth.h"
#include "tools/config/check/check.h"

#define CANNOT_HOLD "cannot-hold"
#define FEW_CLAIM_IDS \
    "without it a machine starts one job at a time, and a schedd reuses claims for 20 minutes"
#define COPY_EXACT "Copy that file to every machine."

/* Those with no `why` hold with the exact settings. */
typedef struct {
    const char *name, *why, *remedy;
} RuleInPool;

static const RuleInPool knobs[] = {
    {"ONE_PER_MACHINE_STARTS_PER_MINUTE", "a schedd starts a job once, so OnePerMachine has no copies",
     "Use STARTD_CRON on the machines."},
    {"START_LIMIT_NAMES", NULL, COPY_EXACT},
    {"JOB_LOAD_ADJUSTMENT", NULL, COPY_EXACT},
};

static const RuleInPool job_rules[] = {
    {"CpuPlacement", "HTCondor's startd chooses the threads", "Take it out of the jobs."},
    {"OnePerMachine", "a schedd starts a job once", "Take it out of the jobs."},
    {"Affinity", NULL, COPY_EXACT},
    {"AntiAffinity", NULL, COPY_EXACT},
    {"GangName", NULL, COPY_EXACT},
};

static bool is_on(const ConfigCheck *check, const char *knob, bool by_default)
{
    config_get_boolean(check->config, knob, &by_default, NULL);
    return by_default;
}

static bool holds(const ConfigCheck *check, const RuleInPool *rule)
{
    return rule->why == NULL && is_on(check, "CONSUMPTION_POLICY", false);
}

/* `knob` is NULL for a rule that jobs set. */
static void report_rule(ConfigCheck *check, const RuleInPool *rule, const char *knob, const char *subject)
{
    Finding finding = {SEVERITY_WARNING, CANNOT_HOLD, knob, rule->remedy};
    if (rule->why != NULL)
        check_report(check, finding, "%s cannot hold in an HTCondor pool: %s", subject, rule->why);
    else if (!holds(check, rule))
        check_report(check, finding, "%s holds only with 99-haggle-exact.conf: " FEW_CLAIM_IDS, subject);
}

static void check_knobs(ConfigCheck *check)
{
    for (const RuleInPool *rule = knobs; rule < knobs + G_N_ELEMENTS(knobs); rule++) {
        g_autofree char *value = config_expand(check->config, rule->name, NULL);
        if (config_is_set(check->config, rule->name) && value != NULL && *value != '\0' &&
            !g_str_equal(value, "0"))
            report_rule(check, rule, rule->name, rule->name);
    }
}

static void check_jobs(ConfigCheck *check)
{
    g_autoptr(GString) all = g_string_new(NULL);
    for (const RuleInPool *rule = job_rules; rule < job_rules + G_N_ELEMENTS(job_rules); rule++) {
        const Name *name = name_permanent(rule->name);
        guint count = 0;
        for (guint k = 0; k < check->jobs->len; k++)
            count += ad_lookup(check->jobs->pdata[k], name) != NULL;
        g_autofree char *subject = g_strdup_printf("%s, which %u of the jobs have,", rule->name, count);
        if (count > 0)
            report_rule(check, rule, NULL, subject);
        if (!holds(check, rule))
            g_string_append_printf(all, "%s%s", all->len > 0 ? ", " : "", rule->name);
    }
    if (check->jobs->len == 0)
        check_report(check,
                     (Finding){SEVERITY_NOTE, CANNOT_HOLD, NULL, "Give --jobs or --pool to look for them."},
                     "these attributes of jobs cannot hold in this HTCondor pool: %s", all->str);
}

static void check_identities(ConfigCheck *check, const Security *security)
{
    /* The map of a pool's configuration may well be on another machine. */
    g_autofree char *map = config_expand(check->config, "CERTIFICATE_MAPFILE", NULL);
    bool is_here = map != NULL && g_file_test(map, G_FILE_TEST_EXISTS);
    Finding passed_over = {is_here ? SEVERITY_WARNING : SEVERITY_NOTE, "identity-map", "CERTIFICATE_MAPFILE",
                           is_here ? "Mend it; HTCondor passes over it too."
                                   : "Check on the central manager."};
    for (guint i = 0; i < security->warnings->len; i++)
        check_report(check, passed_over, "%s", (const char *)security->warnings->pdata[i]);

    if (security->tls.allow_client_proxy && is_on(check, "USE_VOMS_ATTRIBUTES", false) &&
        is_on(check, "AUTH_SSL_USE_VOMS_IDENTITY", true))
        check_report(check,
                     (Finding){SEVERITY_WARNING, KIND_SECURITY, "USE_VOMS_ATTRIBUTES",
                               "See that CERTIFICATE_MAPFILE maps the administrators' subjects alone too."},
                     "Haggle lacks VOMS attributes, and knows a proxy by its owner's subject");
    g_autofree char *ssl = auth_usable_methods(security->levels[LEVEL_CLIENT].methods, "SSL", NULL);
    if (*ssl != '\0' && !security->tls.skip_host_check && !is_on(check, "USE_COLLECTOR_HOST_CNAME", true))
        check_report(
            check,
            (Finding){SEVERITY_WARNING, KIND_SECURITY, "USE_COLLECTOR_HOST_CNAME",
                      "Give COLLECTOR_HOST the name that is in the certificate."},
            "Haggle lacks USE_COLLECTOR_HOST_CNAME = false, and looks in the collector's certificate "
            "for the name in COLLECTOR_HOST");
}

static bool uses_kerberos(const Security *security)
{
    for (AccessLevel level = 0; level < LEVEL_COUNT; level++) {
        g_autofree char *usable = auth_usable_methods(security->levels[level].methods, "KERBEROS", NULL);
        if (*usable != '\0')
            return true;
    }
    return false;
}

static void check_realms(ConfigCheck *check, const Security *security)
{
    if (security->kerberos.fault == NULL || !uses_kerberos(security))
        return;
    /* With --pool, the file is on another machine. */
    bool admits_nobody = g_hash_table_size(security->kerberos.domains) == 0 && !snapshot_is_htcondor();
    check_report(check,
                 (Finding){admits_nobody ? SEVERITY_WARNING : SEVERITY_NOTE, KIND_SECURITY,
                           "KERBEROS_MAP_FILE",
                           "On the central manager, give the file a line REALM = DOMAIN for each realm."},
                 "%s", security->kerberos.fault);
}

/* A peer that has only such a method is shut out, even though Haggle has others. */
static void check_lacking_methods(ConfigCheck *check)
{
    g_auto(GStrv) knobs = config_names(check->config);
    for (char **knob = knobs; *knob != NULL; knob++) {
        g_auto(GStrv) methods = NULL;
        if (g_ascii_strncasecmp(*knob, "SEC_", 4) != 0 ||
            strcasestr(*knob, "_AUTHENTICATION_METHODS") == NULL ||
            !config_get_list(check->config, *knob, &methods, NULL) || methods == NULL)
            continue;
        g_autoptr(GString) lacking = g_string_new(NULL);
        g_free(auth_usable_methods(methods, NULL, lacking));
        if (lacking->len > 0)
            check_report(
                check,
                (Finding){SEVERITY_NOTE, KIND_SECURITY, *knob,
                          "See that the schedds, the collector and the administrators have another."},
                "%s", lacking->str);
    }
}

static void check_significant_attributes(ConfigCheck *check)
{
    static const char knob[] = "REMOVE_SIGNIFICANT_ATTRIBUTES_REGEX";
    g_autofree char *pattern = config_expand(check->config, knob, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(GRegex) regex = g_regex_new(pattern ?: "", G_REGEX_RAW, 0, &error);
    if (regex == NULL)
        check_report(check, (Finding){SEVERITY_ERROR, "bad-value", knob, "Correct the value."}, "%s: %s",
                     knob, error->message);
}

static void check_security(ConfigCheck *check)
{
    /* check_values() reports an unknown template. */
    if (config_unknown_template(check->config, "SECURITY") != NULL)
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(Security) security = security_new(check->config, false, &error);
    if (security == NULL || !auth_check_methods(security, LEVEL_CLIENT, &error)) {
        check_report(check, (Finding){SEVERITY_ERROR, KIND_SECURITY, NULL, "Allow AES, and FS or IDTOKENS."},
                     "%s", error->message);
        return;
    }
    check_identities(check, security);
    check_realms(check, security);
    for (AccessLevel level = 0; level < LEVEL_CLIENT && auth_check_methods(security, level, &error); level++)
        ;
    if (error != NULL)
        check_report(check, (Finding){SEVERITY_WARNING, KIND_SECURITY, NULL, "Allow FS or IDTOKENS."}, "%s",
                     error->message);
    else
        check_lacking_methods(check);
}

void check_htcondor(ConfigCheck *check)
{
    if (!check->for_htcondor)
        return;
    check_security(check);
    check_significant_attributes(check);
    check_knobs(check);
    check_jobs(check);
}
