/* A heap, since the first few nearly always do. Those that have been taken lie behind it in the array. */
#include "negotiator/rules/hold-sites.h"

#include "negotiator/rules/heap.h"

#include <math.h>
#include <string.h>

enum {
    /* Once this many sites have been measured, an order by time stands for all other jobs. */
    MAX_MEASURED = 100000,
};

struct Sites {
    Evaluator *evaluator;
    Outlooks *outlooks; /* NULL unless they go by time */
    GArray *all;
    guint left; /* in the heap */
    bool ordered;
    bool timed;                    /* those that lack something have their distances in seconds */
    size_t measured;               /* sites, over all orders */
    double wanted[SITE_RESOURCES]; /* by the job that they are ordered for */
};

Sites *sites_new(const RuleContext *context)
{
    Sites sites = {.evaluator = context->evaluator, .all = g_array_new(FALSE, FALSE, sizeof(Site))};
    return g_memdup2(&sites, sizeof sites);
}

Sites *sites_copy(const Sites *sites)
{
    Sites *copy = g_memdup2(sites, sizeof *sites);
    copy->all = g_array_copy(sites->all);
    return copy;
}

void sites_free(Sites *sites)
{
    g_array_unref(sites->all);
    g_free(sites);
}

void sites_go_by_time(Sites *sites, Outlooks *outlooks)
{
    sites->outlooks = outlooks;
}

static void measure(Evaluator *evaluator, const Ad *ad, bool request, double amounts[SITE_RESOURCES])
{
    amounts[0] = ad_number(evaluator, ad, request ? NAME("RequestCpus") : NAME("Cpus"), request);
    amounts[1] =
        ad_number(evaluator, ad, request ? NAME("RequestMemory") : NAME("Memory"), request ? 0 : INFINITY);
    amounts[2] = ad_number(evaluator, ad, request ? NAME("RequestGPUs") : NAME("GPUs"), 0);
}

static bool covers(const double amounts[SITE_RESOURCES], const double wanted[SITE_RESOURCES])
{
    for (int i = 0; i < SITE_RESOURCES; i++)
        if (amounts[i] < wanted[i] - TOLERANCE)
            return false;
    return true;
}

OwnJobs site_own_jobs(const RuleContext *context, const Slot *slot, const Job *job)
{
    Evaluator *evaluator = context->evaluator;
    double wanted[SITE_RESOURCES], within_reach[SITE_RESOURCES] = {0};
    measure(evaluator, job->ad, true, wanted);
    if (slot->occupant == NULL)
        measure(evaluator, slot->ad, false, within_reach);
    if (covers(within_reach, wanted))
        return OWN_JOBS_NONE;
    bool has_own = false;
    const GArray *jobs = sized_jobs_within(context->pool, evaluator, slot);
    for (guint i = 0; i < jobs->len; i++) {
        const RunningJob *running = &g_array_index(jobs, SizedJob, i).running;
        const double *has = g_array_index(jobs, SizedJob, i).amounts;
        bool is_own =
            covers(has, wanted) && running_job_submitter(context->pool, evaluator, running) == job->submitter;
        has_own |= is_own;
        for (int k = 0; !is_own && k < SITE_RESOURCES; k++)
            within_reach[k] += has[k];
    }
    return !has_own ? OWN_JOBS_NONE : covers(within_reach, wanted) ? OWN_JOBS_BESIDE : OWN_JOBS_IN_THE_WAY;
}

/* A machine's ad is out of date while it is Matched. That is no time to choose it, and no reason to give it
 * up. */
void sites_add(Sites *sites, const Slot *slot, bool was_held)
{
    Evaluator *evaluator = sites->evaluator;
    bool is_open = slot->candidate || slot->occupant != NULL ||
                   (was_held && slot->partitionable &&
                    g_ascii_strcasecmp(ad_string(evaluator, slot->ad, NAME("State"), ""), "Matched") == 0);
    if (!slot->visible || !is_open || (!slot->partitionable && slot->dynamic))
        return;
    Site site = {.slot = slot};
    if (slot->occupant == NULL)
        measure(evaluator, slot->ad, false, site.free);
    g_array_append_val(sites->all, site);
}

bool site_is_closer(const Site *a, const Site *b)
{
    return a->distance != b->distance ? a->distance < b->distance : strcmp(a->slot->name, b->slot->name) < 0;
}

static bool goes_before(const void *a, const void *b)
{
    return site_is_closer(a, b);
}

HEAP_STEP Heap heap_of(const Sites *sites)
{
    return (Heap){sites->all->data, sizeof(Site), goes_before};
}

/* A site is as far as the largest fraction of any request that it lacks. */
static void order(Sites *sites)
{
    Site *heap = (Site *)sites->all->data;
    sites->left = sites->all->len;
    bool any_has_room = false;
    for (guint at = 0; at < sites->left; at++) {
        double distance = -INFINITY;
        for (int i = 0; i < SITE_RESOURCES; i++)
            if (sites->wanted[i] > 0)
                distance = greater(1 - heap[at].free[i] / sites->wanted[i], distance);
        heap[at].distance = distance;
        any_has_room |= distance <= 0;
    }
    /* Otherwise they are ordered by time before any is taken. */
    if (sites->outlooks == NULL || any_has_room)
        heap_make(heap_of(sites), sites->left);
    sites->ordered = true;
    sites->timed = false;
    sites->measured += sites->left;
}

/* Put off until those with room have been taken, since it reads every running job. */
static void order_by_time(Sites *sites)
{
    for (guint at = 0; at < sites->left; at++) {
        Site *site = &g_array_index(sites->all, Site, at);
        site->outlook = site->outlook ?: outlook_of(sites->outlooks, site->slot);
        site->distance = outlook_seconds(site->outlook, site->free, sites->wanted);
    }
    heap_make(heap_of(sites), sites->left);
    sites->timed = true;
}

void sites_start(Sites *sites, const Job *job)
{
    double wanted[SITE_RESOURCES];
    measure(sites->evaluator, job->ad, true, wanted);
    bool order_stands = sites->outlooks != NULL && sites->measured >= MAX_MEASURED;
    for (int i = 0; !order_stands && i < SITE_RESOURCES; i++) {
        sites->ordered &= sites->wanted[i] == wanted[i];
        sites->wanted[i] = wanted[i];
    }
    if (!sites->ordered)
        order(sites);
    while (sites->left < sites->all->len)
        heap_sift_up(heap_of(sites), sites->left++);
}

bool sites_next_has_room(const Sites *sites)
{
    return sites->left > 0 && g_array_index(sites->all, Site, 0).distance <= 0;
}

const Site *sites_next(Sites *sites)
{
    if (sites->left == 0)
        return NULL;
    if (sites->outlooks != NULL && !sites->timed && !sites_next_has_room(sites))
        order_by_time(sites);
    Site *heap = (Site *)sites->all->data;
    Site closest = heap[0];
    heap[0] = heap[--sites->left];
    heap[sites->left] = closest;
    heap_sift_down(heap_of(sites), sites->left, 0);
    return &heap[sites->left];
}

void sites_drop(Sites *sites)
{
    g_array_remove_index_fast(sites->all, sites->left);
}
