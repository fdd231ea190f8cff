#include "negotiator/rebalance/rebalance.h"

#include "negotiator/pool/clauses.h"
#include "negotiator/pool/running-jobs.h"
#include "negotiator/rebalance/what-if.h"
#include "negotiator/rules/peers.h"
#include "negotiator/rules/support.h"

#include <inttypes.h>
#include <string.h>

/* A cycle on a large pool takes milliseconds, so its machines are freed in this many batches, not singly. */
enum {
    BATCHES = 64
};

const char *move_reason_name(MoveReason reason)
{
    static const char *const names[] = {[MOVE_REQUIREMENTS] = "requirements",
                                        [MOVE_ANTI_AFFINITY] = "anti-affinity",
                                        [MOVE_FREES_MACHINE] = "frees-machine"};
    return names[reason];
}

static void move_clear(void *data)
{
    Move *move = data;
    ad_unref(move->job);
    g_free(move->detail);
    g_free(move->destination);
}

static void add_move(GArray *moves, const Runner *runner, MoveReason reason, const char *detail)
{
    Move move = {ad_ref(runner->ad), reason, g_strdup(detail), g_strdup(runner->moved_to)};
    g_array_append_val(moves, move);
}

static int compare_runners(const void *left, const void *right)
{
    const Job *a = (*(const Runner *const *)left)->job, *b = (*(const Runner *const *)right)->job;
    if (a->cluster != b->cluster)
        return a->cluster < b->cluster ? -1 : 1;
    return (a->proc > b->proc) - (a->proc < b->proc);
}

/* The runner, then the rest of its gang. */
static GPtrArray *companions_of(WhatIf *what_if, Runner *runner)
{
    GPtrArray *all = g_ptr_array_new();
    AdIndex *jobs = pool_other_job_index(what_if->pool);
    const AdGroup *gang = ad_index_group_of(jobs, NAME("GangName"), runner->ad);
    g_autofree char *submitter = job_submitter_name(what_if->evaluator, runner->ad);
    for (guint i = 0; gang != NULL && *gang->value != '\0' && i < gang->members->len; i++) {
        const Job *member = gang->members->pdata[i];
        g_autofree char *its_submitter = job_submitter_name(what_if->evaluator, member->ad);
        if (member != runner->job && strcmp(its_submitter, submitter) == 0)
            g_ptr_array_add(all, member->data);
    }
    g_ptr_array_sort(all, compare_runners);
    g_ptr_array_insert(all, 0, runner);
    return all;
}

static GPtrArray *groups_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
}

/* Each runner gets one try. */
static void add_gang(WhatIf *what_if, GPtrArray *groups, Runner *runner)
{
    if (runner->tried)
        return;
    GPtrArray *gang = companions_of(what_if, runner);
    for (guint i = 0; i < gang->len; i++)
        ((Runner *)gang->pdata[i])->tried = true;
    g_ptr_array_add(groups, gang);
}

static void add_companion(GArray *moves, const Runner *runner, MoveReason reason)
{
    add_move(moves, runner, reason, "it moves with the rest of its gang");
}

static bool move_with_gang(WhatIf *what_if, Runner *runner, const char *detail, GArray *moves)
{
    g_autoptr(GPtrArray) groups = groups_new();
    add_gang(what_if, groups, runner);
    what_if_move(what_if, groups, NULL);
    if (groups->len == 0)
        return false;
    const GPtrArray *gang = groups->pdata[0];
    add_move(moves, runner, MOVE_ANTI_AFFINITY, detail);
    for (guint i = 1; i < gang->len; i++)
        add_companion(moves, gang->pdata[i], MOVE_ANTI_AFFINITY);
    return true;
}

/* The job's slot with all that its machine says, and with the machine's resources if the pool lacks it. */
static const Ad *slot_in_full(WhatIf *what_if, const Slot *slot)
{
    const Slot *parent = slot_parent(what_if->pool, slot->name);
    AdBuilder *builder = ad_builder_new(parent != NULL ? parent->ad : slot->ad);
    if (parent != NULL)
        ad_builder_merge(builder, slot->ad);
    const Name *const resources[] = {NAME("Cpus"), NAME("Memory"), NAME("Disk"), NAME("GPUs")};
    for (size_t i = 0; slot->partitionable && i < G_N_ELEMENTS(resources); i++)
        ad_builder_set(builder, resources[i], value_integer(G_MAXINT64));
    return ad_builder_end(builder);
}

