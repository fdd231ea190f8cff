#include "tests/support/random-rules.h"

#include <string.h>

enum {
    FIRST_RUNNING_CLUSTER = 1000,
};

static const char aversions[] = "TARGET.App == MY.App|TARGET.Owner != MY.Owner|true|TARGET.Noisy|"
                                "TARGET.ClusterId == MY.ClusterId && TARGET.ProcId != MY.ProcId|"
                                "TARGET.App == \"DB\" && TARGET.RequestCpus > 1";

static void maybe(RandomPool *pool, GString *text, double probability, const char *name, const char *choices)
{
    if (random_chance(pool, probability))
        g_string_append_printf(text, "%s = %s; ", name, random_pick(pool, choices));
}

static void add_knobs(RandomPool *pool, unsigned uses)
{
    if (uses & USES_START_LIMITS)
        g_string_append_printf(pool->config,
                               "START_LIMIT_NAMES = site, owner\nSTART_LIMIT_site_CONSTRAINT = MY.Heavy\n"
                               "START_LIMIT_site_PER = TARGET.Site\nSTART_LIMIT_site_COUNT = %d\n"
                               "START_LIMIT_site_WINDOW = %d\n"
                               "START_LIMIT_owner_PER = Owner\nSTART_LIMIT_owner_COUNT = %d\n",
                               STARTS_PER_SITE, START_WINDOW, STARTS_PER_OWNER);
    if (uses & USES_LOAD)
        g_string_append(pool->config, "JOB_LOAD_ADJUSTMENT = 1\n");
    if (uses & USES_AFFINITY)
        g_string_append(pool->config, "AFFINITY_KEYS = Machine, Site\n");
    if (uses & USES_RESERVATIONS)
        g_string_append_printf(pool->config, "RESERVATION_DELAY = 50\nRESERVATION_MAX_FRACTION = %g\n",
                               HELD_FRACTION);
}

/* What a job may have whether it runs or not. */
static void add_traits(RandomPool *pool, unsigned uses, GString *text)
{
    if (uses & USES_AFFINITY) {
        maybe(pool, text, 0.8, "App", "\"db\"|\"web\"|strcat(\"d\", \"b\")");
        maybe(pool, text, 0.3, "Noisy", "true|false|RequestCpus > 1");
        maybe(pool, text, 0.3, "AntiAffinity", aversions);
        maybe(pool, text, 0.2, "AntiAffinityKey", "\"Site\"|\"machine\"");
    }
    if (uses & USES_GANGS)
        maybe(pool, text, 0.6, "GangName", "\"x\"|\"y\"|\"z\"");
    if (uses & USES_RESERVATIONS)
        maybe(pool, text, 0.4, "AllowedExecuteDuration", "30|500|5000");
}

static void amend_idle_jobs(RandomPool *pool, unsigned uses, Evaluator *evaluator)
{
    g_autoptr(GString) text = g_string_new("");
    for (guint i = 0; i < pool->jobs->len; i++) {
        if (ad_integer(evaluator, pool->jobs->pdata[i], NAME("ProcId"), 0) == 0) {
            add_traits(pool, uses, g_string_truncate(text, 0));
            maybe(pool, text, uses & USES_START_LIMITS ? 0.5 : 0, "Heavy", "true");
            maybe(pool, text, uses & USES_THREADS ? 0.7 : 0, "CpuPlacement",
                  "\"pack\"|\"scatter\"|\"exclusive\"");
            maybe(pool, text, uses & USES_GPUS ? 0.5 : 0, "RequestGPUs", "1");
            maybe(pool, text, uses & USES_GPUS ? 0.5 : 0, "RequireGPUs", "Capability > 0|Capability == 2");
            maybe(pool, text, uses & USES_AFFINITY ? 0.3 : 0, "Affinity",
                  "TARGET.App == MY.App|TARGET.Noisy");
            maybe(pool, text, uses & USES_AFFINITY ? 0.3 : 0, "AffinityKey", "\"Site\"");
            maybe(pool, text, uses & USES_ONE_PER_MACHINE ? 0.3 : 0, "OnePerMachine", "true");
            bool in_gang = strstr(text->str, "GangName") != NULL;
            maybe(pool, text, in_gang ? 1 : 0, "GangSize", "1|2|3|5|9");
            maybe(pool, text, in_gang ? 0.4 : 0, "GangKey", "\"Site\"");
            maybe(pool, text, uses & USES_RESERVATIONS ? 0.7 : 0, "QDate", "1|2|3");
        }
        ads_amend(pool->jobs, i, "%s", text->str);
    }
}

