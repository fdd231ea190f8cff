#include "worker/log-writer.h"

#include "classad/literal.h"
#include "collector/rpc/client.h"
#include "worker/log-file.h"
#include "worker/users.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CALL_TIMEOUT_SECONDS = 20,
    FILE_TIMEOUT_SECONDS = 10,
    RETRY_SECONDS = 1,
    NO_SUCH_OWNER = -1, /* in place of an errno */
};

struct LogWriter {
    const char *home;
    const Ad *machine;
    bool hosts_server;
    Client *client;
    guint source;       /* what it waits for: a time, a reply or the child */
    GPid child;         /* or 0 */
    GPtrArray *batches; /* of const Ad */
    LogTask *tasks;     /* one for each, shared with the child; or NULL */
};

static void ask(LogWriter *writer);

static void forget_batches(LogWriter *writer)
{
    for (guint i = 0; writer->tasks != NULL && i < writer->batches->len; i++)
        if (writer->tasks[i].groups != NULL)
            g_array_unref(writer->tasks[i].groups);
    if (writer->tasks != NULL)
        munmap(g_steal_pointer(&writer->tasks), writer->batches->len * sizeof(LogTask));
    g_ptr_array_set_size(writer->batches, 0);
}

static gboolean on_time(void *data)
{
    ask(data);
    return G_SOURCE_REMOVE;
}

static void try_later(LogWriter *writer)
{
    forget_batches(writer);
    g_clear_pointer(&writer->client, client_free);
    writer->source = g_timeout_add_seconds(RETRY_SECONDS, on_time, writer);
}

static void on_child_exit(G_GNUC_UNUSED GPid child, G_GNUC_UNUSED int status, void *data)
{
    LogWriter *writer = data;
    writer->child = 0;
    ask(writer);
}

static LogTask task_of(const Ad *batch)
{
    JobUser *user = user_find(literal_text(batch, NAME("Owner")));
    LogTask task = {.path = literal_text(batch, NAME("Path")),
                    .text = literal_string(batch, NAME("Text")),
                    .size = literal_integer(batch, NAME("Offset"))};
    if (user == NULL) {
        task.has_begun = task.has_ended = true;
        task.failure = NO_SUCH_OWNER;
    } else if (geteuid() == 0) {
        task.uid = user->uid;
        task.gid = user->gid;
        task.groups = g_array_ref(user_groups(user));
    }
    return task;
}

/* A path such as /proc/self/fd/5 must not lead to the worker's files. */
G_GNUC_NORETURN static void run_child(LogTask *tasks, guint count)
{
    closefrom(0);
    for (LogTask *task = tasks; task < tasks + count; task++) {
        alarm(FILE_TIMEOUT_SECONDS);
        if (!task->has_ended)
            log_task_run(task);
    }
    _exit(0);
}

