/* A schedd goes IDLE, FETCHING, READY, IN_CYCLE, DELIVERING and back to IDLE, or straight back if it fails or
 * has no requests. Stages change only under `lock`, and a schedd has at most one thread at a time. A list
 * with a match that was never sent goes to `undelivered`, so that its claim id can be used again. */
#include "htcondor/schedds.h"

#include "negotiator/driver/pool-clock.h"

enum {
    MAX_THREADS = 1000,
    MAX_REQUEST_BYTES = 256 << 20,
};

typedef enum {
    STAGE_IDLE,
    STAGE_FETCHING,
    STAGE_READY,
    STAGE_IN_CYCLE,
    STAGE_DELIVERING,
} Stage;

/* While fetching or delivering, a schedd belongs to its thread, but for `stage` and `awaited`. */
typedef struct {
    char *address;
    Stage stage;
    bool awaited;
    bool failed; /* in its last dialogue */
    Setup *setup;
    const Ad *terms;
    GPtrArray *request_lists;
    CedarStream *stream; /* kept open between cycles */
} Schedd;

struct Schedds {
    GHashTable *by_address;
    GThreadPool *threads;
    GMutex lock;
    GCond progress;
    GPtrArray *undelivered; /* of RequestList */
    void (*answered_late)(void *data);
    void *data;
};

const char *submitter_schedd_address(const Ad *submitter)
{
    const char *address = literal_text(submitter, NAME("ScheddIpAddr"));
    return *address != '\0' ? address : literal_text(submitter, NAME("MyAddress"));
}

static void schedd_free(gpointer data)
{
    Schedd *schedd = data;
    g_free(schedd->address);
    g_clear_pointer(&schedd->setup, setup_unref);
    ad_unref(schedd->terms);
    g_ptr_array_unref(schedd->request_lists);
    g_clear_pointer(&schedd->stream, cedar_stream_free);
    g_free(schedd);
}

/* A schedd ends each negotiation in silence, and keeps the connection for the next. */
static bool start_negotiation(Schedd *schedd, const RequestList *list, double deadline, GError **error)
{
    const Setup *setup = schedd->setup;
    if (schedd->stream != NULL && !cedar_stream_is_idle(schedd->stream))
        g_clear_pointer(&schedd->stream, cedar_stream_free);
    if (schedd->stream != NULL) {
        cedar_put_integer(schedd->stream, CEDAR_NEGOTIATE);
    } else {
        Callee callee = {schedd->address, literal_text(list->submitter, NAME("Capability")),
                         setup->schedd_timeout};
        schedd->stream = cedar_call(setup->security, &callee, CEDAR_NEGOTIATE, error);
        if (schedd->stream == NULL)
            return false;
    }
    cedar_set_timeouts(schedd->stream, setup->schedd_timeout, deadline - steady_clock());
    return true;
}