static void add_running_jobs(RandomPool *pool, unsigned uses, Evaluator *evaluator)
{
    for (guint i = 0; i < pool->slots->len; i++) {
        const Ad *slot = pool->slots->pdata[i];
        const char *user = ad_string(evaluator, slot, NAME("RemoteUser"), NULL);
        if (user == NULL)
            continue;
        g_autoptr(GString) text = g_string_new("");
        add_traits(pool, uses, text);
        const char *charged = ad_string(evaluator, slot, NAME("AccountingGroup"), "");
        g_ptr_array_add(pool->jobs,
                        (void *)ad_printf("%sJobStatus = 2; ClusterId = %u; ProcId = 0; Owner = \"%.*s\"; "
                                          "User = \"%s\"; AccountingGroup = \"%.*s\"; RemoteHost = \"%s\"; "
                                          "RequestCpus = %g",
                                          text->str, FIRST_RUNNING_CLUSTER + i, (int)strcspn(user, "@"), user,
                                          user, (int)strcspn(charged, "@"), charged,
                                          ad_string(evaluator, slot, NAME("Name"), ""),
                                          ad_number(evaluator, slot, NAME("Cpus"), 0)));
    }
}

/* Deals the ids 0 to `count` - 1, shuffled, to the machine's slots that are not partitionable. */
static void deal_ids(RandomPool *pool, Evaluator *evaluator, guint first, guint end, const char *resource,
                     int count)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    for (int id = 0; id < count; id++)
        g_ptr_array_add(ids, GINT_TO_POINTER(id));
    random_shuffle(pool, ids);
    for (guint i = first, dealt = 0; i < end; i++) {
        const Ad *slot = pool->slots->pdata[i];
        bool has_all = ad_boolean(evaluator, slot, NAME("PartitionableSlot"), false);
        g_autoptr(GString) text = g_string_new("");
        int64_t amount = has_all ? count : ad_integer(evaluator, slot, name_permanent(resource), 0);
        for (int n = 0; n < amount; n++)
            g_string_append_printf(text, "%s%d", n > 0 ? "," : "",
                                   has_all ? n : GPOINTER_TO_INT(ids->pdata[dealt++]));
        ads_amend(pool->slots, i, "Assigned%s = \"%s\"", resource, text->str);
    }
}

static void amend_machine(RandomPool *pool, unsigned uses, Evaluator *evaluator, guint first, guint end)
{
    int cpus = 0, gpus = 0;
    for (guint i = first; i < end; i++) {
        cpus += (int)ad_integer(evaluator, pool->slots->pdata[i], NAME("Cpus"), 0);
        gpus += (int)ad_integer(evaluator, pool->slots->pdata[i], NAME("GPUs"), 0);
    }
    g_autoptr(GString) text = g_string_new("");
    if ((uses & USES_THREADS) && cpus > 0 && random_chance(pool, 0.9)) {
        int cores = (cpus + 1) / 2;
        for (int core = 0; core < cores; core++)
            g_string_append_printf(text, "%s{%d, %d}", core > 0 ? ", " : "CpuTopology = {", 2 * core,
                                   2 * core + 1);
        g_string_append(text, "}; ");
        deal_ids(pool, evaluator, first, end, "Cpus", 2 * cores);
    }
    if (uses & USES_GPUS) {
        for (int id = 0; id < gpus; id++)
            g_string_append_printf(text, "GPUs_%d = [Capability = %d]; ", id, id % 3);
        deal_ids(pool, evaluator, first, end, "GPUs", gpus);
    }
    maybe(pool, text, uses & USES_MAX_JOBS ? 0.7 : 0, "MaxJobs", "0|1|2|4");
    if (uses & USES_LOAD)
        g_string_append_printf(text, "Start = AdjustedLoadAvg < %d; ", MAX_LOAD);
    for (guint i = first; i < end; i++)
        ads_amend(pool->slots, i, "%s", text->str);
}

RandomPool *random_rules_new(uint32_t seed, unsigned uses)
{
    RandomPool *pool = random_pool_new(seed);
    g_autoptr(Evaluator) evaluator = evaluator_new(RANDOM_POOL_NOW);
    add_knobs(pool, uses);
    amend_idle_jobs(pool, uses, evaluator);
    add_running_jobs(pool, uses, evaluator);
    for (guint first = 0, end = 1; first < pool->slots->len; first = end++) {
        while (end < pool->slots->len &&
               ad_boolean(evaluator, pool->slots->pdata[end], NAME("DynamicSlot"), false))
            end++;
        amend_machine(pool, uses, evaluator, first, end);
    }
    return pool;
}
