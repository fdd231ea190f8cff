#include "tools/ranking/ranked-offers.h"

#include "classad/job-status.h"
#include "tools/output/phrases.h"

#include <math.h>
#include <string.h>

static const char *const kind_names[] = {
    [OFFER_PRIORITY_PREEMPTION] = "priority-preemption",
    [OFFER_RANK_PREEMPTION] = "rank-preemption",
    [OFFER_FREE] = "free",
};

static Bar find_bar(const Request *request, Offer *offer)
{
    if (offer->cost > request->max_cost[offer->kind])
        return BAR_COST;
    return request->admit == NULL || request->admit(offer, request->data) == ADMIT_YES ? BAR_NONE : BAR_RULE;
}

static void add_choice(GArray *choices, const Offer *offer, Bar bar)
{
    SlotChoice choice = {.slot = offer->slot, .kind = offer->kind, .bar = bar};
    memcpy(choice.ranks, offer->ranks, sizeof choice.ranks);
    g_array_append_val(choices, choice);
}

static int compare_choices(const void *left, const void *right)
{
    const SlotChoice *pair[] = {left, right};
    Offer offers[2];
    for (size_t i = 0; i < 2; i++) {
        offers[i].slot = pair[i]->slot;
        memcpy(offers[i].ranks, pair[i]->ranks, sizeof offers[i].ranks);
    }
    return offer_compare(&offers[0], &offers[1]);
}

GArray *choices_new(const Decision *decision, const GPtrArray *slots)
{
    GArray *choices = g_array_new(FALSE, FALSE, sizeof(SlotChoice));
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        Offer offer;
        if (decision->offer != NULL && decision->offer->slot == slot)
            add_choice(choices, decision->offer, BAR_NONE);
        else if (matcher_consider(decision->matcher, decision->request->job, slot, &offer) == REFUSAL_NONE)
            add_choice(choices, &offer, find_bar(decision->request, &offer));
    }
    g_array_sort(choices, compare_choices);
    return choices;
}

typedef struct {
    const Pool *pool;
    GArray *choices;
} FirstLook;

static void look_once(const Decision *decision, void *data)
{
    FirstLook *look = data;
    if (look->choices == NULL)
        look->choices = choices_new(decision, pool_slots(look->pool));
}

static const Ad *as_if_idle(const Ad *job)
{
    AdBuilder *builder = ad_builder_new(job);
    ad_builder_set(builder, NAME("JobStatus"), value_integer(JOB_IDLE));
    ad_builder_remove(builder, NAME("RemoteHost"));
    return ad_builder_end(builder);
}

GArray *choices_alone(Negotiation *negotiation, const GPtrArray *slots, const GPtrArray *jobs, const Ad *job,
                      int64_t now)
{
    g_autoptr(Evaluator) evaluator = evaluator_new_with_maps(now, negotiation->policy->match.user_maps);
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (guint i = 0; i < jobs->len; i++)
        if (jobs->pdata[i] != job && ad_integer(evaluator, jobs->pdata[i], NAME("JobStatus"), 0) != JOB_IDLE)
            g_ptr_array_add(kept, jobs->pdata[i]);
    negotiation_fill(negotiation, slots, kept);
    g_autoptr(ConstAd) idle = as_if_idle(job);
    pool_add_job(negotiation->pool, idle, (void *)job);

    FirstLook look = {negotiation->pool, NULL};
    const CycleOptions options = {.explain = EXPLAIN_AT_END, .observe = look_once, .data = &look};
    negotiation_run(negotiation, slots, kept, now, &options);
    GArray *choices = look.choices != NULL ? look.choices : g_array_new(FALSE, FALSE, sizeof(SlotChoice));
    /* The shares of a cycle with one job in it say nothing. */
    for (guint i = 0; i < choices->len; i++)
        if (g_array_index(choices, SlotChoice, i).bar == BAR_COST)
            g_array_index(choices, SlotChoice, i).bar = BAR_NONE;
    return choices;
}

RankLevel choices_decider(const SlotChoice *a, const SlotChoice *b)
{
    RankLevel level = 0;
    while (level < RANK_COUNT && a->ranks[level] == b->ranks[level])
        level++;
    return level;
}

