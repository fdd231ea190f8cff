#include "tests/support/random-pool.h"

#include <check.h>
#include <inttypes.h>

static const char *const group_names[] = {"bio", "chem", "phys", "phys.hep", "phys.lep", "phys.hep.top"};
static const char *const user_names[] = {"ana", "bo", "cy", "dee", "eli", "fay", "gus"};

typedef struct {
    const char *user;
    char charged_to[32]; /* without the domain */
} Person;

typedef struct {
    RandomPool *pool;
    Person people[G_N_ELEMENTS(user_names)];
    int person_count;
    bool groups, limits, preemption;
    double busy; /* the chance that a slot is occupied */
} Plan;

bool random_chance(RandomPool *pool, double probability)
{
    return g_rand_double(pool->rand) < probability;
}

int random_between(RandomPool *pool, int least, int most)
{
    return g_rand_int_range(pool->rand, least, most + 1);
}

const char *random_pick(RandomPool *pool, const char *choices)
{
    g_auto(GStrv) each = g_strsplit(choices, "|", -1);
    return g_intern_string(each[random_between(pool, 0, (int)g_strv_length(each) - 1)]);
}

void random_shuffle(RandomPool *pool, GPtrArray *ads)
{
    for (int i = (int)ads->len - 1; i > 0; i--) {
        int other = random_between(pool, 0, i);
        void *ad = ads->pdata[i];
        ads->pdata[i] = ads->pdata[other];
        ads->pdata[other] = ad;
    }
}

G_GNUC_PRINTF(1, 0) static const Ad *ad_vprintf(const char *format, va_list arguments)
{
    g_autofree char *attributes = g_strdup_vprintf(format, arguments);
    g_autofree char *text = g_strconcat("[", attributes, "]", NULL);
    g_autoptr(GError) error = NULL;
    const Ad *ad = ad_parse(text, strlen(text), NULL, &error);
    if (ad == NULL)
        ck_abort_msg("%s: %s", text, error->message);
    return ad;
}

const Ad *ad_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const Ad *ad = ad_vprintf(format, arguments);
    va_end(arguments);
    return ad;
}

void ads_amend(GPtrArray *ads, guint index, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autoptr(ConstAd) more = ad_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(ConstAd) old = ads->pdata[index];
    AdBuilder *builder = ad_builder_new(old);
    ad_builder_merge(builder, more);
    ads->pdata[index] = (void *)ad_builder_end(builder);
}

/* Each choice is a call of its own, because C leaves the order of arguments open, and a seed must give the
 * same pool under every compiler. */
static void choose(Plan *plan, GString *text, double probability, const char *name, const char *choices)
{
    if (random_chance(plan->pool, probability))
        g_string_append_printf(text, "%s = %s%s", name, random_pick(plan->pool, choices),
                               text == plan->pool->config ? "\n" : "; ");
}

static void choose_knob(Plan *plan, double probability, const char *knob, const char *choices)
{
    choose(plan, plan->pool->config, probability, knob, choices);
}

static void choose_group_knob(Plan *plan, double probability, const char *family, const char *group,
                              const char *choices)
{
    g_autofree char *knob = g_strconcat(family, group, NULL);
    choose_knob(plan, probability, knob, choices);
}

static void choose_groups(Plan *plan)
{
    for (size_t i = 0; i < G_N_ELEMENTS(group_names); i++) {
        g_string_append_printf(plan->pool->config, "GROUP_NAMES = $(GROUP_NAMES) %s\n", group_names[i]);
        choose_group_knob(plan, 0.3, "GROUP_QUOTA_", group_names[i], "0|3|10|24|500");
        choose_group_knob(plan, 0.9, "GROUP_QUOTA_DYNAMIC_", group_names[i], "0.1|0.25|0.33|0.6");
        choose_group_knob(plan, 0.3, "GROUP_ACCEPT_SURPLUS_", group_names[i], "true|false");
        choose_group_knob(plan, 0.08, "GROUP_AUTOREGROUP_", group_names[i], "true");
    }
    choose_knob(plan, 0.5, "GROUP_ACCEPT_SURPLUS", "true");
    choose_knob(plan, 0.4, "GROUP_QUOTA_ROUND_ROBIN_RATE", "1|2.5|4");
    choose_knob(plan, 0.3, "NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION", "false");
    choose_knob(plan, 0.15, "NEGOTIATOR_STRICT_ENFORCE_QUOTA", "false");
    choose_knob(plan, 0.15, "NEGOTIATOR_USE_WEIGHTED_DEMAND", "false");
}

