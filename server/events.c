/* A row is one event in one log, for Count jobs with consecutive ids. Readers parse the wording and the tabs.
 */
#include "server/events.h"

#include <inttypes.h>
#include <math.h>

#define EVENT_COUNTER "event"

enum {
    /* For a pool in which no worker writes them. */
    MAX_ROWS = 2000000,
    MAX_JOBS_IN_ROW = 500,
    MAX_LINE_BYTES = 1000,
};

typedef enum {
    EVENT_SUBMIT = 0,
    EVENT_EXECUTE = 1,
    EVENT_EVICTED = 4,
    EVENT_TERMINATED = 5,
    EVENT_ABORTED = 9,
    EVENT_SUSPENDED = 10,
    EVENT_UNSUSPENDED = 11,
    EVENT_HELD = 12,
    EVENT_RELEASED = 13,
    EVENT_REMOTE_ERROR = 21,
} EventType;

int64_t events_latest(const Service *service)
{
    return store_counter(service->store, EVENT_COUNTER);
}

char *job_log_path(const Ad *job, const Name *name)
{
    const char *path = literal_text(job, name);
    if (*path == '\0' || g_str_equal(path, "/dev/null"))
        return NULL;
    return *path == '/' ? g_strdup(path) : g_build_filename("/", literal_text(job, NAME("Iwd")), path, NULL);
}

bool job_has_log(const Ad *job)
{
    return ad_lookup(job, NAME("UserLog")) != NULL || ad_lookup(job, NAME("DAGManNodesLog")) != NULL;
}

static void put_row(Service *service, const char *path, const Ad *job, size_t count, EventType type,
                    const char *body)
{
    if (store_count(service->store, STORE_EVENTS) >= MAX_ROWS)
        return;
    if (store_count(service->store, STORE_EVENTS) == MAX_ROWS - 1)
        g_warning("%d events wait for a worker to write them, so further ones are dropped", MAX_ROWS);
    char date[64] = "";
    struct tm parts;
    if (localtime_r(&(time_t){service->now}, &parts) != NULL)
        (void)strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S", &parts);
    g_autofree char *text = g_strconcat(date, " ", body, NULL);
    AdBuilder *row = ad_builder_new(NULL);
    ad_builder_set_string(row, NAME("Path"), path);
    ad_builder_set_string(row, NAME("Owner"), job_owner(job));
    ad_builder_set_string(row, NAME("FileSystemDomain"), literal_text(job, NAME("FileSystemDomain")));
    ad_builder_set(row, NAME("ClusterId"), value_integer(job_id(job).cluster));
    ad_builder_set(row, NAME("ProcId"), value_integer(job_id(job).proc));
    ad_builder_set(row, NAME("Count"), value_integer((int64_t)count));
    ad_builder_set(row, NAME("EventTypeNumber"), value_integer(type));
    ad_builder_set_string(row, NAME("Text"), text);
    int64_t number = events_latest(service) + 1;
    store_set_counter(service->store, EVENT_COUNTER, number);
    store_take(service->store, STORE_EVENTS, store_key(number).text, ad_builder_end(row));
}

static void put_rows(Service *service, const Ad *job, size_t count, EventType type, const char *body)
{
    g_autofree char *own = job_log_path(job, NAME("UserLog")),
                    *of_dag = job_log_path(job, NAME("DAGManNodesLog"));
    if (own != NULL)
        put_row(service, own, job, count, type, body);
    if (of_dag != NULL && g_strcmp0(own, of_dag) != 0)
        put_row(service, of_dag, job, count, type, body);
}

void event_row_print(GString *text, const Ad *row)
{
    JobId id = job_id(row);
    for (int64_t i = 0; i < literal_integer(row, NAME("Count")); i++)
        g_string_append_printf(text, "%03" PRId64 " (%03" PRId64 ".%03" PRId64 ".000) %s...\n",
                               literal_integer(row, NAME("EventTypeNumber")), id.cluster, id.proc + i,
                               literal_text(row, NAME("Text")));
}

/* A line break in it could pass for the end of the event. */
static void add_text(GString *body, const char *indent, const char *given)
{
    g_autofree char *line = g_utf8_make_valid(given, (gssize)strnlen(given, MAX_LINE_BYTES));
    g_string_append_printf(body, "%s%s\n", indent, g_strdelimit(line, "\r\n", ' '));
}

static void add_line(GString *body, const char *indent, const Ad *job, const Name *name)
{
    add_text(body, indent, literal_text(job, name));
}

static void add_time(GString *body, const char *label, double amount)
{
    int64_t seconds = (int64_t)fmin(fmax(amount, 0), G_MAXINT32);
    g_string_append_printf(body, "%s %d %02d:%02d:%02d", label, (int)(seconds / 86400),
                           (int)(seconds / 3600 % 24), (int)(seconds / 60 % 60), (int)(seconds % 60));
}

static void add_usage(GString *body, const Ad *job, const char *span)
{
    add_time(body, "\t\tUsr", literal_number(job, NAME("RemoteUserCpu")));
    add_time(body, ", Sys", literal_number(job, NAME("RemoteSysCpu")));
    g_string_append_printf(
        body, "  -  %s Remote Usage\n\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  %s Local Usage\n", span, span);
}

static void add_bytes(GString *body, const char *span)
{
    g_string_append_printf(body, "\t0  -  %s Bytes Sent By Job\n\t0  -  %s Bytes Received By Job\n", span,
                           span);
}

