/* Sorting jobs into autoclusters by the attributes that matching can read.
 *
 * A job class is the jobs that agree in Requirements, Rank, the significant attributes, and all that those
 * refer to. An autocluster is those of a class that also agree in what the rules read. */
#include "classad/limits.h"
#include "negotiator/pool/hash.h"
#include "negotiator/pool/pool-private.h"

static void follow_significant(const TargetRef *attr, void *data)
{
    References *refs = data;
    if (attr->guard != NULL && ad_lookup(refs->ad, attr->guard) == NULL)
        return;
    if (attr->name != NULL)
        references_add_attribute(refs, attr->name, FOLLOW_PLAIN);
    else
        references_add_all(refs, FOLLOW_PLAIN);
}

static void follow_for_rules(Pool *pool)
{
    const MatchPolicy *policy = pool->policy;
    References *refs = &pool->refs;
    references_add_attribute(refs, NAME("ConcurrencyLimits"), FOLLOW_PLAIN);
    for (guint i = 0; policy->job_exprs != NULL && i < policy->job_exprs->len; i++)
        references_add_expr(refs, policy->job_exprs->pdata[i], FOLLOW_OWN_GUARDS);
    for (guint i = 0; policy->peer_names != NULL && i < policy->peer_names->len; i++)
        references_add_attribute(refs, policy->peer_names->pdata[i], FOLLOW_PLAIN);
    significant_visit(&pool->significant.of_peers, refs->ad, follow_significant, refs);
}

const CachedRefs *autocluster_refs(PoolBatch *batch, const Ad *ad, uint64_t variant, const Name *const *names,
                                   size_t count)
{
    CachedRefs *cached =
        layout_cache_find(&batch->cache, ad, &variant) ?: layout_cache_find_alike(&batch->cache, ad, variant);
    if (cached != NULL)
        return cached;
    Pool *pool = batch->pool;
    References *refs = &pool->refs;
    for (const Ad *part = ad; part != NULL; part = part->base)
        if (g_hash_table_size(pool->jobs.layouts) < MAX_JOB_LAYOUTS)
            g_hash_table_add(pool->jobs.layouts, (void *)ad_layout_ref(part->layout));
    pool->classes.jobs_name_devices |= has_device_name(ad);
    cached = layout_cache_add(&batch->cache, ad, variant);
    references_start(refs, ad);
    references_add_attribute(refs, NAME("Requirements"), FOLLOW_PLAIN);
    references_add_attribute(refs, NAME("Rank"), FOLLOW_PLAIN);
    /* A rank knob may be evaluated in the job, whose own attributes of these names would hide the scopes. */
    references_add_attributes(refs, (const Name *[]){NAME("MY"), NAME("TARGET")}, 2, FOLLOW_PLAIN);
    significant_visit(&pool->significant.of_jobs, ad, follow_significant, refs);
    layout_cache_record(&batch->cache, cached, refs)->figures |= pool->significant.of_jobs.figures;
    follow_for_rules(pool);
    layout_cache_record(&batch->cache, cached, refs);
    references_add_attributes(refs, names, count, FOLLOW_PLAIN);
    references_add_expr(refs, pool->policy->job_constraint, FOLLOW_PLAIN);
    layout_cache_record(&batch->cache, cached, refs);
    return cached;
}

/* Of a literal, a form has only the steps of work that reading it counts for. */
static size_t steps_to_read(const Expr *literal)
{
    return expr_literal(literal).type == VALUE_STRING ? expr_literal(literal).length / BYTES_PER_STEP : 0;
}

static bool have_one_form(const Signature *a, const Signature *b)
{
    if (a->lookup_count != b->lookup_count)
        return false;
    for (uint32_t i = 0; i < a->lookup_count; i++) {
        const Expr *left = a->lookups[i].expr, *right = b->lookups[i].expr;
        if (a->lookups[i].name != b->lookups[i].name || !lookups_agree(left, right, true) ||
            (left != right && expr_kind(left) == EXPR_LITERAL && steps_to_read(left) != steps_to_read(right)))
            return false;
    }
    return true;
}

/* By the addresses of its expressions, so that one that is found is seldom compared node by node. */
static uint64_t hash_form(const Signature *signature)
{
    uint64_t hash = 0;
    for (const Lookup *lookup = signature->lookups; lookup < signature->lookups + signature->lookup_count;
         lookup++)
        hash += hash_step(lookup->name->hash, expr_kind(lookup->expr) == EXPR_LITERAL
                                                  ? steps_to_read(lookup->expr)
                                                  : (uintptr_t)lookup->expr);
    return hash;
}

/* An earlier class with the same form, or NULL. Jobs mostly come a cluster at a time, so it is usually the
 * one before. */
static JobClass *class_of_same_form(PoolBatch *batch, JobClass *job_class)
{
    const GPtrArray *classes = batch->pool->signatures.job_classes.records;
    JobClass *other = job_class->index > 0 ? classes->pdata[job_class->index - 1] : NULL;
    if (other == NULL || have_one_form(other->signature, job_class->signature))
        return other;
    if (batch->classes_by_form == NULL)
        batch->classes_by_form = g_hash_table_new(NULL, NULL);
    void *hash = GSIZE_TO_POINTER(hash_form(job_class->signature));
    other = g_hash_table_lookup(batch->classes_by_form, hash);
    if (other != NULL && have_one_form(other->signature, job_class->signature))
        return other;
    g_hash_table_insert(batch->classes_by_form, hash, job_class);
    return NULL;
}

static void share_form(PoolBatch *batch, JobClass *job_class)
{
    JobClass *other = class_of_same_form(batch, job_class);
    if (other == NULL)
        return;
    if (other->form == NULL)
        other->form = g_rc_box_new0(JobForm);
    job_class->form = g_rc_box_acquire(other->form);
}

/* An autocluster's users are its jobs, and a job class's are its autoclusters. */
Autocluster *autocluster_acquire(PoolBatch *batch, const CachedRefs *cached, bool parallel)
{
    Pool *pool = batch->pool;
    Signature *of_class = signature_acquire(&pool->signatures.job_classes, &cached->parts[0], 0);
    JobClass *job_class = of_class->record;
    job_class->signature = of_class;
    if (of_class->users == 1)
        share_form(batch, job_class);
    Signature *signature =
        signature_acquire(&pool->signatures.autoclusters, &cached->parts[1], (uintptr_t)job_class + parallel);
    Autocluster *autocluster = signature->record;
    if (signature->users == 1) {
        *autocluster = (Autocluster){.index = autocluster->index,
                                     .ad = signature->ad,
                                     .parallel = parallel,
                                     .job_class = job_class,
                                     .signature = signature};
        tallies_count(pool, autocluster, 1);
    } else {
        signature_release(&pool->signatures.job_classes, of_class);
    }
    return autocluster;
}

void autocluster_release(Pool *pool, Autocluster *autocluster)
{
    if (autocluster->signature->users == 1) {
        tallies_count(pool, autocluster, -1);
        JobClass *job_class = autocluster->job_class;
        if (job_class->signature->users == 1)
            g_clear_pointer(&job_class->form, g_rc_box_release);
        signature_release(&pool->signatures.job_classes, job_class->signature);
    }
    signature_release(&pool->signatures.autoclusters, autocluster->signature);
}
