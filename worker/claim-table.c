#include "worker/claim-table.h"

#include "worker/cleaner.h"
#include "worker/starter-process.h"
#include "worker/system.h"

enum {
    /* A starter that has had no claim for this long is let go, within as long again. */
    SPARE_SECONDS = 2,
    LONGEST_PROGRESS_SECONDS = 60,
};

struct ClaimTable {
    char *folder;
    StarterSetup setup;
    guint setup_number;   /* rises when the setup changes */
    GHashTable *by_claim; /* of StartedClaim */
    GQueue spares;        /* settled ones whose starters may serve again, the latest first */
    guint spare_timer;
};

typedef struct {
    ClaimFile *file;
    StarterProcess *starter; /* NULL if it was an earlier worker's, or could not start */
    guint setup_number;      /* the starter's */
    bool settled;            /* the server needs to hear nothing more */
    bool blameless;          /* its worker has ended or is ending, so the job is not why it was lost */
    bool is_reported;        /* at all, over this connection */
    ClaimUsage reported;
    double started_at, reported_at, spare_since;
} StartedClaim;

static void started_free(void *data)
{
    StartedClaim *started = data;
    g_clear_pointer(&started->starter, starter_process_free);
    claim_file_close(started->file, started->settled);
    g_free(started);
}

static bool is_running(const StartedClaim *started)
{
    return started->starter != NULL && starter_process_is_busy(started->starter);
}

static StartedClaim *add_run(ClaimTable *table, ClaimFile *file, StarterProcess *starter)
{
    StartedClaim *started = g_new(StartedClaim, 1);
    *started = (StartedClaim){
        .file = file, .starter = starter, .setup_number = table->setup_number, .started_at = system_clock()};
    g_hash_table_replace(table->by_claim, &file->claim, started);
    return started;
}

ClaimTable *claim_table_new(const char *folder, int lease, void (*on_beginning)(void *data),
                            void (*on_end)(void *data), void *data)
{
    ClaimTable *table = g_new(ClaimTable, 1);
    *table =
        (ClaimTable){.folder = g_strdup(folder),
                     .setup = {.lease = lease, .on_end = on_end, .on_beginning = on_beginning, .data = data}};
    table->by_claim = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, started_free);
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    for (const char *name; names != NULL && (name = g_dir_read_name(names)) != NULL;) {
        ClaimFile *file = claim_file_open(folder, name, true);
        if (file == NULL)
            continue;
        add_run(table, file, NULL)->blameless = true;
        clean_up_claim(file);
    }
    return table;
}

void claim_table_free(ClaimTable *table)
{
    g_hash_table_unref(table->by_claim);
    g_clear_handle_id(&table->spare_timer, g_source_remove);
    g_queue_clear_full(&table->spares, started_free);
    g_free(table->folder);
    g_free(table->setup.scratch_base);
    g_free(table->setup.cgroup_base);
    g_free(table);
}

void claim_table_set_places(ClaimTable *table, const char *scratch_base, const char *cgroup_base)
{
    g_free(table->setup.scratch_base);
    g_free(table->setup.cgroup_base);
    table->setup.scratch_base = g_strdup(scratch_base);
    table->setup.cgroup_base = g_strdup(cgroup_base);
    table->setup_number++;
}

static char *word_for_job(const char *job)
{
    return g_strdup_printf("%08x", g_str_hash(job));
}

static void order(StartedClaim *started, Haggle__Claim__State state, const char *signal)
{
    started->settled |= state == HAGGLE__CLAIM__STATE__ENDED;
    if (started->starter != NULL)
        starter_process_order(started->starter, state, signal);
}

bool claim_table_update(ClaimTable *table, const Haggle__Claim *claim, const char *job)
{
    StartedClaim *started = g_hash_table_lookup(table->by_claim, &claim->id);
    if (started == NULL)
        return false;
    g_autofree char *word = job != NULL ? word_for_job(job) : NULL;
    if (word == NULL || claim_file_is_for(started->file, word)) {
        order(started, claim->state, claim->signal);
        return true;
    }
    /* The pool was made afresh and has used the id again. A job that still runs under it is killed, and the
     * report of that sends the new one back to idle. */
    order(started, HAGGLE__CLAIM__STATE__ENDED, "");
    started->settled = !is_running(started);
    return !started->settled;
}

static gboolean let_spares_go(void *data)
{
    ClaimTable *table = data;
    for (StartedClaim *oldest; (oldest = g_queue_peek_tail(&table->spares)) != NULL;) {
        if (oldest->spare_since + SPARE_SECONDS > system_clock())
            return G_SOURCE_CONTINUE;
        started_free(g_queue_pop_tail(&table->spares));
    }
    table->spare_timer = 0;
    return G_SOURCE_REMOVE;
}

static void keep_as_spare(ClaimTable *table, StartedClaim *started)
{
    started->settled = true;
    g_hash_table_steal(table->by_claim, &started->file->claim);
    if (started->starter == NULL) {
        started_free(started);
        return;
    }
    started->spare_since = system_clock();
    g_queue_push_head(&table->spares, started);
    if (table->spare_timer == 0)
        table->spare_timer = g_timeout_add_seconds(SPARE_SECONDS, let_spares_go, table);
}