const char *rank_title(RankLevel level)
{
    static const char *const titles[] = {
        [RANK_PRE_JOB] = "the pre-job rank",       [RANK_JOB] = "the job's Rank",
        [RANK_POST_JOB] = "the post-job rank",     [RANK_KIND] = "the kind of offer",
        [RANK_PREEMPTION] = "the preemption rank", [RANK_COUNT] = "the name"};
    return titles[level];
}

const char *rank_key(RankLevel level)
{
    static const char *const keys[] = {[RANK_PRE_JOB] = "pre_job_rank",       [RANK_JOB] = "job_rank",
                                       [RANK_POST_JOB] = "post_job_rank",     [RANK_KIND] = "kind",
                                       [RANK_PREEMPTION] = "preemption_rank", [RANK_COUNT] = "name"};
    return keys[level];
}

char *choice_rank_text(const SlotChoice *choice, RankLevel level)
{
    if (level == RANK_KIND)
        return g_strdup(kind_names[choice->kind]);
    double rank = choice->ranks[level];
    return rank == -INFINITY ? g_strdup("undefined") : g_strdup_printf("%.15g", rank + 0.0);
}

static void add_row(Table *table, const GArray *choices, guint index, const SlotChoice *chosen,
                    RankLevel levels)
{
    static const char *const deciders[] = {"pre-job", "job", "post-job", "kind", "preemption", "name"};
    static const char *const bars[] = {[BAR_COST] = "beyond the share", [BAR_RULE] = "a rule refuses"};
    const SlotChoice *choice = &g_array_index(choices, SlotChoice, index);
    RankLevel decider = index + 1 < choices->len ? choices_decider(choice, choice + 1) : RANK_COUNT;
    table_add_integer(table, index + 1);
    table_add(table, choice->slot->name);
    if (choice == chosen)
        table_style(table, STYLE_GOOD);
    for (RankLevel level = 0; level < levels; level++) {
        g_autofree char *text = choice_rank_text(choice, level);
        table_add(table, level == RANK_PREEMPTION && choice->kind == OFFER_FREE ? "" : text);
        if (level == decider)
            table_style(table, STYLE_BOLD);
    }
    table_add(table, index + 1 < choices->len ? deciders[decider] : "");
    table_add(table, choice == chosen ? "chosen" : bars[choice->bar]);
}

void choices_print(const GArray *choices, size_t limit, const SlotChoice *chosen)
{
    const SlotChoice *all = (const SlotChoice *)(void *)choices->data;
    size_t last = chosen != NULL ? (size_t)(chosen - all) + 1 : 0;
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(guint));
    bool preempts = false, noted = chosen != NULL;
    for (guint i = 0; i < choices->len; i++) {
        if (i >= limit && (chosen == NULL || i + 1 < last || i > last))
            continue;
        g_array_append_val(rows, i);
        preempts |= all[i].kind != OFFER_FREE;
        noted |= all[i].bar != BAR_NONE;
    }
    RankLevel levels = preempts ? RANK_COUNT : RANK_KIND;
    TableColumn columns[RANK_COUNT + 4] = {
        {"#", ALIGN_RIGHT},        {"Slot", ALIGN_LEFT}, {"Pre-job", ALIGN_RIGHT},   {"Job", ALIGN_RIGHT},
        {"Post-job", ALIGN_RIGHT}, {"Kind", ALIGN_LEFT}, {"Preemption", ALIGN_RIGHT}};
    columns[levels + 2] = (TableColumn){"Leads by", ALIGN_LEFT};
    columns[levels + 3] = (TableColumn){noted ? "Note" : "", ALIGN_PROSE};
    g_autoptr(Table) table = table_new(columns, levels + 4);
    for (guint i = 0; i < rows->len; i++)
        add_row(table, choices, g_array_index(rows, guint, i), chosen, levels);
    table_print(table);
    print_rest(choices->len, rows->len, "slot");
}

void choice_print_json(Json *json, const char *key, const SlotChoice *choice)
{
    static const char *const bars[] = {[BAR_COST] = "share", [BAR_RULE] = "rule"};
    json_begin_object(json, key);
    json_string(json, "slot", choice->slot->name);
    for (RankLevel level = 0; level < RANK_COUNT; level++) {
        if (level == RANK_KIND)
            json_string(json, rank_key(level), kind_names[choice->kind]);
        else
            json_real(json, rank_key(level), choice->ranks[level]);
    }
    json_string(json, "barred_by", bars[choice->bar]);
    json_end_object(json);
}
