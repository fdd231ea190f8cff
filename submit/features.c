/* Commands that ask something of the machine, and bring other attributes with them. */
#include "submit/job-maker.h"

#include <string.h>

enum {
    DEFAULT_PREPARATION_SECONDS = 300,
    SCHEDD_INTERVAL_SECONDS = 300,
    SHORTEST_LEASE_SECONDS = 20,
};

bool draft_is_deferred(Draft *draft)
{
    const Name *const names[] = {NAME("DeferralTime"),   NAME("CronMinute"), NAME("CronHour"),
                                 NAME("CronDayOfMonth"), NAME("CronMonth"),  NAME("CronDayOfWeek")};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (draft_attribute(draft, names[i]) != NULL)
            return true;
    return false;
}

void step_deferral(Draft *draft)
{
    draft_set_amount(draft, NAME("DeferralTime"), DRAFT_TEXT(draft, "deferral_time", "DeferralTime"), 0);
    if (!draft_is_deferred(draft))
        return;
    draft_set_amount_or(draft, NAME("DeferralWindow"),
                        DRAFT_TEXT(draft, "cron_window", "CronWindow", "deferral_window", "DeferralWindow"),
                        0, 0);
    draft_set_amount_or(
        draft, NAME("DeferralPrepTime"),
        DRAFT_TEXT(draft, "cron_prep_time", "CronPrepTime", "deferral_prep_time", "DeferralPrepTime"), 0,
        DEFAULT_PREPARATION_SECONDS);
    draft_set_integer(draft, NAME("ScheddInterval"), SCHEDD_INTERVAL_SECONDS);
}

void step_checkpoints(Draft *draft)
{
    if (draft_attribute(draft, NAME("SuccessCheckpointExitCode")) != NULL)
        draft_set_expr(draft, NAME("WantFTOnCheckpoint"), "true");
}

void step_lease(Draft *draft)
{
    const char *text = DRAFT_TEXT(draft, "job_lease_duration", "JobLeaseDuration");
    if (text != NULL && g_ascii_string_to_unsigned(text, 10, 1, SHORTEST_LEASE_SECONDS, NULL, NULL))
        draft_set_integer(draft, NAME("JobLeaseDuration"), SHORTEST_LEASE_SECONDS);
    else
        draft_set_expr(draft, NAME("JobLeaseDuration"), text);
}

/* condor_submit makes 12001 of 12.1 here, though 12010 of gpus_minimum_runtime. */
void step_cuda(Draft *draft)
{
    const char *attribute = DRAFT_TEXT(draft, "MY.CUDAVersion");
    const char *text = attribute != NULL ? attribute : DRAFT_TEXT(draft, "cuda_version", "CUDAVersion");
    draft->has_cuda_version = text != NULL && (attribute == NULL || *attribute == '"');
    if (!draft->has_cuda_version) {
        if (attribute != NULL)
            draft_force(draft, NAME("CUDAVersion"), draft_parse(draft, attribute));
        return;
    }
    g_auto(GStrv) parts = g_strsplit(draft_unquoted(draft, text), ".", 2);
    guint64 major = 0, minor = 0;
    if (parts[0] == NULL || !g_ascii_string_to_unsigned(parts[0], 10, 0, G_MAXINT32, &major, NULL) ||
        (parts[1] != NULL && !g_ascii_string_to_unsigned(parts[1], 10, 0, G_MAXINT32, &minor, NULL)))
        draft_fail(draft, "expected a version such as 12 or 12.1, not \"%.200s\"", text);
    guint64 version = major >= 1000 ? major : major * 1000 + minor % 100;
    draft_force(draft, NAME("CUDAVersion"), expr_from_integer((int64_t)version));
}
