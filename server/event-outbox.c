/* A log's rows go out in batches, oldest first, and each batch takes two exchanges. A worker first measures
 * the file. That size and the batch's end go to disk in its first row, and only then does the text go out.
 * Whoever gets the batch again after a crash can so tell whether it is in the file already. */
#include "server/event-outbox.h"

#include "collector/rpc/ad-list.h"
#include "server/events.h"

enum {
    EVENTS_PER_BATCH = 1000,
    LOGS_PER_REPLY = 100,
    BYTES_PER_REPLY = 1 << 20,
};
static const double LEASE_SECONDS = 30;
static const double RETRY_SECONDS = 5;
static const double UNKNOWN_OWNER_SECONDS = 30;
static const double AWAIT_SECONDS = 2;

typedef struct {
    char *key;
    GTree *rows; /* a set of numbers */
    GList link;
    char *holder;        /* the machine that was last given it, or NULL */
    double closed_until; /* to all others */
} Log;

typedef struct {
    char *domain, *owner;
    bool hosts_server;
    Connection *waiting; /* or NULL */
    double seen;
    GHashTable *unknown_owners; /* a set of those whom it could not look up */
    double unknown_until;
} Writer;

struct EventOutbox {
    GHashTable *logs;
    GQueue turns;        /* of Log */
    GHashTable *writers; /* by machine */
    pthread_cond_t written;
};

static void log_free(void *data)
{
    Log *log = data;
    g_free(log->key);
    g_free(log->holder);
    g_tree_unref(log->rows);
    g_free(log);
}

static void writer_free(void *data)
{
    Writer *writer = data;
    g_free(writer->domain);
    g_free(writer->owner);
    g_hash_table_unref(writer->unknown_owners);
    g_free(writer);
}

EventOutbox *event_outbox_new(void)
{
    EventOutbox *outbox = g_new(EventOutbox, 1);
    *outbox = (EventOutbox){.logs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, log_free),
                            .writers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, writer_free),
                            .written = PTHREAD_COND_INITIALIZER};
    return outbox;
}

void event_outbox_free(EventOutbox *outbox)
{
    g_hash_table_unref(outbox->logs);
    g_hash_table_unref(outbox->writers);
    pthread_cond_destroy(&outbox->written);
    g_free(outbox);
}

static int compare_numbers(const void *a, const void *b)
{
    return (GPOINTER_TO_SIZE(a) > GPOINTER_TO_SIZE(b)) - (GPOINTER_TO_SIZE(a) < GPOINTER_TO_SIZE(b));
}

static Log *log_of(EventOutbox *outbox, const Ad *row)
{
    g_autofree char *key = g_strjoin("\n", job_owner(row), literal_text(row, NAME("FileSystemDomain")),
                                     literal_text(row, NAME("Path")), NULL);
    Log *log = g_hash_table_lookup(outbox->logs, key);
    if (log != NULL)
        return log;
    log = g_new(Log, 1);
    *log = (Log){.key = g_steal_pointer(&key), .rows = g_tree_new(compare_numbers), .link.data = log};
    g_hash_table_insert(outbox->logs, log->key, log);
    g_queue_push_tail_link(&outbox->turns, &log->link);
    return log;
}

void event_outbox_index(EventOutbox *outbox, const StoreChange *change)
{
    if (change->table != STORE_EVENTS)
        return;
    Log *log = log_of(outbox, change->after ?: change->before);
    void *number = GSIZE_TO_POINTER(g_ascii_strtoull(change->key, NULL, 10));
    if (change->after != NULL)
        g_tree_insert(log->rows, number, NULL);
    else
        g_tree_remove(log->rows, number);
    if (g_tree_nnodes(log->rows) == 0) {
        g_queue_unlink(&outbox->turns, &log->link);
        g_hash_table_remove(outbox->logs, log->key);
    }
}

static bool is_present(const Writer *writer)
{
    return writer->waiting != NULL || steady_clock() < writer->seen + LEASE_SECONDS;
}

/* The server's machine comes first, since it also has the folders that are not shared. */
static bool ranks_above(const Writer *writer, const Writer *other)
{
    return writer->hosts_server != other->hosts_server ? writer->hosts_server : writer->seen > other->seen;
}

static bool is_able(const Writer *writer, const Ad *row)
{
    const char *domain = literal_text(row, NAME("FileSystemDomain"));
    return is_present(writer) && (*domain == '\0' || g_ascii_strcasecmp(domain, writer->domain) == 0) &&
           (*writer->owner == '\0' || g_str_equal(writer->owner, job_owner(row))) &&
           !g_hash_table_contains(writer->unknown_owners, job_owner(row));
}

