/* Sorting jobs into autoclusters by the attributes that matching can read. */
#include "negotiator/pool/pool-private.h"

static void reach_word(const TargetRef *word, void *data)
{
    References *refs = data;
    if (word->guard != NULL && ad_lookup(refs->ad, word->guard) == NULL)
        return;
    if (word->name != NULL)
        references_add_attribute(refs, word->name, FOLLOW_PLAIN);
    else
        references_add_all(refs, FOLLOW_PLAIN);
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
    References *refs = &pool->refs;
    references_add_attribute(refs, NAME("ConcurrencyLimits"), FOLLOW_PLAIN);
    for (guint i = 0; policy->job_exprs != NULL && i < policy->job_exprs->len; i++)
        references_add_expr(refs, policy->job_exprs->pdata[i], FOLLOW_OWN_GUARDS);
    for (guint i = 0; policy->peer_names != NULL && i < policy->peer_names->len; i++)
        references_add_attribute(refs, policy->peer_names->pdata[i], FOLLOW_PLAIN);
    vocabulary_visit(&pool->peer_words, refs->ad, reach_word, refs);
}

const Reading *autocluster_reading(Batch *batch, const Ad *ad, uint64_t variant, const Name *const *names,
                                   size_t count)
{
    Reading *reading = readings_recall(&batch->readings, ad, variant);
    if (reading != NULL)
        return reading;
    Pool *pool = batch->pool;
    References *refs = &pool->refs;
    reading = readings_add(&batch->readings, ad, variant);
    references_start(refs, ad);
    references_add_attribute(refs, NAME("Requirements"), FOLLOW_PLAIN);
    references_add_attribute(refs, NAME("Rank"), FOLLOW_PLAIN);
    /* A rank knob may be evaluated in the job, whose own attributes of these names would hide the scopes. */
    references_add_attributes(refs, (const Name *[]){NAME("MY"), NAME("TARGET")}, 2, FOLLOW_PLAIN);
    vocabulary_visit(&pool->job_words, ad, reach_word, refs);
    reading_record(&batch->readings, reading, refs)->standing |= pool->job_words.standing;
    reach_for_rules(pool);
    reading_record(&batch->readings, reading, refs);
    references_add_attributes(refs, names, count, FOLLOW_PLAIN);
    references_add_expr(refs, pool->policy->job_constraint, FOLLOW_PLAIN);
    reading_record(&batch->readings, reading, refs);
    return reading;
}

Autocluster *autocluster_acquire(Pool *pool, const Reading *reading, bool parallel)
{
    Profile *profile = profile_acquire(pool, &reading->parts[0]);
    Closure *closure =
        closure_acquire(&pool->autocluster_table, &reading->parts[1], (uintptr_t)profile + parallel);
    if (closure->data != NULL) {
        profile_release(pool, profile);
        return closure->data;
    }
    AutoclusterEntry *entry = closure->data = g_new(AutoclusterEntry, 1);
    *entry = (AutoclusterEntry){{.ad = closure->ad, .parallel = parallel}, closure, profile};
    list_add(pool->autoclusters, entry, offsetof(Autocluster, index));
    return &entry->autocluster;
}

void autocluster_release(Pool *pool, Autocluster *autocluster)
{
    AutoclusterEntry *entry = (AutoclusterEntry *)autocluster;
    Closure *closure = entry->closure;
    if (closure->users == 1) {
        list_remove(pool->autoclusters, entry, offsetof(Autocluster, index));
        profile_release(pool, entry->profile);
        g_free(entry);
    }
    closure_release(&pool->autocluster_table, closure);
}
