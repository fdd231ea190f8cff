#include "negotiator/driver/claim.h"

#include "negotiator/match/fit.h"
#include "negotiator/pool/resources.h"
#include "negotiator/pool/slot-names.h"

#include <inttypes.h>
#include <math.h>

/* Appends the ids in an attribute, which is a comma-separated string or a list of numbers. */
static void add_ids(GPtrArray *ids, Evaluator *evaluator, const Ad *ad, const Name *name)
{
    const Expr *expr = ad != NULL ? ad_lookup(ad, name) : NULL;
    if (expr == NULL)
        return;
    g_autoptr(GString) text = g_string_new(ad_string(evaluator, ad, name, ""));
    if (expr_kind(expr) == EXPR_LIST)
        expr_print(text, expr, SYNTAX_NEW);
    g_auto(GStrv) words = g_strsplit_set(text->str, "{}\", ", -1);
    for (char **word = words; *word != NULL; word++)
        if (**word != '\0')
            g_ptr_array_add(ids, g_strdup(*word));
}

static GPtrArray *ids_of(Evaluator *evaluator, const Ad *ad, const Name *name)
{
    GPtrArray *ids = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    add_ids(ids, evaluator, ad, name);
    return ids;
}

static bool has_id(GPtrArray *ids, const char *id)
{
    return g_ptr_array_find_with_equal_func(ids, id, g_str_equal, NULL);
}

static void set_ids(AdBuilder *builder, const Name *name, const GPtrArray *ids)
{
    g_autofree char *text = g_strjoinv(",", (char **)ids->pdata);
    ad_builder_set_string(builder, name, text);
}

static void copy_attribute(AdBuilder *builder, const Ad *from, const Name *name)
{
    const Expr *expr = ad_lookup(from, name);
    if (expr != NULL)
        ad_builder_take(builder, name, expr_ref(expr));
}

static double amount_cut(Evaluator *evaluator, const Match *match, const Ad *slot, const Name *resource)
{
    for (uint32_t i = 0; i < match->cut_count; i++)
        if (name_equal(match->cut[i].name, resource))
            return match->cut[i].amount;
    return match->cut_count == 0 ? ad_number(evaluator, slot, resource, 0) : 0;
}

static void assign_free_ids(AdBuilder *claim, Evaluator *evaluator, const Ad *slot, const Resource *resource,
                            double amount)
{
    g_autoptr(GPtrArray) advertised = ids_of(evaluator, slot, resource->assigned);
    g_autoptr(GPtrArray) taken = ids_of(evaluator, slot, resource->claimed);
    g_autoptr(GPtrArray) chosen = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    for (guint i = 0; i < advertised->len && chosen->len < amount; i++)
        if (!has_id(taken, advertised->pdata[i]))
            g_ptr_array_add(chosen, advertised->pdata[i]);
    if (chosen->len > 0)
        set_ids(claim, resource->assigned, chosen);
}

static void take_cut(AdBuilder *claim, Evaluator *evaluator, const Match *match, const Ad *slot,
                     uint32_t number)
{
    g_autofree char *name = dynamic_slot_name(ad_string(evaluator, slot, NAME("Name"), ""), number);
    ad_builder_set_string(claim, NAME("Name"), name);
    ad_builder_set(claim, NAME("DSlotId"), value_integer(number));
    g_autoptr(ConstResourceList) resources = resource_list_of_slot(evaluator, slot);
    for (guint i = 0; i < resources->count; i++) {
        const Resource *resource = &resources->items[i];
        double amount = amount_cut(evaluator, match, slot, resource->name);
        ad_builder_set(claim, resource->name, quantity_value(amount));
        if (amount > 0 && ad_lookup(slot, resource->assigned) != NULL)
            assign_free_ids(claim, evaluator, slot, resource, amount);
    }
}

static void take_whole(AdBuilder *claim, Evaluator *evaluator, const Ad *slot)
{
    ad_builder_set_string(claim, NAME("Name"), ad_string(evaluator, slot, NAME("Name"), ""));
    if (!ad_boolean(evaluator, slot, NAME("DynamicSlot"), false))
        return;
    copy_attribute(claim, slot, NAME("DSlotId"));
    g_autoptr(ConstResourceList) resources = resource_list_of_slot(evaluator, slot);
    for (guint i = 0; i < resources->count; i++) {
        copy_attribute(claim, slot, resources->items[i].name);
        copy_attribute(claim, slot, resources->items[i].assigned);
    }
}

