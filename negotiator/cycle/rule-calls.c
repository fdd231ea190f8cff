/* Puts the cycle's questions to the rules that are in use and concern the job.
 *
 * Each rule is asked once what it wants of an autocluster, and the answers are kept as masks with a bit for
 * each place in cycle->rules. So a job that no rule concerns costs a test of a mask. A match is taken back
 * from just the rules that recorded it, in the opposite order. */
#include "negotiator/cycle/cycle-private.h"

G_STATIC_ASSERT(RULE_COUNT <= 16);

/* Takes the first rule off a mask of AutoclusterState; NULL once it is empty. */
static const ActiveRule *next_rule(const Cycle *cycle, unsigned *mask)
{
    if (*mask == 0)
        return NULL;
    const ActiveRule *active = &cycle->rules[__builtin_ctz(*mask)];
    *mask &= *mask - 1;
    return active;
}

void rules_begin(Cycle *cycle, const Ledger *ledger)
{
    for (uint32_t i = 0; i < RULE_COUNT; i++) {
        const Rule *rule = all_rules[i];
        void *state =
            rule->begin(&cycle->context, cycle->policy->rules[i].data, ledger_notes(ledger, rule->name));
        if (state != NULL)
            cycle->rules[cycle->rule_count++] = (ActiveRule){rule, state};
    }
    for (uint32_t i = 0; i < cycle->rule_count; i++)
        if (cycle->rules[i].rule->prepare != NULL)
            cycle->rules[i].rule->prepare(cycle->rules[i].state);
}

bool cycle_words_reasons(const Cycle *cycle)
{
    return cycle->options.explain != EXPLAIN_NOTHING && cycle->options.explain != EXPLAIN_BY_NAME;
}

void *cycle_rule_state(const Cycle *cycle, const Rule *rule)
{
    for (uint32_t i = 0; i < cycle->rule_count; i++)
        if (cycle->rules[i].rule == rule)
            return cycle->rules[i].state;
    return NULL;
}

const GroupRecord *cycle_group(const Cycle *cycle, const Group *group)
{
    return group_record(cycle, group);
}

AutoclusterState *rules_autocluster(Cycle *cycle, const Job *job)
{
    AutoclusterState *autocluster = &cycle->autoclusters[job->autocluster->index];
    if (autocluster->known)
        return autocluster;
    autocluster->known = true;
    for (uint32_t i = 0; i < cycle->rule_count; i++) {
        Concern concern = cycle->rules[i].rule->concern(cycle->rules[i].state, job);
        uint16_t bit = 1U << i;
        autocluster->check_job |= concern & CONCERN_JOB ? bit : 0;
        autocluster->check_offer |= concern & CONCERN_OFFER ? bit : 0;
        autocluster->confine |= concern & CONCERN_CONFINE ? bit : 0;
        autocluster->record |= concern & CONCERN_RECORD ? bit : 0;
        autocluster->record_victim |= concern & CONCERN_VICTIM ? bit : 0;
        autocluster->place |= concern & CONCERN_PLACE ? bit : 0;
    }
    return autocluster;
}

void cycle_warn(Cycle *cycle, char *text)
{
    if (cycle->result->warnings == NULL)
        cycle->result->warnings = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_insert(cycle->result->warnings, 0, text);
}

void rules_sign(Cycle *cycle, const Rule *rule, Obstacle *why)
{
    if (why == NULL)
        return;
    why->reason = rule == &rule_set_aside ? WAIT_SET_ASIDE : WAIT_RULE;
    why->rule = why->reason == WAIT_RULE ? rule->name : NULL;
    why->subject = cycle_result_keep_text(cycle->result, why->subject);
    why->text = cycle_result_keep_text(cycle->result, why->text);
}

bool rules_admit_job(Cycle *cycle, const Job *job, Obstacle *why)
{
    unsigned mask = rules_autocluster(cycle, job)->check_job;
    for (const ActiveRule *active; (active = next_rule(cycle, &mask)) != NULL;) {
        if (!active->rule->admit_job(active->state, job, why)) {
            rules_sign(cycle, active->rule, why);
            return false;
        }
    }
    return true;
}

Admission rules_admit_offer(Cycle *cycle, const Job *job, Offer *offer, Obstacle *why)
{
    unsigned mask = rules_autocluster(cycle, job)->check_offer;
    for (const ActiveRule *active; (active = next_rule(cycle, &mask)) != NULL;) {
        G_GNUC_UNUSED double cost = offer->cost;
        Admission answer = active->rule->admit_offer(active->state, job, offer, why);
        INVARIANT(active->rule->may_raise_cost || !(offer->cost > cost));
        if (answer != ADMIT_YES) {
            rules_sign(cycle, active->rule, why);
            return answer;
        }
    }
    return ADMIT_YES;
}