static bool start_child(LogWriter *writer)
{
    guint count = writer->batches->len;
    void *shared =
        mmap(NULL, count * sizeof(LogTask), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return false;
    writer->tasks = shared;
    for (guint i = 0; i < count; i++)
        writer->tasks[i] = task_of(writer->batches->pdata[i]);
    pid_t child = fork();
    if (child == 0)
        run_child(writer->tasks, count);
    if (child < 0)
        return false;
    writer->child = child;
    writer->source = g_child_watch_add(child, on_child_exit, writer);
    return true;
}

static gboolean on_batches(G_GNUC_UNUSED GObject *stream, void *data)
{
    LogWriter *writer = data;
    client_set_timeout(writer->client, CALL_TIMEOUT_SECONDS);
    g_autoptr(Haggle__Reply) reply = client_receive(writer->client, NULL);
    g_autoptr(Haggle__Reply) last =
        reply != NULL && reply->more ? client_receive(writer->client, NULL) : NULL;
    if (last == NULL || !ad_list_unpack(reply->ads, writer->batches, NULL) || writer->batches->len == 0 ||
        !start_child(writer))
        try_later(writer);
    return G_SOURCE_REMOVE;
}

static bool may_pass(int failure)
{
    return failure == ENOSPC || failure == EDQUOT || failure == EIO || failure == ESTALE ||
           failure == ENOMEM || failure == ENFILE || failure == ETIMEDOUT || failure == EBUSY;
}

/* A file that cannot be written is measured as empty, and its events are then dropped. */
static Haggle__TakeEvents__Report report_of(const Ad *batch, const LogTask *task)
{
    Haggle__TakeEvents__Report report = HAGGLE__TAKE_EVENTS__REPORT__INIT;
    report.batch = literal_integer(batch, NAME("Batch"));
    report.size = task->size;
    int failure = task->has_ended ? task->failure : ETIMEDOUT;
    if (failure == NO_SUCH_OWNER) {
        g_warning("the event logs of %s, who has no account here, wait for a worker that has one",
                  literal_text(batch, NAME("Owner")));
        report.result = HAGGLE__TAKE_EVENTS__REPORT__RESULT__UNKNOWN_OWNER;
        return report;
    }
    report.result = may_pass(failure)    ? HAGGLE__TAKE_EVENTS__REPORT__RESULT__POSTPONED
                    : task->text == NULL ? HAGGLE__TAKE_EVENTS__REPORT__RESULT__MEASURED
                                         : HAGGLE__TAKE_EVENTS__REPORT__RESULT__DONE;
    if (failure != 0 && report.result != HAGGLE__TAKE_EVENTS__REPORT__RESULT__MEASURED) {
        g_autofree char *path = g_strescape(task->path, NULL);
        g_warning("cannot write the event log %s as %s: %s; %s", path, literal_text(batch, NAME("Owner")),
                  g_strerror(failure), may_pass(failure) ? "trying again" : "dropping its events");
    }
    return report;
}

static void ask(LogWriter *writer)
{
    Haggle__TakeEvents request = HAGGLE__TAKE_EVENTS__INIT;
    request.machine = (char *)literal_text(writer->machine, NAME("Machine"));
    request.file_system_domain = (char *)literal_text(writer->machine, NAME("FileSystemDomain"));
    request.owner = geteuid() == 0 ? "" : (char *)g_get_user_name();
    request.hosts_server = writer->hosts_server;
    g_autofree Haggle__TakeEvents__Report *reports = g_new(Haggle__TakeEvents__Report, writer->batches->len);
    g_autoptr(GPtrArray) listed = g_ptr_array_new();
    for (guint i = 0; i < writer->batches->len; i++) {
        if (!writer->tasks[i].has_begun)
            continue;
        reports[i] = report_of(writer->batches->pdata[i], &writer->tasks[i]);
        g_ptr_array_add(listed, &reports[i]);
    }
    request.reports = (Haggle__TakeEvents__Report **)listed->pdata;
    request.n_reports = listed->len;
    forget_batches(writer);

    writer->client = writer->client ?: client_connect(writer->home, NULL);
    if (writer->client != NULL)
        client_set_timeout(writer->client, CALL_TIMEOUT_SECONDS);
    g_autoptr(GError) error = NULL;
    g_autoptr(Haggle__Reply) reply =
        writer->client != NULL ? client_call(writer->client, &request.base, &error) : NULL;
    /* A server of the first release has no events. */
    if (g_error_matches(error, POOL_ERROR, HAGGLE__REPLY__STATUS__INVALID)) {
        writer->source = 0;
    } else if (reply == NULL) {
        try_later(writer);
    } else {
        client_set_timeout(writer->client, 0);
        g_autoptr(GSource) source = client_create_source(writer->client);
        g_source_set_callback(source, G_SOURCE_FUNC(on_batches), writer, NULL);
        writer->source = g_source_attach(source, NULL);
    }
}

LogWriter *log_writer_new(const char *home, const Ad *machine, bool hosts_server)
{
    LogWriter *writer = g_new(LogWriter, 1);
    *writer = (LogWriter){home, ad_ref(machine), hosts_server, .batches = ad_array_new()};
    ask(writer);
    return writer;
}

static void reap(G_GNUC_UNUSED GPid child, G_GNUC_UNUSED int status, G_GNUC_UNUSED void *data)
{
}

void log_writer_free(LogWriter *writer)
{
    g_clear_handle_id(&writer->source, g_source_remove);
    if (writer->child != 0)
        g_child_watch_add(writer->child, reap, NULL);
    forget_batches(writer);
    g_ptr_array_unref(writer->batches);
    g_clear_pointer(&writer->client, client_free);
    ad_unref(writer->machine);
    g_free(writer);
}

bool log_writer_suits(const LogWriter *writer, const Ad *machine, bool hosts_server)
{
    return writer->hosts_server == hosts_server &&
           ads_agree_on(writer->machine, machine, NAME("FileSystemDomain"));
}
