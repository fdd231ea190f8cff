/* The search for the best offer that preempting a pslot's children can make.
 *
 * It is the ordinary search of the index, through the merged sections (pslot-bounds.c). For each step that
 * could win, pslots.c works out what its pslot offers. Mostly that is the step's own offer, which the lane
 * has foretold and which ends the search. Where the lanes know less, many are tried, so each pslot's offer is
 * kept for the like jobs that follow. */
#include "negotiator/match/index/claim-classes.h"
#include "negotiator/match/index/pslot-bounds.h"
#include "negotiator/match/index/search.h"

#include <string.h>

/* What a pslot offered when it was last tried. */
typedef struct {
    uint64_t asker;
    uint32_t version;  /* of its bounds */
    uint32_t searched; /* the last search to look at it */
    uint32_t victims;  /* 0 if there was no offer */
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
    PslotBounds *bounds; /* made on demand */
    KeptOffer *offers;   /* by pslot */
    bool all_cost_cpus, knobs_read_usage;
    Asker asker;
    uint64_t askers; /* numbers them */
    uint32_t searches;
};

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
    index->offers = g_new0(KeptOffer, pslots->count);
    index->all_cost_cpus = true;
    index->knobs_read_usage = (matcher->slot_figures & FIGURES_OF_USAGE) != 0;
    References refs = {0};
    for (const Pslot *pslot = pslots->items; pslot < pslots->items + pslots->count; pslot++) {
        const Ad *child = pslot->children->slot->ad;
        index->all_cost_cpus &= pslot->costs_cpus && (pslot->never_by_rank || !matcher->policy->whole_slots);
        index->knobs_read_usage = index->knobs_read_usage ||
                                  reads_usage(&refs, pslot->rank, pslot->slot->ad) ||
                                  (pslot->children->slot->slot_class == NULL &&
                                   (reads_usage(&refs, matcher->policy->preemption_requirements, child) ||
                                    reads_usage(&refs, matcher->policy->preemption_rank, child)));
    }
    references_clear(&refs);
    return index;
}

void pslot_index_free(PslotIndex *index)
{
    g_clear_pointer(&index->bounds, pslot_bounds_free);
    g_free(index->offers);
    g_free(index);
}

