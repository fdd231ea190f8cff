/* A factory is an index over one cluster's jobs, so nothing of it is stored. A commit looks only at the
 * clusters that have changed. */
#include "server/materialize.h"

#include "server/bulk.h"
#include "server/jobs.h"

typedef struct {
    int64_t cluster;
    int64_t materialized, idle; /* the second includes held jobs, as in HTCondor */
    GTree *pending;             /* a set of ProcIds */
} Factory;

struct Factories {
    GHashTable *by_cluster;
    GHashTable *changed; /* a set of Factory */
};

static void factory_free(void *factory)
{
    g_tree_unref(((Factory *)factory)->pending);
    g_free(factory);
}

Factories *factories_new(void)
{
    Factories *factories = g_new(Factories, 1);
    *factories = (Factories){g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, factory_free),
                             g_hash_table_new(NULL, NULL)};
    return factories;
}

void factories_free(Factories *factories)
{
    g_hash_table_unref(factories->changed);
    g_hash_table_unref(factories->by_cluster);
    g_free(factories);
}

static int compare_procs(const void *a, const void *b)
{
    return GPOINTER_TO_INT(a) - GPOINTER_TO_INT(b);
}

static void count_job(Factories *factories, const Ad *job, int step)
{
    if (job == NULL || ad_lookup(job, NAME("JobMaterializePending")) == NULL)
        return;
    JobId id = job_id(job);
    Factory *factory = g_hash_table_lookup(factories->by_cluster, &id.cluster);
    if (factory == NULL) {
        factory = g_new(Factory, 1);
        *factory = (Factory){.cluster = id.cluster, .pending = g_tree_new(compare_procs)};
        g_hash_table_insert(factories->by_cluster, &factory->cluster, factory);
    }
    g_hash_table_add(factories->changed, factory);
    if (!job_is_pending(job)) {
        factory->materialized += step;
        factory->idle += job_status(job) == JOB_IDLE || job_status(job) == JOB_HELD ? step : 0;
    } else if (step > 0) {
        g_tree_insert(factory->pending, GINT_TO_POINTER(id.proc), NULL);
    } else {
        g_tree_remove(factory->pending, GINT_TO_POINTER(id.proc));
    }
}

void factories_index(Factories *factories, const StoreChange *change)
{
    if (change->table != STORE_JOBS)
        return;
    count_job(factories, change->before, -1);
    count_job(factories, change->after, 1);
}

/* One that is not positive is none. */
static int64_t limit_of(Evaluator *evaluator, const Ad *job, const Name *name)
{
    int64_t limit = ad_integer(evaluator, job, name, 0);
    return limit > 0 ? limit : INT64_MAX;
}

void materialize_mark(AdBuilder *builder, Evaluator *evaluator, const Ad *job)
{
    /* Part of a gang would wait for the rest for ever. */
    bool is_in_gang = ad_lookup(job, NAME("GangName")) != NULL ||
                      literal_integer(job, NAME("JobUniverse")) == UNIVERSE_PARALLEL;
    if (!is_in_gang &&
        (ad_lookup(job, NAME("JobMaterializeLimit")) != NULL ||
         ad_lookup(job, NAME("JobMaterializeMaxIdle")) != NULL) &&
        MIN(limit_of(evaluator, job, NAME("JobMaterializeLimit")),
            limit_of(evaluator, job, NAME("JobMaterializeMaxIdle"))) < INT64_MAX)
        ad_builder_set(builder, NAME("JobMaterializePending"), value_boolean(true));
    else if (ad_lookup(job, NAME("JobMaterializePending")) != NULL)
        ad_builder_remove(builder, NAME("JobMaterializePending"));
}

static bool materialize_next(Service *service, const Factory *factory)
{
    GTreeNode *first = g_tree_node_first(factory->pending);
    if (first == NULL)
        return false;
    JobId id = {factory->cluster, GPOINTER_TO_INT(g_tree_node_key(first))};
    const Ad *job = store_get(service->store, STORE_JOBS, job_key(id).text);
    if (factory->materialized >= limit_of(service->evaluator, job, NAME("JobMaterializeLimit")) ||
        factory->idle >= limit_of(service->evaluator, job, NAME("JobMaterializeMaxIdle")))
        return false;
    AdBuilder *builder = job_in_status(job, job_status(job), service->now);
    ad_builder_set(builder, NAME("JobMaterializePending"), value_boolean(false));
    job_put(service, builder);
    service->counts.jobs_materialized++;
    return true;
}

/* What is left for later, the next cycle's commit does. */
void materialize_due_jobs(Service *service)
{
    Factories *factories = service->factories;
    if (g_hash_table_size(factories->changed) == 0 || bulk_mark(service) % 2 == 1)
        return;
    g_autoptr(GList) changed = g_hash_table_get_keys(factories->changed);
    int room = MAX_JOBS_AT_ONCE;
    for (GList *link = changed; link != NULL; link = link->next) {
        Factory *factory = link->data;
        while (materialize_next(service, factory))
            if (--room == 0)
                return;
        g_hash_table_remove(factories->changed, factory);
        if (factory->materialized == 0 && g_tree_nnodes(factory->pending) == 0)
            g_hash_table_remove(factories->by_cluster, &factory->cluster);
    }
}
