/* Remembering the leaves in which a search found nothing, until a slot is inserted there. */
#include "negotiator/match/index/index-private.h"

#include <string.h>

static void reopen_all(ClosedLeaves *closed)
{
    if (closed->room > 0)
        memset(closed->bits, 0, closed->room / LANE_COUNT * sizeof(uint64_t));
    closed->first_open = 0;
    closed->least_refused = INFINITY;
}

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
    if (closed->least_refused <= max_cost && closed->least_refused < INFINITY)
        reopen_all(closed);
    for (const Leaf *leaf = section->newest; leaf != NULL && leaf->inserted_at > closed->checked_at;
         leaf = leaf->older) {
        closed->bits[leaf->id / LANE_COUNT] &= ~lane_bit(leaf->id % LANE_COUNT);
        closed->first_open = MIN(closed->first_open, leaf->position);
    }
    if (section->reshaped_at > closed->checked_at)
        closed->first_open = 0;
    closed->checked_at = section->clock;
}

/* What an admit function will never allow is remembered apart, for each autocluster. */
ClosedLeaves *plan_closed_leaves(MatchIndex *index, SectionPlan *plan, const Request *request)
{
    const Section *section = plan->section;
    double max_cost = request->max_cost[section->kind];
    catch_up(index, &plan->closed, section, max_cost);
    if (request->admit == NULL)
        return &plan->closed;

    bool is_new = false;
    const uintptr_t key[] = {(uintptr_t)plan, (uintptr_t)request->job->autocluster,
                             (uintptr_t)request->admit};
    ClosedLeaves *closed = intern_record(&index->plan_store, key, G_N_ELEMENTS(key), sizeof *closed, &is_new);
    if (!is_new && closed->rollbacks == index->matcher->rollbacks) {
        catch_up(index, closed, section, max_cost);
        return closed;
    }
    size_t size = plan->closed.room / LANE_COUNT * sizeof(uint64_t);
    uint64_t *bits =
        closed->room == plan->closed.room ? closed->bits : intern_allocate(&index->plan_store, size);
    *closed = plan->closed;
    closed->bits = memcpy(bits, plan->closed.bits, size);
    closed->rollbacks = index->matcher->rollbacks;
    return closed;
}

void close_leaf(ClosedLeaves *closed, const Leaf *leaf, double least_refused)
{
    closed->bits[leaf->id / LANE_COUNT] |= lane_bit(leaf->id % LANE_COUNT);
    closed->least_refused = MIN(closed->least_refused, least_refused);
}

void binding_note_failure(MatchIndex *index, BoundProgram *clause, const Leaf *leaf)
{
    if (clause->failures == NULL) {
        clause->failures = intern_allocate(&index->plan_store, sizeof(ClosedLeaves));
        clause->failures->least_refused = INFINITY;
    }
    catch_up(index, clause->failures, leaf->section, 0);
    close_leaf(clause->failures, leaf, INFINITY);
}

void plan_learn_failures(MatchIndex *index, SectionPlan *plan, ClosedLeaves *closed)
{
    plan->has_learnt = true;
    for (uint32_t i = 0; i < plan->cacheable_count; i++) {
        ClosedLeaves *failures = plan->clauses[i]->failures;
        if (failures == NULL)
            continue;
        catch_up(index, failures, plan->section, 0);
        for (uint32_t word = 0; word * LANE_COUNT < plan->section->id_limit; word++) {
            plan->closed.bits[word] |= failures->bits[word];
            closed->bits[word] |= failures->bits[word];
        }
    }
}
