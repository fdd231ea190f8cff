/* The search for the best offer that preempting a pslot's children can make.
 *
 * It goes down the bounds (pslot-bounds.h) that have room for the job, and has each one's pslot work out its
 * offer, until no bound that is left can beat the best. Where the ranks are the same for all jobs, the first
 * offer ends it. Where the job has a say, all that tie before that rank are tried, so each pslot's offer is
 * kept for the like jobs that follow. */
#include "negotiator/match/index/claim-classes.h"
#include "negotiator/match/index/pslot-bounds.h"

#include <string.h>

/* What a pslot offered when it was last tried. */
typedef struct {
    uint64_t asker;
    uint32_t version;  /* of its bounds */
    uint32_t searched; /* the last search to look at it */
    bool exists;
    OfferKind kind;
    Admission (*refused_by)(Offer *offer, void *data); /* with ADMIT_NEVER; or NULL */
    uint32_t rollbacks;                                /* at that time */
    double cost, ranks[RANK_COUNT];
} KeptOffer;

/* Jobs that agree in all this get the same offers. */
typedef struct {
    const Autocluster *autocluster;
    const Submitter *submitter;
    const char *negotiating_group;
    uint64_t figure_changes; /* if usage is read */
    bool by_priority;
} Asker;

struct PslotIndex {
    PartialEvaluator partial;
    PslotBounds *bounds;
    Room *least;       /* by autocluster */
    KeptOffer *offers; /* by pslot */
    bool all_cost_cpus, knobs_read_usage;
    Asker asker;
    uint64_t askers; /* numbers them */
    uint32_t searches;
};

enum {
    FIGURES_OF_USAGE = FIGURES_OF_SLOT_USAGE | 1 << SUBMITTER_USAGE | 1 << SUBMITTER_GROUP_USAGE
};

/* Of const Name: what a request may read that is not as the job's ad has it. That is the figures, and the
 * other requests, which read as 0 if they are absent. */
static GPtrArray *list_supplied_names(const Pslots *pslots)
{
    GPtrArray *names = g_ptr_array_new();
    Override figures[SUBMITTER_FIGURE_COUNT];
    for (size_t i = figure_overrides(&(SubmitterFigures){0}, FIGURES_OF_JOB, figures); i-- > 0;)
        g_ptr_array_add(names, (void *)figures[i].name);
    for (uint32_t i = 0; i < pslots->count; i++) {
        const ResourceList *resources = pslots->items[i].resources;
        for (uint32_t r = 0; (i == 0 || resources != pslots->items[i - 1].resources) && r < resources->count;
             r++)
            if (!g_ptr_array_find(names, resources->items[r].request, NULL))
                g_ptr_array_add(names, (void *)resources->items[r].request);
    }
    return names;
}

/* `unknown` has room for the supplied names. */
static Room least_cut(PslotIndex *index, const Ad *job, const GPtrArray *supplied, const Name **unknown)
{
    PartialScope own = {.scope = {.ad = job}, .side = SIDE_JOB, .unknown = unknown};
    Room least = {0};
    for (Measure resource = 0; resource < MEASURE_COUNT; resource++) {
        const Expr *request = ad_lookup(job, measure_request(resource));
        if (request == NULL)
            continue;
        if (expr_traits(request) != 0 && own.unknown_count == 0) {
            for (guint i = 0; i < supplied->len; i++)
                if (figure_bit(supplied->pdata[i]) != 0 || ad_lookup(job, supplied->pdata[i]) == NULL)
                    unknown[own.unknown_count++] = supplied->pdata[i];
        }
        atom_rank(partial_evaluate_alone(&index->partial, request, &own, false), &least.of[resource]);
        least.of[resource] = greater(least.of[resource], 0);
    }
    return least;
}

static RoundedRoom round_least(const Room *least)
{
    RoundedRoom rounded;
    for (Measure resource = 0; resource < MEASURE_COUNT; resource++)
        rounded.of[resource] = round_amount(short_of(least->of[resource]));
    return rounded;
}

/* Returns the most that any job asks of each resource. Where slots are taken whole, only literal_requests()
 * bound what fits. */
static RoundedRoom measure_jobs(PslotIndex *index, const Pslots *pslots)
{
    const Matcher *matcher = pslots->matcher;
    const GPtrArray *autoclusters = pool_autoclusters(matcher->pool);
    g_autoptr(GPtrArray) supplied = list_supplied_names(pslots);
    g_autofree const Name **unknown = g_new(const Name *, supplied->len);
    RoundedRoom largest = {0};
    index->least = g_new(Room, pool_autocluster_limit(matcher->pool));
    for (guint i = 0; i < autoclusters->len; i++) {
        Autocluster *autocluster = autoclusters->pdata[i];
        const Job job = {.ad = autocluster->ad, .autocluster = autocluster};
        Room *least = &index->least[autocluster->index];
        if (matcher->policy->whole_slots ||
            (matcher->set_aside != NULL && set_aside_has_job(matcher->set_aside, &job)))
            *least = literal_requests(&job);
        else
            *least = least_cut(index, job.ad, supplied, unknown);
        const RoundedRoom rounded = round_least(least);
        room_widen(&largest, &rounded);
    }
    return largest;
}

