/* A verdict and its evidence, for people. */
#include "tools/why/verdict.h"

#include <math.h>

enum {
    MAX_OFFERS = 3,
    MAX_RIVALS = 6,
    MAX_SLOT_CLAUSES = 8,
};

static void print_submitter(const JobVerdict *verdict)
{
    const CycleResult *result = verdict->inquiry->negotiation->result;
    const SubmitterRecord *record = verdict->submitter;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s is number %u of %u in line, with priority %s. It is entitled to %s",
                    record->name, record->place, result->submitter_count, amount(record->priority).text,
                    amount(record->entitled).text);
    g_string_append_printf(text, " of the pool's %s, holds %s and gains %s in this cycle",
                           amount(result->pool_size).text, amount(record->usage_before).text,
                           amount(record->gained).text);
    if (isfinite(record->ceiling))
        g_string_append_printf(text, "; its ceiling is %s", amount(record->ceiling).text);
    const GroupRecord *group = &result->groups[record->group->index];
    if (record->group->parent != NULL)
        g_string_append_printf(text, ". Its group %s has a quota of %s, and comes to use %s",
                               record->group->name, amount(group->quota).text, amount(group->usage).text);
    if (verdict->ahead > 0)
        g_string_append_printf(text, ". It has %s waiting ahead of this one",
                               counted(verdict->ahead, "job").text);
    /* The answer has said so already if the group is what holds the job. */
    bool told = verdict->wait != NULL && obstacle_is_of_group(&verdict->wait->obstacle);
    g_autofree char *unlisted = told ? NULL : verdict_unlisted_group(verdict);
    print_heading("%s.%s%s", text->str, unlisted != NULL ? " " : "", unlisted != NULL ? unlisted : "");
}

static void print_inversions(const JobVerdict *verdict)
{
    const GArray *all = verdict->inversions;
    if (all->len == 0)
        return;
    bool waits = verdict->fate == FATE_WAITS;
    print_heading(waits ? "Submitters with a worse priority start jobs while it waits:"
                        : "It starts while submitters with a better priority wait:");
    const TableColumn columns[] = {{"Submitter", ALIGN_LEFT},
                                   {"Priority", ALIGN_RIGHT},
                                   {waits ? "Starts" : "Waiting", ALIGN_RIGHT},
                                   {"Because", ALIGN_PROSE}};
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns));
    for (guint i = 0; i < MIN(all->len, MAX_RIVALS); i++) {
        const PriorityInversion *inversion = &g_array_index(all, PriorityInversion, i);
        g_autofree char *cause = inversion_cause(verdict, inversion);
        table_add(table, inversion->rival->name);
        table_add(table, amount(inversion->rival->priority).text);
        table_add_integer(table, inversion->count);
        table_add(table, cause);
    }
    table_print(table);
    print_rest(all->len, MAX_RIVALS, "row");
}

static void print_machines(const JobVerdict *verdict)
{
    static const char *const states[] = {
        [MISMATCH_CLOSED] = "closed: draining, or in the Owner, Matched or Preempting state",
        [MISMATCH_TAKEN] = "taken earlier in this cycle",
        [MISMATCH_AMOUNT] = "too little left",
        [MISMATCH_JOB_REFUSES] = "refused by the job's Requirements, as it now stands",
        [MISMATCH_SLOT_REFUSES] = "refusing the job, as it now stands",
        [MISMATCH_OCCUPIED] = "in use, and the job may not preempt there",
        [MISMATCH_NONE] = "with room for it",
    };
    print_heading(
        "%s would run it if empty. %s, there were:", counted(verdict->analysis->fit_count, "machine").text,
        verdict->wait->matches_made == 0 ? "When the cycle began" : "When the cycle came to it");
    g_autoptr(Table) table = table_new((const TableColumn[]){{NULL, ALIGN_RIGHT}, {NULL, ALIGN_PROSE}}, 2);
    for (MismatchKind kind = 0; kind < MISMATCH_KIND_COUNT; kind++) {
        if (verdict->machines[kind] == 0)
            continue;
        table_addf(table, "  %u", verdict->machines[kind]);
        table_addf(table, "%s%s", kind == MISMATCH_AMOUNT ? "with " : "", states[kind]);
    }
    if (verdict->offers > verdict->machines[MISMATCH_NONE]) {
        table_addf(table, "  %u", verdict->offers - verdict->machines[MISMATCH_NONE]);
        table_add(table, "more slots that it could take or preempt");
    }
    table_print(table);
}