static void add_exit(GString *body, const Ad *job)
{
    if (value_is_true(ad_literal(job, NAME("ExitBySignal"))))
        g_string_append_printf(body, "\t(0) Abnormal termination (signal %" PRId64 ")\n\t(0) No core file\n",
                               literal_integer(job, NAME("ExitSignal")));
    else
        g_string_append_printf(body, "\t(1) Normal termination (return value %" PRId64 ")\n",
                               literal_integer(job, NAME("ExitCode")));
}

static bool shares_submit_row(const Ad *first, const Ad *job, size_t distance)
{
    const Name *names[] = {
        NAME("ClusterId"), NAME("Owner"),          NAME("FileSystemDomain"), NAME("Iwd"),
        NAME("UserLog"),   NAME("DAGManNodesLog"), NAME("SubmitEventNotes"), NAME("SubmitEventUserNotes")};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (!ads_agree_on(first, job, names[i]))
            return false;
    return distance < MAX_JOBS_IN_ROW && job_id(job).proc == job_id(first).proc + (int64_t)distance;
}

void events_note_submits(Service *service, const Ad *const *jobs, size_t count)
{
    for (size_t first = 0, end = 1; first < count; first = end++) {
        const Ad *job = jobs[first];
        if (!job_has_log(job))
            continue;
        while (end < count && shares_submit_row(job, jobs[end], end - first))
            end++;
        g_autoptr(GString) body = g_string_new(NULL);
        g_string_printf(body, "Job submitted from host: <%s>\n", g_get_host_name());
        bool has_user_notes = literal_string(job, NAME("SubmitEventUserNotes")) != NULL;
        if (has_user_notes || literal_string(job, NAME("SubmitEventNotes")) != NULL)
            add_line(body, "    ", job, NAME("SubmitEventNotes"));
        if (has_user_notes)
            add_line(body, "    ", job, NAME("SubmitEventUserNotes"));
        put_rows(service, job, end - first, EVENT_SUBMIT, body->str);
    }
}

void event_note_start(Service *service, const Ad *job)
{
    if (!job_has_log(job))
        return;
    const char *slot = literal_text(job, NAME("RemoteHost")), *at = strrchr(slot, '@');
    g_autofree char *host = g_strescape(at != NULL ? at + 1 : slot, NULL);
    g_autoptr(GString) body = g_string_new(NULL);
    g_string_printf(body, "Job executing on host: <%s>\n", host);
    add_line(body, "\tSlotName: ", job, NAME("RemoteHost"));
    put_rows(service, job, 1, EVENT_EXECUTE, body->str);
}

static void note_leaving_slot(Service *service, const Ad *job, bool has_exited)
{
    if (!job_has_log(job))
        return;
    g_autoptr(GString) body = g_string_new("Job was evicted.\n");
    g_string_append(body, has_exited ? "\t(0) Job terminated and was requeued\n" : "\t(0) CPU times\n");
    add_usage(body, job, "Run");
    add_bytes(body, "Run");
    if (has_exited)
        add_exit(body, job);
    put_rows(service, job, 1, EVENT_EVICTED, body->str);
}

void event_note_eviction(Service *service, const Ad *job)
{
    note_leaving_slot(service, job, false);
}

void event_note_failure(Service *service, const Ad *job, const char *reason, int code, int subcode)
{
    if (!job_has_log(job))
        return;
    g_autofree char *slot = g_strescape(literal_text(job, NAME("LastRemoteHost")), NULL);
    g_autoptr(GString) body = g_string_new(NULL);
    g_string_printf(body, "Error from starter on %s:\n", slot);
    add_text(body, "\t", reason);
    g_string_append_printf(body, "\tCode %d Subcode %d\n", code, subcode);
    put_rows(service, job, 1, EVENT_REMOTE_ERROR, body->str);
    note_leaving_slot(service, job, false);
}

void event_note_requeue(Service *service, const Ad *job)
{
    note_leaving_slot(service, job, true);
}

void event_note_completion(Service *service, const Ad *job)
{
    if (!job_has_log(job))
        return;
    g_autoptr(GString) body = g_string_new("Job terminated.\n");
    add_exit(body, job);
    add_usage(body, job, "Run");
    add_usage(body, job, "Total");
    add_bytes(body, "Run");
    add_bytes(body, "Total");
    put_rows(service, job, 1, EVENT_TERMINATED, body->str);
}

static void note_with_reason(Service *service, const Ad *job, EventType type, const char *title,
                             const Name *reason)
{
    if (!job_has_log(job))
        return;
    g_autoptr(GString) body = g_string_new(title);
    add_line(body, "\t", job, reason);
    if (type == EVENT_HELD)
        g_string_append_printf(body, "\tCode %" PRId64 " Subcode %" PRId64 "\n",
                               literal_integer(job, NAME("HoldReasonCode")),
                               literal_integer(job, NAME("HoldReasonSubCode")));
    put_rows(service, job, 1, type, body->str);
}

void event_note_removal(Service *service, const Ad *job)
{
    note_with_reason(service, job, EVENT_ABORTED, "Job was aborted.\n", NAME("RemoveReason"));
}

void event_note_hold(Service *service, const Ad *job)
{
    note_with_reason(service, job, EVENT_HELD, "Job was held.\n", NAME("HoldReason"));
}

void event_note_release(Service *service, const Ad *job)
{
    note_with_reason(service, job, EVENT_RELEASED, "Job was released.\n", NAME("ReleaseReason"));
}

void event_note_suspension(Service *service, const Ad *job, bool is_suspended)
{
    put_rows(service, job, 1, is_suspended ? EVENT_SUSPENDED : EVENT_UNSUSPENDED,
             is_suspended ? "Job was suspended.\n\tNumber of processes actually suspended: 1\n"
                          : "Job was unsuspended.\n");
}
