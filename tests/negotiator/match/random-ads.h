/* Seeded slots, jobs and knobs whose expressions are random: of every type, undefined, in error, circular,
 * and reading the clock, chance and the figures that matches change. */
#pragma once

#include "negotiator/pool/match-policy.h"
#include "tests/support/random-pool.h"

/* Fills the pool's slots and jobs, and the expressions of the policy, which the caller releases. */
void random_ads_fill(RandomPool *pool, MatchPolicy *policy);
/* Gives some of the slots or jobs an expression that is too much work, or refers to itself. */
void random_ads_add_runaways(RandomPool *pool);
/* In place of random_ads_fill(): so many slots, of one or two kinds, and jobs that all differ, with the
 * policies that the index answers from bounds and by looking strings up. */
void random_ads_fill_large(RandomPool *pool, MatchPolicy *policy, int slots);
/* Makes the slots large and partitionable, with conditions and ranks that read what is left of them. */
void random_ads_make_roomy(RandomPool *pool, MatchPolicy *policy);
/* Gives each slot devices with names and ids of their own, and the slots or jobs conditions that count them.
 */
void random_ads_add_devices(RandomPool *pool, MatchPolicy *policy);
/* After that: most jobs rank on numbers that the knobs do not sort by, which makes the index group the slots.
 */
void random_ads_rank_across_order(RandomPool *pool, MatchPolicy *policy);
/* For a large pool: many jobs that differ in size want the same few hosts. */
void random_ads_share_lookups(RandomPool *pool);
/* After random_ads_fill(): the jobs have the same calls of eval(), on texts in which they differ. */
void random_ads_add_eval_texts(RandomPool *pool);
/* After random_ads_fill_large(): in place of its jobs, many that each have a pattern for a string of the
 * slots. */
void random_ads_add_patterns(RandomPool *pool);
