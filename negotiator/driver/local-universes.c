#include "negotiator/driver/local-universes.h"

#include "classad/job-status.h"
#include "classad/literal.h"
#include "config/range.h"
#include "negotiator/pool/resources.h"

#include <inttypes.h>
#include <math.h>

struct LocalPass {
    const LocalPolicy *policy;
    Evaluator *evaluator;
    const GPtrArray *slots;
    int64_t now;
    int64_t local_running, scheduler_running;
    GHashTable *of_owner; /* to the number of scheduler jobs that run */
    const Ad *empty;
};

bool local_policy_configure(LocalPolicy *policy, const Config *config, GError **error)
{
    *policy = (LocalPolicy){.scheduler_jobs_per_owner = INFINITY};
    return config_get_expr(config, "START_LOCAL_UNIVERSE", &policy->start_local, error) &&
           config_get_expr(config, "START_SCHEDULER_UNIVERSE", &policy->start_scheduler, error) &&
           config_get_at_least(config, "MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER", 0,
                               &policy->scheduler_jobs_per_owner, error);
}

void local_policy_clear(LocalPolicy *policy)
{
    expr_unref(policy->start_local);
    expr_unref(policy->start_scheduler);
}

bool job_is_local(const Ad *job)
{
    return universe_is_local(literal_integer(job, NAME("JobUniverse")));
}

static bool is_scheduler_job(const Ad *job)
{
    return literal_integer(job, NAME("JobUniverse")) == UNIVERSE_SCHEDULER;
}

bool slot_is_local_host(const Ad *slot)
{
    return ad_lookup(slot, NAME("LocalJobRequirements")) != NULL;
}

G_GNUC_PRINTF(2, 3) static bool refuse(GString *why, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (why != NULL)
        g_string_append_vprintf(why, format, arguments);
    va_end(arguments);
    return false;
}

static bool holds(Evaluator *evaluator, const Name *name, const Ad *my, const Ad *target)
{
    return value_is_true(evaluate_attribute(evaluator, name, &(Scope){.ad = my}, &(Scope){.ad = target}));
}

const Ad *local_host_for(Evaluator *evaluator, const GPtrArray *slots, const Ad *job, GString *why)
{
    const Ad *unwilling = NULL;
    for (guint i = 0; i < slots->len; i++) {
        if (!slot_is_local_host(slots->pdata[i]))
            continue;
        if (holds(evaluator, NAME("LocalJobRequirements"), slots->pdata[i], job))
            return slots->pdata[i];
        unwilling = slots->pdata[i];
    }
    if (unwilling == NULL)
        refuse(why, "no worker runs on the server's machine; start `haggle worker` there, with START = false "
                    "if it is to take no other jobs");
    else
        refuse(why,
               "%s, the worker on the server's machine, is stopping, cannot become %s, or is in another file "
               "system domain",
               literal_text(unwilling, NAME("Machine")), literal_text(job, NAME("Owner")));
    return NULL;
}

static int running_of_owner(const LocalPass *pass, const Ad *job)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(pass->of_owner, literal_text(job, NAME("Owner"))));
}

static void count_running(LocalPass *pass, const Ad *job)
{
    if (!is_scheduler_job(job)) {
        pass->local_running++;
        return;
    }
    pass->scheduler_running++;
    g_hash_table_insert(pass->of_owner, (char *)literal_text(job, NAME("Owner")),
                        GINT_TO_POINTER(running_of_owner(pass, job) + 1));
}

/* Also while it is being stopped. */
static bool has_claim(const Ad *job)
{
    return ad_lookup(job, NAME("RemoteHost")) != NULL;
}

