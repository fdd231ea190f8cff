#include "negotiator/rules/debts.h"

#include "negotiator/rules/reservations.h"
#include "negotiator/rules/support.h"

#include <math.h>

/* Submitters fall below their shares all the time, and fair share soon makes that up. So one is owed only
 * once it lacks this fraction of the pool, which others have and want to keep; and then until it is paid. */
#define LEAST_PART_OF_POOL 0.1

/* What the submitters of one group have in common. */
typedef struct {
    Debt debt;
    double inverse_factors; /* summed over those that take a share */
    double borrowed;        /* beyond their shares, by those with idle jobs */
    double unused;          /* of the subtree's quota, and not yet owed to a group in it */
} GroupFigures;

static Debt debt_new(const char *name, PromiseKind kind, double promised, const double *usage)
{
    return (Debt){name, kind, promised, usage, .owed = promised - *usage};
}

static void claim_unused(GroupFigures *all, const Group *group, double weight)
{
    for (; group->parent != NULL; group = group->parent)
        all[group->index].unused -= weight;
}

static void find_group_debts(const RuleContext *context, GroupFigures *all)
{
    const GroupTree *tree = context->policy->groups;
    double wanted = 0;
    for (uint32_t i = 1; i < tree->count; i++) {
        const GroupRecord *record = cycle_group(context->cycle, &tree->groups[i]);
        double wanted_of_quota = lesser(record->quota, record->demand);
        wanted += wanted_of_quota;
        all[i].unused += record->subtree_quota - record->subtree_usage;
        claim_unused(all, record->group, greater(0, wanted_of_quota - record->usage));
    }
    /* Oversubscribed quotas cannot all be kept. */
    double size = cycle_group(context->cycle, &tree->groups[0])->subtree_quota;
    double kept = wanted > size ? size / wanted : 1;
    for (uint32_t i = 1; i < tree->count; i++) {
        const GroupRecord *record = cycle_group(context->cycle, &tree->groups[i]);
        double unused = 0, own = greater(record->quota, record->usage);
        for (const Group *above = record->group; above->parent != NULL; above = above->parent)
            unused = greater(unused, all[above->index].unused);
        double more = CLAMP(record->allocated - own, 0, unused);
        claim_unused(all, record->group, more);
        double promised = lesser((more > 0 ? own + more : record->quota) * kept, record->attainable);
        all[i].debt = debt_new(record->group->name, PROMISE_QUOTA, promised, &record->usage);
    }
}

/* The submitters for whose own debts the last cycle held something. */
static GHashTable *earlier_creditors(const RuleContext *context, const GPtrArray *notes)
{
    GHashTable *submitters = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < notes->len; i++) {
        const char *name = ad_string(context->evaluator, notes->pdata[i], NAME("OwedTo"), NULL);
        if (name != NULL &&
            g_str_equal(ad_string(context->evaluator, notes->pdata[i], NAME("Promise"), ""), "share"))
            g_hash_table_add(submitters, pool_find_submitter(context->pool, name));
    }
    return submitters;
}

static Debt own_debt(const RuleContext *context, const SubmitterRecord *record, const GroupFigures *group,
                     bool was_owed)
{
    double lasting = record->entitled / record->share / record->factor / group->inverse_factors;
    double share = lesser(record->entitled, lasting);
    double lent = lesser(share - record->usage, lesser(record->idle_weight, group->borrowed));
    if (!was_owed && lent < LEAST_PART_OF_POOL * pool_size(context->pool) - TOLERANCE)
        share = 0;
    return debt_new(record->name, share > record->floor ? PROMISE_SHARE : PROMISE_FLOOR,
                    greater(share, record->floor), &record->usage);
}

static int compare_creditors(const void *left, const void *right)
{
    const Creditor *a = left, *b = right;
    double a_lacks = a->debt->owed / a->debt->promised, b_lacks = b->debt->owed / b->debt->promised;
    if (a_lacks != b_lacks)
        return a_lacks > b_lacks ? -1 : 1;
    return (a->record->place > b->record->place) - (a->record->place < b->record->place);
}

