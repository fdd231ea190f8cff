#include "server/job-steps.h"

#include "server/claim-lifecycle.h"
#include "server/events.h"
#include "server/jobs.h"

void job_remove(Service *service, const Ad *job, Claim *claim, const char *reason)
{
    if (job_status(job) == JOB_COMPLETED) {
        queue_retire(service->queue, ad_ref(job));
    } else if (claim == NULL) {
        job_retire_removed(service, ad_builder_end(job_removed(service, job, reason)));
    } else {
        job_put(service, job_removed(service, job, reason));
        claim_stop(service, claim);
    }
}

void job_put_on_hold(Service *service, const Ad *job, Claim *claim, const char *reason, int code, int subcode)
{
    job_hold(service, job, reason, code, subcode);
    if (claim != NULL)
        claim_stop(service, claim);
}

void job_release(Service *service, const Ad *job, const char *reason)
{
    AdBuilder *builder = job_in_status(job, JOB_IDLE, service->now);
    ad_builder_set_string(builder, NAME("ReleaseReason"), reason);
    ad_builder_set_string(builder, NAME("LastHoldReason"), literal_string(job, NAME("HoldReason")) ?: "");
    ad_builder_set(builder, NAME("LastHoldReasonCode"), ad_literal(job, NAME("HoldReasonCode")));
    ad_builder_set(builder, NAME("LastHoldReasonSubCode"),
                   value_integer(literal_integer(job, NAME("HoldReasonSubCode"))));
    ad_builder_remove(builder, NAME("HoldReason"));
    ad_builder_remove(builder, NAME("HoldReasonCode"));
    ad_builder_remove(builder, NAME("HoldReasonSubCode"));
    restart_forget(builder);
    g_autoptr(ConstAd) released = ad_builder_end(builder);
    store_put(service->store, STORE_JOBS, job_key(job_id(released)).text, released);
    event_note_release(service, released);
}

void job_follow_policy(Service *service, const Ad *job, const PolicyOutcome *outcome)
{
    Claim *claim = claims_of_job(service->claims, job_key(job_id(job)).text);
    if (outcome->action == POLICY_HOLD)
        job_put_on_hold(service, job, claim, outcome->reason, outcome->code, outcome->subcode);
    else if (outcome->action == POLICY_RELEASE)
        job_release(service, job, outcome->reason);
    else if (outcome->action == POLICY_REMOVE || outcome->action == POLICY_LEAVE)
        job_remove(service, job, claim, outcome->reason);
    else if (outcome->action == POLICY_VACATE && claim_may_be_vacated(claim))
        claim_retire(service, claim, outcome->reason, 0);
}
