#include "server/progress.h"

#include "server/claim-lifecycle.h"
#include "server/jobs.h"

bool answer_progress(Session *session, const Haggle__Progress *request, Haggle__Reply *reply, GError **error)
{
    if (!session_is_machine(session, "report a job's progress", error))
        return false;
    Service *service = session->service;
    WITH_LOCK(service);
    for (size_t i = 0; i < request->n_jobs; i++) {
        Claim *claim = claims_find(service->claims, (int64_t)request->jobs[i]->claim);
        if (claim == NULL || claim->state == CLAIM_WAIT)
            continue;
        if (!session_may_finish(session, claim, error))
            return false;
        claim_note_beginning(service, claim);
        AdBuilder *job = ad_builder_new(store_get(service->store, STORE_JOBS, claim->job));
        job_set_memory_usage(job, request->jobs[i]->memory_usage);
        ad_builder_set(job, NAME("RemoteUserCpu"), value_real(request->jobs[i]->user_cpu));
        ad_builder_set(job, NAME("RemoteSysCpu"), value_real(request->jobs[i]->system_cpu));
        job_put(service, job);
        reply->count++;
    }
    return service_commit(service, COMMIT_UNSYNCED, error);
}
