/* Jobs as they enter the queue, change and leave it. */
#include "classad/job-status.h"
#include "simulator/daemons.h"

#include <math.h>

enum {
    MAX_WAITING_JOBS = 10000000,
};

void sim_job_set_ad(Simulation *simulation, SimJob *job, const Ad *ad)
{
    ad_unref(job->ad);
    job->ad = ad;
    driver_put_at(simulation->driver, ENTRY_JOB, &job->entry, ad, job);
}

SimJob *sim_job_add(Simulation *simulation, AdBuilder *ad, JobMetrics measured, int32_t run_seconds)
{
    SimJob *job = g_new(SimJob, 1);
    *job = (SimJob){.measured = measured, .link.data = job, .run_seconds = run_seconds};
    g_queue_push_tail_link(&simulation->jobs, &job->link);
    if (simulation->daemons != NULL)
        daemons_accept_job(simulation->daemons, ad, job_metrics_submitter(&measured));
    sim_job_set_ad(simulation, job, ad_builder_end(ad));
    metrics_arrival(simulation->metrics, &job->measured);
    return job;
}

void sim_job_free(Simulation *simulation, SimJob *job)
{
    g_queue_unlink(&simulation->jobs, &job->link);
    sim_job_set_ad(simulation, job, NULL);
    if (job->claim.on != NULL)
        slot_claim_close(&job->claim);
    g_free(job);
}

static SimJob *submit(Simulation *simulation, const PlannedJob *planned, JobMetrics measured)
{
    AdBuilder *ad = ad_builder_new(planned->ad);
    ad_builder_set(ad, NAME("ClusterId"), value_integer(planned->cluster));
    ad_builder_set(ad, NAME("ProcId"), value_integer(planned->proc));
    ad_builder_set(ad, NAME("JobStatus"), value_integer(JOB_IDLE));
    ad_builder_set(ad, NAME("QDate"), value_integer(planned->queued));
    ad_builder_set(ad, NAME("EnteredCurrentStatus"), value_integer(planned->queued));
    simulation->driver->schedule.changed = true;
    simulation->last_progress = simulation->now;
    simulation->longest_run = MAX(simulation->longest_run, planned->run_seconds);
    return sim_job_add(simulation, ad, measured, planned->run_seconds);
}

int64_t jobs_next_arrival(const Simulation *simulation)
{
    const GArray *jobs = simulation->workload->jobs;
    return simulation->next_planned < jobs->len
               ? g_array_index(jobs, PlannedJob, simulation->next_planned).queued
               : NEVER;
}

void jobs_arrive(Simulation *simulation)
{
    const Ad *model = NULL;
    JobMetrics measured = {0};
    while (jobs_next_arrival(simulation) <= simulation->now) {
        const PlannedJob *planned =
            &g_array_index(simulation->workload->jobs, PlannedJob, simulation->next_planned++);
        if (planned->ad != model)
            measured = metrics_for_job(simulation->metrics, model = planned->ad);
        submit(simulation, planned, measured);
    }
}

void jobs_plan_stream(Simulation *simulation, JobStream *stream)
{
    if (stream->event.position != 0)
        return;
    if (stream->idle < stream->backlog && stream->left > 0 && simulation->now < stream->end)
        stream->due = (double)MAX(simulation->now, stream->begin);
    if (stream->due < (double)stream->end)
        event_queue_plan(&simulation->events, &stream->event, EVENT_STREAM_SUBMITS, (int64_t)stream->due);
}

bool jobs_submit_stream(Simulation *simulation, JobStream *stream, GError **error)
{
    int64_t count = 0;
    g_autoptr(ConstAd) ad = job_stream_batch(stream, simulation->defaults, simulation->now, &count, error);
    if (ad == NULL)
        return false;
    if (metrics_so_far(simulation->metrics)->waiting + count > MAX_WAITING_JOBS) {
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_LIMIT,
                    "%s: more than %d jobs wait at once; a Backlog gives endless demand without that",
                    stream->jobs.template->origin, MAX_WAITING_JOBS);
        return false;
    }
    JobMetrics measured = metrics_for_job(simulation->metrics, ad);
    PlannedJob planned = {ad, simulation->now, .cluster = ++simulation->last_cluster};
    for (; planned.proc < count; planned.proc++) {
        if (!job_stream_run_time(stream, &planned.run_seconds, error))
            return false;
        submit(simulation, &planned, measured)->stream = stream;
    }
    stream->idle += count;
    jobs_plan_stream(simulation, stream);
    return true;
}
