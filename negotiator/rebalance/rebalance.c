/* Three passes over one WhatIf, each seeing the moves before it: jobs whose Requirements no longer hold, jobs
 * that clash by AntiAffinity, and machines that can be emptied. A job moves at most once, and with its gang.
 */
#include "negotiator/rebalance/rebalance.h"

#include "negotiator/pool/clauses.h"
#include "negotiator/pool/running-jobs.h"
#include "negotiator/pool/slot-names.h"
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

static void add_move(GArray *moves, const MovableJob *movable, MoveReason reason, const char *detail)
{
    Move move = {ad_ref(movable->ad), reason, g_strdup(detail), g_strdup(movable->moved_to)};
    g_array_append_val(moves, move);
}

static int compare_movables(const void *left, const void *right)
{
    return job_compare_ids((*(const MovableJob *const *)left)->job, (*(const MovableJob *const *)right)->job);
}

/* The job, then the rest of its gang. */
static GPtrArray *gang_of(WhatIf *what_if, MovableJob *movable)
{
    GPtrArray *all = g_ptr_array_new();
    AdIndex *jobs = pool_other_job_index(what_if->pool);
    const AdGroup *gang = ad_index_group_of(jobs, NAME("GangName"), movable->ad);
    g_autofree char *submitter = job_submitter_name(what_if->evaluator, movable->ad);
    for (guint i = 0; gang != NULL && *gang->value != '\0' && i < gang->members->len; i++) {
        const Job *member = gang->members->pdata[i];
        g_autofree char *its_submitter = job_submitter_name(what_if->evaluator, member->ad);
        if (member != movable->job && strcmp(its_submitter, submitter) == 0)
            g_ptr_array_add(all, member->data);
    }
    g_ptr_array_sort(all, compare_movables);
    g_ptr_array_insert(all, 0, movable);
    return all;
}

static GPtrArray *groups_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
}

/* Each job gets one try. */
static void add_gang(WhatIf *what_if, GPtrArray *groups, MovableJob *movable)
{
    if (movable->tried)
        return;
    GPtrArray *gang = gang_of(what_if, movable);
    for (guint i = 0; i < gang->len; i++)
        ((MovableJob *)gang->pdata[i])->tried = true;
    g_ptr_array_add(groups, gang);
}

static void add_gang_member(GArray *moves, const MovableJob *movable, MoveReason reason)
{
    add_move(moves, movable, reason, "it moves with the rest of its gang");
}

static bool move_with_gang(WhatIf *what_if, MovableJob *movable, const char *detail, GArray *moves)
{
    g_autoptr(GPtrArray) groups = groups_new();
    add_gang(what_if, groups, movable);
    what_if_move(what_if, groups, NULL);
    if (groups->len == 0)
        return false;
    const GPtrArray *gang = groups->pdata[0];
    add_move(moves, movable, MOVE_ANTI_AFFINITY, detail);
    for (guint i = 1; i < gang->len; i++)
        add_gang_member(moves, gang->pdata[i], MOVE_ANTI_AFFINITY);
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
static char *broken_clause(WhatIf *what_if, const MovableJob *movable)
{
    const Slot *slot = job_slot(what_if->pool, what_if->evaluator, movable->job);
    Scope job = {.ad = movable->ad}, own = {.ad = slot != NULL ? slot->ad : NULL};
    evaluator_reset(what_if->evaluator);
    if (slot == NULL ||
        value_is_true(evaluate_attribute(what_if->evaluator, NAME("Requirements"), &job, &own)))
        return NULL;
    g_autoptr(ConstAd) full = slot_in_full(what_if, slot);
    g_autoptr(GPtrArray) clauses = g_ptr_array_new();
    clauses_split(movable->ad, clauses);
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
    const GPtrArray *movables = what_if->movables;
    g_autoptr(GPtrArray) details = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) groups = groups_new();
    for (guint i = 0; i < movables->len; i++) {
        g_ptr_array_add(details, broken_clause(what_if, movables->pdata[i]));
        if (details->pdata[i] != NULL)
            add_gang(what_if, groups, movables->pdata[i]);
    }
    what_if_move(what_if, groups, NULL);
    for (guint i = 0; i < movables->len; i++) {
        MovableJob *movable = movables->pdata[i];
        movable->listed = details->pdata[i] != NULL;
        if (movable->listed)
            add_move(moves, movable, MOVE_REQUIREMENTS, details->pdata[i]);
        else if (movable->moved_to != NULL)
            add_gang_member(moves, movable, MOVE_REQUIREMENTS);
    }
}