static bool reads_usage(References *refs, const Expr *expr, const Ad *ad)
{
    references_start(refs, ad);
    references_add_expr(refs, expr, FOLLOW_BOTH_ADS);
    bool reads = references_are_unbounded(refs);
    for (uint32_t i = 0; i < refs->lookup_count; i++)
        reads |= (figure_bit(refs->lookups[i].name) & FIGURES_OF_USAGE) != 0;
    return reads;
}

static PslotIndex *pslot_index_new(Pslots *pslots)
{
    Matcher *matcher = pslots->matcher;
    PslotIndex *index = g_new0(PslotIndex, 1);
    partial_init(&index->partial, matcher);
    index->bounds = pslot_bounds_new(pslots, &index->partial, measure_jobs(index, pslots));
    index->offers = g_new0(KeptOffer, pslots->count);
    index->all_cost_cpus = true;
    index->knobs_read_usage = (matcher->slot_figures & FIGURES_OF_USAGE) != 0;
    References *refs = &index->partial.refs;
    for (const Pslot *pslot = pslots->items; pslot < pslots->items + pslots->count; pslot++) {
        const Ad *child = pslot->children->slot->ad;
        index->all_cost_cpus &= pslot->costs_cpus && (pslot->never_by_rank || !matcher->policy->whole_slots);
        index->knobs_read_usage = index->knobs_read_usage ||
                                  reads_usage(refs, pslot->rank, pslot->slot->ad) ||
                                  (pslot->children->slot->slot_class == NULL &&
                                   (reads_usage(refs, matcher->policy->preemption_requirements, child) ||
                                    reads_usage(refs, matcher->policy->preemption_rank, child)));
    }
    return index;
}

void pslot_index_free(PslotIndex *index)
{
    pslot_bounds_free(index->bounds);
    partial_clear(&index->partial);
    g_free(index->least);
    g_free(index->offers);
    g_free(index);
}

void pslot_index_note_change(PslotIndex *index, uint32_t pslot, uint32_t child)
{
    pslot_bounds_note_change(index->bounds, pslot, child);
}

static void note_asker(PslotIndex *index, const Matcher *matcher, const Request *request)
{
    const Job *job = request->job;
    bool usage = index->knobs_read_usage || (job_figures(job) & FIGURES_OF_USAGE) != 0;
    const Asker now = {job->autocluster, job->submitter, matcher->negotiating_group,
                       usage ? matcher->figure_changes : 0,
                       request->max_cost[OFFER_PRIORITY_PREEMPTION] >= 0};
    const Asker *last = &index->asker;
    index->askers += now.autocluster != last->autocluster || now.submitter != last->submitter ||
                     now.negotiating_group != last->negotiating_group ||
                     now.figure_changes != last->figure_changes || now.by_priority != last->by_priority;
    index->asker = now;
}

typedef struct {
    PslotSearch *search;
    PslotIndex *index;
    RoundedRoom least;
    bool rank_varies; /* the job's own */

    /* The best offer so far. */
    const char *name; /* of its slot; NULL if there is none */
    double ranks[RANK_COUNT];
    const Pslot *leader; /* NULL if it is the one that the search came with */
    bool is_kept;        /* if not, only its KeptOffer is known */
} Descent;

static bool beats_best(const Descent *descent, const double *ranks, const Pslot *pslot)
{
    if (descent->name == NULL)
        return true;
    int order = compare_ranks(ranks, descent->ranks);
    return order != 0 ? order < 0 : strcmp(pslot->slot->name, descent->name) < 0;
}

/* If not, nor can those after it. */
static bool may_beat_best(const Descent *descent, const Bound *bound)
{
    if (descent->name == NULL)
        return true;
    if (descent->rank_varies)
        return bound->ranks[RANK_PRE_JOB] >= descent->ranks[RANK_PRE_JOB];
    double ranks[RANK_COUNT];
    memcpy(ranks, bound->ranks, sizeof ranks);
    ranks[RANK_JOB] = descent->ranks[RANK_JOB];
    return beats_best(descent, ranks, &descent->search->pslots->items[bound->pslot]);
}

static bool work_out_offer(const Descent *descent, const Pslot *pslot, Offer *offer)
{
    PslotIndex *index = descent->index;
    uint32_t place = (uint32_t)(pslot - descent->search->pslots->items);
    KeptOffer *kept = &index->offers[place];
    kept->asker = index->askers;
    kept->version = pslot_bounds_version(index->bounds, place);
    kept->refused_by = NULL;
    kept->exists = pslot_offer(descent->search, pslot, offer);
    if (kept->exists) {
        kept->kind = offer->kind;
        kept->cost = offer->cost;
        memcpy(kept->ranks, offer->ranks, sizeof kept->ranks);
    }
    return kept->exists;
}

