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
    uint32_t size; /* of the cluster that is being formed */
    size_t stored;
} ClusterBuilder;

void job_set_proc(AdBuilder *job, int64_t cluster, int64_t proc, int64_t queued)
{
    char id[512];
    g_snprintf(id, sizeof id, "%s#%" PRId64 ".%" PRId64 "#%" PRId64, g_get_host_name(), cluster, proc,
               queued);
    ad_builder_set(job, NAME("ProcId"), value_integer(proc));
    ad_builder_set_string(job, NAME("GlobalJobId"), id);
}

static void note_difference(const ClusterBuilder *forming, AdBuilder *builder, const Ad *job,
                            const Name *name)
{
    if (ads_agree_on(job, forming->model, name) || ad_lookup(forming->stamp, name) != NULL ||
        name_equal(name, NAME("ClusterId")) || name_equal(name, NAME("TotalSubmitProcs")))
        return;
    const Expr *own = ad_lookup(job, name);
    ad_builder_take(builder, name, own != NULL ? expr_ref(own) : NULL);
}

static void note_differences(const ClusterBuilder *forming, AdBuilder *builder, const Ad *job,
                             const Ad *among)
{
    for (size_t i = 0; among != NULL && i < among->count; i++)
        note_difference(forming, builder, job, ad_layout_name(among->layout, i));
}

static const Ad *derive(const ClusterBuilder *forming, const Ad *job, int64_t cluster, int64_t proc)
{
    AdBuilder *builder = ad_builder_new(forming->base);
    note_differences(forming, builder, job, job);
    if (job->layout != forming->model->layout)
        note_differences(forming, builder, job, forming->model);
    if (job->base != forming->model->base) {
        note_differences(forming, builder, job, job->base);
        note_differences(forming, builder, job, forming->model->base);
    }
    if (cluster != forming->base_cluster)
        ad_builder_set(builder, NAME("ClusterId"), value_integer(cluster));
    if (forming->size != literal_integer(forming->base, NAME("TotalSubmitProcs")))
        ad_builder_set(builder, NAME("TotalSubmitProcs"), value_integer(forming->size));
    job_set_proc(builder, cluster, proc, literal_integer(forming->stamp, NAME("QDate")));
    return ad_builder_end(builder);
}

static void make_base(ClusterBuilder *forming, const Ad *job, int64_t cluster)
{
    ad_unref(forming->model);
    ad_unref(forming->base);
    AdBuilder *builder = ad_builder_new_flat(job);
    ad_builder_merge(builder, forming->stamp);
    ad_builder_set(builder, NAME("ClusterId"), value_integer(cluster));
    ad_builder_set(builder, NAME("TotalSubmitProcs"), value_integer(forming->size));
    forming->model = ad_ref(job);
    forming->base = ad_builder_end(builder);
    forming->base_cluster = cluster;
    forming->stored += forming->base->count;
}

static const Ad *derive_first(ClusterBuilder *forming, const Ad *job, int64_t cluster)
{
    if (forming->base != NULL && forming->size <= SMALL_CLUSTER) {
        g_autoptr(ConstAd) derived = derive(forming, job, cluster, 0);
        if (3 * derived->count <= forming->base->count)
            return g_steal_pointer(&derived);
    }
    make_base(forming, job, cluster);
    return derive(forming, job, cluster, 0);
}

bool clusters_form(GPtrArray *jobs, const uint32_t *sizes, size_t count, int64_t first_cluster,
                   const Ad *stamp, GError **error)
{
    ClusterBuilder forming = {.stamp = stamp};
    const Ad **job = (const Ad **)jobs->pdata;
    for (size_t i = 0; i < count; i++) {
        int64_t cluster = first_cluster + (int64_t)i;
        forming.size = sizes[i];
        for (uint32_t proc = 0; proc < sizes[i] && forming.stored <= MAX_STORED_ATTRIBUTES; proc++, job++) {
            g_autoptr(ConstAd) submitted = *job;
            *job = proc == 0 ? derive_first(&forming, submitted, cluster)
                             : derive(&forming, submitted, cluster, proc);
            forming.stored += (*job)->count;
        }
    }
    ad_unref(forming.model);
    ad_unref(forming.base);
    return forming.stored <= MAX_STORED_ATTRIBUTES ||
           REFUSE(error, LIMIT, "one submit may hold %d differing attributes; split it",
                  MAX_STORED_ATTRIBUTES);
}
