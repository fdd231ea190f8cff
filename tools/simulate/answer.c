#include "tools/simulate/answer.h"

#include "tools/output/duration.h"

#include <math.h>

enum {
    MOST_NAMED = 3,
};

/* Work that a preemption threw away is no gain to anyone. */
static double kept_core_seconds(const JobStats *stats)
{
    return stats->core_seconds - stats->lost_core_seconds;
}

static Change change_beyond(double gain, double tolerance)
{
    return (gain > tolerance) - (gain < -tolerance);
}

static Change work_change(const JobStats *before, const JobStats *after)
{
    /* A second at least, since sums of the same work differ in their last digits. */
    return change_beyond(kept_core_seconds(after) - kept_core_seconds(before),
                         fmax(1, 0.01 * kept_core_seconds(before)));
}

static Change wait_change(const JobStats *before, const JobStats *after)
{
    return change_beyond(stats_mean_wait(before) - stats_mean_wait(after),
                         fmax(60, 0.05 * stats_mean_wait(before)));
}

Change change_between(const JobStats *before, const JobStats *after)
{
    return work_change(before, after) ?: wait_change(before, after);
}

const char *change_name(Change change)
{
    return change == CHANGE_SAME ? "same" : change == CHANGE_GAINS ? "gains" : "loses";
}

static const Outcome *outcome_at(const GPtrArray *outcomes, guint place)
{
    return outcomes->pdata[place];
}

int best_outcome(const GPtrArray *outcomes)
{
    const Totals *first = &outcome_at(outcomes, 0)->totals;
    guint best = 0;
    for (guint place = 1; place < outcomes->len; place++) {
        const Totals *totals = &outcome_at(outcomes, place)->totals;
        if ((first->interrupted || totals->interrupted) && totals->end != first->end)
            return -1;
        if (change_between(&outcome_at(outcomes, best)->totals.all, &totals->all) == CHANGE_GAINS)
            best = place;
    }
    return (int)best;
}

static DurationText mean_wait_text(const JobStats *stats)
{
    return duration_format((int64_t)round(stats_mean_wait(stats)));
}

static double percent_in_use(const Outcome *outcome)
{
    const Amount *cpus = outcome->lists[LIST_RESOURCES]->pdata[0];
    return 100 * fraction_of(cpus->used, cpus->offered);
}

static void append_work(GString *text, const JobStats *before, const JobStats *after)
{
    double had = kept_core_seconds(before), has = kept_core_seconds(after);
    if (work_change(before, after) == CHANGE_SAME)
        g_string_append(text, "as much work done");
    else if (has > 3 * had)
        g_string_append_printf(text, "%.1f core-hours of work instead of %.1f", hours_of(has), hours_of(had));
    else
        g_string_append_printf(text, "%.0f%% %s work done", 100 * fabs(has - had) / had,
                               has > had ? "more" : "less");
}

static void append_figures(GString *text, const JobStats *before, const JobStats *after)
{
    append_work(text, before, after);
    g_string_append_printf(text, ", mean wait %s instead of %s", mean_wait_text(after).text,
                           mean_wait_text(before).text);
}

/* A group or submitter under two configurations. */
typedef struct {
    const JobStats *before, *after;
} Party;

static double work_moved(const Party *party)
{
    return work_change(party->before, party->after) == CHANGE_SAME
               ? 0
               : fabs(kept_core_seconds(party->after) - kept_core_seconds(party->before));
}

static double wait_moved(const Party *party)
{
    return fabs(stats_mean_wait(party->after) - stats_mean_wait(party->before));
}

static int compare_parties(const void *left, const void *right)
{
    double gap = work_moved(right) - work_moved(left);
    if (gap == 0)
        gap = wait_moved(right) - wait_moved(left);
    return (gap > 0) - (gap < 0);
}

/* Of Party, the most affected first: the groups with that change, or else the submitters. */
static GArray *parties_with(Change change, const Outcome *first, const Outcome *other)
{
    GArray *parties = g_array_new(FALSE, FALSE, sizeof(Party));
    const OutcomeList lists[] = {LIST_GROUPS, LIST_SUBMITTERS};
    for (size_t n = 0; n < G_N_ELEMENTS(lists) && parties->len == 0; n++) {
        g_autoptr(GHashTable) earlier = outcome_index(first, lists[n]);
        /* The first group is the root, whose name would mean nothing to a reader. */
        for (guint i = lists[n] == LIST_GROUPS; i < other->lists[lists[n]]->len; i++) {
            Party party = {.after = other->lists[lists[n]]->pdata[i]};
            party.before = g_hash_table_lookup(earlier, party.after->name);
            if (party.before != NULL && change_between(party.before, party.after) == change)
                g_array_append_val(parties, party);
        }
    }
    g_array_sort(parties, compare_parties);
    return parties;
}