static void choose_policy(Plan *plan)
{
    choose_knob(plan, 0.5, "NEGOTIATOR_PRE_JOB_RANK",
                "Mips|TARGET.Mips|Cpus|-Cpus|TARGET.RequestMemory - Memory|0|-ScarcityPrice");
    choose_knob(plan, 0.3, "NEGOTIATOR_POST_JOB_RANK", "Memory|Site == \"east\"|Missing");
    choose_knob(plan, 0.3, "NEGOTIATOR_CONSIDER_PREEMPTION", "false");
    choose_knob(plan, 0.1, "USE_GLOBAL_JOB_PRIOS", "true");
    choose_knob(plan, 0.05, "NEGOTIATOR_IGNORE_USER_PRIORITIES", "true");
    choose_knob(plan, 0.1, "NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT", "Site != \"north\"");
    g_string_append(plan->pool->config, "Shift = \"day\"\n");
    choose_knob(plan, 0.7, "NEGOTIATOR_MATCH_EXPRS", "Shift");
    if (plan->preemption) {
        choose_knob(plan, 0.8, "PREEMPTION_REQUIREMENTS",
                    "true|RemoteUserPrio > 1.2 * SubmitterUserPrio|RemoteUserPrio > "
                    "SubmittorPrio|RemoteUserResourcesInUse > RemoteUserFloor|"
                    "RemoteUserResourcesInUse > SubmitterUserResourcesInUse + 2");
        choose_knob(plan, 0.3, "PREEMPTION_RANK", "-Mips|RemoteUserResourcesInUse");
        choose_knob(plan, 0.3, "ALLOW_PSLOT_PREEMPTION", "true");
    }
    if (plan->limits) {
        choose_knob(plan, 1, "DB_LIMIT", "0|3|8");
        choose_knob(plan, 1, "CONCURRENCY_LIMIT_DEFAULT_io", "1|4");
    }
    if (plan->groups)
        choose_groups(plan);
}

static void add_person(Plan *plan, Person *person, const char *user)
{
    RandomPool *pool = plan->pool;
    person->user = user;
    if (plan->groups && random_chance(pool, 0.85))
        g_snprintf(person->charged_to, sizeof person->charged_to, "%s.",
                   group_names[random_between(pool, 0, G_N_ELEMENTS(group_names) - 1)]);
    g_strlcat(person->charged_to, user, sizeof person->charged_to);
    if (random_chance(pool, 0.2))
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    choose(plan, text, 1, "Priority", "1|500|500|777.7|2500|11000|1e6");
    choose(plan, text, plan->limits ? 0.3 : 0, "Ceiling", "0|1|3|8|20");
    choose(plan, text, plan->limits ? 0.2 : 0, "Floor", "2|5|12");
    g_ptr_array_add(pool->accounts,
                    (void *)ad_printf("%sName = \"%s@example.org\"", text->str, person->charged_to));
}

static void add_pending_claim(Plan *plan, GString *text)
{
    const Person *person = &plan->people[random_between(plan->pool, 0, plan->person_count - 1)];
    g_string_append_printf(text, "PreemptingUser = \"%s@example.org\"; ", person->user);
    if (random_chance(plan->pool, 0.8))
        g_string_append_printf(text, "PreemptingAccountingGroup = \"%s@example.org\"; ", person->charged_to);
    choose(plan, text, 0.8, "PreemptingRank", "0.0|2.0|10.0");
    choose(plan, text, plan->limits ? 0.3 : 0, "PreemptingConcurrencyLimits", "\"db\"|\"io.east\"");
}

static void occupy(Plan *plan, GString *text)
{
    const Person *person = &plan->people[random_between(plan->pool, 0, plan->person_count - 1)];
    g_string_append_printf(text,
                           "State = \"Claimed\"; RemoteUser = \"%s@example.org\"; RemoteOwner = RemoteUser; "
                           "AccountingGroup = \"%s@example.org\"; CurrentRank = 0; ",
                           person->user, person->charged_to);
    choose(plan, text, plan->limits ? 0.1 : 0, "ConcurrencyLimits", "\"db\"|\"io.east\"");
    if (random_chance(plan->pool, 0.15))
        add_pending_claim(plan, text);
}

