#include "htcondor/schedds.h"

#include "htcondor/for-each.h"
#include "htcondor/schedd.h"
#include "negotiator/driver/pool-clock.h"

#include <string.h>

enum {
    MAX_THREADS = 1000,
};

struct Schedds {
    ScheddsShared shared;
    GHashTable *by_address;
    GThreadPool *threads;
    GAsyncQueue *ended; /* of Dialogue */
    void (*wake)(void *data);
    void *data;
    double affinity_until; /* the next such job should not have to wait for all running jobs again */
    bool wants_all_running;
};

static void converse(gpointer dialogue, gpointer data)
{
    const Schedds *schedds = data;
    dialogue_hold(dialogue);
    g_async_queue_push(schedds->ended, dialogue);
    schedds->wake(schedds->data);
}

static GPtrArray *negotiations_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)negotiate_call_free);
}

Schedds *schedds_new(CycleDriver *driver, void (*wake)(void *data), void *data)
{
    Schedds *schedds = g_new(Schedds, 1);
    *schedds = (Schedds){{driver, .answered = negotiations_new()},
                         g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)schedd_free),
                         g_thread_pool_new(converse, schedds, MAX_THREADS, false, NULL),
                         g_async_queue_new(),
                         wake,
                         .data = data};
    return schedds;
}

static GPtrArray *all_lists(const Schedds *schedds)
{
    GPtrArray *lists = g_ptr_array_new();
    const Schedd *schedd;
    RequestList *list;
    FOR_EACH(schedds->by_address, schedd)
        FOR_EACH(schedd->lists, list)
            g_ptr_array_add(lists, list);
    return lists;
}

static void doubt_lists(const Schedds *schedds, FetchCause cause)
{
    g_autoptr(GPtrArray) lists = all_lists(schedds);
    for (guint i = 0; i < lists->len; i++) {
        RequestList *list = lists->pdata[i];
        if (list->requests->len > 0 || list->due < G_MAXDOUBLE)
            list->fetch = MAX(list->fetch, cause);
    }
}

void schedds_set_terms(Schedds *schedds, Setup *setup, const Ad *terms, bool in_order)
{
    ScheddsShared *shared = &schedds->shared;
    G_GNUC_UNUSED g_autoptr(Setup) previous = shared->setup;
    shared->setup = setup_ref(setup);
    if (shared->terms != NULL && ad_equal(shared->terms, terms))
        return;
    ad_unref(shared->terms);
    shared->terms = ad_ref(terms);
    shared->in_order = in_order;
    doubt_lists(schedds, FETCH_AWAITED);
    Schedd *schedd;
    FOR_EACH(schedds->by_address, schedd)
        schedd->has_all_running = false;
}

void schedds_doubt_lists(Schedds *schedds)
{
    doubt_lists(schedds, FETCH_ROUTINE);
}

void schedds_set_submitters(Schedds *schedds, const GPtrArray *submitters)
{
    for (guint i = 0; i < submitters->len; i++) {
        const Ad *ad = submitters->pdata[i];
        const char *name = literal_text(ad, NAME("Name")), *address = submitter_schedd_address(ad);
        if (*name == '@' || strchr(name, '@') == NULL || *address == '\0')
            continue;
        Schedd *schedd = g_hash_table_lookup(schedds->by_address, address);
        if (schedd == NULL) {
            schedd = schedd_new(&schedds->shared, address);
            g_hash_table_insert(schedds->by_address, schedd->address, schedd);
        }
        schedd_put_submitter(schedd, ad);
    }
    Schedd *schedd;
    FOR_EACH(schedds->by_address, schedd) {
        schedd_drop_unlisted(schedd);
        if (g_hash_table_size(schedd->lists) == 0 && !schedd->busy)
            g_hash_table_iter_remove(iter);
    }
}

bool schedds_take_news(Schedds *schedds)
{
    ScheddsShared *shared = &schedds->shared;
    for (Dialogue *dialogue; (dialogue = g_async_queue_try_pop(schedds->ended)) != NULL;
         dialogue_free(dialogue))
        schedd_end_dialogue(dialogue->owner, dialogue);
    double now = steady_clock();
    Schedd *schedd;
    FOR_EACH(schedds->by_address, schedd) {
        if (schedd->busy && !schedd->overdue && now >= schedd->began + shared->setup->schedd_patience) {
            schedd->overdue = true;
            schedd_set_aside(schedd);
        }
    }
    bool changed = shared->changed;
    shared->changed = false;
    if (changed || (schedds->affinity_until > 0 && now >= schedds->affinity_until)) {
        g_autoptr(GPtrArray) lists = all_lists(schedds);
        schedds->affinity_until = now < schedds->affinity_until ? schedds->affinity_until : 0;
        for (guint i = 0; i < lists->len; i++)
            if (((const RequestList *)lists->pdata[i])->has_affinity)
                schedds->affinity_until = now + LONGEST_PAUSE_SECONDS;
    }
    shared->needs_all_running = schedds->affinity_until > 0 || schedds->wants_all_running;
    return changed;
}

