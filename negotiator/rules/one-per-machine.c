/* OnePerMachine: a cluster keeps one job on every machine that it fits. Its last job stays idle as the model,
 * and once the others have started each match is for a copy of it. */
#include "classad/job-status.h"
#include "config/range.h"
#include "negotiator/pool/running-jobs.h"
#include "negotiator/pool/slot-names.h"
#include "negotiator/rules/support.h"
#include "negotiator/rules/windows.h"

#include <inttypes.h>

enum {
    MINUTE = 60
};

typedef struct {
    char *name; /* the submitter and the cluster */
    const Submitter *submitter;
    int64_t cluster;
    const Job *model;
    GHashTable *machines; /* of AdGroup: those that have a copy, which may be held */
} CopiedCluster;

typedef struct {
    const RuleContext *context;
    double max_starts;
    GHashTable *clusters; /* by name */
    GHashTable *by_job;   /* of CopiedCluster */
    bool *shared;         /* by autocluster: whether several clusters have it */
    Domains machines;
    Windows *starts; /* by cluster and machine */
    GString *scratch;
} OnePerMachine;

static bool configure(const Config *config, G_GNUC_UNUSED MatchPolicy *match, void **settings, GError **error)
{
    *settings = g_new0(double, 1);
    return config_get_at_least(config, "ONE_PER_MACHINE_STARTS_PER_MINUTE", 1, *settings, error);
}

static void cluster_free(void *data)
{
    CopiedCluster *copied = data;
    g_free(copied->name);
    g_hash_table_unref(copied->machines);
    g_free(copied);
}

static void *same_group(const AdGroup *group, G_GNUC_UNUSED void *data)
{
    return (void *)group;
}

/* A held copy would fail again, so it keeps its place until it is released or removed. */
static const Slot *place_of(const RuleContext *context, const Job *job)
{
    if (ad_integer(context->evaluator, job->ad, NAME("JobStatus"), 0) != JOB_HELD)
        return job_slot(context->pool, context->evaluator, job);
    return slot_or_parent(context->pool, ad_string(context->evaluator, job->ad, NAME("LastRemoteHost"), ""));
}

static void find_copies(OnePerMachine *state, CopiedCluster *copied)
{
    const RuleContext *context = state->context;
    const char *cluster = value_key(value_integer(copied->cluster), state->scratch);
    const AdGroup *jobs =
        ad_index_find(pool_other_job_index(context->pool), NAME("ClusterId"), ad_key, cluster);
    for (guint i = 0; jobs != NULL && i < jobs->members->len; i++) {
        const Job *job = jobs->members->pdata[i];
        g_autofree char *submitter = pool_job_submitter_name(context->pool, context->evaluator, job->ad);
        const Slot *slot = g_strcmp0(submitter, copied->submitter->name) == 0 ? place_of(context, job) : NULL;
        if (slot != NULL)
            g_hash_table_add(copied->machines, domain_of(&state->machines, slot));
    }
}

static CopiedCluster *add_job(OnePerMachine *state, const Job *job)
{
    g_autofree char *name = g_strdup_printf("%s/%" PRId64, job->submitter->name, job->cluster);
    CopiedCluster *copied = g_hash_table_lookup(state->clusters, name);
    if (copied == NULL) {
        copied = g_new(CopiedCluster, 1);
        *copied = (CopiedCluster){g_steal_pointer(&name), job->submitter, job->cluster, job,
                                  g_hash_table_new(NULL, NULL)};
        g_hash_table_insert(state->clusters, copied->name, copied);
        find_copies(state, copied);
    }
    copied->model = job;
    g_hash_table_insert(state->by_job, (void *)job, copied);
    return copied;
}

static bool is_copied(const OnePerMachine *state, const Job *job)
{
    return value_is_true(
        evaluate_attribute(state->context->evaluator, NAME("OnePerMachine"), &(Scope){.ad = job->ad}, NULL));
}

static void add_jobs(OnePerMachine *state)
{
    const Pool *pool = state->context->pool;
    g_autofree const CopiedCluster **by_autocluster =
        g_new0(const CopiedCluster *, pool_autocluster_limit(pool));
    for (guint i = 0; i < pool_submitters(pool)->len; i++) {
        const Submitter *submitter = pool_submitters(pool)->pdata[i];
        for (const JobRun *run = submitter->runs; run < submitter->runs + submitter->run_count; run++) {
            uint32_t autocluster = run->autocluster->index;
            for (uint32_t j = 0; j < run->count && is_copied(state, run->jobs[j]); j++) {
                const CopiedCluster *copied = add_job(state, run->jobs[j]);
                state->shared[autocluster] |=
                    by_autocluster[autocluster] != NULL && by_autocluster[autocluster] != copied;
                by_autocluster[autocluster] = copied;
            }
        }
    }
}