/* The jobs in the job's domain that its AntiAffinity is true of. Sets *unknown for one that has no ad. */
static GPtrArray *find_unwanted(WhatIf *what_if, const MovableJob *movable, char **place, bool *unknown)
{
    Evaluator *evaluator = what_if->evaluator;
    GPtrArray *unwanted = g_ptr_array_new();
    const GPtrArray *keys = affinity_keys(what_if->policy);
    int key = affinity_key_index(keys, term_key(evaluator, movable->ad, ANTI_AFFINITY));
    const Slot *slot = key != UNLISTED_KEY ? job_slot(what_if->pool, evaluator, movable->job) : NULL;
    const AdGroup *domain =
        slot != NULL ? ad_index_group_of(pool_slot_index(what_if->pool), keys->pdata[key], slot->ad) : NULL;
    if (domain == NULL)
        return unwanted;
    *place = g_strdup_printf("%s %s", ((const Name *)keys->pdata[key])->text, domain->value);
    g_autoptr(GArray) running = running_jobs_on(what_if->pool, evaluator, domain->members);
    for (guint i = 0; i < running->len; i++) {
        const RunningJob *one = &g_array_index(running, RunningJob, i);
        g_autoptr(ConstAd) other = running_job_ad(evaluator, one);
        Scope my = {.ad = movable->job->ad}, target = {.ad = other};
        if (one->job == movable->job ||
            !value_is_true(evaluate_attribute(evaluator, term_name(ANTI_AFFINITY), &my, &target)))
            continue;
        if (one->job != NULL)
            g_ptr_array_add(unwanted, one->job->data);
        *unknown |= one->job == NULL;
    }
    g_ptr_array_sort(unwanted, compare_movables);
    return unwanted;
}

static bool started_later(WhatIf *what_if, const MovableJob *a, const MovableJob *b)
{
    int64_t first = ad_integer(what_if->evaluator, a->ad, NAME("JobCurrentStartDate"), 0);
    int64_t second = ad_integer(what_if->evaluator, b->ad, NAME("JobCurrentStartDate"), 0);
    return first != second ? first > second : compare_movables(&a, &b) > 0;
}

static char *describe_clash(const MovableJob *other, const char *place)
{
    if (other == NULL)
        return g_strdup_printf("it shares %s with a job that its AntiAffinity avoids", place);
    return g_strdup_printf("it shares %s with job %" PRId64 ".%" PRId64 ", against an AntiAffinity", place,
                           other->job->cluster, other->job->proc);
}

/* Of two that clash the later one moves, since it loses less work; failing that, the other. */
static void part(WhatIf *what_if, MovableJob *later, MovableJob *earlier, const char *place, GArray *moves)
{
    g_autofree char *detail = describe_clash(earlier, place);
    g_autofree char *other_detail = describe_clash(later, place);
    if (move_with_gang(what_if, later, detail, moves) ||
        (earlier != NULL && move_with_gang(what_if, earlier, other_detail, moves)) || later->listed)
        return;
    later->listed = true;
    add_move(moves, later, MOVE_ANTI_AFFINITY, detail);
}

static void mend_anti_affinity(WhatIf *what_if, MovableJob *movable, GArray *moves)
{
    if (movable->moved_to != NULL || job_attribute(movable->ad, term_name(ANTI_AFFINITY)) == NULL)
        return;
    g_autofree char *place = NULL;
    bool unknown = false;
    g_autoptr(GPtrArray) unwanted = find_unwanted(what_if, movable, &place, &unknown);
    if (unknown)
        part(what_if, movable, NULL, place, moves);
    for (guint i = 0; i < unwanted->len && movable->moved_to == NULL; i++) {
        MovableJob *other = unwanted->pdata[i];
        bool is_later = started_later(what_if, movable, other);
        if (other->moved_to == NULL)
            part(what_if, is_later ? movable : other, is_later ? other : movable, place, moves);
    }
}

typedef struct {
    char *name;
    double used, free; /* in Cpus */
} BusyMachine;

static void machine_clear(void *machine)
{
    g_free(((BusyMachine *)machine)->name);
}

static int compare_machines(const void *left, const void *right)
{
    const BusyMachine *a = left, *b = right;
    if (a->used != b->used)
        return a->used < b->used ? -1 : 1;
    return a->free != b->free ? (a->free > b->free ? -1 : 1) : strcmp(a->name, b->name);
}

/* The least used first. */
static GArray *busy_machines(WhatIf *what_if)
{
    GArray *machines = g_array_new(FALSE, FALSE, sizeof(BusyMachine));
    g_array_set_clear_func(machines, machine_clear);
    const GPtrArray *slots = pool_slots(what_if->pool);
    for (guint i = 0; i < slots->len; i++) {
        const AdGroup *group = ad_index_group_of(pool_slot_index(what_if->pool), NAME("Machine"),
                                                 ((const Slot *)slots->pdata[i])->ad);
        if (group == NULL || group->members->pdata[0] != slots->pdata[i])
            continue;
        BusyMachine machine = {0};
        for (guint s = 0; s < group->members->len; s++) {
            const Slot *slot = group->members->pdata[s];
            double cpus = ad_number(what_if->evaluator, slot->ad, NAME("Cpus"), 1);
            machine.free += slot->occupant == NULL && slot->candidate ? cpus : 0;
        }
        g_autoptr(GArray) running = running_jobs_on(what_if->pool, what_if->evaluator, group->members);
        for (guint t = 0; t < running->len; t++)
            machine.used += running_job_amount(what_if->evaluator, &g_array_index(running, RunningJob, t),
                                               NAME("Cpus"), NAME("RequestCpus"));
        if (running->len > 0) {
            machine.name = g_strdup(group->value);
            g_array_append_val(machines, machine);
        }
    }
    g_array_sort(machines, compare_machines);
    return machines;
}

