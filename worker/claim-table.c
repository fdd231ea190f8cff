#include "worker/claim-table.h"

#include "classad/eval.h"
#include "worker/cleaner.h"
#include "worker/starter.h"
#include "worker/system.h"

#include <gio/gunixoutputstream.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct ClaimTable {
    char *folder;
    char *scratch_base, *cgroup_base;
    int lease;
    GHashTable *by_claim; /* of StartedClaim */
    void (*on_end)(void *data);
    void *data;
};

typedef struct {
    ClaimTable *table;
    ClaimFile *file;
    GOutputStream *orders; /* NULL once the starter and all of its job are gone */
    bool settled;          /* the server needs to hear nothing more */
    bool blameless;        /* its worker has ended or is ending, so the job is not why it was lost */
} StartedClaim;

static void started_free(void *data)
{
    StartedClaim *started = data;
    claim_file_close(started->file, started->settled);
    g_clear_object(&started->orders);
    g_free(started);
}

static StartedClaim *add_run(ClaimTable *table, ClaimFile *file)
{
    StartedClaim *started = g_new(StartedClaim, 1);
    *started = (StartedClaim){.table = table, .file = file};
    g_hash_table_replace(table->by_claim, &file->claim, started);
    return started;
}

ClaimTable *claim_table_new(const char *folder, int lease, void (*on_end)(void *data), void *data)
{
    ClaimTable *table = g_new(ClaimTable, 1);
    *table = (ClaimTable){.folder = g_strdup(folder), .lease = lease, .on_end = on_end, .data = data};
    table->by_claim = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, started_free);
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    for (const char *name; names != NULL && (name = g_dir_read_name(names)) != NULL;) {
        ClaimFile *file = claim_file_open(folder, name, true);
        if (file == NULL)
            continue;
        add_run(table, file)->blameless = true;
        clean_up_claim(file);
    }
    return table;
}

void claim_table_free(ClaimTable *table)
{
    g_hash_table_unref(table->by_claim);
    g_free(table->folder);
    g_free(table->scratch_base);
    g_free(table->cgroup_base);
    g_free(table);
}

void claim_table_set_places(ClaimTable *table, const char *scratch_base, const char *cgroup_base)
{
    g_free(table->scratch_base);
    g_free(table->cgroup_base);
    table->scratch_base = g_strdup(scratch_base);
    table->cgroup_base = g_strdup(cgroup_base);
}

static char *word_for_job(const Ad *job)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    return g_strdup_printf("%08x", g_str_hash(ad_string(evaluator, job, NAME("GlobalJobId"), "")));
}

static void order(StartedClaim *started, Haggle__Claim__State state)
{
    Haggle__Claim message = HAGGLE__CLAIM__INIT;
    message.state = state;
    started->settled |= state == HAGGLE__CLAIM__STATE__ENDED;
    /* A starter that is not listening is about to be reaped. */
    if (started->orders != NULL)
        message_write(started->orders, &message.base, NULL);
}

bool claim_table_update(ClaimTable *table, const Haggle__Claim *claim, const Ad *job)
{
    StartedClaim *started = g_hash_table_lookup(table->by_claim, &claim->id);
    if (started == NULL)
        return false;
    g_autofree char *word = job != NULL ? word_for_job(job) : NULL;
    if (word == NULL || claim_file_is_for(started->file, word)) {
        order(started, claim->state);
        return true;
    }
    /* The pool was made afresh and has used the id again. A job that still runs under it is killed, and the
     * report of that sends the new one back to idle. */
    order(started, HAGGLE__CLAIM__STATE__ENDED);
    started->settled = started->orders == NULL;
    return !started->settled;
}

static void end_run(StartedClaim *started)
{
    g_clear_object(&started->orders);
    started->table->on_end(started->table->data);
}

static void clean_up_in_thread(GTask *task, void *source G_GNUC_UNUSED, void *file,
                               GCancellable *cancel G_GNUC_UNUSED)
{
    clean_up_claim(file);
    g_task_return_boolean(task, TRUE);
}

static void on_swept(GObject *source G_GNUC_UNUSED, GAsyncResult *result G_GNUC_UNUSED, void *started)
{
    end_run(started);
}

static void on_starter_exit(GPid starter G_GNUC_UNUSED, int status, void *data)
{
    StartedClaim *started = data;
    if (status == 0) {
        end_run(started);
        return;
    }
    /* Cleaning up may take long, and the other jobs' lease must be renewed meanwhile. */
    g_autoptr(GTask) task = g_task_new(NULL, NULL, on_swept, started);
    g_task_set_task_data(task, started->file, NULL);
    g_task_run_in_thread(task, clean_up_in_thread);
}

