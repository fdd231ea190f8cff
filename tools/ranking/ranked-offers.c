#include "tools/ranking/ranked-offers.h"

#include "classad/job-status.h"
#include "classad/literal.h"
#include "negotiator/match/fit.h"
#include "tools/output/phrases.h"

#include <math.h>
#include <string.h>

static const char *const kind_names[] = {
    [OFFER_PRIORITY_PREEMPTION] = "priority-preemption",
    [OFFER_RANK_PREEMPTION] = "rank-preemption",
    [OFFER_FREE] = "free",
};

static OfferBar find_bar(const Request *request, Offer *offer)
{
    if (offer->cost > request->max_cost[offer->kind])
        return BAR_COST;
    return request->admit == NULL || request->admit(offer, request->data) == ADMIT_YES ? BAR_NONE : BAR_RULE;
}

static void add_ranked(GArray *ranking, Matcher *matcher, const Offer *offer, OfferBar bar)
{
    RankedOffer ranked = {.slot = offer->slot, .kind = offer->kind, .bar = bar};
    const Scope slot = matcher_slot_scope(matcher, offer->slot);
    const Override *price = find_override(&slot, NAME("ScarcityPrice"));
    ranked.price = price != NULL ? price->value.real : literal_number_or(slot.ad, NAME("ScarcityPrice"), NAN);
    memcpy(ranked.ranks, offer->ranks, sizeof ranked.ranks);
    g_array_append_val(ranking, ranked);
}

static int compare_ranked(const void *left, const void *right)
{
    const RankedOffer *pair[] = {left, right};
    Offer offers[2];
    for (size_t i = 0; i < 2; i++) {
        offers[i].slot = pair[i]->slot;
        memcpy(offers[i].ranks, pair[i]->ranks, sizeof offers[i].ranks);
    }
    return offer_compare(&offers[0], &offers[1]);
}

GArray *ranking_new(const Decision *decision, const GPtrArray *slots)
{
    GArray *ranking = g_array_new(FALSE, FALSE, sizeof(RankedOffer));
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        Offer offer;
        if (decision->offer != NULL && decision->offer->slot == slot)
            add_ranked(ranking, decision->matcher, decision->offer, BAR_NONE);
        else if (matcher_consider(decision->matcher, decision->request->job, slot, &offer) == REFUSAL_NONE)
            add_ranked(ranking, decision->matcher, &offer, find_bar(decision->request, &offer));
    }
    g_array_sort(ranking, compare_ranked);
    return ranking;
}

typedef struct {
    const Pool *pool;
    GArray *ranking;
} FirstLook;

static void look_once(const Decision *decision, void *data)
{
    FirstLook *look = data;
    if (look->ranking == NULL)
        look->ranking = ranking_new(decision, pool_slots(look->pool));
}

static const Ad *as_if_idle(const Ad *job)
{
    AdBuilder *builder = ad_builder_new(job);
    ad_builder_set(builder, NAME("JobStatus"), value_integer(JOB_IDLE));
    ad_builder_remove(builder, NAME("RemoteHost"));
    return ad_builder_end(builder);
}

GArray *ranking_alone(Negotiation *negotiation, const GPtrArray *slots, const GPtrArray *jobs, const Ad *job,
                      int64_t now)
{
    g_autoptr(Evaluator) evaluator = evaluator_new_with_maps(now, negotiation->policy->match.user_maps);
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (guint i = 0; i < jobs->len; i++)
        if (jobs->pdata[i] != job && ad_integer(evaluator, jobs->pdata[i], NAME("JobStatus"), 0) != JOB_IDLE)
            g_ptr_array_add(kept, jobs->pdata[i]);
    negotiation_fill(negotiation, slots, kept);
    g_autoptr(ConstAd) idle = as_if_idle(job);
    negotiation_add_job(negotiation, job, idle);

    FirstLook look = {negotiation->pool, NULL};
    const CycleOptions options = {.explain = EXPLAIN_AT_END, .observe = look_once, .data = &look};
    negotiation_run(negotiation, slots, kept, now, &options);
    GArray *ranking = look.ranking != NULL ? look.ranking : g_array_new(FALSE, FALSE, sizeof(RankedOffer));
    /* The shares of a cycle with one job in it say nothing. */
    for (guint i = 0; i < ranking->len; i++)
        if (g_array_index(ranking, RankedOffer, i).bar == BAR_COST)
            g_array_index(ranking, RankedOffer, i).bar = BAR_NONE;
    return ranking;
}