static void name_occupant(AdBuilder *claim, Evaluator *evaluator, const Match *match, const Ad *slot)
{
    const Ad *job = match->job->ad;
    const char *user = match->submitter->name;
    if (ad_string(evaluator, job, NAME("AccountingGroup"), NULL) != NULL) {
        ad_builder_set_string(claim, NAME("AccountingGroup"), user);
        user = ad_string(evaluator, job, NAME("User"), user);
    }
    ad_builder_set_string(claim, NAME("RemoteUser"), user);
    ad_builder_set_string(claim, NAME("RemoteOwner"), user);
    g_autofree char *id = g_strdup_printf("%" PRId64 ".%" PRId64, match->job->cluster, match->job->proc);
    ad_builder_set_string(claim, NAME("JobId"), id);
    copy_attribute(claim, job, NAME("GlobalJobId"));

    Scope of_job = {.ad = job}, of_slot = {.ad = slot};
    Value limits = evaluate_attribute(evaluator, NAME("ConcurrencyLimits"), &of_job, &of_slot);
    if (limits.type == VALUE_STRING)
        ad_builder_set(claim, NAME("ConcurrencyLimits"), limits);
    double rank = 0;
    value_to_number(evaluate_attribute(evaluator, NAME("Rank"), &of_slot, &of_job), &rank);
    ad_builder_set(claim, NAME("CurrentRank"), value_real(rank));
}

/* The machine's own ad lacks the match expressions, which either side's Requirements and Rank may read. */
static const Ad *with_match_exprs(const Match *match, const Ad *slot)
{
    if (match->slot->match_exprs == NULL)
        return ad_ref(slot);
    AdBuilder *builder = ad_builder_new(slot);
    ad_builder_merge(builder, match->slot->match_exprs);
    return ad_builder_end(builder);
}

AdBuilder *claim_new(Evaluator *evaluator, const Match *match, const Ad *slot, uint32_t number, int64_t now)
{
    AdBuilder *claim = ad_builder_new(NULL);
    if (ad_boolean(evaluator, slot, NAME("PartitionableSlot"), false))
        take_cut(claim, evaluator, match, slot, number);
    else
        take_whole(claim, evaluator, slot);
    if (match->assigned != NULL)
        ad_builder_merge(claim, match->assigned);
    if (match->slot->match_exprs != NULL)
        ad_builder_merge(claim, match->slot->match_exprs);
    g_autoptr(ConstAd) matched = with_match_exprs(match, slot);
    name_occupant(claim, evaluator, match, matched);
    ad_builder_set(claim, NAME("JobStart"), value_integer(now));
    return claim;
}

static bool ids_are_free(Evaluator *evaluator, const Match *match, const Ad *slot, const Resource *resource)
{
    g_autoptr(GPtrArray) wanted = ids_of(evaluator, match->assigned, resource->assigned);
    g_autoptr(GPtrArray) taken = ids_of(evaluator, slot, resource->claimed);
    g_autoptr(GPtrArray) advertised = ids_of(evaluator, slot, resource->assigned);
    for (guint i = 0; i < wanted->len; i++)
        if (has_id(taken, wanted->pdata[i]) || (advertised->len > 0 && !has_id(advertised, wanted->pdata[i])))
            return false;
    return true;
}

static bool in_same_hands(const Ad *a, const Ad *b)
{
    const Name *names[] = {
        NAME("State"), NAME("RemoteUser"),        NAME("AccountingGroup"),  NAME("JobStart"),
        NAME("JobId"), NAME("PartitionableSlot"), NAME("MachineResources"), NAME("CpuTopology")};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (!ads_agree_on(a, b, names[i]))
            return false;
    return true;
}

bool claim_fits(Evaluator *evaluator, const Match *match, const Ad *slot)
{
    if (!in_same_hands(match->slot->ad, slot))
        return false;
    g_autoptr(ConstResourceList) resources =
        match->cut_count > 0 ? resource_list_of_slot(evaluator, slot) : NULL;
    Portion cut[MAX_LISTED_RESOURCES];
    for (uint32_t i = 0; resources != NULL && i < resources->count; i++) {
        const Resource *resource = &resources->items[i];
        cut[i] = (Portion){resource->name, amount_cut(evaluator, match, slot, resource->name)};
        if (!amount_fits(cut[i].amount, ad_number(evaluator, slot, resource->name, 0)) ||
            !ids_are_free(evaluator, match, slot, resource))
            return false;
    }
    g_autoptr(ConstAd) matched = with_match_exprs(match, slot);
    const JobAndSlot pair = {evaluator, {.ad = match->job->ad}, {.ad = matched}, NULL};
    return fit_check_requirements(&pair, resources, cut) == REFUSAL_NONE;
}