LocalPass *local_pass_new(const LocalPolicy *policy, Evaluator *evaluator, const GPtrArray *slots,
                          const GPtrArray *jobs, int64_t now)
{
    LocalPass *pass = g_new(LocalPass, 1);
    *pass = (LocalPass){policy,
                        evaluator,
                        slots,
                        now,
                        .of_owner = g_hash_table_new(g_str_hash, g_str_equal),
                        .empty = ad_builder_end(ad_builder_new(NULL))};
    for (guint i = 0; i < jobs->len; i++)
        if (job_is_local(jobs->pdata[i]) && has_claim(jobs->pdata[i]))
            count_running(pass, jobs->pdata[i]);
    return pass;
}

void local_pass_free(LocalPass *pass)
{
    g_hash_table_unref(pass->of_owner);
    ad_unref(pass->empty);
    g_free(pass);
}

bool local_job_waits(const Ad *job)
{
    return job_is_local(job) && literal_integer(job, NAME("JobStatus")) == JOB_IDLE && !has_claim(job);
}

static bool is_due(const LocalPass *pass, const Ad *job, GString *why)
{
    if (value_is_true(ad_literal(job, NAME("JobMaterializePending"))))
        return refuse(why, "its cluster is at its max_idle or max_materialize");
    int64_t expiration = literal_integer(job, NAME("JobCoolDownExpiration"));
    return expiration <= pass->now ||
           refuse(why, "it was stopped, and restarts in %" PRId64 " s", expiration - pass->now);
}

static bool is_within_limits(const LocalPass *pass, const Ad *job, GString *why)
{
    bool is_scheduler = is_scheduler_job(job);
    if (is_scheduler && running_of_owner(pass, job) >= pass->policy->scheduler_jobs_per_owner)
        return refuse(why, "its owner is at the MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER of %g",
                      pass->policy->scheduler_jobs_per_owner);
    const Expr *start = is_scheduler ? pass->policy->start_scheduler : pass->policy->start_local;
    const Override totals[] = {{NAME("TotalLocalJobsRunning"), value_integer(pass->local_running)},
                               {NAME("TotalSchedulerJobsRunning"), value_integer(pass->scheduler_running)}};
    const Scope server = {pass->empty, totals, G_N_ELEMENTS(totals)};
    return (start != NULL && value_is_true(evaluate(pass->evaluator, start, &server, &(Scope){.ad = job}))) ||
           refuse(why, "%s is not true for it, with %" PRId64 " of that universe running",
                  is_scheduler ? "START_SCHEDULER_UNIVERSE" : "START_LOCAL_UNIVERSE",
                  is_scheduler ? pass->scheduler_running : pass->local_running);
}

const Ad *local_pass_admit(LocalPass *pass, const Ad *job, GString *why)
{
    const Ad *host = is_due(pass, job, why) && is_within_limits(pass, job, why)
                         ? local_host_for(pass->evaluator, pass->slots, job, why)
                         : NULL;
    if (host == NULL)
        return NULL;
    if (!holds(pass->evaluator, NAME("Requirements"), job, host)) {
        refuse(why, "its Requirements are not true of %s, the server's machine",
               literal_text(host, NAME("Machine")));
        return NULL;
    }
    count_running(pass, job);
    return host;
}

AdBuilder *local_claim_new(Evaluator *evaluator, const Ad *host, const Ad *job, int64_t now)
{
    g_autofree char *id = g_strdup_printf("%" PRId64 ".%" PRId64, literal_integer(job, NAME("ClusterId")),
                                          literal_integer(job, NAME("ProcId")));
    g_autofree char *name = g_strconcat("local-", id, "@", literal_text(host, NAME("Machine")), NULL);
    AdBuilder *claim = ad_builder_new(NULL);
    ad_builder_set_string(claim, NAME("Name"), name);
    ad_builder_set_string(claim, NAME("JobId"), id);
    ad_builder_set(claim, NAME("IsLocalClaim"), value_boolean(true));
    ad_builder_set(claim, NAME("JobStart"), value_integer(now));
    g_autoptr(ConstResourceList) resources = resource_list_of_slot(evaluator, host);
    for (guint i = 0; i < resources->count; i++)
        ad_builder_set(claim, resources->items[i].name, value_integer(0));
    return claim;
}
