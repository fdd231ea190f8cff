#include "htcondor/answers.h"

#include "htcondor/dialogue.h"
#include "htcondor/for-each.h"
#include "htcondor/issued-claims.h"
#include "htcondor/slot-ads.h"
#include "negotiator/driver/pool-clock.h"

#include <math.h>

/* True only of the ad that the negotiator sends. The schedd replaces that with the startd's ads of the
 * claimed slot and of the leftovers, and carries a few attributes over to those. */
#define IS_OFFER "HaggleOffer"
#define NO_USER "no further job"

enum {
    FLUX_SECONDS = 5,
};

/* The slot's id, then those of the dynamic slots that are to make room. A schedd reads only those of them
 * that a space follows. NULL if one is missing. */
static char *claim_ids_for(const Grant *grant)
{
    const Match *match = grant->match;
    g_autoptr(GString) ids = g_string_new(grant_claim_id(grant) ?: "null");
    const char *first_space = " ";
    for (uint32_t i = 0;
         grant_claim_id(grant) != NULL && match->slot->partitionable && i < match->victim_count; i++) {
        if (match->victims[i] == match->slot)
            continue;
        const char *id = collector_slot_child_claim_id(match->slot->data, match->victims[i]->name);
        if (id == NULL)
            return NULL;
        g_string_append_printf(ids, "%s%s ", first_space, id);
        first_space = "";
    }
    return g_string_free(g_steal_pointer(&ids), false);
}

/* The attribute keeps its value, except where the condition holds. Takes `instead`. */
static void override(AdBuilder *slot, const Name *name, const char *condition, const Expr *instead)
{
    const Expr *own = ad_builder_lookup(slot, name);
    const Expr *choice[] = {expr_parse_trusted(condition), instead,
                            own != NULL ? expr_ref(own) : expr_from_value(VALUE_OF_UNDEFINED)};
    ad_builder_take(slot, name, expr_new_call(NAME("ifThenElse"), choice, G_N_ELEMENTS(choice)));
}

/* A schedd picks no job for a slot that is restricted to another user, be it leftovers or a claim to reuse.
 */
static void add_bounds(AdBuilder *slot, const Grant *grant)
{
    if (grant->stop_below <= 0 && !grant->is_for_one_job)
        return;
    g_autofree char *stop =
        grant->is_for_one_job
            ? g_strdup(IS_OFFER " =!= true")
            : g_strdup_printf(IS_OFFER " =!= true && PartitionableSlot =?= true && Cpus < %.0f",
                              ceil(fmin(grant->stop_below, G_MAXINT32) - TOLERANCE));
    override(slot, NAME("RestrictToAuthenticatedIdentity"), stop, expr_from_value(value_boolean(true)));
    override(slot, NAME("AuthenticatedIdentity"), stop, expr_from_string(NO_USER));
    ad_builder_set(slot, NAME(IS_OFFER), value_boolean(true));
}

MatchAnswer *answer_for_grant(const Grant *grant, const Policy *policy, const char *limits)
{
    const Match *match = grant->match;
    MatchAnswer answer = {.claim_ids = claim_ids_for(grant)};
    if (answer.claim_ids == NULL)
        return NULL;
    AdBuilder *slot = ad_builder_new(((const CollectorSlot *)match->slot->data)->ad);
    /* The schedd copies these from the match to the job. */
    if (policy->match.match_exprs != NULL)
        ad_builder_merge(slot, policy->match.match_exprs);
    ad_builder_take(slot, NAME("MatchedConcurrencyLimits"),
                    *limits != '\0' ? expr_from_string(limits) : NULL);
    if (policy->groups->count > 1) {
        const Group *group = match->submitter->group, *pie = match->negotiating_group;
        ad_builder_set_string(slot, NAME("RemoteGroup"), group->name);
        ad_builder_set_string(slot, NAME("RemoteNegotiatingGroup"),
                              pie != NULL ? pie->name : ROOT_GROUP_NAME);
        ad_builder_set(slot, NAME("RemoteAutoregroup"), value_boolean(pie == NULL && group->autoregroup));
    }
    if (grant_claim_id(grant) != NULL) {
        answer.digest = issued_claim_digest(grant_claim_id(grant));
        g_autofree char *tag = issued_claim_tag(answer.digest);
        ad_builder_set_string(slot, NAME(MATCH_TAG), tag);
        add_bounds(slot, grant);
    }
    answer.slot = ad_builder_end(slot);
    answer.request = ad_ref(((const JobRequest *)match->job->data)->ad);
    answer.preempted = match->preempted != NULL ? g_strdup(match->preempted->name) : NULL;
    return g_memdup2(&answer, sizeof answer);
}