static void add_parties(GPtrArray *lines, Change change, const GPtrArray *outcomes, guint place)
{
    g_autoptr(GArray) parties = parties_with(change, outcome_at(outcomes, 0), outcome_at(outcomes, place));
    if (parties->len == 0)
        return;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s off under %c:", change == CHANGE_GAINS ? "Better" : "Worse", 'A' + place);
    for (guint i = 0; i < MIN(parties->len, MOST_NAMED); i++) {
        const Party *party = &g_array_index(parties, Party, i);
        g_string_append_printf(text, "%s %s (", i > 0 ? ";" : "", party->after->name);
        append_figures(text, party->before, party->after);
        g_string_append_c(text, ')');
    }
    if (parties->len > MOST_NAMED)
        g_string_append_printf(text, "; and %u more", parties->len - MOST_NAMED);
    g_ptr_array_add(lines, g_string_free(g_string_append_c(text, '.'), FALSE));
}

static bool anyone_has(Change change, const Outcome *first, const Outcome *other)
{
    g_autoptr(GArray) parties = parties_with(change, first, other);
    return parties->len > 0;
}

static char *verdict_of(const GPtrArray *outcomes, guint best)
{
    const Outcome *first = outcome_at(outcomes, 0), *winner = outcome_at(outcomes, best);
    bool is_tie = false, has_losers = anyone_has(CHANGE_LOSES, first, winner);
    for (guint place = 1; best == 0 && place < outcomes->len; place++) {
        const Outcome *other = outcome_at(outcomes, place);
        is_tie |= change_between(&first->totals.all, &other->totals.all) == CHANGE_SAME;
        has_losers |= anyone_has(CHANGE_GAINS, first, other);
    }
    if (is_tie)
        return g_strdup_printf("%s better than A (%s) for the pool as a whole%s.",
                               outcomes->len > 2 ? "No configuration is" : "B is no", first->label,
                               has_losers ? ", but some users are better off" : "");
    return g_strdup_printf("%c (%s) is %s for the pool as a whole%s.", 'A' + best, winner->label,
                           outcomes->len > 2 ? "best" : "better", has_losers ? ", but not for everyone" : "");
}

static void add_comparison(GPtrArray *lines, const GPtrArray *outcomes, guint place)
{
    const Outcome *first = outcome_at(outcomes, 0), *other = outcome_at(outcomes, place);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%c (%s) against A: ", 'A' + place, other->label);
    append_figures(text, &first->totals.all, &other->totals.all);
    g_string_append_printf(text, ", %.1f%% of the cores in use instead of %.1f%%.", percent_in_use(other),
                           percent_in_use(first));
    g_ptr_array_add(lines, g_string_free(text, FALSE));
    add_parties(lines, CHANGE_GAINS, outcomes, place);
    add_parties(lines, CHANGE_LOSES, outcomes, place);
}

static void describe_alone(GPtrArray *lines, const Outcome *outcome)
{
    g_ptr_array_add(lines,
                    g_strdup_printf("%.1f%% of the cores were in use, and the mean wait was %s.",
                                    percent_in_use(outcome), mean_wait_text(&outcome->totals.all).text));
    const GPtrArray *submitters = outcome->lists[LIST_SUBMITTERS];
    const JobStats *longest = &outcome->totals.all;
    for (guint i = 0; i < submitters->len; i++)
        if (stats_mean_wait(submitters->pdata[i]) > stats_mean_wait(longest))
            longest = submitters->pdata[i];
    if (wait_change(&outcome->totals.all, longest) == CHANGE_LOSES)
        g_ptr_array_add(lines, g_strdup_printf("The longest mean wait was %s, for %s.",
                                               mean_wait_text(longest).text, longest->name));
}

GPtrArray *answer_lines(const GPtrArray *outcomes)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    int best = best_outcome(outcomes);
    if (outcomes->len == 1) {
        describe_alone(lines, outcome_at(outcomes, 0));
    } else if (best < 0) {
        g_ptr_array_add(lines,
                        g_strdup("The runs were interrupted at different times, so none is called better."));
    } else {
        g_ptr_array_add(lines, verdict_of(outcomes, (guint)best));
        for (guint place = 1; place < outcomes->len; place++)
            add_comparison(lines, outcomes, place);
    }
    return lines;
}