/* NULL for none. */
static const Writer *best_writer(const EventOutbox *outbox, const Ad *row)
{
    const Writer *best = NULL;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, outbox->writers);
    for (const Writer *writer; g_hash_table_iter_next(&iter, NULL, (void **)&writer);)
        if (is_able(writer, row) && (best == NULL || ranks_above(writer, best)))
            best = writer;
    return best;
}

void event_outbox_announce(EventOutbox *outbox, const StoreChange *change)
{
    if (change->table != STORE_EVENTS)
        return;
    if (change->after == NULL) {
        pthread_cond_broadcast(&outbox->written);
        return;
    }
    const Writer *writer = best_writer(outbox, change->after);
    if (writer != NULL && writer->waiting != NULL)
        connection_wake(writer->waiting);
}

static const Ad *row_at(const Service *service, int64_t number)
{
    return store_get(service->store, STORE_EVENTS, store_key(number).text);
}

void event_outbox_await(Service *service, int64_t after)
{
    double deadline = steady_clock() + AWAIT_SECONDS;
    for (int64_t number = after + 1, last = events_latest(service);
         number <= last && steady_clock() < deadline;) {
        const Ad *row = row_at(service, number);
        if (row == NULL)
            number++;
        else if (best_writer(service->outbox, row) == NULL)
            return;
        else
            service_sleep(service, &service->outbox->written, deadline);
    }
}

static int64_t number_of(GTreeNode *node)
{
    return (int64_t)GPOINTER_TO_SIZE(g_tree_node_key(node));
}

static void fix_batch(Service *service, const Log *log, int64_t offset)
{
    GTreeNode *first = g_tree_node_first(log->rows);
    int64_t last = 0, events = 0;
    for (GTreeNode *node = first; node != NULL && events < EVENTS_PER_BATCH; node = g_tree_node_next(node)) {
        last = number_of(node);
        events += literal_integer(row_at(service, last), NAME("Count"));
    }
    AdBuilder *row = ad_builder_new_flat(row_at(service, number_of(first)));
    ad_builder_set(row, NAME("Offset"), value_integer(offset));
    ad_builder_set(row, NAME("LastRow"), value_integer(last));
    store_take(service->store, STORE_EVENTS, store_key(number_of(first)).text, ad_builder_end(row));
}

/* The log goes with its last row. */
static void remove_batch(Service *service, const Log *log, int64_t last)
{
    for (int left = g_tree_nnodes(log->rows); left > 0; left--) {
        int64_t number = number_of(g_tree_node_first(log->rows));
        if (number > last)
            break;
        store_put(service->store, STORE_EVENTS, store_key(number).text, NULL);
    }
}

static bool is_fixed(const Ad *row)
{
    return ad_lookup(row, NAME("Offset")) != NULL;
}

/* Whether it must be synced. A report that comes twice, or late, changes nothing. */
static bool take_report(Service *service, Writer *writer, const Haggle__TakeEvents__Report *report)
{
    const Ad *row = row_at(service, report->batch);
    Log *log = row != NULL ? log_of(service->outbox, row) : NULL;
    if (log == NULL || number_of(g_tree_node_first(log->rows)) != report->batch)
        return false;
    g_clear_pointer(&log->holder, g_free);
    log->closed_until = 0;
    if (report->result == HAGGLE__TAKE_EVENTS__REPORT__RESULT__POSTPONED) {
        log->closed_until = steady_clock() + RETRY_SECONDS;
    } else if (report->result == HAGGLE__TAKE_EVENTS__REPORT__RESULT__UNKNOWN_OWNER) {
        if (g_hash_table_size(writer->unknown_owners) == 0)
            writer->unknown_until = steady_clock() + UNKNOWN_OWNER_SECONDS;
        g_hash_table_add(writer->unknown_owners, g_strdup(job_owner(row)));
    } else if (report->result == HAGGLE__TAKE_EVENTS__REPORT__RESULT__DONE && is_fixed(row)) {
        remove_batch(service, log, literal_integer(row, NAME("LastRow")));
    } else if (report->result == HAGGLE__TAKE_EVENTS__REPORT__RESULT__MEASURED && !is_fixed(row)) {
        fix_batch(service, log, MAX(report->size, 0));
        return true;
    }
    return false;
}