static void *begin(const RuleContext *context, const void *settings, const GPtrArray *notes)
{
    if (!any_autocluster_has(context->pool, NAME("OnePerMachine")))
        return NULL;
    OnePerMachine *state = context_new0(context, OnePerMachine, 1);
    *state = (OnePerMachine){
        .context = context,
        .max_starts = *(const double *)settings,
        .clusters = context_table(context, g_str_hash, g_str_equal, NULL, cluster_free),
        .by_job = context_table(context, NULL, NULL, NULL, NULL),
        .shared = context_new0(context, bool, pool_autocluster_limit(context->pool)),
        .starts = windows_new(context, rule_one_per_machine.name, "OnePerMachine", MINUTE, notes),
        .scratch = context_string(context),
    };
    domains_init(&state->machines, context, NAME("Machine"), same_group, NULL, NULL);
    add_jobs(state);
    return state;
}

static Concern concern(void *state, const Job *job)
{
    return is_copied(state, job) ? CONCERN_OFFER | CONCERN_RECORD | CONCERN_PLACE : CONCERN_NONE;
}

static const char *start_key(const OnePerMachine *state, const CopiedCluster *copied, const AdGroup *machine)
{
    return g_string_append(g_string_append_c(g_string_assign(state->scratch, copied->name), '/'),
                           machine->value)
        ->str;
}

static Admission admit_offer(void *data, const Job *job, Offer *offer, Obstacle *why)
{
    OnePerMachine *state = data;
    const CopiedCluster *copied = g_hash_table_lookup(state->by_job, job);
    const AdGroup *machine = domain_of(&state->machines, offer->slot);
    guint copies = g_hash_table_size(copied->machines);
    if (machine == NULL || g_hash_table_contains(copied->machines, machine)) {
        if (why != NULL)
            obstacle_fill(why, offer->slot->name, copies, copies, 1,
                          "OnePerMachine: it has a copy on %g machine%s, and waits for another",
                          COUNTED(copies));
    } else {
        double starts = windows_total(state->starts, start_key(state, copied, machine));
        if (starts < state->max_starts)
            return ADMIT_YES;
        if (why != NULL)
            obstacle_fill(why, machine->value, starts, state->max_starts, 1,
                          "OnePerMachine: %g copies started on %s in the last minute, and "
                          "ONE_PER_MACHINE_STARTS_PER_MINUTE is %g",
                          starts, machine->value, state->max_starts);
    }
    return state->shared[job->autocluster->index] ? ADMIT_NO : ADMIT_NEVER;
}

static void count_copy(OnePerMachine *state, const Match *match, int sign)
{
    const CopiedCluster *copied = g_hash_table_lookup(state->by_job, match->job);
    void *machine = domain_of(&state->machines, match->slot);
    INVARIANT(machine != NULL && g_hash_table_contains(copied->machines, machine) == (sign < 0));
    if (sign > 0)
        g_hash_table_add(copied->machines, machine);
    else
        g_hash_table_remove(copied->machines, machine);
    windows_get(state->starts, start_key(state, copied, machine))->added += sign;
}

static void record(void *state, Match *match)
{
    count_copy(state, match, 1);
}

static void take_back(void *state, const Match *match)
{
    count_copy(state, match, -1);
}

static void place(void *data, Turn *turn, const JobRun *run)
{
    const OnePerMachine *state = data;
    const Job *job = run->jobs[cycle_matched(state->context->cycle, run)];
    if (((const CopiedCluster *)g_hash_table_lookup(state->by_job, job))->model == job)
        turn_place_copy(turn, run);
    else
        turn_place(turn, run);
}

static int64_t finish(void *data, GPtrArray *notes)
{
    const OnePerMachine *state = data;
    windows_save(state->starts, notes);
    return windows_reopen(state->starts, state->max_starts, 0);
}

const Rule rule_one_per_machine = {
    .name = "one-per-machine",
    /* Each cluster needs a run of its own, since its last job never leaves it. */
    .reads = {"MY.OnePerMachine =?= undefined || MY.ClusterId"},
    .configure = configure,
    .free_settings = g_free,
    .begin = begin,
    .concern = concern,
    .admit_offer = admit_offer,
    .record = record,
    .take_back = take_back,
    .place = place,
    .finish = finish,
};