/* A schedd hangs up on a submitter that it no longer has. That is no reason to give up on its others. */
static bool end_negotiation(Schedd *schedd, const RequestList *list, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (cedar_check(schedd->stream, &failure))
        return true;
    g_clear_pointer(&schedd->stream, cedar_stream_free);
    if (!g_error_matches(failure, CEDAR_ERROR, CEDAR_ERROR_CLOSED)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    g_warning("the schedd at %s hung up on %s", schedd->address, request_list_submitter(list));
    return true;
}

static bool fetch(Schedd *schedd, double deadline, GError **error)
{
    g_autoptr(AdCache) cache = ad_cache_new(SYNTAX_OLD);
    RequestBudget left = {MAX_SCHEDD_REQUESTS, MAX_SCHEDD_JOBS};
    size_t bytes = MAX_REQUEST_BYTES;
    for (guint i = 0; i < schedd->request_lists->len; i++) {
        RequestList *list = schedd->request_lists->pdata[i];
        /* Each submitter leaves half of what remains, so that one cannot crowd out those after it. */
        uint32_t parts = i + 1 < schedd->request_lists->len ? 2 : 1;
        RequestBudget given = {MAX(left.requests / parts, 1), MAX(left.jobs / parts, 1)}, budget = given;
        if (!start_negotiation(schedd, list, deadline, error))
            return false;
        cedar_set_allowance(schedd->stream, bytes);
        if (!request_list_fetch(list, schedd->stream, schedd->terms, cache, &budget))
            g_ptr_array_set_size(list->requests, 0);
        bytes = cedar_allowance(schedd->stream);
        left.requests -= MIN(left.requests, given.requests - budget.requests);
        left.jobs -= MIN(left.jobs, given.jobs - budget.jobs);
        if (!end_negotiation(schedd, list, error))
            return false;
    }
    return true;
}

static bool deliver(Schedd *schedd, double deadline, GError **error)
{
    g_autoptr(GHashTable) texts = cedar_texts_new();
    for (guint i = 0; i < schedd->request_lists->len; i++) {
        RequestList *list = schedd->request_lists->pdata[i];
        if (!request_list_has_answers(list))
            continue;
        if (!start_negotiation(schedd, list, deadline, error))
            return false;
        request_list_deliver(list, schedd->stream, schedd->terms, texts);
        if (!end_negotiation(schedd, list, error))
            return false;
    }
    return true;
}

static bool has_requests(const Schedd *schedd)
{
    for (guint i = 0; i < schedd->request_lists->len; i++)
        if (((const RequestList *)schedd->request_lists->pdata[i])->requests->len > 0)
            return true;
    return false;
}

static void retire_request_lists(Schedds *schedds, Schedd *schedd)
{
    while (schedd->request_lists->len > 0) {
        g_autoptr(RequestList) list = g_ptr_array_steal_index_fast(schedd->request_lists, 0);
        const GPtrArray *matches = list->matches;
        if (matches->len > 0 && !((const MatchAnswer *)matches->pdata[matches->len - 1])->sent)
            g_ptr_array_add(schedds->undelivered, g_steal_pointer(&list));
    }
    schedd->stage = STAGE_IDLE;
}

static void converse(gpointer task, gpointer data)
{
    Schedd *schedd = task;
    Schedds *schedds = data;
    g_autoptr(GError) error = NULL;
    double deadline = steady_clock() + schedd->setup->schedd_total_time;
    bool fetching = schedd->stage == STAGE_FETCHING;
    bool succeeded = fetching ? fetch(schedd, deadline, &error) : deliver(schedd, deadline, &error);
    if (!succeeded)
        g_warning("the schedd at %s: %s", schedd->address, error->message);

    g_mutex_lock(&schedds->lock);
    schedd->failed = !succeeded;
    bool ready = fetching && succeeded && has_requests(schedd), late = ready && !schedd->awaited;
    if (ready)
        schedd->stage = STAGE_READY;
    else
        retire_request_lists(schedds, schedd);
    schedd->awaited = false;
    g_cond_signal(&schedds->progress);
    g_mutex_unlock(&schedds->lock);
    if (late)
        schedds->answered_late(schedds->data);
}

Schedds *schedds_new(void (*answered_late)(void *data), void *data)
{
    Schedds *schedds = g_new0(Schedds, 1);
    schedds->by_address = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, schedd_free);
    schedds->threads = g_thread_pool_new(converse, schedds, MAX_THREADS, false, NULL);
    schedds->undelivered = g_ptr_array_new_with_free_func((GDestroyNotify)request_list_free);
    schedds->answered_late = answered_late;
    schedds->data = data;
    return schedds;
}

static Schedd *schedd_at(Schedds *schedds, const char *address)
{
    Schedd *schedd = g_hash_table_lookup(schedds->by_address, address);
    if (schedd == NULL) {
        schedd = g_new0(Schedd, 1);
        schedd->address = g_strdup(address);
        schedd->request_lists = g_ptr_array_new_with_free_func((GDestroyNotify)request_list_free);
        g_hash_table_insert(schedds->by_address, schedd->address, schedd);
    }
    return schedd;
}

static void dispatch(Schedds *schedds, Schedd *schedd, Stage stage)
{
    g_assert(schedd->stage == (stage == STAGE_FETCHING ? STAGE_IDLE : STAGE_IN_CYCLE));
    schedd->stage = stage;
    schedd->awaited = true;
    g_thread_pool_push(schedds->threads, schedd, NULL);
}

typedef struct {
    guint awaited;
    bool anyone_waits; /* on those schedds */
} AwaitedSchedds;

/* A schedd that failed last time may well fail again, and the jobs that come meanwhile are waiting too. */
static AwaitedSchedds count_awaited(GList *all)
{
    AwaitedSchedds pending = {.anyone_waits = true};
    bool anyone_ready = false;
    for (const GList *item = all; item != NULL; item = item->next) {
        const Schedd *schedd = item->data;
        pending.awaited += schedd->awaited;
        anyone_ready = anyone_ready || schedd->stage == STAGE_READY;
        if (schedd->awaited && schedd->stage == STAGE_FETCHING && !schedd->failed)
            pending.anyone_waits = false;
    }
    pending.anyone_waits = pending.anyone_waits || anyone_ready;
    return pending;
}

