#include "server/records.h"

#include "build-config.h"
#include "negotiator/result/result-ads.h"

#include <math.h>

CycleRecord *cycle_record_new(CycleResult *result, const Pool *pool, Settings *settings, double seconds)
{
    CycleRecord *record = g_new(CycleRecord, 1);
    *record = (CycleRecord){.refs = 1,
                            .settings = settings_ref(settings),
                            .result = result,
                            .jobs = ad_array_new(),
                            .slots = ad_array_new(),
                            .dropped = g_new0(bool, result->match_count),
                            .slot_count = pool_slots(pool)->len,
                            .autocluster_count = pool_autoclusters(pool)->len,
                            .seconds = seconds};
    for (uint32_t i = 0; i < result->match_count; i++) {
        g_ptr_array_add(record->jobs, (void *)ad_ref(result->matches[i].job->ad));
        g_ptr_array_add(record->slots, (void *)ad_ref(result->matches[i].slot->ad));
    }
    for (uint32_t i = 0; i < result->wait_count; i++)
        g_ptr_array_add(record->jobs, (void *)ad_ref(result->waits[i].jobs[0]->ad));
    for (uint32_t i = 0; i < result->submitter_count; i++)
        record->idle_jobs += result->submitters[i].idle;
    return record;
}

CycleRecord *cycle_record_ref(CycleRecord *record)
{
    g_atomic_int_inc(&record->refs);
    return record;
}

void cycle_record_unref(CycleRecord *record)
{
    if (record == NULL || !g_atomic_int_dec_and_test(&record->refs))
        return;
    cycle_result_free(record->result);
    g_ptr_array_unref(record->jobs);
    g_ptr_array_unref(record->slots);
    g_free(record->dropped);
    settings_unref(record->settings);
    g_free(record);
}

typedef struct {
    const Name *name;
    double number;
} Figure;

/* A figure that is not finite, such as an absent ceiling, is left undefined. */
static void set_figures(AdBuilder *builder, const Figure *figures, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (isfinite(figures[i].number))
            ad_builder_set(builder, figures[i].name, quantity_value(figures[i].number));
}

static AdBuilder *ad_of(const char *type, const char *name, const Figure *figures, size_t count)
{
    AdBuilder *builder = ad_builder_new(NULL);
    ad_builder_set_string(builder, NAME("MyType"), type);
    ad_builder_set_string(builder, NAME("Name"), name);
    set_figures(builder, figures, count);
    return builder;
}

static void set_text(AdBuilder *builder, const Name *name, const char *text)
{
    if (text != NULL)
        ad_builder_set_string(builder, name, text);
}

static const Ad *match_ad(const Match *match, const Ad *job, const Ad *slot)
{
    const Figure figures[] = {{NAME("Cost"), match->cost},
                              {NAME("PreJobRank"), match->ranks[RANK_PRE_JOB]},
                              {NAME("JobRank"), match->ranks[RANK_JOB]},
                              {NAME("PostJobRank"), match->ranks[RANK_POST_JOB]}};
    AdBuilder *builder = ad_of("Match", job_key(job_id(job)).text, figures, G_N_ELEMENTS(figures));
    set_text(builder, NAME("Slot"), literal_string(slot, NAME("Name")));
    set_text(builder, NAME("Submitter"), match->submitter->name);
    set_text(builder, NAME("Preempted"), match->preempted != NULL ? match->preempted->name : NULL);
    return ad_builder_end(builder);
}

static const Ad *wait_ad(const Wait *wait, const Ad *first_job)
{
    const Obstacle *obstacle = &wait->obstacle;
    const Figure figures[] = {{NAME("Jobs"), wait->count},
                              {NAME("Used"), obstacle->used},
                              {NAME("Limit"), obstacle->limit},
                              {NAME("Needed"), obstacle->needed}};
    AdBuilder *builder = ad_of("Wait", job_key(job_id(first_job)).text, figures, G_N_ELEMENTS(figures));
    g_autoptr(GString) text = g_string_new(NULL);
    obstacle_describe(obstacle, text);
    set_text(builder, NAME("Submitter"), wait->submitter->name);
    set_text(builder, NAME("Reason"), obstacle_name(obstacle));
    set_text(builder, NAME("Subject"), obstacle->subject);
    set_text(builder, NAME("Description"), text->str);
    return ad_builder_end(builder);
}