void pslot_index_note_change(PslotIndex *index, uint32_t pslot, uint32_t child)
{
    if (index->bounds != NULL)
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

typedef struct PslotQuery {
    PslotSearch *search;
    PslotIndex *index;
    IndexSearch walk;

    Offer best;          /* so far, if the walk has found one; only its slot and ranks are set */
    const Pslot *leader; /* NULL if it is the one that the search came with */
    bool is_kept;        /* if not, only its KeptOffer is known */
} PslotQuery;

static bool beats_best(const PslotQuery *query, const double *ranks, const Pslot *pslot)
{
    if (!query->walk.found)
        return true;
    for (RankLevel level = 0; level < RANK_COUNT; level++)
        if (ranks[level] != query->best.ranks[level])
            return ranks[level] > query->best.ranks[level];
    return strcmp(pslot->slot->name, query->best.slot->name) < 0;
}

static uint32_t place_of(const PslotQuery *query, const Slot *slot)
{
    return query->search->pslots->pslot_of[slot->index];
}

/* The cut of the plan in hand tells which steps are too small, also where a request is no literal. */
static PslotSearch search_with_cut(const PslotQuery *query, const Pslot *pslot)
{
    PslotSearch search = *query->search;
    const JobCut *cut = query->walk.plan != NULL ? query->walk.plan->cut : NULL;
    if (cut == NULL || cut->consumption == NULL || cut->consumption->resources != pslot->resources)
        return search;
    for (Measure resource = 0; resource < MEASURE_COUNT; resource++) {
        int place = pslot->places[resource];
        if (place >= 0 && cut->consumption->amounts[place] == pslot->resources->items[place].usual_amount &&
            cut->portions[place].amount > search.least.of[resource])
            search.least.of[resource] = cut->portions[place].amount;
    }
    return search;
}

static bool work_out_offer(const PslotQuery *query, const Pslot *pslot, Offer *offer)
{
    PslotIndex *index = query->index;
    uint32_t place = place_of(query, pslot->slot);
    KeptOffer *kept = &index->offers[place];
    kept->asker = index->askers;
    kept->version = pslot_bounds_version(index->bounds, place);
    kept->refused_by = NULL;
    kept->victims = 0;
    const PslotSearch search = search_with_cut(query, pslot);
    if (!pslot_offer(&search, pslot, offer))
        return false;
    kept->victims = offer->merged.count;
    kept->kind = offer->kind;
    kept->cost = offer->cost;
    memcpy(kept->ranks, offer->ranks, sizeof kept->ranks);
    return true;
}

static bool is_never_admitted(const PslotSearch *search, const KeptOffer *kept)
{
    return kept->refused_by != NULL && kept->refused_by == search->request->admit &&
           kept->rollbacks == search->pslots->matcher->rollbacks;
}

/* `offer` is the pslot's if it is `fresh`, and is made so if the answer is yes. */
static bool is_admitted(const PslotQuery *query, const Pslot *pslot, KeptOffer *kept, bool fresh,
                        Offer *offer)
{
    const PslotSearch *search = query->search;
    if (is_never_admitted(search, kept) || (!fresh && !work_out_offer(query, pslot, offer)))
        return false;
    const MergeStep *step =
        pslot_bounds_step(query->index->bounds, place_of(query, pslot->slot), kept->victims);
    MatchIndex *lanes = query->walk.index;
    lanes->judged.offer = offer;
    lanes->judged.step = step != NULL ? &step->ref : NULL;
    Admission admission = pslot_offer_admission(search, offer);
    lanes->judged.offer = NULL;
    kept->refused_by = admission == ADMIT_NEVER ? search->request->admit : NULL;
    kept->rollbacks = search->pslots->matcher->rollbacks;
    return admission == ADMIT_YES;
}

/* Returns what it offers, or NULL if that was not worth working out. */
static const KeptOffer *try_pslot(PslotQuery *query, uint32_t place)
{
    PslotSearch *search = query->search;
    PslotIndex *index = query->index;
    const Pslot *pslot = &search->pslots->items[place];
    KeptOffer *kept = &index->offers[place];
    if (pslot_costs_too_much(search, pslot))
        return NULL;
    if (kept->searched == index->searches)
        return kept;
    kept->searched = index->searches;
    Offer offer;
    bool fresh = kept->asker != index->askers || kept->version != pslot_bounds_version(index->bounds, place);
    if (fresh)
        work_out_offer(query, pslot, &offer);
    if (kept->victims == 0 || kept->cost > search->request->max_cost[kept->kind] ||
        !beats_best(query, kept->ranks, pslot))
        return kept;
    bool judged = search->request->admit != NULL;
    if (judged && !is_admitted(query, pslot, kept, fresh, &offer))
        return kept;
    query->walk.found = true;
    query->best.slot = pslot->slot;
    memcpy(query->best.ranks, kept->ranks, sizeof kept->ranks);
    query->leader = pslot;
    query->is_kept = fresh || judged;
    if (query->is_kept)
        pslot_offer_keep(search, &offer);
    return kept;
}

StepOutcome pslot_try_step(IndexSearch *search, const MergeStep *step, const Offer *foretold)
{
    PslotQuery *query = search->pslots;
    query->search->foretold = foretold;
    query->search->foretold_victims = step->victims;
    const KeptOffer *kept = try_pslot(query, place_of(query, step->state.slot));
    query->search->foretold = NULL;
    if (kept == NULL || step->victims == 0)
        return (StepOutcome){0};
    if (kept->victims != step->victims)
        return (StepOutcome){.has_no_offer = true};
    return (StepOutcome){.is_never_admitted = is_never_admitted(query->search, kept), .cost = kept->cost};
}

#ifdef CHECK_INVARIANTS
bool step_offers(const IndexSearch *search, const MergeStep *step, Offer *offer)
{
    const PslotQuery *query = search->pslots;
    const Pslot *pslot = &query->search->pslots->items[place_of(query, step->state.slot)];
    return pslot_offer(query->search, pslot, offer) &&
           (step->victims == 0 || step->victims == offer->merged.count);
}
#endif

static void try_among(PslotQuery *query, const GPtrArray *slots)
{
    const Pslots *pslots = query->search->pslots;
    for (guint i = 0; i < slots->len && (query->search->best != NULL || query->leader == NULL); i++) {
        const Slot *slot = slots->pdata[i];
        if (pslots->pslot_of[slot->index] != NOWHERE && pslots->child_of[slot->index] == NOWHERE)
            try_pslot(query, pslots->pslot_of[slot->index]);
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
    search->least = literal_requests(job);
    double max_cost = search->request->max_cost[OFFER_PRIORITY_PREEMPTION];
    bool by_priority =
        max_cost >= (index->all_cost_cpus ? short_of(search->least.of[MEASURE_CPUS]) : 0) && max_cost >= 0;
    if (!pslots->any_by_rank && !(by_priority && may_preempt_anyone(pslots->matcher, job)))
        return false;
    MatchIndex *lanes = index_ready(pslots->matcher, job);
    if (index->bounds == NULL)
        index->bounds = pslot_bounds_new(pslots, lanes);
    /* A pslot whose Rank is not known may still go by the permissions. */
    pslot_bounds_ask(index->bounds, job, max_cost >= 0);
    note_asker(index, pslots->matcher, search->request);
    index->searches++;

    Request request = *search->request;
    request.max_cost[OFFER_PRIORITY_PREEMPTION] = by_priority ? max_cost : -1;
    PslotQuery query = {.search = search, .index = index};
    query.walk = (IndexSearch){.index = lanes,
                               .request = &request,
                               .best = search->best != NULL ? &query.best : NULL,
                               .found = search->found,
                               .pslots = &query};
    if (search->found && search->best != NULL)
        query.best = *search->best;
    if (request.among != NULL) {
        try_among(&query, request.among);
    } else {
        pslot_bounds_renew_lanes(index->bounds);
        search_run(&query.walk);
    }
    if (query.leader == NULL || query.is_kept || search->best == NULL)
        return query.leader != NULL;
    Offer offer;
    if (work_out_offer(&query, query.leader, &offer) && offer.cost <= search->request->max_cost[offer.kind]) {
        pslot_offer_keep(search, &offer);
        return true;
    }
    /* A child that makes no offer itself has read something of the job that is not in its autocluster. */
    index->askers++;
    return pslot_index_search(search) || (search->found && search->best->merged.count > 0);
}