/* NULL if the job's Requirements hold. */
static char *broken_clause(WhatIf *what_if, const Runner *runner)
{
    const Slot *slot = job_slot(what_if->pool, what_if->evaluator, runner->job);
    Scope job = {.ad = runner->ad}, own = {.ad = slot != NULL ? slot->ad : NULL};
    evaluator_reset(what_if->evaluator);
    if (slot == NULL ||
        value_is_true(evaluate_attribute(what_if->evaluator, NAME("Requirements"), &job, &own)))
        return NULL;
    g_autoptr(ConstAd) full = slot_in_full(what_if, slot);
    g_autoptr(GPtrArray) clauses = g_ptr_array_new();
    clauses_split(runner->ad, clauses);
    for (guint i = 0; i < clauses->len; i++) {
        if (!value_is_true(evaluate(what_if->evaluator, clauses->pdata[i], &job, &(Scope){.ad = full}))) {
            GString *text = g_string_new("its slot no longer meets ");
            expr_print(text, clauses->pdata[i], SYNTAX_OLD);
            return g_string_free(text, FALSE);
        }
    }
    return NULL;
}

static void mend_requirements(WhatIf *what_if, GArray *moves)
{
    const GPtrArray *runners = what_if->runners;
    g_autoptr(GPtrArray) details = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) groups = groups_new();
    for (guint i = 0; i < runners->len; i++) {
        g_ptr_array_add(details, broken_clause(what_if, runners->pdata[i]));
        if (details->pdata[i] != NULL)
            add_gang(what_if, groups, runners->pdata[i]);
    }
    what_if_move(what_if, groups, NULL);
    for (guint i = 0; i < runners->len; i++) {
        Runner *runner = runners->pdata[i];
        runner->listed = details->pdata[i] != NULL;
        if (runner->listed)
            add_move(moves, runner, MOVE_REQUIREMENTS, details->pdata[i]);
        else if (runner->moved_to != NULL)
            add_companion(moves, runner, MOVE_REQUIREMENTS);
    }
}

/* The jobs in the runner's domain that its AntiAffinity is true of. Sets *unknown for one that has no ad. */
static GPtrArray *find_unwanted(WhatIf *what_if, const Runner *runner, char **place, bool *unknown)
{
    Evaluator *evaluator = what_if->evaluator;
    GPtrArray *unwanted = g_ptr_array_new();
    const GPtrArray *keys = affinity_keys(what_if->policy);
    int key = affinity_key_index(keys, wish_key(evaluator, runner->ad, WISH_ANTI_AFFINITY));
    const Slot *slot = key != UNLISTED_KEY ? job_slot(what_if->pool, evaluator, runner->job) : NULL;
    const AdGroup *domain =
        slot != NULL ? ad_index_group_of(pool_slot_index(what_if->pool), keys->pdata[key], slot->ad) : NULL;
    if (domain == NULL)
        return unwanted;
    *place = g_strdup_printf("%s %s", ((const Name *)keys->pdata[key])->text, domain->value);
    g_autoptr(GArray) tenants = running_jobs_on(what_if->pool, evaluator, domain->members);
    for (guint i = 0; i < tenants->len; i++) {
        const RunningJob *tenant = &g_array_index(tenants, RunningJob, i);
        g_autoptr(ConstAd) other = tenant_ad(evaluator, tenant);
        Scope my = {.ad = runner->job->ad}, target = {.ad = other};
        if (tenant->job == runner->job ||
            !value_is_true(evaluate_attribute(evaluator, wish_name(WISH_ANTI_AFFINITY), &my, &target)))
            continue;
        if (tenant->job != NULL)
            g_ptr_array_add(unwanted, tenant->job->data);
        *unknown |= tenant->job == NULL;
    }
    g_ptr_array_sort(unwanted, compare_runners);
    return unwanted;
}

