/* Small seeded pools that mix every feature of the cycle, and what must hold of any cycle on one.
 * A test of a rule adds its own knobs and attributes before the first run. */
#pragma once

#include "tools/source/negotiation.h"

enum {
    RANDOM_POOL_NOW = 1800000000,
    /* A seed with this bit gives a pool with NEGOTIATOR_OPTIMIZE_BATCH, and more for it to rearrange. */
    SEED_FOR_BATCH = 1 << 30,
};

typedef struct {
    GRand *rand;
    GString *config;
    GPtrArray *slots, *jobs, *accounts; /* of const Ad. Jobs of one cluster are neighbours, and alike. */
} RandomPool;

RandomPool *random_pool_new(uint32_t seed);
/* With no knobs and no ads. */
RandomPool *random_pool_empty(uint32_t seed);
void random_pool_free(RandomPool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RandomPool, random_pool_free)

bool random_chance(RandomPool *pool, double probability);
/* From `least` to `most`, both included. */
int random_between(RandomPool *pool, int least, int most);
/* One of the choices, which '|' separates. The text is never freed. */
const char *random_pick(RandomPool *pool, const char *choices);
void random_shuffle(RandomPool *pool, GPtrArray *ads);

/* An ad from attributes such as "Cpus = 4; Site = \"east\"". */
const Ad *ad_printf(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Replaces an ad with one that also has these attributes. */
void ads_amend(GPtrArray *ads, guint index, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* The policy and the ledger alone. */
Negotiation *random_pool_prepare(const RandomPool *pool, Engine engine);
/* Those, and a cycle with reasons. */
Negotiation *random_pool_negotiate(const RandomPool *pool, Engine engine);
/* Takes some of the random pool's slots or jobs out of `pool`, and puts some in, with these probabilities.
 * `handles` has a place for each ad. Returns those that are in. */
GPtrArray *random_churn(RandomPool *random, Pool *pool, const GPtrArray *ads, void **handles, double leaves,
                        double comes);
/* The matches and the reasons, with their numbers, to compare results by. Free with g_free(). */
char *result_to_text(const CycleResult *result);