/* AvailableGPUs = { GPUs_GPU_47011616 } refers to the nested ad of the id "GPU-47011616". */
static bool item_has_id(const Expr *item, const Resource *resource, const GPtrArray *ids)
{
    for (guint i = 0; i < ids->len && expr_kind(item) == EXPR_REFERENCE; i++) {
        g_autofree char *attribute = device_attribute(resource->name->text, ids->pdata[i]);
        if (g_ascii_strcasecmp(attribute, expr_name(item)->text) == 0)
            return true;
    }
    return false;
}

/* Keeps those of the slot's available devices that are among the ids, or those that are not. */
static void filter_available(AdBuilder *builder, const Ad *slot, const Resource *resource,
                             const GPtrArray *ids, bool among)
{
    const Expr *list = ad_lookup(slot, resource->available);
    if (list == NULL || expr_kind(list) != EXPR_LIST)
        return;
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (size_t i = 0; i < expr_child_count(list); i++)
        if (item_has_id(expr_child(list, i), resource, ids) == among)
            g_ptr_array_add(kept, (void *)expr_ref(expr_child(list, i)));
    ad_builder_take(builder, resource->available, expr_new_list((const Expr *const *)kept->pdata, kept->len));
}

static void make_dynamic(AdBuilder *builder, Evaluator *evaluator, const Ad *advertised, const Ad *claim)
{
    ad_builder_remove(builder, NAME("PartitionableSlot"));
    ad_builder_remove(builder, NAME("NumDynamicSlots"));
    ad_builder_set(builder, NAME("DynamicSlot"), value_boolean(true));
    ad_builder_set_string(builder, NAME("SlotType"), "Dynamic");
    g_autoptr(ConstResourceList) resources = resource_list_of_slot(evaluator, advertised);
    for (guint i = 0; i < resources->count; i++) {
        const Resource *resource = &resources->items[i];
        if (ad_lookup(advertised, resource->total) != NULL)
            ad_builder_set(builder, resource->total,
                           quantity_value(ad_number(evaluator, claim, resource->name, 0)));
        if (ad_lookup(advertised, resource->assigned) == NULL)
            continue;
        g_autoptr(GPtrArray) ids = ids_of(evaluator, claim, resource->assigned);
        filter_available(builder, advertised, resource, ids, true);
        ad_builder_remove(builder, resource->assigned);
    }
}

/* Shared by every claimed slot. */
static const Ad *claimed_attributes(void)
{
    static const Ad *attributes;
    static const char text[] =
        "[State = \"Claimed\"; Activity = \"Busy\"; TotalJobRunTime = time() - JobStart]";
    if (g_once_init_enter(&attributes))
        g_once_init_leave(&attributes, ad_parse(text, strlen(text), NULL, NULL));
    return attributes;
}

const Ad *claim_slot_ad(Evaluator *evaluator, const Ad *advertised, const Ad *claim)
{
    AdBuilder *builder = ad_builder_new(advertised);
    if (!ads_agree_on(advertised, claim, NAME("Name")))
        make_dynamic(builder, evaluator, advertised, claim);
    /* The machine may have advertised an occupant or a pending claim, which this claim displaced. */
    const Name *const displaced[] = {NAME("AccountingGroup"), NAME("ConcurrencyLimits"),
                                     NAME("PreemptingUser"),  NAME("PreemptingAccountingGroup"),
                                     NAME("PreemptingRank"),  NAME("PreemptingConcurrencyLimits")};
    for (size_t i = 0; i < G_N_ELEMENTS(displaced); i++)
        if (ad_lookup(advertised, displaced[i]) != NULL)
            ad_builder_remove(builder, displaced[i]);
    Value start = value_integer(ad_integer(evaluator, claim, NAME("JobStart"), 0));
    ad_builder_set(builder, NAME("EnteredCurrentState"), start);
    ad_builder_set(builder, NAME("EnteredCurrentActivity"), start);
    ad_builder_merge(builder, claimed_attributes());
    ad_builder_merge(builder, claim);
    return ad_builder_end(builder);
}