static void add_clause(Table *table, const Analysis *analysis, const Clause *clause)
{
    static const char *const sides[] = {
        [CLAUSE_JOB] = "job", [CLAUSE_RESOURCE] = "request", [CLAUSE_SLOT] = "machine"};
    bool conflicts = g_ptr_array_find(analysis->conflict, clause, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    table_add(table, conflicts ? "*" : clause->waived > 0 ? "~" : "");
    table_add(table, sides[clause->side]);
    table_addf(table, "%u of %u", clause->passed, clause->applies);
    table_style(table, conflicts ? STYLE_BAD : STYLE_PLAIN);
    clause_print(clause, text);
    table_add(table, text->str);
    if (analysis->fit_count > 0 || !(conflicts || clause->passed + clause->waived == 0) ||
        !clause_describe_remedy(clause, g_string_assign(text, "-> ")))
        return;
    for (int blank = 0; blank < 3; blank++)
        table_add(table, "");
    table_add(table, text->str);
    table_style(table, STYLE_WARNING);
}

static int compare_by_refusals(const void *left, const void *right, void *conflict)
{
    const Clause *a = *(const Clause *const *)left, *b = *(const Clause *const *)right;
    int order = g_ptr_array_find(conflict, b, NULL) - g_ptr_array_find(conflict, a, NULL);
    uint32_t by_a = a->applies - a->passed, by_b = b->applies - b->passed;
    return order != 0 ? order : (by_a < by_b) - (by_a > by_b);
}

static bool any_is_waived(const GPtrArray *clauses)
{
    for (guint i = 0; i < clauses->len; i++)
        if (((const Clause *)clauses->pdata[i])->waived > 0)
            return true;
    return false;
}

/* All of the job's clauses; of the machines' many, those that refuse it most. */
static void print_clauses(const Analysis *analysis)
{
    static const TableColumn columns[] = {
        {"", ALIGN_LEFT}, {"Side", ALIGN_LEFT}, {"Passing", ALIGN_RIGHT}, {"Clause", ALIGN_PROSE}};
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns));
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (guint i = 0; i < analysis->clauses->len; i++) {
        Clause *clause = analysis->clauses->pdata[i];
        if (clause->side == CLAUSE_JOB)
            g_ptr_array_add(shown, clause);
        else if (clause->passed < clause->applies)
            g_ptr_array_add(others, clause);
    }
    g_ptr_array_sort_with_data(others, compare_by_refusals, analysis->conflict);
    for (guint i = 0; i < MIN(others->len, MAX_SLOT_CLAUSES); i++)
        g_ptr_array_add(shown, others->pdata[i]);
    for (guint i = 0; i < shown->len; i++)
        add_clause(table, analysis, shown->pdata[i]);

    print_heading("Of %s, taken as empty, the job accepts %u, is accepted by %u, and fits %u%s:",
                  counted(analysis->slot_count, "machine").text, analysis->job_accepts,
                  analysis->slot_accepts, analysis->fit_count,
                  analysis->conflict->len > 0 ? "; * marks the fewest clauses that none passes together"
                                              : "");
    table_print(table);
    print_rest(others->len, MAX_SLOT_CLAUSES, "machine clause");
    if (any_is_waived(shown))
        print_prose(STYLE_DIM,
                    "~ marks a clause that can change with time or use. It rules out no machine here.");
}

static void print_wait(const JobVerdict *verdict)
{
    const Analysis *analysis = verdict->analysis;
    if (analysis->fit_count > 0)
        print_machines(verdict);
    if (verdict->wait->obstacle.reason != WAIT_NO_MACHINE)
        print_submitter(verdict);
    print_inversions(verdict);
    if (analysis->fit_count < analysis->slot_count || any_is_waived(analysis->clauses))
        print_clauses(analysis);
}

static void print_match(const JobVerdict *verdict)
{
    print_heading("%s made it an offer:", counted(verdict->ranking->len, "slot").text);
    ranking_print(verdict->ranking, MAX_OFFERS, verdict->chosen);
    if (verdict->forgone != NULL)
        print_heading("It would have preferred %s, but %s.", verdict->forgone->slot->name,
                      verdict->forgone->bar == BAR_COST
                          ? "that costs more than was left of its submitter's share or limits"
                          : "a placement rule or a limit refuses that");
    if (verdict->overruled != NULL) {
        g_autofree char *ours = ranked_offer_text(verdict->chosen, RANK_JOB);
        g_autofree char *theirs = ranked_offer_text(verdict->overruled, RANK_JOB);
        print_heading("Its own Rank prefers %s, %s against %s, but NEGOTIATOR_PRE_JOB_RANK counts first.",
                      verdict->overruled->slot->name, theirs, ours);
    }
    print_submitter(verdict);
    print_inversions(verdict);
}

static void print_started(const JobVerdict *verdict)
{
    g_autoptr(GArray) pair = g_array_new(FALSE, FALSE, sizeof(RankedOffer));
    g_array_append_vals(pair, verdict->chosen, 1);
    if (verdict->second == NULL) {
        print_heading("These were the ranks of its match. No other machine would take it now.");
    } else {
        RankLevel level = ranking_decider(verdict->chosen, verdict->second);
        bool better = level < RANK_COUNT && verdict->second->ranks[level] > verdict->chosen->ranks[level];
        g_array_insert_vals(pair, better ? 0 : 1, verdict->second, 1);
        g_autofree char *outcome =
            level == RANK_COUNT
                ? g_strdup("ties with it")
                : g_strconcat(better ? "is ahead by " : "comes second by ", rank_title(level), NULL);
        print_heading("Beside the ranks of its match, the best other machine now, %s, %s:",
                      verdict->second->slot->name, outcome);
    }
    const RankedOffer *first = &g_array_index(pair, RankedOffer, 0);
    ranking_print(pair, pair->len, first->slot == verdict->chosen->slot ? first : first + 1);
}

void verdict_print(const JobVerdict *verdict)
{
    g_autofree char *sentence = verdict_sentence(verdict);
    print_prose(STYLE_BOLD, "%s", sentence);
    if (verdict->fate == FATE_WAITS)
        print_wait(verdict);
    else if (verdict->fate == FATE_MATCHED)
        print_match(verdict);
    else if (verdict->chosen != NULL)
        print_started(verdict);
}