GArray *debts_find(const RuleContext *context, const GPtrArray *notes)
{
    const GPtrArray *submitters = pool_submitters(context->pool);
    GroupFigures *groups = context_new0(context, GroupFigures, context->policy->groups->count);
    find_group_debts(context, groups);
    for (guint i = 0; i < submitters->len; i++) {
        const SubmitterRecord *record = cycle_submitter(context->cycle, submitters->pdata[i]);
        GroupFigures *group = &groups[record->group->index];
        group->inverse_factors += record->share > 0 ? 1 / record->factor : 0;
        group->borrowed += record->idle > 0 ? greater(0, record->usage - record->entitled) : 0;
    }
    g_autoptr(GHashTable) were_owed = earlier_creditors(context, notes);
    GArray *creditors = context_array(context, sizeof(Creditor));
    for (guint i = 0; i < submitters->len; i++) {
        const SubmitterRecord *record = cycle_submitter(context->cycle, submitters->pdata[i]);
        if (record->submitter->run_count == 0 || !(record->share > 0))
            continue;
        GroupFigures *group = &groups[record->group->index];
        Debt own = own_debt(context, record, group, g_hash_table_contains(were_owed, record->submitter));
        Creditor creditor = {record, .debt = &group->debt};
        if (own.owed > greater(0, group->debt.owed) + TOLERANCE)
            creditor.debt = context_own(context, g_memdup2(&own, sizeof own), g_free);
        if (creditor.debt->owed > TOLERANCE)
            g_array_append_val(creditors, creditor);
    }
    g_array_sort(creditors, compare_creditors);
    return creditors->len > 0 ? creditors : NULL;
}

double creditor_room(const Creditor *creditor, bool within_own_share)
{
    const SubmitterRecord *record = creditor->record;
    double room = creditor->debt->owed - creditor->debt->taken;
    return within_own_share && creditor->debt->kind == PROMISE_QUOTA
               ? lesser(room, record->entitled - record->usage - creditor->taken)
               : room;
}

void creditor_take(Creditor *creditor, double weight)
{
    creditor->taken += weight;
    creditor->debt->taken += weight;
}

bool debt_is_overheld(const Debt *debt)
{
    return debt->held > greater(0, debt->promised - *debt->usage) + TOLERANCE;
}

const char *debt_kind_name(const Debt *debt)
{
    static const char *const names[] = {
        [PROMISE_QUOTA] = "quota", [PROMISE_SHARE] = "share", [PROMISE_FLOOR] = "floor"};
    return names[debt->kind];
}

char *debt_describe(const Debt *debt)
{
    return g_strdup_printf("%s%s is still owed %.6g of its %s", debt->kind == PROMISE_QUOTA ? "group " : "",
                           debt->name, debt->owed, debt_kind_name(debt));
}

static const Ad *debt_note(const Debt *debt)
{
    g_autofree char *name = g_strconcat("debt/", debt_kind_name(debt), "/", debt->name, NULL);
    AdBuilder *note = ledger_note_new(RESERVATION_RULE, name);
    ad_builder_set_string(note, NAME("OwedTo"), debt->name);
    ad_builder_set_string(note, NAME("Promise"), debt_kind_name(debt));
    ad_builder_set(note, NAME("Owed"), quantity_value(greater(0, debt->promised - *debt->usage)));
    ad_builder_set(note, NAME("Held"), quantity_value(debt->held));
    return ad_builder_end(note);
}

void debts_save(const GArray *creditors, GPtrArray *notes)
{
    if (creditors == NULL)
        return;
    g_autoptr(GHashTable) saved = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < creditors->len; i++) {
        Debt *debt = g_array_index(creditors, Creditor, i).debt;
        if (debt->held > TOLERANCE && g_hash_table_add(saved, debt))
            g_ptr_array_add(notes, (void *)debt_note(debt));
    }
}