static const GPtrArray *slots_of_machine(WhatIf *what_if, const char *machine)
{
    return ad_index_find(pool_slot_index(what_if->pool), NAME("Machine"), ad_key, machine)->members;
}

/* Moving to an empty machine, the one just left included, frees none. */
static bool is_on_busy_machine(WhatIf *what_if, const Slot *slot)
{
    const GPtrArray *slots =
        slots_of_machine(what_if, ad_string(what_if->evaluator, slot->ad, NAME("Machine"), ""));
    for (guint i = 0; i < slots->len; i++)
        if (((const Slot *)slots->pdata[i])->occupant != NULL)
            return true;
    g_autoptr(GArray) running = running_jobs_on(what_if->pool, what_if->evaluator, slots);
    return running->len > 0;
}

/* NULL unless all may move. A gang is not stopped for this, and a OnePerMachine job belongs where it is. */
static GPtrArray *movables_on(WhatIf *what_if, const char *machine)
{
    g_autoptr(GArray) running =
        running_jobs_on(what_if->pool, what_if->evaluator, slots_of_machine(what_if, machine));
    g_autoptr(GPtrArray) movables = g_ptr_array_new();
    for (guint i = 0; i < running->len; i++) {
        const Job *job = g_array_index(running, RunningJob, i).job;
        const MovableJob *movable = job != NULL ? job->data : NULL;
        if (movable == NULL || movable->tried || movable->moved_to != NULL ||
            job_attribute(job->ad, NAME("GangName")) != NULL ||
            ad_boolean(what_if->evaluator, job->ad, NAME("OnePerMachine"), false))
            return NULL;
        g_ptr_array_add(movables, job->data);
    }
    g_ptr_array_sort(movables, compare_movables);
    return g_steal_pointer(&movables);
}

/* `room` is the free Cpus of the busy machines. */
static void free_batch(WhatIf *what_if, const BusyMachine *batch, guint count, double *room, GArray *moves)
{
    g_autoptr(GPtrArray) groups = groups_new();
    g_autoptr(GHashTable) sources = g_hash_table_new(NULL, NULL);
    double left = *room;
    for (const BusyMachine *machine = batch; machine < batch + count; machine++) {
        GPtrArray *movables =
            machine->used + machine->free <= left + TOLERANCE ? movables_on(what_if, machine->name) : NULL;
        if (movables == NULL)
            continue;
        left -= machine->used + machine->free;
        g_ptr_array_add(groups, movables);
        g_hash_table_insert(sources, movables, (void *)machine);
    }
    what_if_move(what_if, groups, is_on_busy_machine);
    for (guint g = 0; g < groups->len; g++) {
        const GPtrArray *movables = groups->pdata[g];
        const BusyMachine *machine = g_hash_table_lookup(sources, movables);
        *room -= machine->used + machine->free;
        g_autofree char *detail =
            g_strdup_printf("moving %g job%s frees %s", COUNTED(movables->len), machine->name);
        for (guint i = 0; i < movables->len; i++)
            add_move(moves, movables->pdata[i], MOVE_FREES_MACHINE, detail);
    }
}

static void free_machines(WhatIf *what_if, GArray *moves)
{
    g_autoptr(GArray) machines = busy_machines(what_if);
    double room = 0;
    for (guint i = 0; i < machines->len; i++)
        room += g_array_index(machines, BusyMachine, i).free;
    guint size = (machines->len + BATCHES - 1) / BATCHES;
    for (guint i = 0; i < machines->len; i += size)
        free_batch(what_if, &g_array_index(machines, BusyMachine, i), MIN(size, machines->len - i), &room,
                   moves);
}

GArray *rebalance_plan(const GPtrArray *slots, const GPtrArray *jobs, const Ledger *ledger,
                       const Policy *policy, int64_t now)
{
    g_autoptr(WhatIf) what_if = what_if_new(slots, jobs, ledger, policy, now);
    GArray *moves = g_array_new(FALSE, FALSE, sizeof(Move));
    g_array_set_clear_func(moves, move_clear);
    GPtrArray *movables = what_if->movables;
    g_ptr_array_sort(movables, compare_movables);
    mend_requirements(what_if, moves);
    for (guint i = 0; i < movables->len; i++)
        mend_anti_affinity(what_if, movables->pdata[i], moves);
    free_machines(what_if, moves);
    return moves;
}
