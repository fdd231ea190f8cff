/* Remembering the leaves in which a search found nothing, until a slot is born there. */
#include "negotiator/match/index/index-private.h"

#include <string.h>

static void reopen_all(Progress *progress)
{
    if (progress->room > 0)
        memset(progress->closed, 0, progress->room / LANE_COUNT * sizeof(uint64_t));
    progress->first_open = 0;
    progress->least_refused = INFINITY;
}

static void catch_up(Index *index, Progress *progress, const Section *section, double max_cost)
{
    if (section->id_limit > progress->room) {
        uint32_t words = section->id_limit / LANE_COUNT + 1;
        progress->closed =
            intern_enlarge(&index->plan_store, progress->closed,
                           progress->room / LANE_COUNT * sizeof(uint64_t), words * sizeof(uint64_t));
        if (progress->room == 0)
            progress->checked_at = section->clock;
        progress->room = words * LANE_COUNT;
    }
    if (progress->least_refused <= max_cost && progress->least_refused < INFINITY)
        reopen_all(progress);
    for (const Leaf *leaf = section->newest; leaf != NULL && leaf->born_at > progress->checked_at;
         leaf = leaf->older) {
        progress->closed[leaf->id / LANE_COUNT] &= ~lane_bit(leaf->id % LANE_COUNT);
        progress->first_open = MIN(progress->first_open, leaf->position);
    }
    if (section->reshaped_at > progress->checked_at)
        progress->first_open = 0;
    progress->checked_at = section->clock;
}

/* What an admit function will never allow is remembered apart, for each autocluster. */
Progress *track_progress(Index *index, Track *track, const Request *request)
{
    const Section *section = track->section;
    double max_cost = request->max_cost[section->kind];
    catch_up(index, &track->progress, section, max_cost);
    if (request->admit == NULL)
        return &track->progress;

    bool is_new = false;
    const uintptr_t key[] = {(uintptr_t)track, (uintptr_t)request->job->autocluster,
                             (uintptr_t)request->admit};
    Progress *progress = intern_record(&index->plan_store, key, G_N_ELEMENTS(key), sizeof *progress, &is_new);
    if (!is_new && progress->rollbacks == index->matcher->rollbacks) {
        catch_up(index, progress, section, max_cost);
        return progress;
    }
    size_t size = track->progress.room / LANE_COUNT * sizeof(uint64_t);
    uint64_t *closed =
        progress->room == track->progress.room ? progress->closed : intern_allocate(&index->plan_store, size);
    *progress = track->progress;
    progress->closed = memcpy(closed, track->progress.closed, size);
    progress->rollbacks = index->matcher->rollbacks;
    return progress;
}

void progress_close(Progress *progress, const Leaf *leaf, double least_refused)
{
    progress->closed[leaf->id / LANE_COUNT] |= lane_bit(leaf->id % LANE_COUNT);
    progress->least_refused = MIN(progress->least_refused, least_refused);
}

void binding_note_failure(Index *index, Binding *clause, const Leaf *leaf)
{
    if (clause->failures == NULL) {
        clause->failures = intern_allocate(&index->plan_store, sizeof(Progress));
        clause->failures->least_refused = INFINITY;
    }
    catch_up(index, clause->failures, leaf->section, 0);
    progress_close(clause->failures, leaf, INFINITY);
}

void track_learn_failures(Index *index, Track *track, Progress *progress)
{
    track->has_learnt = true;
    for (uint32_t i = 0; i < track->lasting_count; i++) {
        Progress *failures = track->clauses[i]->failures;
        if (failures == NULL)
            continue;
        catch_up(index, failures, track->section, 0);
        for (uint32_t word = 0; word * LANE_COUNT < track->section->id_limit; word++) {
            track->progress.closed[word] |= failures->closed[word];
            progress->closed[word] |= failures->closed[word];
        }
    }
}
