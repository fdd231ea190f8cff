/* The seed of random() in a cycle. It depends on the pair and the time alone, and so not on the engine or the
 * order of the search. */
#pragma once

#include "negotiator/match/matcher-private.h"
#include "negotiator/pool/hash.h"

static inline uint64_t job_draw_key(const Job *job)
{
    return job->autocluster != NULL ? job->autocluster->job_class->signature->hash : 0;
}

static inline uint64_t slot_draw_key(const SlotState *state)
{
    return (uint64_t)state->changes << 32 | g_str_hash(state->slot->name);
}

/* `draw` is what is being evaluated, such as a RankLevel, so that each has its own numbers. */
static inline uint64_t draw_seed(uint64_t job_key, uint64_t slot_key, int64_t now, unsigned draw)
{
    uint64_t seed = hash_step(hash_step(job_key, (uint32_t)slot_key), (uint64_t)now);
    return hash_step(hash_step(seed, slot_key >> 32), draw);
}
