/* What cannot hold when Haggle is only the negotiator, and HTCondor's daemons start the jobs. */
#include "htcondor/cedar/auth.h"
#include "tools/config/check/check.h"

#define CANNOT_HOLD "cannot-hold"
#define UNSEEN_STARTS "a schedd also starts jobs on claims and leftovers that it already has"

static const struct {
    const char *knob, *why, *remedy;
} knobs[] = {
    {"START_LIMIT_NAMES", "start limits count only matches, and " UNSEEN_STARTS,
     "Bound starts at the schedd, with JOB_START_COUNT and JOB_START_DELAY."},
    {"JOB_LOAD_ADJUSTMENT", "the adjustment counts only matches, and " UNSEEN_STARTS, "Remove it."},
    {"AFFINITY_KEYS", "affinity needs the running jobs, which a negotiator does not see", "Remove it."},
    {"ONE_PER_MACHINE_STARTS_PER_MINUTE", "a schedd starts a job once, so OnePerMachine has no copies",
     "Use STARTD_CRON on the machines."},
    {"RESERVATION_DELAY", "requests do not say how long a job has waited, and " UNSEEN_STARTS,
     "Run condor_defrag to make room for large jobs."},
    {"CERTIFICATE_MAPFILE", "Haggle does not map identities, and takes FS and IDTOKENS names as they come",
     "See that ALLOW_* and DENY_* name the unmapped users too."},
};

static const struct {
    const char *attribute, *why;
} job_rules[] = {
    {"Affinity", "a negotiator does not see the running jobs"},
    {"AntiAffinity", "a negotiator does not see the running jobs"},
    {"GangName", "a schedd may use some of the matches only; use the parallel universe"},
    {"CpuPlacement", "HTCondor's startd chooses the threads"},
    {"MaxJobs", UNSEEN_STARTS},
    {"OnePerMachine", "a schedd starts a job once"},
};

static void check_knobs(ConfigCheck *check)
{
    for (size_t i = 0; i < G_N_ELEMENTS(knobs); i++) {
        g_autofree char *value = config_expand(check->config, knobs[i].knob, NULL);
        if (config_is_set(check->config, knobs[i].knob) && value != NULL && *value != '\0' &&
            !g_str_equal(value, "0"))
            check_report(check, (Finding){SEVERITY_WARNING, CANNOT_HOLD, knobs[i].knob, knobs[i].remedy},
                         "%s cannot hold in an HTCondor pool: %s", knobs[i].knob, knobs[i].why);
    }
}

static void check_jobs(ConfigCheck *check)
{
    g_autoptr(GString) all = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(job_rules); i++) {
        const Name *name = name_permanent(job_rules[i].attribute);
        guint count = 0;
        for (guint k = 0; k < check->jobs->len; k++)
            count += ad_lookup(check->jobs->pdata[k], name) != NULL;
        if (count > 0)
            check_report(check, (Finding){SEVERITY_WARNING, CANNOT_HOLD, NULL, "Take it out of the jobs."},
                         "%s, which %u of the jobs have, cannot hold in an HTCondor pool: %s", name->text,
                         count, job_rules[i].why);
        g_string_append_printf(all, "%s%s", i > 0 ? ", " : "", name->text);
    }
    if (check->jobs->len == 0)
        check_report(check,
                     (Finding){SEVERITY_NOTE, CANNOT_HOLD, NULL, "Give --jobs or --pool to look for them."},
                     "these attributes of jobs cannot hold in an HTCondor pool: %s", all->str);
}

static void check_security(ConfigCheck *check)
{
    /* check_values() reports an unknown template. */
    if (config_unknown_template(check->config, "SECURITY") != NULL)
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(Security) security = security_new(check->config, false, &error);
    if (security == NULL || !auth_check_methods(security, LEVEL_CLIENT, &error)) {
        check_report(check, (Finding){SEVERITY_ERROR, "security", NULL, "Allow AES, and FS or IDTOKENS."},
                     "%s", error->message);
        return;
    }
    for (AccessLevel level = 0; level < LEVEL_CLIENT && auth_check_methods(security, level, &error); level++)
        ;
    if (error != NULL)
        check_report(check, (Finding){SEVERITY_WARNING, "security", NULL, "Allow FS or IDTOKENS."}, "%s",
                     error->message);
}

void check_htcondor(ConfigCheck *check)
{
    if (!check->for_htcondor)
        return;
    check_security(check);
    check_knobs(check);
    check_jobs(check);
}