GPtrArray *schedds_take_answers(Schedds *schedds)
{
    GPtrArray *answered = schedds->shared.answered;
    schedds->shared.answered = negotiations_new();
    return answered;
}

void schedds_start_dialogues(Schedds *schedds, bool look)
{
    Schedd *schedd;
    FOR_EACH(schedds->by_address, schedd) {
        Dialogue *dialogue = schedd_begin_dialogue(schedd, look);
        if (dialogue != NULL)
            g_thread_pool_push(schedds->threads, dialogue, NULL);
    }
}

double schedds_awaited_until(const Schedds *schedds, double seconds)
{
    double until = 0, patience = schedds->shared.setup->schedd_patience;
    const Schedd *schedd;
    FOR_EACH(schedds->by_address, schedd)
        if (schedd->busy && !schedd->overdue && !schedd->failed)
            until =
                MAX(until, schedd->began + (schedd_is_awaited(schedd) ? patience : MIN(seconds, patience)));
    return until;
}

ScheddWord schedds_hold_match(Schedds *schedds, const char *address, const char *tag, double since,
                              const GPtrArray **slots)
{
    Schedd *schedd = g_hash_table_lookup(schedds->by_address, address);
    if (schedd != NULL && schedd->claims_at > since)
        return (*slots = g_hash_table_lookup(schedd->claims, tag)) != NULL ? SCHEDD_SAYS_YES : SCHEDD_SAYS_NO;
    if (schedd == NULL || !schedd_can_list_claims(schedd))
        return SCHEDD_CANNOT_SAY;
    schedd->wants_claims |= !schedd->busy;
    return SCHEDD_HAS_NOT_SAID;
}

bool schedds_lack_running_job(Schedds *schedds, const char *address, const Ad *job, double since)
{
    Schedd *schedd = g_hash_table_lookup(schedds->by_address, address);
    bool matters = schedds->shared.needs_all_running || (job != NULL && job_has_peer_rule(job));
    if (!matters || schedd == NULL || schedd->running_at > since || !schedd_takes_queries(schedd))
        return false;
    schedd->wants_running |= !schedd->busy;
    return true;
}

void schedds_want_all_running(Schedds *schedds, bool wanted)
{
    schedds->wants_all_running = wanted;
}

bool schedds_have_all_running(const Schedds *schedds, const char *name)
{
    const Schedd *schedd;
    FOR_EACH(schedds->by_address, schedd)
        if (schedd->has_all_running && !schedd->failed && *name != '\0' &&
            g_str_equal(schedd_name(schedd), name))
            return true;
    return false;
}

void schedds_note_unused(Schedds *schedds, const char *address, const char *submitter)
{
    const Schedd *schedd = g_hash_table_lookup(schedds->by_address, address);
    RequestList *list = schedd != NULL ? g_hash_table_lookup(schedd->lists, submitter) : NULL;
    if (list != NULL)
        request_list_doubt(list, FETCH_NEWS);
}

guint schedds_count(const Schedds *schedds)
{
    return g_hash_table_size(schedds->by_address);
}

ScheddsFigures schedds_figures(const Schedds *schedds)
{
    ScheddsFigures figures = {0};
    GString *failed = g_string_new(NULL);
    const Schedd *schedd;
    const RequestList *list;
    FOR_EACH(schedds->by_address, schedd) {
        guint before = figures.submitters;
        FOR_EACH(schedd->lists, list) {
            figures.submitters += list->requests->len > 0;
            for (guint i = 0; i < list->requests->len; i++)
                figures.jobs += ((const JobRequest *)list->requests->pdata[i])->entries->len;
            if ((schedd->failed || schedd->overdue) && list->fetch != FETCH_NONE)
                g_string_append_printf(failed, "%s%s", failed->len > 0 ? ", " : "",
                                       request_list_submitter(list));
        }
        figures.schedds += figures.submitters > before;
    }
    figures.failed = g_string_free(failed, false);
    return figures;
}
