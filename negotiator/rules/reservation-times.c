/* Who may reserve, and when the machines that they hold will be ready. */
#include "negotiator/pool/running-jobs.h"
#include "negotiator/rules/slot-holds.h"
#include "negotiator/rules/support.h"

#include <math.h>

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

typedef struct {
    RunningJob running;
    double time;
} Departure;

double running_job_seconds_left(const RuleContext *context, const RunningJob *running)
{
    Evaluator *evaluator = context->evaluator;
    const Ad *job = running->job != NULL ? running->job->ad : running->slot->ad;
    double now = (double)context->now;
    double allowed = ad_number(evaluator, job, NAME("AllowedExecuteDuration"), 0);
    if (!(allowed > 0))
        return INFINITY;
    double start = ad_number(evaluator, job, NAME("EnteredCurrentStatus"), now);
    start = ad_number(evaluator, job, NAME("JobStartDate"), start);
    start = ad_number(evaluator, running->slot->ad, NAME("JobStart"), start);
    start = ad_number(evaluator, job, NAME("JobCurrentStartDate"), start);
    return fmax(0, start + allowed - now);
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
        double left = running_job_seconds_left(context, &departure.running);
        departure.time = (double)context->now + (isinf(left) ? settings->backfill_horizon : left);
        g_array_append_val(departures, departure);
        if (hold->needs_empty)
            hold->ready = fmax(hold->ready, departure.time);
    }
    g_array_sort(departures, compare_departures);
    for (guint r = 0; r < hold->resources->len; r++) {
        const HeldResource *resource = &g_array_index(hold->resources, HeldResource, r);
        double missing = hold_least_jobs(hold) * resource->each - resource->free;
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