/* Their ads fit or not like any other, so nothing else would tell the user. */
static void mention_unreachable(GString *text, IpVersions schedd, const CollectorSlots *slots)
{
    guint count =
        schedd != IP_BOTH ? collector_slots_count(slots, schedd == IP_ONLY_4 ? IP_ONLY_6 : IP_ONLY_4) : 0;
    if (count > 0)
        g_string_append_printf(text, "; %u %s only IPv%d, which the schedd lacks", count,
                               count == 1 ? "slot has" : "slots have", schedd == IP_ONLY_4 ? 6 : 4);
}

/* HTCondor's own words come first, since scripts and people search for them. */
static char *describe_rejection(const Obstacle *obstacle, const RequestList *list,
                                const CollectorSlots *slots)
{
    GString *text = g_string_new(NULL);
    if (obstacle_is_lack_of_offers(obstacle))
        g_string_append(text, "no match found: ");
    else if (obstacle->reason == WAIT_SHARE || obstacle->reason == WAIT_CEILING)
        g_string_append(text, "submitter limit exceeded: ");
    else if (obstacle_is_of_group(obstacle))
        g_string_append(text, "group quota exceeded: ");
    else if (g_strcmp0(obstacle->rule, "concurrency-limit") == 0 && obstacle->subject != NULL)
        g_string_append_printf(text, "concurrency limit %s reached: ", obstacle->subject);
    obstacle_describe(obstacle, text);
    if (obstacle_is_lack_of_offers(obstacle))
        mention_unreachable(text, request_list_ip_versions(list), slots);
    return g_string_free(text, false);
}

/* True if it is rejected now. A schedd that gets matches and no rejection takes the submitter to be
 * satisfied, and stops flocking. */
static bool reject(JobRequest *request, const Obstacle *obstacle, const CollectorSlots *slots, bool is_due,
                   bool takes_news, Rejections *counts)
{
    const NegotiateCall *answers = request->list->answers;
    bool is_news = g_strcmp0(request->told, obstacle_name(obstacle)) != 0;
    bool seems_satisfied = answers != NULL && answers->matches->len > 0 && answers->rejections->len == 0;
    counts->waiting++;
    if (!is_due && !(is_news && takes_news) && !seems_satisfied)
        return false;
    counts->news += is_news;
    request->told = obstacle_name(obstacle);
    g_autofree char *reason = describe_rejection(obstacle, request->list, slots);
    g_ptr_array_add(request_list_answers(request->list)->rejections, rejection_text(request->ad, reason));
    return !seems_satisfied || is_due;
}

Rejections answers_reject(const CycleResult *result, const Setup *setup, const CollectorSlots *slots,
                          bool in_flux)
{
    Rejections counts = {0};
    double now = steady_clock();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL), told = g_hash_table_new(NULL, NULL);
    for (const Wait *wait = result->waits; wait < result->waits + result->wait_count; wait++) {
        for (uint32_t i = 0; i < wait->count; i++) {
            JobRequest *request = wait->jobs[i]->data;
            if ((i > 0 && request == wait->jobs[i - 1]->data) || !g_hash_table_add(seen, request))
                continue;
            RequestList *list = request->list;
            /* Less a second, so that the cycle that the interval starts is not just too early. */
            bool is_due = now >= list->all_rejected_at + setup->interval - 1;
            if (reject(request, &wait->obstacle, slots, is_due,
                       !in_flux || now >= list->rejected_at + FLUX_SECONDS, &counts))
                g_hash_table_add(told, list);
        }
    }
    RequestList *list;
    FOR_EACH(told, list) {
        list->rejected_at = now;
        list->all_rejected_at =
            now >= list->all_rejected_at + setup->interval - 1 ? now : list->all_rejected_at;
    }
    return counts;
}