static void add_slot(Plan *plan, const GString *machine, int number, int child, bool partitionable)
{
    g_autoptr(GString) text = g_string_new(machine->str);
    g_autofree char *name = child > 0 ? g_strdup_printf("slot1_%d", child) : g_strdup("slot1");
    g_string_append_printf(text, "Name = \"%s@node%d\"; Machine = \"node%d\"; ", name, number, number);
    choose(plan, text, 1, "Cpus", partitionable ? "0|2|4|8|16" : "1|1|2|4");
    choose(plan, text, 1, "Memory", partitionable ? "1000|8192|32768" : "1024|2048|8192");
    choose(plan, text, 1, "GPUs", "0|0|0|1|2");
    if (partitionable)
        g_string_append(text, "PartitionableSlot = true; MachineResources = \"Cpus Memory Disk GPUs\"; ");
    if (child > 0)
        g_string_append(text, "DynamicSlot = true; ");
    choose(plan, text, child > 0 ? 0.5 : 0, "PslotRollupInformation", "true");
    if (child > 0 || (!partitionable && random_chance(plan->pool, plan->busy)))
        occupy(plan, text);
    else
        g_string_append_printf(text, "State = \"%s\"",
                               random_chance(plan->pool, 0.1) ? random_pick(plan->pool, "Owner|Drained")
                                                              : "Unclaimed");
    g_ptr_array_add(plan->pool->slots, (void *)ad_printf("%s", text->str));
}

static void add_machine(Plan *plan, int number)
{
    g_autoptr(GString) text = g_string_new("SlotID = 1; Disk = 1000000; Requirements = Start && "
                                           "TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory && "
                                           "(TARGET.RequestGPUs ?: 0) <= GPUs; ");
    choose(plan, text, 1, "Site", "\"east\"|\"west\"|\"north\"");
    choose(plan, text, 0.9, "Mips", "800|3000|3000|5100");
    choose(plan, text, 1, "Start",
           "true|true|true|TARGET.RequestMemory <= 2048|TARGET.Owner != \"bo\"|"
           "NegotiatorMatchExprShift =?= \"day\"");
    choose(plan, text, 1, "Rank",
           plan->preemption ? "0|0|10 * (TARGET.Owner == \"cy\")|TARGET.RequestCpus - 2" : "0");
    bool partitionable = random_chance(plan->pool, 0.5);
    add_slot(plan, text, number, 0, partitionable);
    for (int child = 1; partitionable && random_chance(plan->pool, plan->busy); child++)
        add_slot(plan, text, number, child, false);
}

static void add_cluster(Plan *plan, const Person *person, int cluster)
{
    g_autoptr(GString) text = g_string_new("JobStatus = 1; RequestDisk = 1024; ");
    g_string_append_printf(
        text, "ClusterId = %d; Owner = \"%s\"; User = \"%s@example.org\"; AccountingGroup = \"%s\"; ",
        cluster, person->user, person->user, person->charged_to);
    choose(plan, text, 1, "RequestCpus", "1|1|1|2|4|8");
    choose(plan, text, 1, "RequestMemory", "128|512|1024|2048|6144");
    choose(plan, text, 0.15, "RequestGPUs", "1|2");
    choose(plan, text, 0.3, "JobPrio", "-1|1|5");
    choose(plan, text, 0.15, "PreJobPrio1", "-2|3");
    choose(plan, text, 0.15, "PreJobPrio2", "-2|3");
    choose(plan, text, 0.15, "PostJobPrio1", "-2|3");
    choose(plan, text, 0.15, "PostJobPrio2", "-2|3");
    choose(plan, text, 1, "Requirements",
           "true|true|TARGET.Site != \"west\"|TARGET.Mips > 1000|TARGET.Missing");
    choose(plan, text, 0.4, "Rank", "TARGET.Mips|TARGET.Memory|-TARGET.Cpus|-TARGET.ScarcityPrice");
    choose(plan, text, 0.5, "WantPslotPreemption", "true|false");
    choose(plan, text, plan->limits ? 0.4 : 0, "ConcurrencyLimits",
           "\"db\"|\"DB:2\"|\"db, io.east\"|strcat(\"io.\", TARGET.Site)");
    g_autoptr(ConstAd) shared = ad_printf("%s", text->str);
    int count = random_between(plan->pool, 1, 12);
    for (int proc = 0; proc < count; proc++) {
        AdBuilder *builder = ad_builder_new(shared);
        ad_builder_set(builder, NAME("ProcId"), value_integer(proc));
        g_ptr_array_add(plan->pool->jobs, (void *)ad_builder_end(builder));
    }
}

