#include "tools/source/pool-model.h"

#include "classad/job-status.h"
#include "classad/literal.h"
#include "config/htcondor-version.h"
#include "htcondor/cedar/ads.h"
#include "htcondor/ip-versions.h"
#include "htcondor/schedd-ads.h"
#include "tools/output/output.h"
#include "tools/output/phrases.h"

#include <math.h>
#include <string.h>

/* What is needed while the schedds' queues are read. */
typedef struct {
    PoolModel *model;
    const Expr *constraint; /* NEGOTIATOR_SUBMITTER_CONSTRAINT, or NULL */
    Evaluator *evaluator;
    GHashTable *ads_by_schedd; /* by its name: a table of its Submitter ads, by their names */
    GHashTable *with_share;    /* the submitters' names */
} ModelMaker;

static NegotiatorKind kind_of_negotiator(const HTCondorDaemons *daemons)
{
    const Ad *ad = daemons->negotiator;
    if (ad == NULL || daemons->negotiator_gone)
        return NEGOTIATOR_NONE;
    if (ad_lookup(ad, NAME("HaggleVersion")) == NULL)
        return NEGOTIATOR_HTCONDOR;
    return literal_integer(ad, NAME("CutsPartitionableSlots")) ? NEGOTIATOR_CUTTING_HAGGLE
                                                               : NEGOTIATOR_WHOLE_SLOT_HAGGLE;
}

static bool is_whole_slot_negotiator(NegotiatorKind kind)
{
    return kind == NEGOTIATOR_HTCONDOR || kind == NEGOTIATOR_WHOLE_SLOT_HAGGLE;
}

static bool is_skipped(const PoolModel *model, const Ad *submitter)
{
    return submitter_is_skipped(submitter) &&
           (model->negotiator != NEGOTIATOR_HTCONDOR ||
            htcondor_version_is_since(literal_text(model->daemons->negotiator, NAME("CondorVersion")), 25,
                                      11));
}

static bool meets_constraint(const ModelMaker *maker, const Ad *submitter)
{
    return maker->constraint == NULL ||
           value_is_true(evaluate(maker->evaluator, maker->constraint, &(Scope){.ad = submitter}, NULL));
}

static void read_submitter_ads(ModelMaker *maker)
{
    const GPtrArray *ads = maker->model->daemons->submitters;
    for (guint i = 0; i < ads->len; i++) {
        const Ad *ad = ads->pdata[i];
        char *name = (char *)literal_text(ad, NAME("Name"));
        char *schedd = (char *)literal_text(ad, NAME("ScheddName"));
        if (!g_hash_table_contains(maker->ads_by_schedd, schedd))
            g_hash_table_insert(maker->ads_by_schedd, schedd, g_hash_table_new(g_str_hash, g_str_equal));
        g_hash_table_insert(g_hash_table_lookup(maker->ads_by_schedd, schedd), name, (void *)ad);
        bool is_active = literal_number(ad, NAME("IdleJobs")) + literal_number(ad, NAME("RunningJobs")) > 0;
        if (is_skipped(maker->model, ad) || !meets_constraint(maker, ad))
            g_hash_table_add(maker->model->limits.left_out, name);
        else if (is_active)
            g_hash_table_add(maker->with_share, name);
    }
}

/* A schedd ends every submitter's name with its ACCOUNTING_DOMAIN, which its own ad does not state. NULL if
 * that cannot be learnt. `ads` may be NULL. */
static char *accounting_domain(const ModelMaker *maker, const Ad *schedd, GHashTable *ads)
{
    g_autoptr(GList) names = ads != NULL ? g_hash_table_get_keys(ads) : NULL;
    for (const GList *name = names; name != NULL; name = name->next) {
        const char *at = strrchr(name->data, '@');
        if (at != NULL && !g_str_has_prefix(name->data, "DedicatedScheduler") &&
            !g_str_has_prefix(name->data, "AllSubmittersAt"))
            return g_strdup(at + 1);
    }
    g_autofree char *domain = htcondor_daemons_ask_knob(maker->model->daemons, schedd, "ACCOUNTING_DOMAIN");
    return domain != NULL && *domain != '\0' ? g_steal_pointer(&domain) : NULL;
}

static void name_submitter(Evaluator *evaluator, const Ad *job, const char *domain, GString *name)
{
    const char *at = strrchr(literal_text(job, NAME("User")), '@');
    g_autofree char *account = job_account(evaluator, job);
    g_string_assign(name, account);
    if (domain != NULL || at != NULL)
        g_string_append(g_string_append_c(name, '@'), domain != NULL ? domain : at + 1);
}

static void G_GNUC_PRINTF(4, 5)
    withhold(PoolModel *model, SubmitterQueue *queue, const char *cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    queue->withheld = true;
    queue->why =
        (Obstacle){.reason = WAIT_WITHHELD, .rule = cause, .text = g_string_chunk_insert(model->texts, text)};
}