static const Ad *batch_of(const Service *service, const Log *log, size_t *bytes)
{
    GTreeNode *node = g_tree_node_first(log->rows);
    const Ad *first = row_at(service, number_of(node));
    AdBuilder *batch = ad_builder_new(NULL);
    ad_builder_set(batch, NAME("Batch"), value_integer(number_of(node)));
    ad_builder_set_string(batch, NAME("Owner"), job_owner(first));
    ad_builder_set_string(batch, NAME("Path"), literal_text(first, NAME("Path")));
    if (is_fixed(first)) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (; node != NULL && number_of(node) <= literal_integer(first, NAME("LastRow"));
             node = g_tree_node_next(node))
            event_row_print(text, row_at(service, number_of(node)));
        ad_builder_set(batch, NAME("Offset"), ad_literal(first, NAME("Offset")));
        ad_builder_set_string(batch, NAME("Text"), text->str);
        *bytes += text->len;
    }
    return ad_builder_end(batch);
}

static gboolean can_replace(G_GNUC_UNUSED void *machine, void *candidate, void *data)
{
    const Writer *other = candidate, *writer = data;
    return ranks_above(other, writer) && is_present(other) && g_hash_table_size(other->unknown_owners) == 0 &&
           g_str_equal(other->owner, writer->owner) && g_ascii_strcasecmp(other->domain, writer->domain) == 0;
}

static void take_batches(Service *service, const char *machine, const Writer *writer, GPtrArray *batches)
{
    EventOutbox *outbox = service->outbox;
    /* Otherwise each of a pool's like workers would go through all the logs. */
    if (g_hash_table_find(outbox->writers, can_replace, (void *)writer) != NULL)
        return;
    size_t bytes = 0;
    double now = steady_clock();
    for (GList *link = outbox->turns.head;
         link != NULL && batches->len < LOGS_PER_REPLY && bytes < BYTES_PER_REPLY; link = link->next) {
        Log *log = link->data;
        const Ad *row = row_at(service, number_of(g_tree_node_first(log->rows)));
        if ((now < log->closed_until && g_strcmp0(log->holder, machine) != 0) || !is_able(writer, row) ||
            best_writer(outbox, row) != writer)
            continue;
        g_free(log->holder);
        log->holder = g_strdup(machine);
        log->closed_until = now + LEASE_SECONDS;
        g_ptr_array_add(batches, (void *)batch_of(service, log, &bytes));
    }
}

static Writer *greet(EventOutbox *outbox, const Haggle__TakeEvents *request)
{
    Writer *writer = g_hash_table_lookup(outbox->writers, request->machine);
    if (writer == NULL) {
        g_hash_table_insert(outbox->writers, g_strdup(request->machine), writer = g_new0(Writer, 1));
        writer->unknown_owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    }
    g_free(writer->domain);
    g_free(writer->owner);
    *writer = (Writer){g_strdup(request->file_system_domain),
                       g_strdup(request->owner),
                       request->hosts_server,
                       .seen = steady_clock(),
                       writer->unknown_owners,
                       writer->unknown_until};
    return writer;
}

static bool await_batches(const Session *session, const Haggle__TakeEvents *request, GPtrArray *batches,
                          GError **error)
{
    Service *service = session->service;
    WITH_LOCK(service);
    Writer *writer = greet(service->outbox, request);
    bool needs_sync = false;
    for (size_t i = 0; i < request->n_reports; i++)
        needs_sync |= take_report(service, writer, request->reports[i]);
    if (store_is_changed(service->store) &&
        !service_commit(service, needs_sync ? COMMIT_SYNCED : COMMIT_UNSYNCED, error))
        return false;
    for (;;) {
        if (steady_clock() >= writer->unknown_until)
            g_hash_table_remove_all(writer->unknown_owners);
        take_batches(service, request->machine, writer, batches);
        if (batches->len > 0)
            return true;
        writer->waiting = session->connection;
        bool present = session_sleep(session, RETRY_SECONDS, error);
        /* Otherwise the machine has connected again. */
        if (writer->waiting != session->connection)
            return present;
        writer->waiting = NULL;
        writer->seen = present ? steady_clock() : -LEASE_SECONDS;
        if (!present)
            return false;
    }
}

bool answer_take_events(Session *session, const Haggle__TakeEvents *request, GError **error)
{
    Haggle__Reply reply = HAGGLE__REPLY__INIT;
    reply.more = true;
    g_autoptr(GPtrArray) batches = ad_array_new();
    if (!session_is_machine(session, "write event logs", error) ||
        !connection_reply(session->connection, &reply, error) ||
        !await_batches(session, request, batches, error))
        return false;
    g_autoptr(Haggle__AdList) list = ad_list_pack((const Ad *const *)batches->pdata, batches->len);
    reply.ads = list;
    return connection_reply(session->connection, &reply, error);
}
