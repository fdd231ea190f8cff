#include "negotiator/result/result.h"

#include "classad/arena.h"
#include "negotiator/pool/hash.h"

#include <math.h>
#include <string.h>

struct ResultStorage {
    Arena arena;
};

CycleResult *cycle_result_new(int64_t now)
{
    CycleResult *result = g_new0(CycleResult, 1);
    result->now = now;
    result->notes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    result->storage = g_new0(struct ResultStorage, 1);
    return result;
}

void *cycle_result_keep(CycleResult *result, const void *data, size_t size)
{
    return size > 0 ? memcpy(arena_allocate(&result->storage->arena, size), data, size) : NULL;
}

const char *cycle_result_keep_text(CycleResult *result, const char *text)
{
    return text != NULL ? cycle_result_keep(result, text, strlen(text) + 1) : NULL;
}

void cycle_result_free(CycleResult *result)
{
    if (result == NULL)
        return;
    for (uint32_t i = 0; i < result->match_count; i++)
        ad_unref(result->matches[i].assigned);
    g_clear_pointer(&result->warnings, g_ptr_array_unref);
    arena_clear(&result->storage->arena);
    g_free(result->storage);
    g_hash_table_unref(result->notes);
    g_free(result->matches);
    g_free(result->waits);
    g_free(result->submitters);
    g_free(result->groups);
    g_free(result);
}

SubmitterFigures submitter_figures(const CycleResult *result, const SubmitterRecord *record,
                                   const Group *negotiating)
{
    SubmitterFigures figures = {.priority = record->priority, .usage = record->usage, .floor = record->floor};
    if (result->group_count == 1)
        return figures;
    const GroupRecord *group = &result->groups[record->group->index];
    figures.group = record->group->name;
    figures.group_quota = group->quota;
    figures.group_usage = group->usage;
    figures.negotiating_group = negotiating != NULL ? negotiating->name : ROOT_GROUP_NAME;
    figures.autoregroup = negotiating == NULL && record->group->autoregroup;
    return figures;
}

double submitter_most_due(const CycleResult *result, const SubmitterRecord *record)
{
    const Group *group = record->group;
    while (group->parent != NULL && group->accepts_surplus)
        group = group->parent;
    bool capped = group->parent != NULL && !record->group->autoregroup;
    return lesser(record->ceiling, capped ? record->entitled : result->pool_size);
}

double submitter_unmet_demand(const CycleResult *result, const SubmitterRecord *record)
{
    double asked = record->idle > 0 ? record->idle_weight * submitter_waiting(record) / record->idle : 0;
    return lesser(asked, greater(0, submitter_most_due(result, record) - record->usage));
}

uint32_t cycle_result_victim_count(const CycleResult *result)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < result->match_count; i++)
        count += result->matches[i].victim_count;
    return count;
}

const char *obstacle_name(const Obstacle *obstacle)
{
    static const char *const names[] = {
        [WAIT_NO_SLOT] = "no-slot",         [WAIT_CLOSED] = "no-slot",        [WAIT_CONDITION] = "condition",
        [WAIT_NO_MACHINE] = "no-machine",   [WAIT_AFTER_TURN] = "after-turn", [WAIT_SHARE] = "share",
        [WAIT_GROUP_SHARE] = "group-share", [WAIT_GROUP_CAP] = "group-cap",   [WAIT_CEILING] = "ceiling",
        [WAIT_EXCLUDED] = "excluded",       [WAIT_SET_ASIDE] = "set-aside",
    };
    bool names_itself = obstacle->reason == WAIT_RULE || obstacle->reason == WAIT_WITHHELD;
    return names_itself ? obstacle->rule : names[obstacle->reason];
}

const char *group_bound_name(GroupBound bound)
{
    static const char *const names[] = {[BOUND_DEMAND] = "demand",
                                        [BOUND_SLOTS] = "slots",
                                        [BOUND_ALLOCATION] = "allocation",
                                        [BOUND_CAP] = "cap"};
    return names[bound];
}

/* To two decimals, unless that would make it look like nothing. */
static double shown(double amount)
{
    return amount > TOLERANCE && amount < 0.01 ? amount : round(amount * 100) / 100 + 0.0;
}

bool obstacle_means_never(const Obstacle *obstacle)
{
    return obstacle->reason == WAIT_NO_MACHINE || obstacle->permanent;
}