/* Haggle finds a submitter that has no ad yet, unless it needs that ad for the constraint. */
static bool waits_for_submitter_ad(const ModelMaker *maker)
{
    NegotiatorKind kind = maker->model->negotiator;
    return is_whole_slot_negotiator(kind) || (kind != NEGOTIATOR_NONE && maker->constraint != NULL);
}

/* `ad` is the submitter's ad from this schedd, or NULL. */
static void add_queue(ModelMaker *maker, const Ad *schedd, char *name, const Ad *ad)
{
    PoolModel *model = maker->model;
    const char *schedd_name = literal_text(schedd, NAME("Name"));
    SubmitterQueue queue = {.schedd = model->limits.schedds->len};
    if (ad != NULL && is_skipped(model, ad))
        withhold(model, &queue, "skipped", "the ad of %s from the schedd %s has SkipMatchmaking", name,
                 schedd_name);
    else if (ad != NULL && !meets_constraint(maker, ad))
        queue = (SubmitterQueue){queue.schedd, true, {.reason = WAIT_EXCLUDED}};
    else if (ad == NULL
                 ? waits_for_submitter_ad(maker)
                 : is_whole_slot_negotiator(model->negotiator) && literal_number(ad, NAME("IdleJobs")) <= 0)
        withhold(
            model, &queue, "not-advertised",
            "the schedd %s has not advertised yet that %s has idle jobs, and this negotiator waits for that",
            schedd_name, name);
    g_hash_table_add(queue.withheld ? model->limits.left_out : maker->with_share, name);
    if (!queue.withheld && ad_boolean(maker->evaluator, schedd, NAME("CurbMatchmaking"), false))
        withhold(model, &queue, "curbed",
                 "the schedd %s asks for no slots while its CURB_MATCHMAKING is true", schedd_name);
    g_array_append_val(model->limits.queues, queue);
    g_ptr_array_add(model->submitters, name);
}

static void read_schedd(ModelMaker *maker, const ScheddQueue *schedd)
{
    PoolModel *model = maker->model;
    ScheddLoad load = {literal_text(schedd->ad, NAME("Name")), 0,
                       literal_number_or(schedd->ad, NAME("MaxJobsRunning"), INFINITY)};
    GHashTable *ads = g_hash_table_lookup(maker->ads_by_schedd, load.name);
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) name = g_string_new(NULL);
    g_autofree char *domain = NULL;
    for (guint i = 0; i < schedd->jobs->len; i++) {
        const Ad *job = schedd->jobs->pdata[i];
        evaluator_reset(maker->evaluator);
        if (!universe_needs_slot(ad_integer(maker->evaluator, job, NAME("JobUniverse"), 0)))
            continue;
        int64_t status = ad_integer(maker->evaluator, job, NAME("JobStatus"), 0);
        load.running += status_holds_slot(status);
        if (status != JOB_IDLE)
            continue;
        if (g_hash_table_size(places) == 0)
            domain = accounting_domain(maker, schedd->ad, ads);
        name_submitter(maker->evaluator, job, domain, name);
        if (!g_hash_table_contains(places, name->str)) {
            char *kept = g_string_chunk_insert(model->texts, name->str);
            add_queue(maker, schedd->ad, kept, ads != NULL ? g_hash_table_lookup(ads, kept) : NULL);
            g_hash_table_insert(places, kept, GUINT_TO_POINTER(model->limits.queues->len));
        }
        g_hash_table_insert(model->place_of_job, (void *)job, g_hash_table_lookup(places, name->str));
    }
    g_array_append_val(model->limits.schedds, load);
}

static gboolean is_in_set(void *name, G_GNUC_UNUSED void *value, void *set)
{
    return g_hash_table_contains(set, name);
}

static void read_queues(PoolModel *model, const Policy *policy, int64_t now)
{
    g_autoptr(Evaluator) evaluator = evaluator_new_with_maps(now, policy->match.user_maps);
    g_autoptr(GHashTable) ads_by_schedd =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_hash_table_unref);
    g_autoptr(GHashTable) with_share = g_hash_table_new(g_str_hash, g_str_equal);
    ModelMaker maker = {model, policy->submitter_constraint, evaluator, ads_by_schedd, with_share};
    read_submitter_ads(&maker);
    for (guint i = 0; i < model->daemons->schedds->len; i++)
        read_schedd(&maker, &g_array_index(model->daemons->schedds, ScheddQueue, i));
    /* One schedd that brings a submitter's jobs gives it a share. */
    g_hash_table_foreach_remove(model->limits.left_out, is_in_set, with_share);
}

