#include "tools/web/core-use.h"

#include "classad/literal.h"
#include "negotiator/explain/empty-machines.h"
#include "negotiator/pool/slot-names.h"
#include "negotiator/rules/reservations.h"

#include <math.h>
#include <string.h>

typedef struct {
    const Inquiry *inquiry;
    const IdleCauses *causes;
    CoreUse *use;
    GHashTable *machines, *reasons; /* by name and by label */
    double *matched, *held;         /* cores, by slot */
} CoreCount;

static Machine *machine_of(CoreCount *count, const Slot *slot)
{
    const char *name =
        ad_string(count->inquiry->evaluator, slot->ad, NAME("Machine"), slot_name_host(slot->name));
    Machine *machine = g_hash_table_lookup(count->machines, name);
    if (machine == NULL) {
        machine = g_new(Machine, 1);
        *machine = (Machine){g_strdup(name), .occupancies = g_array_new(false, false, sizeof(Occupancy))};
        g_hash_table_insert(count->machines, machine->name, machine);
        g_ptr_array_add(count->use->machines, machine);
    }
    return machine;
}

static void add_idle(CoreCount *count, Machine *machine, IdleState state, double cores, const char *label)
{
    if (cores <= TOLERANCE)
        return;
    machine->idle[state] += cores;
    machine->has_idle_cores = true;
    count->use->idle += cores;
    IdleReason *reason = g_hash_table_lookup(count->reasons, label);
    if (reason == NULL) {
        reason = g_memdup2(&(IdleReason){.label = g_strdup(label)}, sizeof(IdleReason));
        g_hash_table_insert(count->reasons, reason->label, reason);
        g_ptr_array_add(count->use->reasons, reason);
    }
    reason->cores += cores;
    if (cores > reason->example_cores) {
        reason->example = machine;
        reason->example_cores = cores;
    }
}

static void count_slot(CoreCount *count, const Slot *slot)
{
    Evaluator *evaluator = count->inquiry->evaluator;
    evaluator_reset(evaluator);
    Machine *machine = machine_of(count, slot);
    double cores = ad_number(evaluator, slot->ad, NAME("Cpus"), 1);
    machine->is_draining |= slot_ad_is_draining(slot->ad);
    /* A backfill slot offers again the cores of its machine's other slots. */
    if (!(cores > 0 && isfinite(cores)) || ad_boolean(evaluator, slot->ad, NAME("BackfillSlot"), false))
        return;
    const Submitter *user = slot->occupant ?: slot->claimant;
    if (user != NULL) {
        g_array_append_vals(machine->occupancies, &(Occupancy){user, cores}, 1);
        machine->used += cores;
        count->use->used += cores;
        return;
    }
    double matched = fmin(cores, count->matched[slot->index]);
    add_idle(count, machine, IDLE_FREE, matched, "The next cycle gives them jobs");
    const char *closure = slot_closed_because(evaluator, slot);
    if (closure != NULL) {
        add_idle(count, machine, slot_ad_is_draining(slot->ad) ? IDLE_DRAINING : IDLE_CLOSED, cores - matched,
                 phrase_printf("The machine %s", closure).text);
        return;
    }
    double held = fmin(cores - matched, count->held[slot->index]);
    add_idle(count, machine, IDLE_HELD, held, "Held for a job that needs more room");
    g_autofree char *cause = idle_cause_label(count->causes, slot);
    add_idle(count, machine, IDLE_FREE, cores - matched - held, cause);
}

static void note_cycle(CoreCount *count)
{
    const CycleResult *result = count->inquiry->negotiation->result;
    for (const Match *match = result->matches; match < result->matches + result->match_count; match++) {
        double cores = match->cut_count == 0 ? INFINITY : 0;
        for (const Portion *cut = match->cut; cut < match->cut + match->cut_count; cut++)
            cores += name_equal(cut->name, NAME("Cpus")) ? cut->amount : 0;
        count->matched[match->slot->index] += cores;
    }
    const GPtrArray *notes =
        result->notes != NULL ? g_hash_table_lookup(result->notes, RESERVATION_RULE) : NULL;
    for (guint i = 0; notes != NULL && i < notes->len; i++) {
        const Slot *slot =
            pool_find_slot(count->inquiry->negotiation->pool, literal_text(notes->pdata[i], NAME("Slot")));
        if (slot != NULL)
            count->held[slot->index] += literal_number(notes->pdata[i], NAME("IdleCpus"));
    }
}

int machine_names_compare(const char *a, const char *b)
{
    return strverscmp(strchrnul(a, '.'), strchrnul(b, '.')) ?: strverscmp(a, b);
}

static int compare_machines(const void *left, const void *right)
{
    return machine_names_compare((*(const Machine *const *)left)->name,
                                 (*(const Machine *const *)right)->name);
}

static int compare_reasons(const void *left, const void *right)
{
    const IdleReason *a = *(const IdleReason *const *)left, *b = *(const IdleReason *const *)right;
    return (a->cores < b->cores) - (a->cores > b->cores) ?: strcmp(a->label, b->label);
}

CoreUse *core_use_new(const Inquiry *inquiry, const IdleCauses *causes)
{
    const GPtrArray *slots = pool_slots(inquiry->negotiation->pool);
    CoreUse *use = g_new(CoreUse, 1);
    *use = (CoreUse){g_ptr_array_new(), .reasons = g_ptr_array_new()};
    g_autoptr(GHashTable) machines = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) reasons = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree double *matched = g_new0(double, slots->len), *held = g_new0(double, slots->len);
    CoreCount count = {inquiry, causes, use, machines, reasons, matched, held};
    note_cycle(&count);
    for (guint i = 0; i < slots->len; i++)
        count_slot(&count, slots->pdata[i]);
    g_ptr_array_sort(use->machines, compare_machines);
    g_ptr_array_sort(use->reasons, compare_reasons);
    return use;
}