static void subtract(AdBuilder *builder, Evaluator *evaluator, const Ad *slot, const Resource *resource,
                     const Ad *const *claims, size_t count)
{
    if (ad_lookup(slot, resource->name) == NULL)
        return;
    double left = ad_number(evaluator, slot, resource->name, 0);
    bool has_ids = ad_lookup(slot, resource->claimed) != NULL;
    for (size_t i = 0; i < count; i++) {
        left -= ad_number(evaluator, claims[i], resource->name, 0);
        has_ids |= ad_lookup(claims[i], resource->assigned) != NULL;
    }
    ad_builder_set(builder, resource->name, quantity_left(left));
    if (!has_ids)
        return;
    g_autoptr(GPtrArray) taken = ids_of(evaluator, slot, resource->claimed);
    for (size_t i = 0; i < count; i++)
        add_ids(taken, evaluator, claims[i], resource->assigned);
    if (taken->len > 0) {
        set_ids(builder, resource->claimed, taken);
        filter_available(builder, slot, resource, taken, false);
    }
}

const Ad *claim_remainder(Evaluator *evaluator, const Ad *slot, const Ad *const *claims, size_t count)
{
    if (count == 0)
        return ad_ref(slot);
    AdBuilder *builder = ad_builder_new(slot);
    g_autoptr(ConstResourceList) resources = resource_list_of_slot(evaluator, slot);
    for (guint i = 0; i < resources->count; i++)
        subtract(builder, evaluator, slot, &resources->items[i], claims, count);
    int64_t children = ad_integer(evaluator, slot, NAME("NumDynamicSlots"), 0);
    ad_builder_set(builder, NAME("NumDynamicSlots"),
                   value_integer(CLAMP(children, 0, G_MAXINT32) + (int64_t)count));
    return ad_builder_end(builder);
}

double usage_amount(Evaluator *evaluator, const Ad *ad, const Name *name)
{
    double amount = ad_number(evaluator, ad, name, 0);
    return isfinite(amount) && amount > 0 ? amount : 0;
}

AdBuilder *job_in_status(const Ad *job, JobStatus status, int64_t now)
{
    AdBuilder *builder = ad_builder_new(job);
    ad_builder_set(builder, NAME("JobStatus"), value_integer(status));
    ad_builder_set(builder, NAME("EnteredCurrentStatus"), value_integer(now));
    return builder;
}

const Ad *claim_start_job(Evaluator *evaluator, const Ad *job, const Ad *claimed, int64_t now)
{
    AdBuilder *builder = job_in_status(job, JOB_RUNNING, now);
    ad_builder_set_string(builder, NAME("RemoteHost"), ad_string(evaluator, claimed, NAME("Name"), ""));
    ad_builder_set(builder, NAME("JobCurrentStartDate"), value_integer(now));
    ad_builder_set(builder, NAME("ShadowBday"), value_integer(now));
    if (ad_lookup(job, NAME("JobStartDate")) == NULL)
        ad_builder_set(builder, NAME("JobStartDate"), value_integer(now));
    ad_builder_set(builder, NAME("NumJobStarts"),
                   quantity_value(ad_number(evaluator, job, NAME("NumJobStarts"), 0) + 1));
    if (ad_lookup(job, NAME("JobCoolDownExpiration")) != NULL)
        ad_builder_remove(builder, NAME("JobCoolDownExpiration"));
    copy_attribute(builder, claimed, NAME("AssignedCpus"));
    copy_attribute(builder, claimed, NAME("AssignedGPUs"));
    return ad_builder_end(builder);
}

const Ad *claim_stop_job(Evaluator *evaluator, const Ad *job, int64_t now)
{
    AdBuilder *builder = job_in_status(job, JOB_IDLE, now);
    double started = ad_number(evaluator, job, NAME("JobCurrentStartDate"), (double)now);
    double earlier = ad_number(evaluator, job, NAME("RemoteWallClockTime"), 0);
    ad_builder_set(builder, NAME("RemoteWallClockTime"), value_real(earlier + MAX(0, (double)now - started)));
    ad_builder_set_string(builder, NAME("LastRemoteHost"), ad_string(evaluator, job, NAME("RemoteHost"), ""));
    ad_builder_remove(builder, NAME("RemoteHost"));
    ad_builder_remove(builder, NAME("ShadowBday"));
    ad_builder_remove(builder, NAME("AssignedCpus"));
    ad_builder_remove(builder, NAME("AssignedGPUs"));
    return ad_builder_end(builder);
}