static const GPtrArray *confine(Cycle *cycle, const Job *job)
{
    const GPtrArray *fewest = NULL;
    unsigned mask = rules_autocluster(cycle, job)->confine;
    for (const ActiveRule *active; (active = next_rule(cycle, &mask)) != NULL;) {
        const GPtrArray *slots = active->rule->confine(active->state, job);
        if (fewest == NULL || (slots != NULL && slots->len < fewest->len))
            fewest = slots;
    }
    return fewest;
}

void rules_narrow(Cycle *cycle, Request *request)
{
    if (request->among == NULL)
        request->among = confine(cycle, request->job);
    unsigned mask = rules_autocluster(cycle, request->job)->check_offer;
    for (const ActiveRule *active; (active = next_rule(cycle, &mask)) != NULL;)
        if (active->rule->add_bars != NULL)
            active->rule->add_bars(active->state, request);
}

double rules_spare(const Cycle *cycle, const Slot *slot, const Name *resource)
{
    double spare = INFINITY;
    for (const ActiveRule *active = cycle->rules; active < cycle->rules + cycle->rule_count; active++)
        if (active->rule->spare != NULL)
            spare = lesser(spare, active->rule->spare(active->state, slot, resource));
    return spare;
}

double cycle_places(Cycle *cycle, const Job *job, const GArray *rooms)
{
    double places = INFINITY;
    unsigned mask = rules_autocluster(cycle, job)->check_offer;
    for (const ActiveRule *active; (active = next_rule(cycle, &mask)) != NULL;)
        if (active->rule->places != NULL)
            places = lesser(places, active->rule->places(active->state, job, rooms));
    return places;
}

/* The other rules are not asked, since most jobs of a long queue get no further than this. */
bool rules_hold_to_spare(const Cycle *cycle, const Job *job)
{
    for (const ActiveRule *active = cycle->rules; active < cycle->rules + cycle->rule_count; active++)
        if (active->rule->spare != NULL && (active->rule->concern(active->state, job) & CONCERN_SPARE) == 0)
            return false;
    return true;
}

bool rules_give_only_spare(const Cycle *cycle, const Submitter *submitter)
{
    for (const ActiveRule *active = cycle->rules; active < cycle->rules + cycle->rule_count; active++)
        if (active->rule->gives_only_spare != NULL &&
            !active->rule->gives_only_spare(active->state, submitter))
            return false;
    return true;
}

bool rules_may_place(const Cycle *cycle)
{
    for (const ActiveRule *active = cycle->rules; active < cycle->rules + cycle->rule_count; active++)
        if (active->rule->place != NULL)
            return true;
    return false;
}

uint16_t rules_record(Cycle *cycle, Match *match)
{
    const AutoclusterState *autocluster = rules_autocluster(cycle, match->job);
    uint16_t concerned = autocluster->record | (match->victim_count > 0 ? autocluster->record_victim : 0);
    unsigned mask = concerned;
    for (const ActiveRule *active; (active = next_rule(cycle, &mask)) != NULL;)
        active->rule->record(active->state, match);
    return concerned;
}

void rules_take_back(Cycle *cycle, const Match *match, uint16_t recorded_by)
{
    for (uint32_t i = cycle->rule_count; i-- > 0;) {
        const ActiveRule *active = &cycle->rules[i];
        if ((recorded_by >> i & 1) != 0 && active->rule->take_back != NULL)
            active->rule->take_back(active->state, match);
    }
}

bool rules_place(Cycle *cycle, Turn *turn, const JobRun *run)
{
    unsigned mask = rules_autocluster(cycle, run->jobs[0])->place;
    const ActiveRule *active = next_rule(cycle, &mask);
    if (active != NULL)
        active->rule->place(active->state, turn, run);
    return active != NULL;
}

bool rules_explain(Cycle *cycle, const Job *job, Obstacle *why)
{
    unsigned mask = rules_autocluster(cycle, job)->place;
    const ActiveRule *active = next_rule(cycle, &mask);
    if (active == NULL || active->rule->explain == NULL || !active->rule->explain(active->state, job, why))
        return false;
    rules_sign(cycle, active->rule, why);
    return true;
}

void rules_explain_no_slot(Cycle *cycle)
{
    for (const ActiveRule *active = cycle->rules; active < cycle->rules + cycle->rule_count; active++)
        if (active->rule->explain_no_slot != NULL)
            active->rule->explain_no_slot(active->state, cycle->result->waits, cycle->result->wait_count);
}

void rules_finish(Cycle *cycle)
{
    CycleResult *result = cycle->result;
    for (uint32_t i = 0; i < cycle->rule_count; i++) {
        const ActiveRule *active = &cycle->rules[i];
        if (active->rule->finish == NULL)
            continue;
        GPtrArray *notes = ad_array_new();
        g_hash_table_insert(result->notes, (char *)active->rule->name, notes);
        int64_t wanted = active->rule->finish(active->state, notes);
        if (wanted != 0 && (result->next_cycle == 0 || wanted < result->next_cycle))
            result->next_cycle = wanted;
    }
}
