#include "tests/tools/why/random-conditions.h"

#include "classad/literal.h"

static const char slot_conditions[] =
    "KeyboardIdle > 900|LoadAvg < 0.5|!(ClockMin < 1080 && TARGET.Owner != \"ana\")|"
    "ifThenElse(TARGET.RequestCpus > 1, KeyboardIdle > 900, true)|SubmitterUserResourcesInUse < UserLimit|"
    "(SubmitterGroupResourcesInUse ?: 0) < UserLimit";
static const char job_conditions[] =
    "TARGET.LoadAvg < 0.5|SubmitterUserResourcesInUse < OwnLimit|TARGET.Cpus < 4|"
    "(SubmitterGroupResourcesInUse ?: 0) + RequestCpus <= OwnLimit";

static void add_clause(GPtrArray *ads, guint index, const char *attribute, const char *clause)
{
    g_autoptr(GString) old = g_string_new(NULL);
    expr_print(old, ad_lookup(ads->pdata[index], name_permanent(attribute)), SYNTAX_EXACT);
    ads_amend(ads, index, "%s = (%s) && (%s)", attribute, old->str, clause);
}

static bool is_dynamic(const RandomPool *pool, guint slot)
{
    return slot < pool->slots->len && ad_lookup(pool->slots->pdata[slot], NAME("DynamicSlot")) != NULL;
}

static void add_ideal(GPtrArray *ideal, const RandomPool *pool, guint first, guint end)
{
    const Name *const resources[] = {NAME("Cpus"), NAME("Memory"), NAME("Disk"), NAME("GPUs")};
    const Name *const claims[] = {NAME("RemoteUser"), NAME("AccountingGroup"), NAME("PreemptingUser"),
                                  NAME("PreemptingAccountingGroup"), NAME("RetirementTimeRemaining")};
    AdBuilder *builder = ad_builder_new(pool->slots->pdata[first]);
    for (size_t r = 0; r < G_N_ELEMENTS(resources); r++) {
        int64_t total = 0;
        for (guint i = first; i < end; i++)
            total += literal_integer(pool->slots->pdata[i], resources[r]);
        ad_builder_set(builder, resources[r], value_integer(total));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(claims); i++)
        ad_builder_remove(builder, claims[i]);
    g_ptr_array_add(ideal, (void *)ad_builder_end(builder));
    ads_amend(ideal, ideal->len - 1, "State = \"Unclaimed\"; AdjustedLoadAvg = 0; " SLOT_AT_REST);
}

static void amend_machine(RandomPool *pool, GPtrArray *ideal, guint first, guint end)
{
    const char *condition = random_chance(pool, 0.6) ? random_pick(pool, slot_conditions) : "true";
    const char *figures =
        random_pick(pool, "KeyboardIdle = 3|LoadAvg = 0.9|ClockMin = 600|UserLimit = 2|UserLimit = 6");
    for (guint i = first; i < end; i++) {
        add_clause(pool->slots, i, "Start", condition);
        ads_amend(pool->slots, i,
                  SLOT_AT_REST
                  "; Requirements = Start && WithinResourceLimits; "
                  "WithinResourceLimits = TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory && "
                  "(TARGET.RequestGPUs ?: 0) <= GPUs");
        ads_amend(pool->slots, i, "%s", figures);
    }
    add_ideal(ideal, pool, first, end);
    /* With Requirements left as they are, a draining machine's own START could not be known. */
    bool drained = g_str_equal(literal_string(pool->slots->pdata[first], NAME("State")), "Drained");
    for (guint i = random_chance(pool, 0.25) || drained ? first : end; i < end; i++) {
        bool claimed = ad_lookup(pool->slots->pdata[i], NAME("RemoteUser")) != NULL;
        ads_amend(pool->slots, i, "Draining = true; Requirements = false; State = \"%s\"",
                  claimed ? "Claimed" : "Drained");
    }
}

GPtrArray *random_conditions_add(RandomPool *pool)
{
    GPtrArray *ideal = ad_array_new();
    /* In a few machines, one that is closed more often decides the answer. */
    guint most = random_between(pool, 1, 8), end = 1;
    for (guint first = 0; first < pool->slots->len && ideal->len < most; first = end++) {
        while (is_dynamic(pool, end))
            end++;
        amend_machine(pool, ideal, first, end);
    }
    g_ptr_array_set_size(pool->slots, (int)end - 1);
    const char *condition = "true";
    for (guint i = 0; i < pool->jobs->len; i++) {
        if (ad_lookup(pool->jobs->pdata[i], NAME("Requirements")) == NULL)
            continue;
        if (literal_integer(pool->jobs->pdata[i], NAME("ProcId")) == 0)
            condition = random_chance(pool, 0.4) ? random_pick(pool, job_conditions) : "true";
        add_clause(pool->jobs, i, "Requirements", condition);
        ads_amend(pool->jobs, i, "OwnLimit = 4");
    }
    return ideal;
}

void random_conditions_reopen(RandomPool *pool, guint slot)
{
    bool claimed = ad_lookup(pool->slots->pdata[slot], NAME("RemoteUser")) != NULL;
    ads_amend(pool->slots, slot, "Draining = false; State = \"%s\"", claimed ? "Claimed" : "Unclaimed");
    if (ad_lookup(pool->slots->pdata[slot], NAME("WithinResourceLimits")) != NULL)
        ads_amend(pool->slots, slot, "Requirements = Start && WithinResourceLimits");
}