static void prepare_starter(void *data G_GNUC_UNUSED)
{
    system_restore_file_limit();
}

static bool spawn_starter(StartedClaim *started, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return system_failure(error, "cannot make a socket");
    g_autoptr(GOutputStream) orders = g_unix_output_stream_new(ends[0], TRUE);
    const ClaimTable *table = started->table;
    const char *name = started->file->name;
    g_autofree char *cgroup =
        table->cgroup_base != NULL ? g_build_filename(table->cgroup_base, name, NULL) : NULL;
    /* Short, since jobs make sockets in it, and not to be guessed, since anyone may write beside it. */
    g_autofree char *scratch = g_strdup_printf("%s/haggle-job%s", table->scratch_base, strrchr(name, '-'));
    const char *arguments[] = {"/proc/self/exe", "haggle", "worker", "--starter", scratch, cgroup, NULL};
    const int sources[] = {ends[1], started->file->descriptor, started->table->lease};
    const int targets[] = {STARTER_ORDERS, STARTER_CLAIM_FILE, STARTER_LEASE};
    GPid starter = 0;
    bool spawned = g_spawn_async_with_pipes_and_fds(
        NULL, arguments, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO, prepare_starter, NULL,
        -1, -1, -1, sources, targets, G_N_ELEMENTS(sources), &starter, NULL, NULL, NULL, error);
    close(ends[1]);
    if (spawned) {
        started->orders = g_steal_pointer(&orders);
        g_child_watch_add(starter, on_starter_exit, started);
    }
    return spawned;
}

void claim_table_start(ClaimTable *table, const Haggle__Claim *claim, const Ad *job)
{
    g_autofree char *word = word_for_job(job);
    StartedClaim *started = add_run(table, claim_file_create(table->folder, claim->id, word));
    g_autoptr(GError) failure = NULL;
    if (spawn_starter(started, &failure)) {
        message_write(started->orders, &claim->base, NULL);
        return;
    }
    /* The machine is out of processes or descriptors. The job goes back to idle, but not at full speed. */
    g_warning("cannot start a job: %s", failure->message);
    g_usleep(G_USEC_PER_SEC);
}

void claim_table_keep_only(ClaimTable *table, Haggle__Claim *const *claims, size_t count)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(listed, &claims[i]->id);
    g_autoptr(GList) all = g_hash_table_get_values(table->by_claim);
    for (GList *item = all; item != NULL; item = item->next) {
        StartedClaim *started = item->data;
        if (!g_hash_table_contains(listed, &started->file->claim))
            order(started, HAGGLE__CLAIM__STATE__ENDED);
    }
}

void claim_table_stop_all(ClaimTable *table)
{
    g_autoptr(GList) all = g_hash_table_get_values(table->by_claim);
    for (GList *item = all; item != NULL; item = item->next) {
        ((StartedClaim *)item->data)->blameless = true;
        order(item->data, HAGGLE__CLAIM__STATE__STOP);
    }
}

static bool report_end(const StartedClaim *started, EndReporter report, GError **error)
{
    g_autoptr(Haggle__Finish) end = claim_file_read_end(started->file);
    Haggle__Finish lost = HAGGLE__FINISH__INIT;
    lost.reason = "its starter was killed, or could not start";
    lost.claim = started->file->claim;
    lost.outcome = HAGGLE__FINISH__OUTCOME__STOPPED;
    ClaimNotes notes = claim_file_read_notes(started->file);
    Haggle__Finish *told = end != NULL ? end : &lost;
    told->blameless |= started->blameless;
    return report(told, &notes, started->table->data, error);
}

bool claim_table_report(ClaimTable *table, EndReporter report, GError **error)
{
    g_autoptr(GList) all = g_hash_table_get_values(table->by_claim);
    for (GList *item = all; item != NULL; item = item->next) {
        StartedClaim *started = item->data;
        if (started->orders != NULL)
            continue;
        if (!started->settled && !report_end(started, report, error))
            return false;
        started->settled = true;
        g_hash_table_remove(table->by_claim, &started->file->claim);
    }
    return true;
}

static gboolean is_alive(void *claim G_GNUC_UNUSED, void *started, void *data G_GNUC_UNUSED)
{
    return ((StartedClaim *)started)->orders != NULL;
}

bool claim_table_any_alive(const ClaimTable *table)
{
    return g_hash_table_find(table->by_claim, is_alive, NULL) != NULL;
}
