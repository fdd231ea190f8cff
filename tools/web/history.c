#include "tools/web/history.h"

#include <math.h>

enum {
    /* Of users, and of groups. docs/web.md states it. */
    MOST_ACCOUNTS = 10000
};

static void account_free(void *account)
{
    g_free(((AccountHistory *)account)->name);
    g_free(account);
}

History *history_new(int64_t bin_seconds)
{
    History *history = g_new(History, 1);
    *history = (History){.bins.seconds = bin_seconds,
                         .users = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, account_free),
                         .groups = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, account_free)};
    return history;
}

void history_free(History *history)
{
    g_hash_table_unref(history->users);
    g_hash_table_unref(history->groups);
    g_free(history);
}

static void merge_pairs(float *sums)
{
    for (size_t bin = 0; bin < MAX_BINS; bin++)
        sums[bin] = bin < MAX_BINS / 2 ? sums[2 * bin] + sums[2 * bin + 1] : 0;
}

static void merge_pairs_of_account(G_GNUC_UNUSED void *name, void *account, G_GNUC_UNUSED void *data)
{
    for (FigureKind kind = 0; kind < FIGURE_KINDS; kind++)
        merge_pairs(((AccountHistory *)account)->sums[kind]);
}

static void extend_to(History *history, int64_t end)
{
    TimeBins *bins = &history->bins;
    for (; end - bins->start > MAX_BINS * bins->seconds; bins->seconds *= 2) {
        merge_pairs(history->seen_seconds);
        g_hash_table_foreach(history->users, merge_pairs_of_account, NULL);
        g_hash_table_foreach(history->groups, merge_pairs_of_account, NULL);
    }
    bins->end = end;
    bins->count = (uint32_t)((end - bins->start + bins->seconds - 1) / bins->seconds);
}

/* The time lies within the bins. */
static void spread(const TimeBins *bins, float *sums, double figure, int64_t from, int64_t to)
{
    g_assert(bins->start <= from && to <= bins->end);
    while (from < to) {
        int64_t bin = (from - bins->start) / bins->seconds,
                until = MIN(to, bins->start + (bin + 1) * bins->seconds);
        sums[bin] += (float)(figure * (double)(until - from));
        from = until;
    }
}

static void add_figures(History *history, bool is_group, const char *name, const double figures[FIGURE_KINDS],
                        int64_t from, int64_t to)
{
    GHashTable *accounts = is_group ? history->groups : history->users;
    AccountHistory *account = g_hash_table_lookup(accounts, name);
    if (account == NULL && g_hash_table_size(accounts) == MOST_ACCOUNTS)
        return;
    if (account == NULL) {
        account = g_new0(AccountHistory, 1);
        account->name = g_strdup(name);
        g_hash_table_insert(accounts, account->name, account);
    }
    for (FigureKind kind = 0; kind < FIGURE_KINDS; kind++)
        spread(&history->bins, account->sums[kind], isfinite(figures[kind]) ? figures[kind] : 0, from, to);
    account->total += (figures[FIGURE_USED] + figures[FIGURE_ENTITLED]) * (double)(to - from);
}

GVariant *history_sample(const CycleResult *result)
{
    GVariantBuilder accounts;
    g_variant_builder_init(&accounts, G_VARIANT_TYPE("a(bayddd)"));
    for (uint32_t i = 0; result != NULL && i < result->submitter_count; i++) {
        const SubmitterRecord *user = &result->submitters[i];
        g_variant_builder_add(&accounts, "(b^ayddd)", false, user->name, user->usage_before, user->entitled,
                              user->priority);
    }
    for (uint32_t i = 1; result != NULL && i < result->group_count; i++) {
        const GroupRecord *group = &result->groups[i];
        g_variant_builder_add(&accounts, "(b^ayddd)", true, group->group->name, group->subtree_usage_before,
                              group->subtree_quota, 0.0);
    }
    return g_variant_new(HISTORY_SAMPLE, g_get_real_time() / G_USEC_PER_SEC, &accounts);
}

void history_add(History *history, GVariant *sample)
{
    int64_t now = 0;
    g_autoptr(GVariantIter) accounts = NULL;
    g_variant_get(sample, HISTORY_SAMPLE, &now, &accounts);
    if (history->bins.end == 0)
        history->bins.start = history->bins.end = now;
    int64_t from = history->has_gap ? now : history->bins.end;
    history->has_gap = false;
    if (now <= history->bins.end)
        return;
    extend_to(history, now);
    spread(&history->bins, history->seen_seconds, 1, from, now);
    gboolean is_group = false;
    const char *name = NULL;
    double figures[FIGURE_KINDS] = {[FIGURE_ACTIVE] = 1};
    while (g_variant_iter_next(accounts, "(b^&ayddd)", &is_group, &name, &figures[FIGURE_USED],
                               &figures[FIGURE_ENTITLED], &figures[FIGURE_PRIORITY]))
        add_figures(history, is_group, name, figures, from, now);
}

void history_note_gap(History *history)
{
    history->has_gap = true;
}

static int64_t slice_start(const Delivery *delivery, size_t slice)
{
    return MIN(delivery->now, (int64_t)(delivery->slices_from + (double)slice * delivery->slice_seconds));
}

static size_t first_slice_with_use(const Delivery *delivery)
{
    size_t first = delivery->slice_count;
    GHashTableIter iter;
    void *recipient;
    for (g_hash_table_iter_init(&iter, delivery->recipients);
         g_hash_table_iter_next(&iter, NULL, &recipient);)
        for (size_t slice = 0; slice < first; slice++)
            first = ((Recipient *)recipient)->demands[slice].used > 0 ? slice : first;
    return first;
}

History *history_of_delivery(const Delivery *delivery, const GroupTree *groups)
{
    History *history = history_new((int64_t)ceil(delivery->slice_seconds));
    int64_t start = history->bins.start = slice_start(delivery, first_slice_with_use(delivery));
    extend_to(history, delivery->now);
    spread(&history->bins, history->seen_seconds, 1, start, delivery->now);
    GHashTableIter iter;
    void *name, *recipient;
    for (g_hash_table_iter_init(&iter, delivery->recipients);
         g_hash_table_iter_next(&iter, &name, &recipient);) {
        const Group *own_group = group_of_submitter(groups, name);
        for (size_t slice = 0; slice < delivery->slice_count; slice++) {
            const SliceDemand *demand = &((Recipient *)recipient)->demands[slice];
            int64_t from = slice_start(delivery, slice), to = slice_start(delivery, slice + 1);
            if (from < start || from == to || demand->used + demand->target == 0)
                continue;
            const double figures[FIGURE_KINDS] = {demand->used / (double)(to - from),
                                                  demand->target / (double)(to - from)};
            add_figures(history, false, name, figures, from, to);
            for (const Group *group = own_group; group->parent != NULL; group = group->parent)
                add_figures(history, true, group->name, figures, from, to);
        }
    }
    return history;
}

double history_mean(const History *history, const AccountHistory *account, FigureKind kind, uint32_t bin)
{
    double seconds = kind == FIGURE_PRIORITY ? account->sums[FIGURE_ACTIVE][bin] : history->seen_seconds[bin];
    return seconds > 0 ? account->sums[kind][bin] / seconds : NAN;
}