RankLevel ranking_decider(const RankedOffer *a, const RankedOffer *b)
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

char *ranked_offer_text(const RankedOffer *ranked, RankLevel level)
{
    if (level == RANK_KIND)
        return g_strdup(kind_names[ranked->kind]);
    double rank = ranked->ranks[level];
    return rank == -INFINITY ? g_strdup("undefined") : g_strdup_printf("%.15g", rank + 0.0);
}

static void add_row(Table *table, const GArray *ranking, guint index, const RankedOffer *chosen,
                    RankLevel levels, bool priced)
{
    static const char *const deciders[] = {"pre-job", "job", "post-job", "kind", "preemption", "name"};
    static const char *const bars[] = {[BAR_COST] = "beyond the share", [BAR_RULE] = "a rule refuses"};
    const RankedOffer *ranked = &g_array_index(ranking, RankedOffer, index);
    RankLevel decider = index + 1 < ranking->len ? ranking_decider(ranked, ranked + 1) : RANK_COUNT;
    table_add_integer(table, index + 1);
    table_add(table, ranked->slot->name);
    if (ranked == chosen)
        table_style(table, STYLE_GOOD);
    for (RankLevel level = 0; level < levels; level++) {
        g_autofree char *text = ranked_offer_text(ranked, level);
        table_add(table, level == RANK_PREEMPTION && ranked->kind == OFFER_FREE ? "" : text);
        if (level == decider)
            table_style(table, STYLE_BOLD);
    }
    table_add(table, index + 1 < ranking->len ? deciders[decider] : "");
    if (priced)
        table_add(table, isnan(ranked->price) ? "" : phrase_printf("%.6g", ranked->price).text);
    table_add(table, ranked == chosen ? "chosen" : bars[ranked->bar]);
}

void ranking_print(const GArray *ranking, size_t limit, const RankedOffer *chosen)
{
    const RankedOffer *all = (const RankedOffer *)(void *)ranking->data;
    size_t last = chosen != NULL ? (size_t)(chosen - all) + 1 : 0;
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(guint));
    bool preempts = false, priced = false, noted = chosen != NULL;
    for (guint i = 0; i < ranking->len; i++) {
        if (i >= limit && (chosen == NULL || i + 1 < last || i > last))
            continue;
        g_array_append_val(rows, i);
        preempts |= all[i].kind != OFFER_FREE;
        priced |= !isnan(all[i].price);
        noted |= all[i].bar != BAR_NONE;
    }
    RankLevel levels = preempts ? RANK_COUNT : RANK_KIND;
    TableColumn columns[RANK_COUNT + 5] = {
        {"#", ALIGN_RIGHT},        {"Slot", ALIGN_LEFT}, {"Pre-job", ALIGN_RIGHT},   {"Job", ALIGN_RIGHT},
        {"Post-job", ALIGN_RIGHT}, {"Kind", ALIGN_LEFT}, {"Preemption", ALIGN_RIGHT}};
    size_t count = levels + 2;
    columns[count++] = (TableColumn){"Leads by", ALIGN_LEFT};
    if (priced)
        columns[count++] = (TableColumn){"Price", ALIGN_RIGHT};
    columns[count++] = (TableColumn){noted ? "Note" : "", ALIGN_PROSE};
    g_autoptr(Table) table = table_new(columns, count);
    for (guint i = 0; i < rows->len; i++)
        add_row(table, ranking, g_array_index(rows, guint, i), chosen, levels, priced);
    table_print(table);
    print_rest(ranking->len, rows->len, "slot");
}

void ranked_offer_print_json(Json *json, const char *key, const RankedOffer *ranked)
{
    static const char *const bars[] = {[BAR_COST] = "share", [BAR_RULE] = "rule"};
    json_begin_object(json, key);
    json_string(json, "slot", ranked->slot->name);
    for (RankLevel level = 0; level < RANK_COUNT; level++) {
        if (level == RANK_KIND)
            json_string(json, rank_key(level), kind_names[ranked->kind]);
        else
            json_real(json, rank_key(level), ranked->ranks[level]);
    }
    if (!isnan(ranked->price))
        json_real(json, "scarcity_price", ranked->price);
    json_string(json, "barred_by", bars[ranked->bar]);
    json_end_object(json);
}

void match_print_batch_json(Json *json, const Match *match)
{
    if (match->batch != BATCH_NONE)
        json_string(json, "batch", batch_change_name(match->batch));
    if (match->batch == BATCH_MOVED)
        json_string(json, "moved_from", match->plain_slot->name);
}