static bool started_later(WhatIf *what_if, const Runner *a, const Runner *b)
{
    int64_t first = ad_integer(what_if->evaluator, a->ad, NAME("JobCurrentStartDate"), 0);
    int64_t second = ad_integer(what_if->evaluator, b->ad, NAME("JobCurrentStartDate"), 0);
    return first != second ? first > second : compare_runners(&a, &b) > 0;
}

static char *describe_clash(const Runner *other, const char *place)
{
    if (other == NULL)
        return g_strdup_printf("it shares %s with a job that its AntiAffinity avoids", place);
    return g_strdup_printf("it shares %s with job %" PRId64 ".%" PRId64 ", against an AntiAffinity", place,
                           other->job->cluster, other->job->proc);
}

/* Of two that clash the later one moves, since it loses less work; failing that, the other. */
static void part(WhatIf *what_if, Runner *later, Runner *earlier, const char *place, GArray *moves)
{
    g_autofree char *detail = describe_clash(earlier, place);
    g_autofree char *other_detail = describe_clash(later, place);
    if (move_with_gang(what_if, later, detail, moves) ||
        (earlier != NULL && move_with_gang(what_if, earlier, other_detail, moves)) || later->listed)
        return;
    later->listed = true;
    add_move(moves, later, MOVE_ANTI_AFFINITY, detail);
}

static void mend_anti_affinity(WhatIf *what_if, Runner *runner, GArray *moves)
{
    if (runner->moved_to != NULL || job_attribute(runner->ad, wish_name(WISH_ANTI_AFFINITY)) == NULL)
        return;
    g_autofree char *place = NULL;
    bool unknown = false;
    g_autoptr(GPtrArray) unwanted = find_unwanted(what_if, runner, &place, &unknown);
    if (unknown)
        part(what_if, runner, NULL, place, moves);
    for (guint i = 0; i < unwanted->len && runner->moved_to == NULL; i++) {
        Runner *other = unwanted->pdata[i];
        bool is_later = started_later(what_if, runner, other);
        if (other->moved_to == NULL)
            part(what_if, is_later ? runner : other, is_later ? other : runner, place, moves);
    }
}

typedef struct {
    char *name;
    double used, free; /* in Cpus */
} Machine;

static void machine_clear(void *machine)
{
    g_free(((Machine *)machine)->name);
}

static int compare_machines(const void *left, const void *right)
{
    const Machine *a = left, *b = right;
    if (a->used != b->used)
        return a->used < b->used ? -1 : 1;
    return a->free != b->free ? (a->free > b->free ? -1 : 1) : strcmp(a->name, b->name);
}

/* The least used first. */
static GArray *busy_machines(WhatIf *what_if)
{
    GArray *machines = g_array_new(FALSE, FALSE, sizeof(Machine));
    g_array_set_clear_func(machines, machine_clear);
    const GPtrArray *slots = pool_slots(what_if->pool);
    for (guint i = 0; i < slots->len; i++) {
        const AdGroup *group = ad_index_group_of(pool_slot_index(what_if->pool), NAME("Machine"),
                                                 ((const Slot *)slots->pdata[i])->ad);
        if (group == NULL || group->members->pdata[0] != slots->pdata[i])
            continue;
        Machine machine = {0};
        for (guint s = 0; s < group->members->len; s++) {
            const Slot *slot = group->members->pdata[s];
            double cpus = ad_number(what_if->evaluator, slot->ad, NAME("Cpus"), 1);
            machine.free += slot->occupant == NULL && slot->candidate ? cpus : 0;
        }
        g_autoptr(GArray) tenants = running_jobs_on(what_if->pool, what_if->evaluator, group->members);
        for (guint t = 0; t < tenants->len; t++)
            machine.used += tenant_amount(what_if->evaluator, &g_array_index(tenants, RunningJob, t),
                                          NAME("Cpus"), NAME("RequestCpus"));
        if (tenants->len > 0) {
            machine.name = g_strdup(group->value);
            g_array_append_val(machines, machine);
        }
    }
    g_array_sort(machines, compare_machines);
    return machines;
}

