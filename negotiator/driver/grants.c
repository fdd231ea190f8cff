/* The cycle cuts every partitionable slot, but one without a consumption policy has a single claim id. That
 * goes to the submitter of its first match. The startd then offers the schedd the leftovers, again and again,
 * and the schedd fills them with whichever of that submitter's jobs fit. So the grant covers that submitter's
 * further matches on the slot, and tells the schedd to stop where they end. Other submitters' matches are
 * made again when the slot shows its next id, a second or two later.
 *
 * The schedd can only be told to stop at a number of free cores. So it may take more than was meant, by a
 * larger job than was planned, and by the cores that other submitters' jobs free meanwhile. A cap or a
 * ceiling must have room for both, and the grant is cut down until it has. So must the submitter's share,
 * where those cores could be a larger job's: its submitter would not get them back in one piece. */
#include "negotiator/driver/grants.h"

#include "classad/literal.h"
#include "negotiator/pool/classes.h"
#include "negotiator/pool/running-jobs.h"
#include "negotiator/rules/reservations.h"
#include "negotiator/rules/support.h"

#include <math.h>

typedef struct {
    const CycleResult *result;
    const GrantSource *source;
    Grants grants;
    GHashTable *reserved; /* the names of slots */
    /* What grants may take beyond their matches, by place in the result. */
    double *by_submitter, *by_group;
} Granting;

char *job_limits_on(Evaluator *evaluator, const Ad *job, const Ad *slot)
{
    evaluator_reset(evaluator);
    Value value =
        evaluate_attribute(evaluator, NAME("ConcurrencyLimits"), &(Scope){.ad = job}, &(Scope){.ad = slot});
    return g_ascii_strdown(value.type == VALUE_STRING ? value.string : "", -1);
}

bool job_has_affinity(const Ad *job)
{
    return job_attribute(job, NAME("Affinity")) != NULL || job_attribute(job, NAME("AntiAffinity")) != NULL;
}

bool job_has_peer_rule(const Ad *job)
{
    return job_has_affinity(job) || job_attribute(job, NAME("GangName")) != NULL;
}

void idle_jobs_add(IdleJobs *jobs, const Ad *job)
{
    jobs->has_rules |= job_has_peer_rule(job);
    jobs->most_cpus = MAX(jobs->most_cpus, literal_number_or(job, NAME("RequestCpus"), G_MAXINT));
}

bool config_counts_starts(const Config *config)
{
    return config_has_text(config, "START_LIMIT_NAMES") || config_has_text(config, "JOB_LOAD_ADJUSTMENT");
}

static const IdleJobs *jobs_of(const Granting *granting, const Match *match)
{
    return granting->source->idle_jobs(match, granting->source->data);
}

static double cpus_of(const Match *match)
{
    return cut_amount(match->cut, match->cut_count, NAME("Cpus"));
}

/* Whether the slot runs a job with more cores than the match's, for another submitter who has idle jobs. */
static bool has_larger_rival(const Granting *granting, const Match *match)
{
    g_autoptr(GArray) jobs =
        running_jobs_within(granting->source->pool, pool_evaluator(granting->source->pool), match->slot);
    for (guint i = 0; i < jobs->len; i++) {
        const Slot *slot = g_array_index(jobs, RunningJob, i).slot;
        if (slot->occupant != NULL && slot->occupant != match->job->submitter &&
            slot->occupant->idle_count > 0 && literal_number(slot->ad, NAME("Cpus")) > cpus_of(match))
            return true;
    }
    return false;
}

/* The room that the cycle has left under the bounds of the match's submitter; INFINITY if it has none. */
static double spare_weight(const Granting *granting, const Match *match)
{
    const CycleResult *result = granting->result;
    const SubmitterRecord *record = match->submitter;
    double most =
        has_larger_rival(granting, match) ? fmin(record->ceiling, record->entitled) : record->ceiling;
    double spare = most - record->usage - granting->by_submitter[record - result->submitters];
    bool is_capped = granting->source->policy->strict_quota && !record->group->autoregroup;
    for (const Group *group = record->group; is_capped && group->parent != NULL; group = group->parent) {
        const GroupRecord *figures = &result->groups[group->index];
        spare = fmin(spare, figures->cap - figures->subtree_usage - granting->by_group[group->index]);
    }
    return fmax(spare, 0);
}

static void spend_spare_weight(const Granting *granting, const SubmitterRecord *record, double weight)
{
    granting->by_submitter[record - granting->result->submitters] += weight;
    for (const Group *group = record->group; group != NULL; group = group->parent)
        granting->by_group[group->index] += weight;
}

static Grant *add_grant(Granting *granting, const Match *match, uint32_t id_place)
{
    Grants *grants = &granting->grants;
    Grant grant = {match,
                   id_place,
                   grants->matches->len,
                   1,
                   match->cost,
                   match->cost,
                   -1,
                   match->slot->partitionable ? INFINITY : 0,
                   jobs_of(granting, match)->has_rules || granting->source->counts_starts};
    g_ptr_array_add(grants->matches, (gpointer)match);
    g_array_append_val(grants->all, grant);
    return &g_array_index(grants->all, Grant, grants->all->len - 1);
}

/* A schedd puts no job with concurrency limits on leftovers. */
static bool is_plain(const Match *match)
{
    return match->victim_count == 0 && ad_lookup(match->job->ad, NAME("ConcurrencyLimits")) == NULL;
}