RandomPool *random_pool_empty(uint32_t seed)
{
    RandomPool *pool = g_new(RandomPool, 1);
    *pool = (RandomPool){g_rand_new_with_seed(seed), g_string_new(NULL), ad_array_new(), ad_array_new(),
                         ad_array_new()};
    return pool;
}

RandomPool *random_pool_new(uint32_t seed)
{
    RandomPool *pool = random_pool_empty(seed);
    Plan plan = {.pool = pool};
    plan.groups = random_chance(pool, 0.5);
    plan.limits = random_chance(pool, 0.5);
    plan.preemption = random_chance(pool, 0.5);
    plan.busy = 0.25 * random_between(pool, 0, 3);
    plan.person_count = random_between(pool, 1, G_N_ELEMENTS(user_names));
    bool for_batch = (seed & SEED_FOR_BATCH) != 0;
    if (for_batch) {
        g_string_append(pool->config, "NEGOTIATOR_OPTIMIZE_BATCH = true\n");
        plan.busy /= 2;
    }
    choose_policy(&plan);
    for (int i = 0; i < plan.person_count; i++)
        add_person(&plan, &plan.people[i], user_names[i]);
    for (int number = random_between(pool, for_batch ? 10 : 2, for_batch ? 24 : 16); number > 0; number--)
        add_machine(&plan, number);
    for (int cluster = random_between(pool, 1, 3 * plan.person_count); cluster > 0; cluster--)
        add_cluster(&plan, &plan.people[random_between(pool, 0, plan.person_count - 1)], cluster);
    return pool;
}

void random_pool_free(RandomPool *pool)
{
    g_rand_free(pool->rand);
    g_string_free(pool->config, TRUE);
    g_ptr_array_unref(pool->slots);
    g_ptr_array_unref(pool->jobs);
    g_ptr_array_unref(pool->accounts);
    g_free(pool);
}

Negotiation *random_pool_prepare(const RandomPool *pool, Engine engine)
{
    g_autoptr(Config) config = config_new();
    g_autoptr(GError) error = NULL;
    Negotiation *negotiation = NULL;
    if (config_read_text(config, "config", pool->config->str, &error))
        negotiation = negotiation_new(config, pool->accounts, &error);
    if (negotiation == NULL)
        g_error("%s", error->message);
    negotiation->policy->match.engine = engine;
    return negotiation;
}

Negotiation *random_pool_negotiate(const RandomPool *pool, Engine engine)
{
    Negotiation *negotiation = random_pool_prepare(pool, engine);
    negotiation_run(negotiation, pool->slots, pool->jobs, RANDOM_POOL_NOW, NULL);
    return negotiation;
}

GPtrArray *random_churn(RandomPool *random, Pool *pool, const GPtrArray *ads, void **handles, double leaves,
                        double comes)
{
    GPtrArray *present = g_ptr_array_new();
    bool slots = ads == random->slots;
    for (guint i = 0; i < ads->len; i++) {
        if (handles[i] != NULL && random_chance(random, leaves)) {
            if (slots)
                pool_remove_slot(pool, g_steal_pointer(&handles[i]));
            else
                pool_remove_job(pool, g_steal_pointer(&handles[i]));
        }
        if (handles[i] == NULL && random_chance(random, comes))
            handles[i] = slots ? (void *)pool_add_slot(pool, ads->pdata[i], NULL)
                               : (void *)pool_add_job(pool, ads->pdata[i], NULL);
        if (handles[i] != NULL)
            g_ptr_array_add(present, ads->pdata[i]);
    }
    return present;
}

char *result_to_text(const CycleResult *result)
{
    GString *text = g_string_new(NULL);
    for (const Match *match = result->matches; match < result->matches + result->match_count; match++) {
        g_string_append_printf(text, "%" PRId64 ".%" PRId64 " %s %g", match->job->cluster, match->job->proc,
                               match->slot->name, match->cost);
        for (uint32_t i = 0; i < match->victim_count; i++)
            g_string_append_printf(text, " -%s", match->victims[i]->name);
        g_string_append_c(text, '\n');
    }
    for (const Wait *wait = result->waits; wait < result->waits + result->wait_count; wait++) {
        g_string_append_printf(text, "%" PRId64 ".%" PRId64 " x%u: ", wait->jobs[0]->cluster,
                               wait->jobs[0]->proc, wait->count);
        obstacle_describe(&wait->obstacle, text);
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, FALSE);
}