PoolModel *pool_model_new(const HTCondorDaemons *daemons, SlotMode mode, Policy *policy, int64_t now)
{
    NegotiatorKind kind = kind_of_negotiator(daemons);
    PoolModel *model = g_new(PoolModel, 1);
    *model = (PoolModel){
        .daemons = daemons,
        .negotiator = kind,
        .whole_slots = mode == SLOTS_AS_IN_POOL ? is_whole_slot_negotiator(kind) : mode == SLOTS_WHOLE,
        .limits = {g_array_new(FALSE, FALSE, sizeof(ScheddLoad)),
                   g_array_new(FALSE, FALSE, sizeof(SubmitterQueue)),
                   g_hash_table_new(g_str_hash, g_str_equal)},
        .place_of_job = g_hash_table_new(NULL, NULL),
        .submitters = g_ptr_array_new(),
        .texts = g_string_chunk_new(4096),
    };
    if (model->whole_slots && is_whole_slot_negotiator(kind))
        model->mimic = kind == NEGOTIATOR_HTCONDOR ? MIMIC_HTCONDOR : MIMIC_WHOLE_SLOT_HAGGLE;
    read_queues(model, policy, now);
    policy->match.whole_slots = model->whole_slots;
    policy->match.submitters_are_named = true;
    g_ptr_array_add(policy->match.job_exprs, (void *)expr_parse_trusted("MY." QUEUE_ATTRIBUTE));
    return model;
}

void pool_model_free(PoolModel *model)
{
    if (model == NULL)
        return;
    g_array_unref(model->limits.schedds);
    g_array_unref(model->limits.queues);
    g_hash_table_unref(model->limits.left_out);
    g_hash_table_unref(model->place_of_job);
    g_ptr_array_unref(model->submitters);
    g_string_chunk_free(model->texts);
    g_free(model);
}

void pool_model_require_negotiator(PoolModel *model)
{
    for (guint i = 0; model->negotiator == NEGOTIATOR_NONE && i < model->limits.queues->len; i++)
        withhold(model, &g_array_index(model->limits.queues, SubmitterQueue, i), "no-negotiator", "%s",
                 model->daemons->negotiator_gone
                     ? "no negotiator runs; the collector still lists one, but it takes no connection"
                     : "no negotiator runs in this pool");
}

const Ad *pool_model_label_job(const PoolModel *model, const Ad *job, const Ad *ad)
{
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(model->place_of_job, job));
    if (place == 0 && literal_integer(ad, NAME("JobStatus")) != JOB_IDLE)
        return ad_ref(ad);
    AdBuilder *builder = ad_builder_new(ad);
    if (place-- == 0) {
        /* It is only taken for idle, and no schedd's address counts against it. */
        ip_versions_require(builder, IP_BOTH);
        return ad_builder_end(builder);
    }
    ad_builder_set_string(builder, NAME("HaggleSubmitter"), model->submitters->pdata[place]);
    ad_builder_set(builder, NAME(QUEUE_ATTRIBUTE), value_integer(place));
    guint schedd = g_array_index(model->limits.queues, SubmitterQueue, place).schedd;
    const Ad *schedd_ad = g_array_index(model->daemons->schedds, ScheddQueue, schedd).ad;
    ip_versions_require(builder, ip_versions_of(literal_text(schedd_ad, NAME("MyAddress"))));
    return ad_builder_end(builder);
}

const Ad *pool_model_label_slot(const Ad *slot)
{
    IpVersions versions = ip_versions_of(literal_text(slot, NAME("MyAddress")));
    if (versions == IP_ONLY_4)
        return ad_ref(slot);
    AdBuilder *builder = ad_builder_new(slot);
    ip_versions_require(builder, versions);
    return ad_builder_end(builder);
}

static char *describe(const PoolModel *model)
{
    static const char *const negotiators[] = {
        [NEGOTIATOR_NONE] = "No negotiator runs in this pool",
        [NEGOTIATOR_HTCONDOR] = "The pool runs HTCondor's negotiator",
        [NEGOTIATOR_WHOLE_SLOT_HAGGLE] = "The pool's negotiator is an earlier Haggle",
        [NEGOTIATOR_CUTTING_HAGGLE] = "The pool's negotiator is Haggle",
    };
    bool is_real = model->negotiator != NEGOTIATOR_NONE &&
                   model->whole_slots == is_whole_slot_negotiator(model->negotiator);
    return g_strdup_printf(
        "%s%s %s.", negotiators[model->negotiator],
        is_real ? ", which" : ". This is what a cycle would do that",
        model->whole_slots
            ? "matches whole slots: one job gets a partitionable slot, and its schedd may fill "
              "the rest with the submitter's other jobs"
            : "cuts partitionable slots, and charges each job for what it takes");
}

void pool_model_print(const PoolModel *model)
{
    if (model == NULL)
        return;
    g_autofree char *text = describe(model);
    output_text("\n");
    print_prose(STYLE_DIM, "%s", text);
}

void pool_model_note(const PoolModel *model)
{
    if (model == NULL)
        return;
    g_autofree char *text = describe(model);
    output_warning("%s", text);
}

void pool_model_print_json(const PoolModel *model, Json *json)
{
    if (model == NULL)
        return;
    json_string(json, "negotiator",
                model->negotiator == NEGOTIATOR_NONE       ? "none"
                : model->negotiator == NEGOTIATOR_HTCONDOR ? "htcondor"
                                                           : "haggle");
    json_boolean(json, "whole_slots", model->whole_slots);
}