static void wait_with_patience(Schedds *schedds, GList *all, double patience)
{
    gint64 limit = G_MAXINT64;
    for (AwaitedSchedds pending; (pending = count_awaited(all)).awaited > 0;) {
        if (pending.anyone_waits && limit == G_MAXINT64)
            limit = g_get_monotonic_time() + (gint64)(patience * G_USEC_PER_SEC);
        if (limit == G_MAXINT64)
            g_cond_wait(&schedds->progress, &schedds->lock);
        else if (!g_cond_wait_until(&schedds->progress, &schedds->lock, limit))
            break;
    }
    for (const GList *item = all; item != NULL; item = item->next)
        ((Schedd *)item->data)->awaited = false;
}

static gboolean is_unneeded(G_GNUC_UNUSED gpointer address, gpointer data, G_GNUC_UNUSED gpointer unused)
{
    const Schedd *schedd = data;
    return schedd->stage == STAGE_IDLE && schedd->request_lists->len == 0;
}

static int compare_addresses(gconstpointer a, gconstpointer b)
{
    return g_strcmp0(((const Schedd *)a)->address, ((const Schedd *)b)->address);
}

static void start_fetching(Schedds *schedds, Schedd *schedd, Setup *setup, const Ad *terms)
{
    if (schedd->setup != setup) {
        /* The connection was made under other security settings. */
        g_clear_pointer(&schedd->stream, cedar_stream_free);
        g_clear_pointer(&schedd->setup, setup_unref);
        schedd->setup = setup_ref(setup);
    }
    ad_unref(schedd->terms);
    schedd->terms = ad_ref(terms);
    dispatch(schedds, schedd, STAGE_FETCHING);
}

static void name_the_failed(Schedds *schedds, const GPtrArray *submitters, GString *failed)
{
    for (guint i = 0; i < submitters->len; i++) {
        const Schedd *schedd = schedd_at(schedds, submitter_schedd_address(submitters->pdata[i]));
        if (schedd->stage != STAGE_IN_CYCLE && (schedd->failed || schedd->stage != STAGE_IDLE))
            g_string_append_printf(failed, "%s%s", failed->len > 0 ? ", " : "",
                                   literal_text(submitters->pdata[i], NAME("Name")));
    }
}

GPtrArray *schedds_fetch(Schedds *schedds, Setup *setup, const GPtrArray *submitters, const Ad *terms,
                         GString *failed)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&schedds->lock);
    for (guint i = 0; i < submitters->len; i++) {
        Schedd *schedd = schedd_at(schedds, submitter_schedd_address(submitters->pdata[i]));
        if (schedd->stage == STAGE_IDLE)
            g_ptr_array_add(schedd->request_lists, request_list_new(submitters->pdata[i]));
    }
    g_hash_table_foreach_remove(schedds->by_address, is_unneeded, NULL);
    g_autoptr(GList) all = g_list_sort(g_hash_table_get_values(schedds->by_address), compare_addresses);
    for (const GList *item = all; item != NULL; item = item->next)
        if (((Schedd *)item->data)->stage == STAGE_IDLE)
            start_fetching(schedds, item->data, setup, terms);
    wait_with_patience(schedds, all, setup->schedd_patience);

    GPtrArray *request_lists = g_ptr_array_new();
    for (const GList *item = all; item != NULL; item = item->next) {
        Schedd *schedd = item->data;
        if (schedd->stage == STAGE_READY) {
            schedd->stage = STAGE_IN_CYCLE;
            g_ptr_array_extend(request_lists, schedd->request_lists, NULL, NULL);
        }
    }
    name_the_failed(schedds, submitters, failed);
    return request_lists;
}

void schedds_deliver(Schedds *schedds, Setup *setup)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&schedds->lock);
    g_autoptr(GList) all = g_hash_table_get_values(schedds->by_address);
    for (const GList *item = all; item != NULL; item = item->next)
        if (((Schedd *)item->data)->stage == STAGE_IN_CYCLE)
            dispatch(schedds, item->data, STAGE_DELIVERING);
    wait_with_patience(schedds, all, setup->schedd_patience);
}

void schedds_take_unsent(Schedds *schedds, void (*withdraw)(const MatchAnswer *answer, void *data),
                         void *data)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&schedds->lock);
    for (guint i = 0; i < schedds->undelivered->len; i++) {
        const GPtrArray *matches = ((const RequestList *)schedds->undelivered->pdata[i])->matches;
        for (guint k = 0; k < matches->len; k++) {
            const MatchAnswer *answer = matches->pdata[k];
            if (!answer->sent && answer->digest != NULL)
                withdraw(answer, data);
        }
    }
    g_ptr_array_set_size(schedds->undelivered, 0);
}
