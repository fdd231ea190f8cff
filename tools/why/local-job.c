#include "tools/why/local-job.h"

#include "classad/literal.h"
#include "collector/rpc/protocol.h"
#include "negotiator/driver/local-universes.h"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LocalPolicy, local_policy_clear)

bool verdict_judge_local(JobVerdict *verdict)
{
    const Snapshot *snapshot = verdict->inquiry->snapshot;
    if (!snapshot_is_live() || !local_job_waits(verdict->ad))
        return false;
    /* The snapshot has only what other jobs leave of them. */
    g_autoptr(GPtrArray) slots = inquiry_ask_pool(HAGGLE__QUERY__SOURCE__ADVERTISED, NULL, NULL, NULL);
    g_auto(LocalPolicy) policy = {0};
    if (slots == NULL || !local_policy_configure(&policy, snapshot->config, NULL))
        return false;
    const GPtrArray *jobs = snapshot->jobs;
    g_autoptr(LocalPass) pass =
        local_pass_new(&policy, verdict->inquiry->evaluator, slots, jobs, snapshot->now);
    for (guint i = 0; i < jobs->len && jobs->pdata[i] != verdict->ad; i++)
        if (local_job_waits(jobs->pdata[i]))
            local_pass_admit(pass, jobs->pdata[i], NULL);
    g_autoptr(GString) why = g_string_new(NULL);
    const Ad *host = local_pass_admit(pass, verdict->ad, why);
    verdict->fate = host != NULL ? FATE_STARTS_LOCALLY : FATE_WAITS_LOCALLY;
    verdict->local_detail = g_strdup(host != NULL ? literal_text(host, NAME("Machine")) : why->str);
    return true;
}
