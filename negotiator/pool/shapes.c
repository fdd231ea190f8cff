/* Sorting jobs into shapes by the attributes that matching can read. */
#include "negotiator/pool/pool-private.h"

static void reach_words(Reach *reach, const Vocabulary *vocabulary)
{
    for (guint i = 0; i < vocabulary->settled; i++) {
        const Mention *word = vocabulary->words->pdata[i];
        if (word->guard != NULL && ad_lookup(reach->ad, word->guard) == NULL)
            continue;
        if (word->name != NULL)
            reach_attribute(reach, word->name, REACH_PLAIN);
        else
            reach_everything(reach, REACH_PLAIN);
    }
}

static Profile *profile_acquire(Pool *pool)
{
    Reach *reach = &pool->reach;
    reach_attribute(reach, NAME("Requirements"), REACH_PLAIN);
    reach_attribute(reach, NAME("Rank"), REACH_PLAIN);
    reach_words(reach, &pool->job_words);
    Closure *closure = closure_acquire(&pool->profile_table, reach, 0, 0);
    if (closure->data == NULL) {
        Profile *profile = closure->data = g_new(Profile, 1);
        profile->closure = closure;
        list_add(pool->profiles, profile, offsetof(Profile, index));
    }
    return closure->data;
}

static void profile_release(Pool *pool, Profile *profile)
{
    Closure *closure = profile->closure;
    if (closure->users == 1) {
        list_remove(pool->profiles, profile, offsetof(Profile, index));
        g_free(profile);
    }
    closure_release(&pool->profile_table, closure);
}

static void reach_for_rules(Pool *pool)
{
    const MatchPolicy *policy = pool->policy;
    Reach *reach = &pool->reach;
    reach_attribute(reach, NAME("ConcurrencyLimits"), REACH_PLAIN);
    for (guint i = 0; policy->job_exprs != NULL && i < policy->job_exprs->len; i++)
        reach_expr(reach, policy->job_exprs->pdata[i], REACH_OWN_GUARDS);
    for (guint i = 0; policy->peer_names != NULL && i < policy->peer_names->len; i++)
        reach_attribute(reach, policy->peer_names->pdata[i], REACH_PLAIN);
    reach_words(reach, &pool->peer_words);
}

Shape *shape_acquire(Pool *pool, const Ad *ad)
{
    Reach *reach = &pool->reach;
    reach_start(reach, ad);
    Profile *profile = profile_acquire(pool);
    uint32_t first_lookup = reach->lookup_count;
    reach->mention_count = 0;
    reach_for_rules(pool);
    Closure *closure = closure_acquire(&pool->shape_table, reach, first_lookup, (uintptr_t)profile);
    if (closure->data != NULL) {
        profile_release(pool, profile);
        return closure->data;
    }
    ShapeEntry *entry = closure->data = g_new(ShapeEntry, 1);
    *entry = (ShapeEntry){{.ad = closure->ad}, closure, profile};
    list_add(pool->shapes, entry, offsetof(Shape, index));
    return &entry->shape;
}

void shape_share(Shape *shape)
{
    ((ShapeEntry *)shape)->closure->users++;
}

void shape_release(Pool *pool, Shape *shape)
{
    ShapeEntry *entry = (ShapeEntry *)shape;
    Closure *closure = entry->closure;
    if (closure->users == 1) {
        list_remove(pool->shapes, entry, offsetof(Shape, index));
        profile_release(pool, entry->profile);
        g_free(entry);
    }
    closure_release(&pool->shape_table, closure);
}