/* NULL if no spare will do. */
static StartedClaim *add_run_on_spare(ClaimTable *table, guint64 claim, const char *word)
{
    for (StartedClaim *spare; (spare = g_queue_pop_head(&table->spares)) != NULL; started_free(spare)) {
        if (spare->setup_number != table->setup_number || !starter_process_is_ready(spare->starter) ||
            !claim_file_reuse(spare->file, table->folder, claim, word))
            continue;
        StartedClaim *started = add_run(table, spare->file, spare->starter);
        g_free(spare);
        return started;
    }
    return NULL;
}

static StartedClaim *add_run_on_new(ClaimTable *table, guint64 claim, const char *word)
{
    ClaimFile *file = claim_file_create(table->folder, claim, word);
    g_autoptr(GError) failure = NULL;
    StarterProcess *starter = starter_process_new(&table->setup, file, &failure);
    if (starter == NULL) {
        /* The machine is out of processes or descriptors. The job goes back to idle, but not at full speed.
         */
        g_warning("cannot start a job: %s", failure->message);
        g_usleep(G_USEC_PER_SEC);
    }
    return add_run(table, file, starter);
}

void claim_table_start(ClaimTable *table, const Haggle__Claim *claim, const char *job)
{
    g_autofree char *word = word_for_job(job);
    StartedClaim *started =
        add_run_on_spare(table, claim->id, word) ?: add_run_on_new(table, claim->id, word);
    if (started->starter != NULL)
        starter_process_run(started->starter, claim);
}

void claim_table_keep_only(ClaimTable *table, Haggle__Claim *const *claims, size_t count)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(listed, &claims[i]->id);
    g_autoptr(GList) all = g_hash_table_get_values(table->by_claim);
    for (GList *item = all; item != NULL; item = item->next) {
        StartedClaim *started = item->data;
        started->is_reported = false;
        if (!g_hash_table_contains(listed, &started->file->claim))
            order(started, HAGGLE__CLAIM__STATE__ENDED, "");
    }
}

void claim_table_stop_all(ClaimTable *table)
{
    g_autoptr(GList) all = g_hash_table_get_values(table->by_claim);
    for (GList *item = all; item != NULL; item = item->next) {
        ((StartedClaim *)item->data)->blameless = true;
        order(item->data, HAGGLE__CLAIM__STATE__STOP, "");
    }
}

/* Free with message_free(). */
static Haggle__Finish *read_end(const StartedClaim *started)
{
    Haggle__Finish *end = claim_file_read_end(started->file);
    if (end == NULL) {
        end = g_new(Haggle__Finish, 1);
        haggle__finish__init(end);
        end->reason = g_strdup("its starter was killed, or could not start");
        end->claim = started->file->claim;
        end->outcome = HAGGLE__FINISH__OUTCOME__STOPPED;
    }
    end->blameless |= started->blameless;
    return end;
}

static void end_clear(void *end)
{
    message_free(((ClaimEnd *)end)->finish);
}

bool claim_table_report(ClaimTable *table, EndReporter report, GError **error)
{
    g_autoptr(GPtrArray) ended = g_ptr_array_new();
    g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(ClaimEnd));
    g_array_set_clear_func(ends, end_clear);
    GHashTableIter iter;
    StartedClaim *started;
    for (g_hash_table_iter_init(&iter, table->by_claim);
         g_hash_table_iter_next(&iter, NULL, (void **)&started);) {
        if (is_running(started))
            continue;
        g_ptr_array_add(ended, started);
        if (!started->settled)
            g_array_append_vals(ends, &(ClaimEnd){read_end(started), started->file}, 1);
    }
    if (ends->len > 0 && !report((const ClaimEnd *)ends->data, ends->len, table->setup.data, error))
        return false;
    for (guint i = 0; i < ended->len; i++)
        keep_as_spare(table, ended->pdata[i]);
    return true;
}

/* Each report costs the server a write and a cycle, so small changes wait longer as the job gets older. */
static bool is_worth_reporting(const StartedClaim *started, ClaimUsage usage)
{
    double now = system_clock(), pause = MIN((now - started->started_at) / 10, LONGEST_PROGRESS_SECONDS);
    return (starter_process_has_begun(started->starter) && !started->is_reported) ||
           usage.memory > started->reported.memory + started->reported.memory / 10 ||
           (now >= started->reported_at + pause && memcmp(&usage, &started->reported, sizeof usage) != 0);
}

GPtrArray *claim_table_take_progress(ClaimTable *table)
{
    GPtrArray *jobs = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GList) all = g_hash_table_get_values(table->by_claim);
    for (GList *item = all; item != NULL; item = item->next) {
        StartedClaim *started = item->data;
        ClaimUsage usage = claim_file_read_usage(started->file);
        if (!is_running(started) || started->settled || !is_worth_reporting(started, usage))
            continue;
        started->is_reported = true;
        started->reported = usage;
        started->reported_at = system_clock();
        Haggle__Progress__Job job = HAGGLE__PROGRESS__JOB__INIT;
        job.claim = started->file->claim;
        job.memory_usage = usage.memory;
        job.user_cpu = usage.user_cpu;
        job.system_cpu = usage.system_cpu;
        g_ptr_array_add(jobs, g_memdup2(&job, sizeof job));
    }
    return jobs;
}

static gboolean is_alive(void *claim G_GNUC_UNUSED, void *started, void *data G_GNUC_UNUSED)
{
    return is_running(started);
}

bool claim_table_any_alive(const ClaimTable *table)
{
    return g_hash_table_find(table->by_claim, is_alive, NULL) != NULL;
}