static GArray *running_jobs_of_machine(WhatIf *what_if, const char *machine)
{
    const AdGroup *slots = ad_index_find(pool_slot_index(what_if->pool), NAME("Machine"), ad_key, machine);
    return running_jobs_on(what_if->pool, what_if->evaluator, slots->members);
}

/* Moving to an empty machine, the one just left included, frees none. */
static bool is_on_busy_machine(WhatIf *what_if, const Slot *slot)
{
    g_autoptr(GArray) tenants =
        running_jobs_of_machine(what_if, ad_string(what_if->evaluator, slot->ad, NAME("Machine"), ""));
    return tenants->len > 0;
}

/* NULL unless all may move. A gang is not stopped for this, and a OnePerMachine job belongs where it is. */
static GPtrArray *runners_on(WhatIf *what_if, const char *machine)
{
    g_autoptr(GArray) tenants = running_jobs_of_machine(what_if, machine);
    g_autoptr(GPtrArray) runners = g_ptr_array_new();
    for (guint i = 0; i < tenants->len; i++) {
        const Job *job = g_array_index(tenants, RunningJob, i).job;
        const Runner *runner = job != NULL ? job->data : NULL;
        if (runner == NULL || runner->tried || runner->moved_to != NULL ||
            job_attribute(job->ad, NAME("GangName")) != NULL ||
            ad_boolean(what_if->evaluator, job->ad, NAME("OnePerMachine"), false))
            return NULL;
        g_ptr_array_add(runners, job->data);
    }
    g_ptr_array_sort(runners, compare_runners);
    return g_steal_pointer(&runners);
}

/* `room` is the free Cpus of the busy machines. */
static void free_batch(WhatIf *what_if, const Machine *batch, guint count, double *room, GArray *moves)
{
    g_autoptr(GPtrArray) groups = groups_new();
    g_autoptr(GHashTable) sources = g_hash_table_new(NULL, NULL);
    double left = *room;
    for (const Machine *machine = batch; machine < batch + count; machine++) {
        GPtrArray *runners =
            machine->used + machine->free <= left + TOLERANCE ? runners_on(what_if, machine->name) : NULL;
        if (runners == NULL)
            continue;
        left -= machine->used + machine->free;
        g_ptr_array_add(groups, runners);
        g_hash_table_insert(sources, runners, (void *)machine);
    }
    what_if_move(what_if, groups, is_on_busy_machine);
    for (guint g = 0; g < groups->len; g++) {
        const GPtrArray *runners = groups->pdata[g];
        const Machine *machine = g_hash_table_lookup(sources, runners);
        *room -= machine->used + machine->free;
        g_autofree char *detail =
            g_strdup_printf("moving %g job%s frees %s", COUNTED(runners->len), machine->name);
        for (guint i = 0; i < runners->len; i++)
            add_move(moves, runners->pdata[i], MOVE_FREES_MACHINE, detail);
    }
}

static void free_machines(WhatIf *what_if, GArray *moves)
{
    g_autoptr(GArray) machines = busy_machines(what_if);
    double room = 0;
    for (guint i = 0; i < machines->len; i++)
        room += g_array_index(machines, Machine, i).free;
    guint size = (machines->len + BATCHES - 1) / BATCHES;
    for (guint i = 0; i < machines->len; i += size)
        free_batch(what_if, &g_array_index(machines, Machine, i), MIN(size, machines->len - i), &room, moves);
}

GArray *rebalance_plan(const GPtrArray *slots, const GPtrArray *jobs, const Ledger *ledger,
                       const Policy *policy, int64_t now)
{
    g_autoptr(WhatIf) what_if = what_if_new(slots, jobs, ledger, policy, now);
    GArray *moves = g_array_new(FALSE, FALSE, sizeof(Move));
    g_array_set_clear_func(moves, move_clear);
    GPtrArray *runners = what_if->runners;
    g_ptr_array_sort(runners, compare_runners);
    mend_requirements(what_if, moves);
    for (guint i = 0; i < runners->len; i++)
        mend_anti_affinity(what_if, runners->pdata[i], moves);
    free_machines(what_if, moves);
    return moves;
}
