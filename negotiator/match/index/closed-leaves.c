/* Remembering the leaves in which a search found nothing, so that the next like search passes over them.
 *
 * A closed leaf has no offer that the request allows. A removal keeps that true, so a leaf opens again only
 * when a slot is inserted there, or when a request allows a cost that was refused. Catching up costs a vector
 * operation for each branch that has changed since the last time. */
#include "negotiator/match/index/search.h"

#include <string.h>

static void catch_up(MatchIndex *index, ClosedLeaves *closed, const Section *section, double max_cost)
{
    if (section->id_limit > closed->room) {
        uint32_t words = section->id_limit / LANE_COUNT + 1;
        closed->bits = intern_enlarge(&index->plan_store, closed->bits,
                                      closed->room / LANE_COUNT * sizeof(uint64_t), words * sizeof(uint64_t));
        if (closed->room == 0)
            closed->checked_at = section->clock;
        closed->room = words * LANE_COUNT;
    }
    if (closed->least_refused <= max_cost && closed->least_refused < INFINITY) {
        memset(closed->bits, 0, closed->room / LANE_COUNT * sizeof(uint64_t));
        closed->first_open = 0;
        closed->least_refused = INFINITY;
    }
    if (section->renumbered_at > closed->checked_at)
        closed->first_open = 0;
    for (uint32_t i = 0; closed->checked_at != section->clock && i < section->branch_count; i++) {
        const Branch *branch = &section->branches[i];
        if (closed->bits[i] == 0)
            continue;
        Mask opened = closed->bits[i] & leaves_inserted_since(branch, closed->checked_at);
        closed->bits[i] &= ~opened;
        for (opened &= branch->live; opened != 0 && closed->first_open > 0;) {
            uint32_t position = (uint32_t)branch->positions[take_lane(&opened)].number;
            closed->first_open = MIN(closed->first_open, position);
        }
    }
    closed->checked_at = section->clock;
}

static void copy_closed_leaves(MatchIndex *index, ClosedLeaves *to, const ClosedLeaves *from)
{
    size_t size = from->room / LANE_COUNT * sizeof(uint64_t);
    uint64_t *bits = to->room == from->room ? to->bits : intern_allocate(&index->plan_store, size);
    *to = *from;
    to->bits = memcpy(bits, from->bits, size);
}

/* What one admit function has refused one autocluster for good, in one section, since the last rollback. */
typedef struct AdmitRefusals {
    uint32_t rollbacks, key_words;
    IdTable never;       /* as in IndexSearch */
    ClosedLeaves closed; /* the plan's, and the leaves that have only such offers */
    uintptr_t key[];     /* of the plan's first only */
} AdmitRefusals;

/* Where all jobs differ, each plan has just one, which is then not worth a place in the table. */
static AdmitRefusals *refusals_for(const IndexSearch *search)
{
    InternStore *store = &search->index->plan_store;
    SectionPlan *plan = search->plan;
    uintptr_t key[3 + MAX_BARS] = {(uintptr_t)plan, (uintptr_t)search->request->job->autocluster,
                                   (uintptr_t)search->request->admit};
    uint32_t words = 3;
    for (uint32_t i = 0; i < search->bar_count; i++)
        key[words++] = (uintptr_t)search->bars[i];
    if (plan->first_refusals == NULL) {
        plan->first_refusals = intern_allocate(store, sizeof(AdmitRefusals) + words * sizeof *key);
        plan->first_refusals->key_words = words;
        memcpy(plan->first_refusals->key, key, words * sizeof *key);
    }
    AdmitRefusals *first = plan->first_refusals;
    if (first->key_words == words && memcmp(first->key, key, words * sizeof *key) == 0)
        return first;
    return intern_record(store, key, words, sizeof(AdmitRefusals));
}

void recall_closed_leaves(IndexSearch *search)
{
    MatchIndex *index = search->index;
    SectionPlan *plan = search->plan;
    const Request *request = search->request;
    double max_cost = request->max_cost[plan->section->kind];
    catch_up(index, &plan->closed, plan->section, max_cost);
    search->closed = &plan->closed;
    if (request->admit == NULL)
        return;

    AdmitRefusals *refusals = refusals_for(search);
    if (refusals->closed.room > 0 && refusals->rollbacks == index->matcher->rollbacks) {
        catch_up(index, &refusals->closed, plan->section, max_cost);
    } else {
        refusals->rollbacks = index->matcher->rollbacks;
        refusals->never = (IdTable){0};
        copy_closed_leaves(index, &refusals->closed, &plan->closed);
    }
    search->closed = &refusals->closed;
    search->never = &refusals->never;
}