/* `offer` is the pslot's if it is `fresh`, and is made so if the answer is yes. */
static bool is_admitted(const Descent *descent, const Pslot *pslot, KeptOffer *kept, bool fresh, Offer *offer)
{
    const PslotSearch *search = descent->search;
    uint32_t rollbacks = search->pslots->matcher->rollbacks - search->pslots->tries;
    if ((kept->refused_by == search->request->admit && kept->rollbacks == rollbacks) ||
        (!fresh && !work_out_offer(descent, pslot, offer)))
        return false;
    Admission admission = pslot_offer_admission(search, offer);
    kept->refused_by = admission == ADMIT_NEVER ? search->request->admit : NULL;
    kept->rollbacks = rollbacks;
    return admission == ADMIT_YES;
}

static void try_pslot(Descent *descent, uint32_t place)
{
    PslotSearch *search = descent->search;
    PslotIndex *index = descent->index;
    const Pslot *pslot = &search->pslots->items[place];
    KeptOffer *kept = &index->offers[place];
    if (kept->searched == index->searches || pslot_costs_too_much(search, pslot))
        return;
    kept->searched = index->searches;
    Offer offer;
    bool fresh = kept->asker != index->askers || kept->version != pslot_bounds_version(index->bounds, place);
    if (fresh)
        work_out_offer(descent, pslot, &offer);
    if (!kept->exists || kept->cost > search->request->max_cost[kept->kind] ||
        !beats_best(descent, kept->ranks, pslot))
        return;
    bool judged = search->request->admit != NULL;
    if (judged && !is_admitted(descent, pslot, kept, fresh, &offer))
        return;
    descent->name = pslot->slot->name;
    memcpy(descent->ranks, kept->ranks, sizeof descent->ranks);
    descent->leader = pslot;
    descent->is_kept = fresh || judged;
    if (descent->is_kept)
        pslot_offer_keep(search, &offer);
}

static bool is_answered(const Descent *descent)
{
    return descent->search->best == NULL && descent->leader != NULL;
}

static void try_among(Descent *descent, const GPtrArray *slots)
{
    const Pslots *pslots = descent->search->pslots;
    for (guint i = 0; i < slots->len && !is_answered(descent); i++) {
        const Slot *slot = slots->pdata[i];
        if (pslots->pslot_of[slot->index] != NOWHERE && pslots->child_of[slot->index] == NOWHERE)
            try_pslot(descent, pslots->pslot_of[slot->index]);
    }
}

static void descend(Descent *descent, OfferKind kind)
{
    const BoundNode *node =
        bound_tree_first(pslot_bounds_tree(descent->index->bounds, kind), &descent->least);
    for (; node != NULL && may_beat_best(descent, &node->bound);
         node = bound_tree_next(node, &descent->least)) {
        try_pslot(descent, node->bound.pslot);
        if (is_answered(descent))
            return;
    }
}

static bool may_preempt_anyone(Matcher *matcher, const Job *job)
{
    ClaimClasses *claims = matcher_claim_classes(matcher);
    claim_classes_ask(claims, job);
    return claims->any_open;
}

bool pslot_index_search(PslotSearch *search)
{
    Pslots *pslots = search->pslots;
    const Job *job = search->request->job;
    if (pslots->index == NULL)
        pslots->index = pslot_index_new(pslots);
    PslotIndex *index = pslots->index;
    search->least = index->least[job->autocluster->index];
    double max_cost = search->request->max_cost[OFFER_PRIORITY_PREEMPTION];
    bool by_priority =
        max_cost >= (index->all_cost_cpus ? short_of(search->least.of[MEASURE_CPUS]) : 0) && max_cost >= 0;
    if (!pslots->any_by_rank && !(by_priority && may_preempt_anyone(pslots->matcher, job)))
        return false;
    /* A pslot whose Rank is not known may still go by the permissions. */
    pslot_bounds_update(index->bounds, job, max_cost >= 0);
    note_asker(index, pslots->matcher, search->request);
    index->searches++;

    const Expr *rank = ad_lookup(job->ad, NAME("Rank"));
    Descent descent = {search, index, round_least(&search->least),
                       .rank_varies = rank != NULL && expr_traits(rank) != 0};
    if (search->found) {
        descent.name = search->best->slot->name;
        memcpy(descent.ranks, search->best->ranks, sizeof descent.ranks);
    }
    if (search->request->among != NULL) {
        try_among(&descent, search->request->among);
    } else {
        descend(&descent, OFFER_RANK_PREEMPTION);
        if (by_priority && !is_answered(&descent))
            descend(&descent, OFFER_PRIORITY_PREEMPTION);
    }
    if (descent.leader == NULL || descent.is_kept || search->best == NULL)
        return descent.leader != NULL;
    Offer offer;
    if (work_out_offer(&descent, descent.leader, &offer) &&
        offer.cost <= search->request->max_cost[offer.kind]) {
        pslot_offer_keep(search, &offer);
        return true;
    }
    /* A child that makes no offer itself has read something of the job that is not in its autocluster. */
    index->askers++;
    return pslot_index_search(search) || (search->found && search->best->merged.count > 0);
}
