/* A job with no AllowedExecuteDuration is as likely to end at any moment, and has as long left on average as
 * its submitter's jobs have run so far. Then k of a machine's n jobs have ended after 1/n + 1/(n-1) + ... +
 * 1/(n-k+1) times that, so a few large or short jobs are far better to wait for than many small or long ones.
 */
#include "negotiator/rules/hold-outlook.h"

#include "negotiator/pool/region.h"
#include "negotiator/rules/support.h"

#include <math.h>

/* The end of a creditor's job pays no debt, so a wait for one counts this many times over. */
#define CREDITOR_STRETCH 1000

/* Some of a machine's jobs. */
typedef struct {
    double count;
    double used[SITE_RESOURCES];
    double seconds_left;    /* summed */
    double most_left;       /* INFINITY unless each has a limit */
    double ending, seconds; /* the last answer: how long until so many have ended */
} JobSet;

struct Outlook {
    JobSet all, of_others; /* than creditors */
};

typedef struct {
    double ages, jobs;
    bool is_creditor;
} OccupantFigures;

struct Outlooks {
    const RuleContext *context;
    const ReservationSettings *settings;
    const GArray *creditors;
    OccupantFigures *occupants; /* by submitter; made when needed */
    Region region;
};

Outlooks *outlooks_new(const RuleContext *context, const ReservationSettings *settings,
                       const GArray *creditors)
{
    Outlooks *outlooks = context_new0(context, Outlooks, 1);
    *outlooks = (Outlooks){context, settings, .creditors = creditors};
    context_own(context, &outlooks->region, (GDestroyNotify)region_clear);
    return outlooks;
}

static void survey_occupants(Outlooks *outlooks)
{
    const RuleContext *context = outlooks->context;
    outlooks->occupants = context_new0(context, OccupantFigures, pool_submitters(context->pool)->len);
    for (guint i = 0; i < outlooks->creditors->len; i++)
        outlooks->occupants[g_array_index(outlooks->creditors, Creditor, i).record->submitter->index]
            .is_creditor = true;
    const GPtrArray *slots = pool_slots(context->pool);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->occupant == NULL)
            continue;
        OccupantFigures *figures = &outlooks->occupants[slot->occupant->index];
        /* Whole seconds add up to the same in any order. */
        figures->ages += (double)(context->now - CLAMP(ad_integer(context->evaluator, slot->ad,
                                                                  NAME("JobStart"), context->now),
                                                       0, context->now));
        figures->jobs++;
    }
}

static void add_jobs(JobSet *set, const JobSet *more)
{
    set->count += more->count;
    for (int i = 0; i < SITE_RESOURCES; i++)
        set->used[i] += more->used[i];
    set->seconds_left += more->seconds_left;
    set->most_left = greater(set->most_left, more->most_left);
}

static JobSet foresee_job(const Outlooks *outlooks, const SizedJob *job, const OccupantFigures *figures)
{
    double limit =
        job->may_have_limit ? running_job_seconds_left(outlooks->context, &job->running) : INFINITY;
    double usual = greater(figures->ages / greater(1, figures->jobs), outlooks->settings->backfill_horizon);
    return (JobSet){1,
                    {job->amounts[0], job->amounts[1], job->amounts[2]},
                    round(lesser(limit, usual)),
                    .most_left = limit};
}

Outlook *outlook_of(Outlooks *outlooks, const Slot *slot)
{
    const RuleContext *context = outlooks->context;
    if (outlooks->occupants == NULL)
        survey_occupants(outlooks);
    Outlook *outlook = region_allocate(&outlooks->region, sizeof *outlook);
    *outlook = (Outlook){0};
    const GArray *jobs = sized_jobs_within(context->pool, context->evaluator, slot);
    for (guint i = 0; i < jobs->len; i++) {
        const SizedJob *sized = &g_array_index(jobs, SizedJob, i);
        const Submitter *submitter =
            running_job_submitter(context->pool, context->evaluator, &sized->running);
        OccupantFigures figures =
            submitter != NULL ? outlooks->occupants[submitter->index] : (OccupantFigures){0};
        JobSet job = foresee_job(outlooks, sized, &figures);
        add_jobs(&outlook->all, &job);
        if (!figures.is_creditor)
            add_jobs(&outlook->of_others, &job);
    }
    return outlook;
}

static double seconds_to_free(JobSet *set, const double free[SITE_RESOURCES],
                              const double wanted[SITE_RESOURCES])
{
    double part = 0;
    for (int i = 0; i < SITE_RESOURCES; i++)
        if (wanted[i] > free[i])
            part = greater((wanted[i] - free[i]) / set->used[i], part);
    if (!(part <= 1 + TOLERANCE))
        return INFINITY;
    double ending = greater(1, ceil(part * set->count - TOLERANCE));
    if (ending != set->ending) {
        /* Close to that sum. */
        double seconds = set->seconds_left / set->count *
                         log((set->count + 0.5) / (greater(0, set->count - ending) + 0.5));
        set->ending = ending;
        set->seconds = fmax(1, fmin(seconds, set->most_left));
    }
    return set->seconds;
}

double outlook_seconds(Outlook *outlook, const double free[SITE_RESOURCES],
                       const double wanted[SITE_RESOURCES])
{
    double seconds = seconds_to_free(&outlook->of_others, free, wanted);
    return isinf(seconds) ? CREDITOR_STRETCH * seconds_to_free(&outlook->all, free, wanted) : seconds;
}
