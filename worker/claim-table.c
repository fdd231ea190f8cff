#include "worker/claim-table.h"

#include "classad/eval.h"
#include "worker/cleaner.h"
#include "worker/starter.h"
#include "worker/system.h"

#include <gio/gunixoutputstream.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct Runs {
    char *folder;
    char *scratch_base, *cgroup_base;
    int lease;
    GHashTable *by_claim; /* of Run */
    void (*on_end)(void *data);
    void *data;
};

typedef struct {
    Runs *runs;
    Record *record;
    GOutputStream *orders; /* NULL once the starter and all of its job are gone */
    bool settled;          /* the server needs to hear nothing more */
    bool blameless;        /* its worker has ended or is ending, so the job is not why it was lost */
} Run;

static void run_free(void *data)
{
    Run *run = data;
    record_close(run->record, run->settled);
    g_clear_object(&run->orders);
    g_free(run);
}

static Run *add_run(Runs *runs, Record *record)
{
    Run *run = g_new(Run, 1);
    *run = (Run){.runs = runs, .record = record};
    g_hash_table_replace(runs->by_claim, &record->claim, run);
    return run;
}

Runs *runs_new(const char *folder, int lease, void (*on_end)(void *data), void *data)
{
    Runs *runs = g_new(Runs, 1);
    *runs = (Runs){.folder = g_strdup(folder), .lease = lease, .on_end = on_end, .data = data};
    runs->by_claim = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, run_free);
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    for (const char *name; names != NULL && (name = g_dir_read_name(names)) != NULL;) {
        Record *record = record_open(folder, name, true);
        if (record == NULL)
            continue;
        add_run(runs, record)->blameless = true;
        sweep(record);
    }
    return runs;
}

void runs_free(Runs *runs)
{
    g_hash_table_unref(runs->by_claim);
    g_free(runs->folder);
    g_free(runs->scratch_base);
    g_free(runs->cgroup_base);
    g_free(runs);
}

void runs_set_places(Runs *runs, const char *scratch_base, const char *cgroup_base)
{
    g_free(runs->scratch_base);
    g_free(runs->cgroup_base);
    runs->scratch_base = g_strdup(scratch_base);
    runs->cgroup_base = g_strdup(cgroup_base);
}

static char *word_for_job(const Ad *job)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    return g_strdup_printf("%08x", g_str_hash(ad_string(evaluator, job, NAME("GlobalJobId"), "")));
}

static void order(Run *run, Haggle__Claim__State state)
{
    Haggle__Claim message = HAGGLE__CLAIM__INIT;
    message.state = state;
    run->settled |= state == HAGGLE__CLAIM__STATE__ENDED;
    /* A starter that is not listening is about to be reaped. */
    if (run->orders != NULL)
        message_write(run->orders, &message.base, NULL);
}

bool runs_update(Runs *runs, const Haggle__Claim *claim, const Ad *job)
{
    Run *run = g_hash_table_lookup(runs->by_claim, &claim->id);
    if (run == NULL)
        return false;
    g_autofree char *word = job != NULL ? word_for_job(job) : NULL;
    if (word == NULL || record_is_for(run->record, word)) {
        order(run, claim->state);
        return true;
    }
    /* The pool was made afresh and has used the id again. A job that still runs under it is killed, and the
     * report of that sends the new one back to idle. */
    order(run, HAGGLE__CLAIM__STATE__ENDED);
    run->settled = run->orders == NULL;
    return !run->settled;
}

static void end_run(Run *run)
{
    g_clear_object(&run->orders);
    run->runs->on_end(run->runs->data);
}

static void sweep_in_thread(GTask *task, void *source G_GNUC_UNUSED, void *record,
                            GCancellable *cancel G_GNUC_UNUSED)
{
    sweep(record);
    g_task_return_boolean(task, TRUE);
}

static void on_swept(GObject *source G_GNUC_UNUSED, GAsyncResult *result G_GNUC_UNUSED, void *run)
{
    end_run(run);
}

static void on_starter_exit(GPid starter G_GNUC_UNUSED, int status, void *data)
{
    Run *run = data;
    if (status == 0) {
        end_run(run);
        return;
    }
    /* A sweep may take long, and the other jobs' lease must be renewed meanwhile. */
    g_autoptr(GTask) task = g_task_new(NULL, NULL, on_swept, run);
    g_task_set_task_data(task, run->record, NULL);
    g_task_run_in_thread(task, sweep_in_thread);
}