bool obstacle_is_lack_of_offers(const Obstacle *obstacle)
{
    return obstacle->reason == WAIT_NO_SLOT || obstacle->reason == WAIT_CLOSED ||
           obstacle->reason == WAIT_CONDITION || obstacle->reason == WAIT_NO_MACHINE;
}

guint obstacle_hash(gconstpointer obstacle)
{
    const Obstacle *of = obstacle;
    uint64_t hash = of->reason;
    const double numbers[] = {of->used, of->limit, of->needed};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        hash = hash_step(hash, (uint64_t)value_real(numbers[i]).integer);
    hash = hash_step(hash, of->subject != NULL ? g_str_hash(of->subject) : 0);
    return (guint)hash_step(hash, of->text != NULL ? g_str_hash(of->text) : 0);
}

gboolean obstacles_equal(gconstpointer left, gconstpointer right)
{
    const Obstacle *a = left, *b = right;
    return a->reason == b->reason && a->used == b->used && a->limit == b->limit && a->needed == b->needed &&
           a->permanent == b->permanent && a->whole_slot == b->whole_slot &&
           g_strcmp0(a->subject, b->subject) == 0 && g_strcmp0(a->text, b->text) == 0;
}

static void describe_bound(GString *out, const Obstacle *obstacle, const char *bound)
{
    g_autofree char *named =
        obstacle->subject != NULL ? g_strconcat(bound, " ", obstacle->subject, NULL) : NULL;
    bound = named != NULL ? named : bound;
    /* Rounding must not make it look as if there were room. */
    double limit = shown(obstacle->limit);
    if (limit > obstacle->limit + TOLERANCE &&
        limit >= shown(obstacle->used) + shown(obstacle->needed) - TOLERANCE)
        limit = floor(obstacle->limit * 100) / 100;
    if (obstacle->permanent && obstacle->whole_slot)
        g_string_append_printf(out, "can never run: %s is %.10g", bound, limit);
    else if (obstacle->permanent)
        g_string_append_printf(out, "can never run: it needs %.10g, and %s is %.10g", shown(obstacle->needed),
                               bound, limit);
    else
        g_string_append_printf(out, "%s is %.10g, with %.10g in use, and %s %.10g", bound, limit,
                               shown(obstacle->used),
                               obstacle->whole_slot ? "a match counts for the whole slot," : "the job needs",
                               shown(obstacle->needed));
}

void obstacle_describe(const Obstacle *obstacle, GString *out)
{
    switch (obstacle->reason) {
    case WAIT_NO_SLOT:
        g_string_append(out, "no slot that fits the job is available");
        break;
    case WAIT_CLOSED:
        g_string_append_printf(out, "the machines that fit the job are closed to new jobs: %s",
                               obstacle->text);
        break;
    case WAIT_CONDITION:
    case WAIT_WITHHELD:
    case WAIT_SET_ASIDE:
        g_string_append(out, obstacle->text);
        break;
    case WAIT_AFTER_TURN:
        g_string_append_printf(out, "%s came to fit the job only after its submitter's last turn",
                               obstacle->subject);
        break;
    case WAIT_NO_MACHINE:
        g_string_append(out, "no machine in the pool fits the job, even when empty");
        break;
    case WAIT_SHARE:
        describe_bound(out, obstacle, "the submitter's fair share");
        break;
    case WAIT_GROUP_SHARE:
        describe_bound(out, obstacle, "the allowance of");
        break;
    case WAIT_GROUP_CAP:
        describe_bound(out, obstacle, "the cap of");
        break;
    case WAIT_CEILING:
        describe_bound(out, obstacle, "the submitter's ceiling");
        break;
    case WAIT_RULE:
        if (obstacle->text != NULL)
            g_string_append(out, obstacle->text);
        else
            describe_bound(out, obstacle, "the limit");
        break;
    case WAIT_EXCLUDED:
        g_string_append(out, "NEGOTIATOR_SUBMITTER_CONSTRAINT leaves the submitter out");
        break;
    }
}

const char *batch_change_name(BatchChange change)
{
    static const char *const names[] = {
        [BATCH_NONE] = NULL, [BATCH_KEPT] = "kept", [BATCH_MOVED] = "moved", [BATCH_ADDED] = "added"};
    return names[change];
}
