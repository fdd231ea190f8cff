/* Jobs as they enter the queue, change and leave it. */
#include "classad/job-status.h"
#include "simulator/simulation-private.h"

#include <math.h>

enum {
    MAX_WAITING_JOBS = 10000000,
};

void sim_job_set_ad(Simulation *simulation, SimJob *job, const Ad *ad)
{
    ad_unref(job->ad);
    job->ad = ad;
    if (!job->outdated)
        g_ptr_array_add(simulation->outdated_jobs, job);
    job->outdated = true;
}

SimJob *sim_job_add(Simulation *simulation, AdBuilder *ad, Stub stub, int32_t run_seconds)
{
    SimJob *job = g_new(SimJob, 1);
    *job = (SimJob){.stub = stub, .link.data = job, .run_seconds = run_seconds};
    g_queue_push_tail_link(&simulation->jobs, &job->link);
    sim_job_set_ad(simulation, job, ad_builder_end(ad));
    tally_arrival(simulation->tally, &job->stub);
    return job;
}

void sim_job_free(Simulation *simulation, SimJob *job)
{
    g_queue_unlink(&simulation->jobs, &job->link);
    ad_unref(job->ad);
    ad_unref(job->claim);
    ad_unref(job->claimed);
    g_free(job);
}

void jobs_update_pool(Simulation *simulation)
{
    Pool *pool = simulation->pool;
    for (guint i = 0; i < simulation->outdated_jobs->len; i++) {
        SimJob *job = simulation->outdated_jobs->pdata[i];
        if (job->job != NULL)
            pool_remove_job(pool, job->job);
        if (job->ad == NULL) {
            sim_job_free(simulation, job);
            continue;
        }
        job->outdated = false;
        job->job = pool_add_job(pool, job->ad, job);
        if (job->claimed != NULL && job->slot == NULL)
            job->slot = pool_add_slot(pool, job->claimed, job);
    }
    g_ptr_array_set_size(simulation->outdated_jobs, 0);
}

static SimJob *submit(Simulation *simulation, const PlannedJob *planned, Stub stub)
{
    AdBuilder *ad = ad_builder_new(planned->ad);
    ad_builder_set(ad, NAME("ClusterId"), value_integer(planned->cluster));
    ad_builder_set(ad, NAME("ProcId"), value_integer(planned->proc));
    ad_builder_set(ad, NAME("JobStatus"), value_integer(JOB_IDLE));
    ad_builder_set(ad, NAME("QDate"), value_integer(planned->queued));
    ad_builder_set(ad, NAME("EnteredCurrentStatus"), value_integer(planned->queued));
    simulation->schedule.changed = true;
    simulation->last_progress = simulation->now;
    simulation->longest_run = MAX(simulation->longest_run, planned->run_seconds);
    return sim_job_add(simulation, ad, stub, planned->run_seconds);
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
    Stub stub = {0};
    while (jobs_next_arrival(simulation) <= simulation->now) {
        const PlannedJob *planned =
            &g_array_index(simulation->workload->jobs, PlannedJob, simulation->next_planned++);
        if (planned->ad != model)
            stub = tally_stub(simulation->tally, model = planned->ad);
        submit(simulation, planned, stub);
    }
}

void source_plan(Simulation *simulation, Source *source)
{
    JobStream *stream = &source->stream;
    if (source->event.position != 0)
        return;
    if (stream->idle < stream->backlog && stream->left > 0 && simulation->now < stream->end)
        stream->due = (double)MAX(simulation->now, stream->begin);
    if (stream->due < (double)stream->end)
        agenda_plan(&simulation->agenda, &source->event, EVENT_STREAM_SUBMITS, (int64_t)stream->due);
}

bool source_submit(Simulation *simulation, Source *source, GError **error)
{
    JobStream *stream = &source->stream;
    int64_t count = 0;
    g_autoptr(ConstAd) ad = job_stream_batch(stream, simulation->defaults, simulation->now, &count, error);
    if (ad == NULL)
        return false;
    if (tally_so_far(simulation->tally)->waiting + count > MAX_WAITING_JOBS) {
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_LIMIT,
                    "%s: more than %d jobs wait at once; a Backlog gives endless demand without that",
                    stream->jobs.recipe->origin, MAX_WAITING_JOBS);
        return false;
    }
    Stub stub = tally_stub(simulation->tally, ad);
    PlannedJob planned = {ad, simulation->now, .cluster = ++simulation->last_cluster};
    for (; planned.proc < count; planned.proc++) {
        if (!job_stream_run_time(stream, &planned.run_seconds, error))
            return false;
        submit(simulation, &planned, stub)->source = source;
    }
    stream->idle += count;
    source_plan(simulation, source);
    return true;
}