static void prepare_starter(void *data G_GNUC_UNUSED)
{
    system_restore_file_limit();
}

static bool spawn_starter(Run *run, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return system_failure(error, "cannot make a socket");
    g_autoptr(GOutputStream) orders = g_unix_output_stream_new(ends[0], TRUE);
    const Runs *runs = run->runs;
    const char *name = run->record->name;
    g_autofree char *cgroup =
        runs->cgroup_base != NULL ? g_build_filename(runs->cgroup_base, name, NULL) : NULL;
    /* Short, since jobs make sockets in it, and not to be guessed, since anyone may write beside it. */
    g_autofree char *scratch = g_strdup_printf("%s/haggle-job%s", runs->scratch_base, strrchr(name, '-'));
    const char *arguments[] = {"/proc/self/exe", "haggle", "worker", "--starter", scratch, cgroup, NULL};
    const int sources[] = {ends[1], run->record->descriptor, run->runs->lease};
    const int targets[] = {STARTER_ORDERS, STARTER_RECORD, STARTER_LEASE};
    GPid starter = 0;
    bool spawned = g_spawn_async_with_pipes_and_fds(
        NULL, arguments, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO, prepare_starter, NULL,
        -1, -1, -1, sources, targets, G_N_ELEMENTS(sources), &starter, NULL, NULL, NULL, error);
    close(ends[1]);
    if (spawned) {
        run->orders = g_steal_pointer(&orders);
        g_child_watch_add(starter, on_starter_exit, run);
    }
    return spawned;
}

void runs_start(Runs *runs, const Haggle__Claim *claim, const Ad *job)
{
    g_autofree char *word = word_for_job(job);
    Run *run = add_run(runs, record_create(runs->folder, claim->id, word));
    g_autoptr(GError) failure = NULL;
    if (spawn_starter(run, &failure)) {
        message_write(run->orders, &claim->base, NULL);
        return;
    }
    /* The machine is out of processes or descriptors. The job goes back to idle, but not at full speed. */
    g_warning("cannot start a job: %s", failure->message);
    g_usleep(G_USEC_PER_SEC);
}

void runs_keep_only(Runs *runs, Haggle__Claim *const *claims, size_t count)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(listed, &claims[i]->id);
    g_autoptr(GList) all = g_hash_table_get_values(runs->by_claim);
    for (GList *item = all; item != NULL; item = item->next) {
        Run *run = item->data;
        if (!g_hash_table_contains(listed, &run->record->claim))
            order(run, HAGGLE__CLAIM__STATE__ENDED);
    }
}

void runs_stop_all(Runs *runs)
{
    g_autoptr(GList) all = g_hash_table_get_values(runs->by_claim);
    for (GList *item = all; item != NULL; item = item->next) {
        ((Run *)item->data)->blameless = true;
        order(item->data, HAGGLE__CLAIM__STATE__STOP);
    }
}

static bool report_end(const Run *run, EndReporter report, GError **error)
{
    g_autoptr(Haggle__Finish) end = record_read_end(run->record);
    Haggle__Finish lost = HAGGLE__FINISH__INIT;
    lost.reason = "its starter was killed, or could not start";
    lost.claim = run->record->claim;
    lost.outcome = HAGGLE__FINISH__OUTCOME__STOPPED;
    RecordNotes notes = record_read_notes(run->record);
    Haggle__Finish *told = end != NULL ? end : &lost;
    told->blameless |= run->blameless;
    return report(told, &notes, run->runs->data, error);
}

bool runs_report(Runs *runs, EndReporter report, GError **error)
{
    g_autoptr(GList) all = g_hash_table_get_values(runs->by_claim);
    for (GList *item = all; item != NULL; item = item->next) {
        Run *run = item->data;
        if (run->orders != NULL)
            continue;
        if (!run->settled && !report_end(run, report, error))
            return false;
        run->settled = true;
        g_hash_table_remove(runs->by_claim, &run->record->claim);
    }
    return true;
}

static gboolean is_alive(void *claim G_GNUC_UNUSED, void *run, void *data G_GNUC_UNUSED)
{
    return ((Run *)run)->orders != NULL;
}

bool runs_any_alive(const Runs *runs)
{
    return g_hash_table_find(runs->by_claim, is_alive, NULL) != NULL;
}
