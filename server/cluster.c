#include "server/cluster.h"

#include "classad/literal.h"
#include "collector/rpc/protocol.h"

#include <inttypes.h>

enum {
    /* A cluster this small keeps the base of the one before, unless it differs in more than a third. */
    SMALL_CLUSTER = 3
};

typedef struct {
    const Ad *stamp;
    const Ad *model; /* the job, as submitted, that the base was made from */
    const Ad *base;
    int64_t base_cluster;
    size_t stored;
} Former;

void job_set_proc(AdBuilder *job, int64_t cluster, int64_t proc, int64_t queued)
{
    char id[512];
    g_snprintf(id, sizeof id, "%s#%" PRId64 ".%" PRId64 "#%" PRId64, g_get_host_name(), cluster, proc,
               queued);
    ad_builder_set(job, NAME("ProcId"), value_integer(proc));
    ad_builder_set_string(job, NAME("GlobalJobId"), id);
}

static void note_difference(const Former *former, AdBuilder *builder, const Ad *job, const Name *name)
{
    if (ads_agree_on(job, former->model, name) || ad_lookup(former->stamp, name) != NULL ||
        name_equal(name, NAME("ClusterId")))
        return;
    const Expr *own = ad_lookup(job, name);
    ad_builder_take(builder, name, own != NULL ? expr_ref(own) : NULL);
}

static void note_differences(const Former *former, AdBuilder *builder, const Ad *job, const Ad *among)
{
    for (size_t i = 0; among != NULL && i < among->count; i++)
        note_difference(former, builder, job, ad_layout_name(among->layout, i));
}

static const Ad *derive(const Former *former, const Ad *job, int64_t cluster, int64_t proc)
{
    AdBuilder *builder = ad_builder_new(former->base);
    note_differences(former, builder, job, job);
    if (job->layout != former->model->layout)
        note_differences(former, builder, job, former->model);
    if (job->base != former->model->base) {
        note_differences(former, builder, job, job->base);
        note_differences(former, builder, job, former->model->base);
    }
    if (cluster != former->base_cluster)
        ad_builder_set(builder, NAME("ClusterId"), value_integer(cluster));
    job_set_proc(builder, cluster, proc, literal_integer(former->stamp, NAME("QDate")));
    return ad_builder_end(builder);
}

static void make_base(Former *former, const Ad *job, int64_t cluster)
{
    ad_unref(former->model);
    ad_unref(former->base);
    AdBuilder *builder = ad_builder_new(NULL);
    ad_builder_merge(builder, job);
    ad_builder_merge(builder, former->stamp);
    ad_builder_set(builder, NAME("ClusterId"), value_integer(cluster));
    former->model = ad_ref(job);
    former->base = ad_builder_end(builder);
    former->base_cluster = cluster;
    former->stored += former->base->count;
}

static const Ad *derive_first(Former *former, const Ad *job, int64_t cluster, uint32_t size)
{
    if (former->base != NULL && size <= SMALL_CLUSTER) {
        g_autoptr(ConstAd) derived = derive(former, job, cluster, 0);
        if (3 * derived->count <= former->base->count)
            return g_steal_pointer(&derived);
    }
    make_base(former, job, cluster);
    return derive(former, job, cluster, 0);
}

bool clusters_form(GPtrArray *jobs, const uint32_t *sizes, size_t count, int64_t first_cluster,
                   const Ad *stamp, GError **error)
{
    Former former = {.stamp = stamp};
    const Ad **job = (const Ad **)jobs->pdata;
    for (size_t i = 0; i < count; i++) {
        int64_t cluster = first_cluster + (int64_t)i;
        for (uint32_t proc = 0; proc < sizes[i] && former.stored <= MAX_STORED_ATTRIBUTES; proc++, job++) {
            g_autoptr(ConstAd) submitted = *job;
            *job = proc == 0 ? derive_first(&former, submitted, cluster, sizes[i])
                             : derive(&former, submitted, cluster, proc);
            former.stored += (*job)->count;
        }
    }
    ad_unref(former.model);
    ad_unref(former.base);
    return former.stored <= MAX_STORED_ATTRIBUTES ||
           REFUSE(error, LIMIT, "one submit may hold %d differing attributes; split it",
                  MAX_STORED_ATTRIBUTES);
}
