/* Fetching every list every second would cost a schedd too much. So each look reads only the schedd's own ad.
 * If that shows new jobs, one query says whose they are, and only those lists are fetched. Routine fetches
 * catch the rest, such as edited jobs: a second after any news, since a schedd may list from an older state
 * of its queue, then at growing pauses up to NEGOTIATOR_INTERVAL. */
#include "htcondor/for-each.h"
#include "htcondor/schedd.h"
#include "negotiator/driver/pool-clock.h"

#include <math.h>
#include <string.h>

#define HAS_PEER_RULE "(Affinity =!= undefined || AntiAffinity =!= undefined || GangName =!= undefined)"
#define IS_RUNNING "(JobStatus == 2 || JobStatus == 6 || JobStatus == 7)"

enum {
    RETRY_SECONDS = 2,
    /* Jobs end all the time, and few of them become idle again. */
    EXITS_SECONDS = 5,
};

static bool lacks_all_running(const Schedd *schedd)
{
    return schedd->shared->needs_all_running && !schedd->has_all_running && schedd_takes_queries(schedd);
}

bool schedd_is_awaited(const Schedd *schedd)
{
    bool awaited = lacks_all_running(schedd) || (schedd->running_at == 0 && schedd_takes_queries(schedd));
    const RequestList *list;
    FOR_EACH(schedd->lists, list)
        awaited |= list->fetch == FETCH_AWAITED;
    return awaited && !schedd->failed;
}

static int compare_lists(gconstpointer left, gconstpointer right)
{
    const RequestList *a = left, *b = right;
    return a->due != b->due ? (a->due > b->due) - (a->due < b->due)
                            : strcmp(request_list_submitter(a), request_list_submitter(b));
}

/* The reply to any fetch shows that the schedd has read the matches that were sent before. */
static void doubt_shortest_list(const Schedd *schedd)
{
    RequestList *list, *shortest = NULL;
    FOR_EACH(schedd->lists, list)
        if (request_list_may_negotiate(list) &&
            (shortest == NULL || list->requests->len < shortest->requests->len))
            shortest = list;
    if (shortest != NULL) {
        shortest->fetch = MAX(shortest->fetch, FETCH_NEWS);
        shortest->not_before = 0;
    }
}

static FetchCause cause_to_fetch(const Schedd *schedd, const RequestList *list, bool look, double now)
{
    FetchCause cause = MAX(list->fetch, now >= list->due ? FETCH_ROUTINE : FETCH_NONE);
    bool is_overdue = now >= list->fetched_at + fmax(schedd->shared->setup->interval, LONGEST_PAUSE_SECONDS);
    bool has_time = cause == FETCH_NEWS      ? pace_allows(&schedd->news, now)
                    : cause == FETCH_ROUTINE ? look && (is_overdue || pace_allows(&schedd->routine, now))
                                             : true;
    return has_time && now >= list->not_before ? cause : FETCH_NONE;
}

static GPtrArray *plan_negotiations(const Schedd *schedd, bool look, double now)
{
    GPtrArray *negotiations = g_ptr_array_new_with_free_func((GDestroyNotify)negotiate_call_free);
    g_autoptr(GList) lists = g_list_sort(g_hash_table_get_values(schedd->lists), compare_lists);
    for (const GList *item = lists; item != NULL; item = item->next) {
        RequestList *list = item->data;
        FetchCause cause = cause_to_fetch(schedd, list, look, now);
        if (cause == FETCH_NONE && list->answers == NULL)
            continue;
        request_list_answers(list)->fetch = cause;
        list->answers->expected_jobs = list->expected_jobs;
        g_ptr_array_add(negotiations, g_steal_pointer(&list->answers));
    }
    return negotiations;
}

static bool watches_running_jobs(const Schedd *schedd)
{
    return schedd->shared->needs_all_running || g_hash_table_size(schedd->running) > 0;
}

Dialogue *schedd_begin_dialogue(Schedd *schedd, bool look)
{
    const ScheddsShared *shared = schedd->shared;
    double now = steady_clock();
    if (schedd->busy || now < schedd->retry_at || g_hash_table_size(schedd->lists) == 0)
        return NULL;
    bool may_ask = pace_allows(&schedd->news, now) && schedd_takes_queries(schedd);
    schedd->has_all_running &= shared->needs_all_running;
    bool wants_running = lacks_all_running(schedd) || (may_ask && schedd->wants_running);
    bool wants_claims = may_ask && schedd->wants_claims;
    if (wants_claims)
        doubt_shortest_list(schedd);
    g_autoptr(GPtrArray) negotiations = plan_negotiations(schedd, look, now);
    if (negotiations->len == 0 && !wants_running && !wants_claims && !(look && may_ask))
        return NULL;

    /* The connection was made under other security settings. */
    if (schedd->stream_setup != shared->setup)
        g_clear_pointer(&schedd->stream, cedar_stream_free);
    Dialogue dialogue = {
        .owner = schedd,
        .address = g_strdup(schedd->address),
        .submitter = ad_ref(schedd_any_submitter(schedd)),
        .setup = setup_ref(shared->setup),
        .terms = ad_ref(shared->terms),
        .stream = g_steal_pointer(&schedd->stream),
        .negotiations = g_steal_pointer(&negotiations),
        .wants_figures = look && may_ask,
        .figures = schedd->figures,
        .arrivals_since = schedd->arrivals_at,
        .exits_count = watches_running_jobs(schedd) || now > schedd->arrivals_at + EXITS_SECONDS,
        .wants_all_running = shared->needs_all_running,
        .wants_claims = wants_claims,
    };
    if (wants_running)
        dialogue.running_constraint =
            expr_parse_trusted(shared->needs_all_running ? IS_RUNNING : IS_RUNNING " && " HAS_PEER_RULE);
    schedd->wants_running &= !wants_running;
    schedd->wants_claims &= !wants_claims;
    schedd->busy = true;
    schedd->began = now;
    return g_memdup2(&dialogue, sizeof dialogue);
}

