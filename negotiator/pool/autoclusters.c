/* Sorting jobs into shapes by the attributes that matching can read. */
#include "negotiator/pool/pool-private.h"

static void reach_word(const Mention *word, void *data)
{
    Reach *reach = data;
    if (word->guard != NULL && ad_lookup(reach->ad, word->guard) == NULL)
        return;
    if (word->name != NULL)
        reach_attribute(reach, word->name, REACH_PLAIN);
    else
        reach_everything(reach, REACH_PLAIN);
}

static Profile *profile_acquire(Pool *pool, const Findings *findings)
{
    Closure *closure = closure_acquire(&pool->profile_table, findings, 0);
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
    vocabulary_visit(&pool->peer_words, reach->ad, reach_word, reach);
}

const Reading *shape_reading(Batch *batch, const Ad *ad, uint64_t variant, const Name *const *names,
                             size_t count)
{
    Reading *reading = readings_recall(&batch->readings, ad, variant);
    if (reading != NULL)
        return reading;
    Pool *pool = batch->pool;
    Reach *reach = &pool->reach;
    reading = readings_add(&batch->readings, ad, variant);
    reach_start(reach, ad);
    reach_attribute(reach, NAME("Requirements"), REACH_PLAIN);
    reach_attribute(reach, NAME("Rank"), REACH_PLAIN);
    /* A rank knob may be evaluated in the job, whose own attributes of these names would hide the scopes. */
    reach_attributes(reach, (const Name *[]){NAME("MY"), NAME("TARGET")}, 2, REACH_PLAIN);
    vocabulary_visit(&pool->job_words, ad, reach_word, reach);
    reading_record(&batch->readings, reading, reach)->standing |= pool->job_words.standing;
    reach_for_rules(pool);
    reading_record(&batch->readings, reading, reach);
    reach_attributes(reach, names, count, REACH_PLAIN);
    reach_expr(reach, pool->policy->job_constraint, REACH_PLAIN);
    reading_record(&batch->readings, reading, reach);
    return reading;
}

Shape *shape_acquire(Pool *pool, const Reading *reading, bool parallel)
{
    Profile *profile = profile_acquire(pool, &reading->parts[0]);
    Closure *closure = closure_acquire(&pool->shape_table, &reading->parts[1], (uintptr_t)profile + parallel);
    if (closure->data != NULL) {
        profile_release(pool, profile);
        return closure->data;
    }
    ShapeEntry *entry = closure->data = g_new(ShapeEntry, 1);
    *entry = (ShapeEntry){{.ad = closure->ad, .parallel = parallel}, closure, profile};
    list_add(pool->shapes, entry, offsetof(Shape, index));
    return &entry->shape;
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