void cycle_record_ads(const CycleRecord *record, GPtrArray *ads)
{
    const CycleResult *result = record->result;
    void *const *jobs = record->jobs->pdata;
    for (uint32_t i = 0; i < result->group_count; i++)
        g_ptr_array_add(ads, (void *)group_record_ad(&result->groups[i]));
    for (uint32_t i = 0; i < result->submitter_count; i++)
        g_ptr_array_add(ads, (void *)submitter_record_ad(&result->submitters[i]));
    for (uint32_t i = 0; i < result->match_count; i++)
        if (!record->dropped[i])
            g_ptr_array_add(ads, (void *)match_ad(&result->matches[i], jobs[i], record->slots->pdata[i]));
    for (uint32_t i = 0; i < result->wait_count; i++)
        g_ptr_array_add(ads, (void *)wait_ad(&result->waits[i], jobs[result->match_count + i]));
}

static void describe_cycle(AdBuilder *builder, const CycleRecord *last)
{
    const CycleResult *result = last->result;
    const Figure figures[] = {
        {NAME("Cycles"), (double)last->number},
        {NAME("CycleSeconds"), last->total_seconds},
        {NAME("LastNegotiationCycleTime0"), (double)result->now},
        {NAME("LastNegotiationCycleDuration0"), last->seconds},
        {NAME("LastNegotiationCycleCommitDuration0"), last->commit_seconds},
        {NAME("LastNegotiationCycleTotalSlots0"), last->slot_count},
        {NAME("LastNegotiationCyclePoolSize0"), result->pool_size},
        {NAME("LastNegotiationCycleNumIdleJobs0"), last->idle_jobs},
        {NAME("LastNegotiationCycleJobShapes0"), last->autocluster_count},
        {NAME("LastNegotiationCycleActiveSubmitterCount0"), result->submitter_count},
        {NAME("LastNegotiationCycleMatches0"), last->started},
        {NAME("LastNegotiationCycleStaleMatches0"), result->match_count - last->started},
    };
    set_figures(builder, figures, G_N_ELEMENTS(figures));
}

const Ad *negotiator_ad(const Service *service, const CycleRecord *last)
{
    const ServiceCounts *counts = &service->counts;
    const Figure figures[] = {
        {NAME("DaemonStartTime"), (double)service->started},
        {NAME("Cycles"), 0},
        {NAME("TotalSlots"), (double)store_count(service->store, STORE_SLOTS)},
        {NAME("TotalClaims"), (double)store_count(service->store, STORE_CLAIMS)},
        {NAME("TotalIdleJobs"), (double)queue_count_in_status(service->queue, JOB_IDLE)},
        {NAME("TotalRunningJobs"), (double)queue_count_in_status(service->queue, JOB_RUNNING)},
        {NAME("TotalRemovedJobs"), (double)queue_count_in_status(service->queue, JOB_REMOVED)},
        {NAME("TotalHeldJobs"), (double)queue_count_in_status(service->queue, JOB_HELD)},
        {NAME("TotalSuspendedJobs"), (double)queue_count_in_status(service->queue, JOB_SUSPENDED)},
        {NAME("JobsSubmitted"), (double)counts->jobs_submitted},
        {NAME("JobsStarted"), (double)counts->jobs_started},
        {NAME("JobsCompleted"), (double)counts->jobs_completed},
        {NAME("JobsPreempted"), (double)counts->jobs_preempted},
        {NAME("UpdatesTotal"), (double)counts->ads_updated},
        {NAME("AdsExpired"), (double)counts->ads_expired},
        {NAME("FailedWrites"), (double)service->failed_writes},
    };
    AdBuilder *builder = ad_of("Negotiator", g_get_host_name(), figures, G_N_ELEMENTS(figures));
    set_text(builder, NAME("HaggleVersion"), PACKAGE_VERSION);
    if (last != NULL)
        describe_cycle(builder, last);
    return ad_builder_end(builder);
}