/* A rearranged batch counts on each job going just where it was put, and the schedd would choose its own. */
static bool schedd_could_spoil_batch(const Match *match)
{
    return match->batch != BATCH_NONE && match->job->submitter->run_count > 1;
}

static bool may_take_leftovers(const Granting *granting, const Grant *grant)
{
    const Slot *slot = grant->match->slot;
    return slot->partitionable && is_plain(grant->match) && cpus_of(grant->match) > 0 &&
           !grant->is_for_one_job && ad_lookup(slot->ad, NAME("MaxJobs")) == NULL &&
           !g_hash_table_contains(granting->reserved, slot->name) && !schedd_could_spoil_batch(grant->match);
}

/* `matches` are all those on the slot, and the grant has the first. */
static void add_leftovers(Granting *granting, Grant *grant, const GPtrArray *matches, double free)
{
    const Match *first = grant->match;
    g_autoptr(GPtrArray) own = g_ptr_array_new();
    double planned_cpus = 0, planned_cost = 0;
    for (guint i = 0; i < matches->len; i++) {
        const Match *match = matches->pdata[i];
        if (jobs_of(granting, match) == jobs_of(granting, first) && is_plain(match)) {
            g_ptr_array_add(own, (gpointer)match);
            planned_cpus += cpus_of(match);
            planned_cost += match->cost;
        }
    }
    double allowed = planned_cpus + spare_weight(granting, first);
    /* A number of cores says nothing of any other weight. */
    if (isfinite(allowed) &&
        !(granting->source->policy->match.use_slot_weights && fabs(planned_cost - planned_cpus) < TOLERANCE &&
          fabs(first->slot->weight - free) < TOLERANCE))
        return;
    double others = granting->source->cpus_of_others(first, granting->source->data);
    double largest = fmax(ceil(jobs_of(granting, first)->most_cpus), cpus_of(first));
    /* With fewer free cores than this, one more job could pass what is allowed. */
    double least = allowed >= free + others ? 0 : free + others - allowed + largest;

    double left = free - cpus_of(first);
    for (guint i = 1; i < own->len && left >= least - TOLERANCE; i++) {
        const Match *match = own->pdata[i];
        g_ptr_array_add(granting->grants.matches, (gpointer)match);
        grant->count++;
        grant->charge += match->cost;
        left -= cpus_of(match);
    }
    bool is_bounded = isfinite(allowed), is_shared = own->len < matches->len;
    if (grant->count == 1 && (is_bounded || is_shared))
        return;
    grant->stop_below = fmax(least, is_bounded || is_shared ? left + 1 : 0);
    grant->cpus_left = left;
    double most = free + others - fmax(grant->stop_below - largest, 0);
    grant->cost = is_bounded ? fmax(grant->charge, most) : grant->charge;
    spend_spare_weight(granting, first->submitter, fmax(grant->cost - planned_cost, 0));
}

static void grant_slot(Granting *granting, const GPtrArray *matches)
{
    const Match *first = matches->pdata[0];
    SlotClaiming slot = granting->source->claiming(first->slot, granting->source->data);
    if (!slot.needs_id) {
        add_grant(granting, first, NOWHERE);
        return;
    }
    guint before = granting->grants.matches->len;
    if (slot.listed_ids > 0) {
        for (guint i = 0; i < MIN(matches->len, slot.listed_ids); i++)
            add_grant(granting, matches->pdata[i], i);
    } else {
        Grant *grant = add_grant(granting, first, 0);
        if (may_take_leftovers(granting, grant))
            add_leftovers(granting, grant, matches, slot.free_cpus);
    }
    granting->grants.deferred += matches->len - (granting->grants.matches->len - before);
}

Grants grants_make(const CycleResult *result, const GrantSource *source)
{
    g_autoptr(GHashTable) reserved = g_hash_table_new(g_str_hash, g_str_equal);
    const GPtrArray *notes = g_hash_table_lookup(result->notes, RESERVATION_RULE);
    for (guint i = 0; notes != NULL && i < notes->len; i++)
        g_hash_table_add(reserved, (char *)literal_text(notes->pdata[i], NAME("Slot")));
    g_autofree double *by_submitter = g_new0(double, result->submitter_count);
    g_autofree double *by_group = g_new0(double, result->group_count);
    Granting granting = {
        result,   source,       {g_array_new(false, false, sizeof(Grant)), g_ptr_array_new(), 0},
        reserved, by_submitter, by_group};

    g_autoptr(GHashTable) by_slot = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) in_order = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (const Match *match = result->matches; match < result->matches + result->match_count; match++) {
        /* A schedd starts a job once. */
        if (match->copy)
            continue;
        GPtrArray *matches = g_hash_table_lookup(by_slot, match->slot);
        if (matches == NULL) {
            g_hash_table_insert(by_slot, (gpointer)match->slot, matches = g_ptr_array_new());
            g_ptr_array_add(in_order, matches);
        }
        g_ptr_array_add(matches, (gpointer)match);
    }
    for (guint i = 0; i < in_order->len; i++)
        grant_slot(&granting, in_order->pdata[i]);
    return granting.grants;
}

void grants_clear(Grants *grants)
{
    g_array_unref(grants->all);
    g_ptr_array_unref(grants->matches);
}