void close_leaf(ClosedLeaves *closed, const Leaf *leaf, double least_refused)
{
    closed->bits[leaf->id / LANE_COUNT] |= lane_bit(leaf->id % LANE_COUNT);
    closed->least_refused = MIN(closed->least_refused, least_refused);
}

static ClosedLeaves *recall_failures(MatchIndex *index, BoundProgram *clause)
{
    if (clause->failures == NULL) {
        clause->failures = intern_allocate(&index->plan_store, sizeof(ClosedLeaves));
        clause->failures->least_refused = INFINITY;
    }
    catch_up(index, clause->failures, clause->section, 0);
    return clause->failures;
}

void binding_note_failure(MatchIndex *index, BoundProgram *clause, const Leaf *leaf)
{
    close_leaf(recall_failures(index, clause), leaf, INFINITY);
}

static LeafSet open_leaves(const IndexSearch *search, uint32_t branch, unsigned core_level)
{
    Section *section = search->plan->section;
    return (LeafSet){section, branch, section->branches[branch].live & ~search->closed->bits[branch],
                     core_level, NULL};
}

static void close_for_plan(IndexSearch *search, uint32_t branch, Mask leaves)
{
    search->plan->closed.bits[branch] |= leaves;
    search->closed->bits[branch] |= leaves;
}

void close_by_thresholds(IndexSearch *search)
{
    const SectionPlan *plan = search->plan;
    unsigned core_level = plan_core_level(plan);
    for (uint32_t branch = 0; branch < plan->section->branch_count; branch++) {
        const LeafSet open = open_leaves(search, branch, core_level);
        close_for_plan(search, branch, open.leaves & ~leaves_within_thresholds(search->index, plan, open));
    }
    close_by_bars(search);
}

static bool has_useful_probe(const BoundProgram *clause)
{
    for (uint32_t i = 0; i < clause->folded.program->count; i++)
        if (probe_finds_few(clause->inputs[i].probe))
            return true;
    return false;
}

/* For all of the clause's users, whatever their cores, and only where a slot has come since the last time. */
static void find_failures_by_ranges(MatchIndex *index, BoundProgram *clause)
{
    Section *section = clause->section;
    ClosedLeaves *failures = recall_failures(index, clause);
    for (LeafSet set = {.section = section}; set.branch < section->branch_count; set.branch++) {
        const Branch *branch = &section->branches[set.branch];
        set.leaves = branch->live & leaves_inserted_since(branch, clause->bounded_at);
        if (set.leaves != 0)
            failures->bits[set.branch] |= set.leaves & ~leaves_that_may_pass(index, clause, &set);
    }
    clause->bounded_at = section->clock;
}

void close_by_clauses(IndexSearch *search)
{
    const SectionPlan *plan = search->plan;
    unsigned core_level = plan_core_level(plan);
    for (uint32_t i = 0; i < plan->cacheable_count; i++) {
        BoundProgram *clause = plan->clauses[i];
        /* Of a clause that many jobs have, the failures are worth keeping. Visits soon find them. */
        bool is_shared = clause->users >= MANY_USERS, is_probed = has_useful_probe(clause);
        bool by_ranges = !is_shared && (is_probed || !clause->folded.program->opaque);
        if (is_shared && is_probed)
            find_failures_by_ranges(search->index, clause);
        if (clause->failures != NULL)
            catch_up(search->index, clause->failures, plan->section, 0);
        for (uint32_t branch = 0; branch < plan->section->branch_count; branch++) {
            if (clause->failures != NULL)
                close_for_plan(search, branch, clause->failures->bits[branch]);
            const LeafSet open = open_leaves(search, branch, core_level);
            if (open.leaves != 0 && by_ranges)
                close_for_plan(search, branch,
                               open.leaves & ~leaves_that_may_pass(search->index, clause, &open));
        }
    }
}
