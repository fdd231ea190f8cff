/* Who may reserve, and when the machines that they hold will be ready. */
#include "negotiator/pool/running-jobs.h"
#include "negotiator/rules/slot-holds.h"
#include "negotiator/rules/support.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define LEAST_PART_OWED 0.02

bool submitter_may_reserve(const SubmitterRecord *record, double promised)
{
    double owed = record->entitled - record->usage - promised;
    return owed > TOLERANCE && owed >= fmin(1, LEAST_PART_OWED * record->entitled) - TOLERANCE;
}

int64_t job_idle_since(const RuleContext *context, const Job *job)
{
    Evaluator *evaluator = context->evaluator;
    int64_t since = ad_integer(evaluator, job->ad, NAME("EnteredCurrentStatus"), -1);
    return CLAMP(since >= 0 ? since : ad_integer(evaluator, job->ad, NAME("QDate"), context->now), 0,
                 context->now);
}

static char *pause_key(const Job *job)
{
    return g_strdup_printf("%s/%" PRId64 ".%" PRId64, job->submitter->name, job->cluster, job->proc);
}

void reservation_pause(const Reservation *reservation, Windows *paused)
{
    g_autofree char *key = pause_key(reservation->job);
    windows_get(paused, key)->added = 1;
}

static bool is_paused(const Job *job, const Windows *paused)
{
    if (paused->all->len == 0)
        return false;
    g_autofree char *key = pause_key(job);
    return windows_total(paused, key) > 0;
}

static void reservation_free(void *data)
{
    g_clear_pointer(&((Reservation *)data)->holds, g_ptr_array_unref);
    g_free(data);
}

static int compare_reservations(const void *left, const void *right)
{
    const Reservation *a = *(const Reservation *const *)left, *b = *(const Reservation *const *)right;
    if (a->since != b->since)
        return a->since < b->since ? -1 : 1;
    if (a->job->submitter != b->job->submitter)
        return strcmp(a->job->submitter->name, b->job->submitter->name);
    return (a->run > b->run) - (a->run < b->run);
}

/* A long queue of a few autoclusters in turn has a run for each job. Only the first of each autocluster may
 * reserve. */
enum {
    RUNS_PER_AUTOCLUSTER = 4,
};

typedef struct {
    const Submitter *submitter;
    uint32_t count;
} Tries;

GPtrArray *reservations_find(const RuleContext *context, const ReservationSettings *settings,
                             const Windows *paused)
{
    GPtrArray *found = context_list(context, reservation_free);
    const GPtrArray *submitters = pool_submitters(context->pool);
    g_autofree Tries *by_autocluster = g_new0(Tries, pool_autocluster_limit(context->pool));
    for (guint i = 0; i < submitters->len; i++) {
        const Submitter *submitter = submitters->pdata[i];
        const SubmitterRecord *record = cycle_submitter(context->cycle, submitter);
        if (!submitter_may_reserve(record, 0))
            continue;
        for (const JobRun *run = submitter->runs; run < submitter->runs + submitter->run_count; run++) {
            Tries *tries = &by_autocluster[run->autocluster->index];
            *tries = (Tries){submitter, tries->submitter == submitter ? tries->count + 1 : 1};
            if (tries->count > RUNS_PER_AUTOCLUSTER)
                continue;
            Reservation reservation = {.job = run->jobs[0], .run = run};
            reservation.since = job_idle_since(context, reservation.job);
            if ((double)(context->now - reservation.since) >= settings->delay &&
                !is_paused(reservation.job, paused))
                g_ptr_array_add(found, g_memdup2(&reservation, sizeof reservation));
        }
    }
    g_ptr_array_sort(found, compare_reservations);
    return found;
}

typedef struct {
    RunningJob running;
    double time;
} Departure;

static double departure_time(const RuleContext *context, const ReservationSettings *settings,
                             const RunningJob *running)
{
    Evaluator *evaluator = context->evaluator;
    const Ad *job = running->job != NULL ? running->job->ad : running->slot->ad;
    double now = (double)context->now;
    double allowed = ad_number(evaluator, job, NAME("AllowedExecuteDuration"), 0);
    if (!(allowed > 0))
        return now + settings->backfill_horizon;
    double start = ad_number(evaluator, job, NAME("EnteredCurrentStatus"), now);
    start = ad_number(evaluator, job, NAME("JobStartDate"), start);
    start = ad_number(evaluator, running->slot->ad, NAME("JobStart"), start);
    start = ad_number(evaluator, job, NAME("JobCurrentStartDate"), start);
    return fmax(now, start + allowed);
}

static int compare_departures(const void *left, const void *right)
{
    const Departure *a = left, *b = right;
    return (a->time > b->time) - (a->time < b->time);
}

double hold_ready_time(const RuleContext *context, const ReservationSettings *settings, SlotHold *hold)
{
    if (hold->ready != 0)
        return hold->ready;
    g_autoptr(GArray) on_slots = running_jobs_within(context->pool, context->evaluator, hold->slot);
    g_autoptr(GArray) departures = g_array_new(FALSE, FALSE, sizeof(Departure));
    hold->ready = (double)context->now;
    for (guint i = 0; i < on_slots->len; i++) {
        Departure departure = {.running = g_array_index(on_slots, RunningJob, i)};
        departure.time = departure_time(context, settings, &departure.running);
        g_array_append_val(departures, departure);
        if (hold->whole)
            hold->ready = fmax(hold->ready, departure.time);
    }
    g_array_sort(departures, compare_departures);
    for (guint r = 0; r < hold->resources->len; r++) {
        const HeldResource *resource = &g_array_index(hold->resources, HeldResource, r);
        double missing = hold->first_jobs * resource->each - resource->free;
        for (guint i = 0; i < departures->len && missing > TOLERANCE; i++) {
            const Departure *next = &g_array_index(departures, Departure, i);
            missing -=
                running_job_amount(context->evaluator, &next->running, resource->name, resource->request);
            hold->ready = fmax(hold->ready, next->time);
        }
        /* Jobs that the pool does not show have the rest. */
        if (missing > TOLERANCE)
            hold->ready = fmax(hold->ready, (double)context->now + settings->backfill_horizon);
    }
    return hold->ready;
}
