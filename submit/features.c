/* Commands that ask something of the machine, and bring other attributes with them. */
#include "submit/job-maker.h"

enum {
    DEFAULT_PREPARATION_SECONDS = 300,
    SCHEDD_INTERVAL_SECONDS = 300,
    SHORTEST_LEASE_SECONDS = 20,
};

bool maker_is_deferred(JobMaker *maker)
{
    const Name *const names[] = {NAME("DeferralTime"),   NAME("CronMinute"), NAME("CronHour"),
                                 NAME("CronDayOfMonth"), NAME("CronMonth"),  NAME("CronDayOfWeek")};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (maker_attribute(maker, names[i]) != NULL)
            return true;
    return false;
}

void step_deferral(JobMaker *maker)
{
    maker_set_amount(maker, NAME("DeferralTime"), MAKER_TEXT(maker, "deferral_time", "DeferralTime"), 0);
    if (!maker_is_deferred(maker))
        return;
    maker_set_amount_or(maker, NAME("DeferralWindow"),
                        MAKER_TEXT(maker, "cron_window", "CronWindow", "deferral_window", "DeferralWindow"),
                        0, 0);
    maker_set_amount_or(
        maker, NAME("DeferralPrepTime"),
        MAKER_TEXT(maker, "cron_prep_time", "CronPrepTime", "deferral_prep_time", "DeferralPrepTime"), 0,
        DEFAULT_PREPARATION_SECONDS);
    maker_set_integer(maker, NAME("ScheddInterval"), SCHEDD_INTERVAL_SECONDS);
}

void step_checkpoints(JobMaker *maker)
{
    if (maker_attribute(maker, NAME("SuccessCheckpointExitCode")) != NULL)
        maker_set_expr(maker, NAME("WantFTOnCheckpoint"), "true");
}

void step_lease(JobMaker *maker)
{
    const char *text = MAKER_TEXT(maker, "job_lease_duration", "JobLeaseDuration");
    if (text != NULL && g_ascii_string_to_unsigned(text, 10, 1, SHORTEST_LEASE_SECONDS, NULL, NULL))
        maker_set_integer(maker, NAME("JobLeaseDuration"), SHORTEST_LEASE_SECONDS);
    else
        maker_set_expr(maker, NAME("JobLeaseDuration"), text);
}

/* condor_submit makes 12001 of 12.1 here, though 12010 of gpus_minimum_runtime. */
void step_cuda(JobMaker *maker)
{
    const char *attribute = MAKER_TEXT(maker, "MY.CUDAVersion");
    const char *text = attribute != NULL ? attribute : MAKER_TEXT(maker, "cuda_version", "CUDAVersion");
    maker->has_cuda_version = text != NULL && (attribute == NULL || *attribute == '"');
    if (!maker->has_cuda_version) {
        if (attribute != NULL)
            maker_force(maker, NAME("CUDAVersion"), maker_parse(maker, attribute));
        return;
    }
    g_auto(GStrv) parts = g_strsplit(maker_unquoted(maker, text), ".", 2);
    guint64 major = 0, minor = 0;
    if (parts[0] == NULL || !g_ascii_string_to_unsigned(parts[0], 10, 0, G_MAXINT32, &major, NULL) ||
        (parts[1] != NULL && !g_ascii_string_to_unsigned(parts[1], 10, 0, G_MAXINT32, &minor, NULL)))
        maker_fail(maker, "expected a version such as 12 or 12.1, not \"%.200s\"", text);
    guint64 version = major >= 1000 ? major : major * 1000 + minor % 100;
    maker_force(maker, NAME("CUDAVersion"), expr_from_integer((int64_t)version));
}
