#include "negotiator/driver/restart.h"

#include "classad/literal.h"
#include "config/range.h"

#include <math.h>

#define RESTART_NAMES                                                                      \
    {                                                                                      \
        NAME("JobCoolDownExpiration"), NAME("NumRecentVacates"), NAME("NumRecentFailures") \
    }

bool restart_configure(RestartPolicy *policy, const Config *config, GError **error)
{
    return config_get_at_least(config, "JOB_RESTART_DELAY", 0, &policy->delay, error) &&
           config_get_at_least(config, "JOB_RESTART_MAX_DELAY", 0, &policy->max_delay, error) &&
           config_get_at_least(config, "MAX_JOB_FAILURES", 0, &policy->max_failures, error);
}

static int64_t count_in(const Ad *job, const Name *name)
{
    int64_t count = literal_integer(job, name);
    return CLAMP(count, 0, G_MAXINT32);
}

static int64_t delay_after(const RestartPolicy *policy, int64_t vacates)
{
    return vacates < 2 ? 0
                       : (int64_t)ceil(fmin(ldexp(policy->delay, (int)(vacates - 2)),
                                            fmin(policy->max_delay, G_MAXINT32)));
}

const Ad *restart_job(const RestartPolicy *policy, const Ad *job, Interruption interruption, int64_t now)
{
    bool ran_long = (double)now - literal_number(job, NAME("JobCurrentStartDate")) >= policy->max_delay;
    int64_t vacates = 1 + (ran_long ? 0 : count_in(job, NAME("NumRecentVacates")));
    int64_t failures = ran_long && !interruption.is_failure
                           ? 0
                           : count_in(job, NAME("NumRecentFailures")) + interruption.is_failure;
    int64_t delay = delay_after(policy, vacates);

    AdBuilder *builder = ad_builder_new(job);
    restart_forget(builder);
    ad_builder_set_string(builder, NAME("VacateReason"), interruption.reason);
    ad_builder_set(builder, NAME("LastVacateTime"), value_integer(now));
    ad_builder_set(builder, NAME("NumVacates"), value_integer(count_in(job, NAME("NumVacates")) + 1));
    ad_builder_set(builder, NAME("NumRecentVacates"), value_integer(vacates));
    if (failures > 0)
        ad_builder_set(builder, NAME("NumRecentFailures"), value_integer(failures));
    /* Part of the second `now` has passed already. */
    if (delay > 0)
        ad_builder_set(builder, NAME("JobCoolDownExpiration"), value_integer(now + 1 + delay));
    return ad_builder_end(builder);
}

char *restart_hold_reason(const RestartPolicy *policy, const Ad *job)
{
    int64_t failures = count_in(job, NAME("NumRecentFailures"));
    if (policy->max_failures == 0 || (double)failures < policy->max_failures)
        return NULL;
    return g_strdup_printf("the job failed %" G_GINT64_FORMAT " time%s (MAX_JOB_FAILURES), last on %s: %s",
                           failures, failures == 1 ? "" : "s", literal_text(job, NAME("LastRemoteHost")),
                           literal_text(job, NAME("VacateReason")));
}

void restart_forget(AdBuilder *job)
{
    const Name *names[] = RESTART_NAMES;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (ad_builder_lookup(job, names[i]) != NULL)
            ad_builder_remove(job, names[i]);
}

bool restart_keeps_attribute(const Name *name)
{
    const Name *names[] = RESTART_NAMES;
    return name_is_among(name, names, G_N_ELEMENTS(names));
}