static void take_claims(const Schedd *schedd, const GPtrArray *slots)
{
    g_hash_table_remove_all(schedd->claims);
    for (guint i = 0; i < slots->len; i++) {
        const char *tag = literal_text(slots->pdata[i], NAME(MATCH_TAG));
        GPtrArray *names = g_hash_table_lookup(schedd->claims, tag);
        if (names == NULL)
            g_hash_table_insert(schedd->claims, g_strdup(tag),
                                names = g_ptr_array_new_with_free_func(g_free));
        g_ptr_array_add(names, g_strdup(literal_text(slots->pdata[i], NAME("Name"))));
    }
}

static void take_queries(Schedd *schedd, const Dialogue *dialogue)
{
    if (dialogue->refusal != NULL && schedd->query_pause == 0)
        g_warning("the schedd at %s answers no query, so its new jobs are seen later: %s", schedd->address,
                  dialogue->refusal->message);
    if (dialogue->refusal != NULL) {
        schedd->query_pause = CLAMP(2 * schedd->query_pause, RETRY_SECONDS, LONGEST_PAUSE_SECONDS);
        schedd->query_at = steady_clock() + schedd->query_pause;
    } else if (dialogue->wants_figures) {
        schedd->query_pause = 0;
    }
    const QueueFigures *figures = &dialogue->figures;
    schedd->wants_running |= watches_running_jobs(schedd) && (figures->exited != schedd->figures.exited ||
                                                              figures->running != schedd->figures.running);
    schedd->figures = *figures;
    if (dialogue->arrivals != NULL) {
        schedd->arrivals_at = dialogue->began;
        schedd_take_arrivals(schedd, dialogue->arrivals, dialogue->submitter);
    }
    if (dialogue->running != NULL) {
        schedd->running_at = dialogue->began;
        schedd->shared->changed |= dialogue->wants_all_running && !schedd->has_all_running;
        schedd->has_all_running = dialogue->wants_all_running && dialogue->terms == schedd->shared->terms;
        schedd_set_running(schedd, dialogue->running, dialogue->submitter);
    }
    schedd->wants_running |= dialogue->running_constraint != NULL && dialogue->running == NULL;
    if (dialogue->claims != NULL) {
        schedd->claims_at = dialogue->began;
        take_claims(schedd, dialogue->claims);
    }
}

static void charge(Schedd *schedd, const Dialogue *dialogue, double now)
{
    double news = 0, routine = 0;
    for (Question question = 0; question < QUESTION_COUNT; question++)
        if (dialogue->seconds[question] > 0)
            *(question == QUESTION_REJECTIONS ? &routine : &news) +=
                pace_cost(&schedd->seconds[question], dialogue->seconds[question]);
    for (guint i = 0; i < dialogue->negotiations->len; i++) {
        const NegotiateCall *call = dialogue->negotiations->pdata[i];
        RequestList *list = g_hash_table_lookup(schedd->lists, literal_text(call->submitter, NAME("Name")));
        if (list != NULL && call->fetch_seconds > 0)
            *(call->fetch == FETCH_NEWS ? &news : &routine) +=
                pace_cost(&list->fetch_seconds, call->fetch_seconds);
    }
    pace_charge(&schedd->news, SHARE_FOR_NEWS, news, now);
    pace_charge(&schedd->routine, SHARE_FOR_ROUTINE, routine, now);
}

void schedd_end_dialogue(Schedd *schedd, Dialogue *dialogue)
{
    g_assert(schedd->busy && schedd->stream == NULL);
    double now = steady_clock();
    schedd->busy = schedd->overdue = false;
    schedd->stream = g_steal_pointer(&dialogue->stream);
    g_clear_pointer(&schedd->stream_setup, setup_unref);
    schedd->stream_setup = setup_ref(dialogue->setup);
    charge(schedd, dialogue, now);

    if (dialogue->failure != NULL && !schedd->failed)
        g_warning("the schedd at %s: %s", schedd->address, dialogue->failure->message);
    schedd->failed = dialogue->failure != NULL;
    while (dialogue->negotiations->len > 0) {
        NegotiateCall *negotiation = g_ptr_array_steal_index(dialogue->negotiations, 0);
        schedd_take_negotiation(schedd, negotiation, dialogue->terms == schedd->shared->terms);
        g_ptr_array_add(schedd->shared->answered, negotiation);
    }
    take_queries(schedd, dialogue);
    if (schedd->failed) {
        schedd->retry_at = now + RETRY_SECONDS;
        schedd_set_aside(schedd);
    }
}
