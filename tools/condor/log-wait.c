/* condor_wait, which follows an event log and needs no server. */
#include "server/events.h"
#include "tools/command/connect.h"
#include "tools/condor/names.h"
#include "tools/source/job-selection.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

enum {
    EVENT_SUBMIT = 0,
    EVENT_TERMINATED = 5,
    EVENT_ABORTED = 9,
    LONGEST_HEADING = 64,
    POLL_MICROSECONDS = 100000, /* polling also sees what another machine writes */
};

#define NO_NUMBER G_MININT64

static double timeout = -1;
static gint64 enough = NO_NUMBER;
static gboolean echoes;

static const GOptionEntry options[] = {
    {"wait", 0, 0, G_OPTION_ARG_DOUBLE, &timeout, "Give up after this long", "SECONDS"},
    {"num", 0, 0, G_OPTION_ARG_INT64, &enough, "Return once this many jobs have ended", "N"},
    {"echo", 0, 0, G_OPTION_ARG_NONE, &echoes, "Print the jobs' events", NULL},
    G_OPTION_ENTRY_NULL,
};

typedef struct {
    JobId wanted;        /* -1 for any cluster, or any of its jobs */
    GHashTable *unended; /* a set of ids */
    int64_t ended;
    GString *line; /* as much as has been written of it */
    GRegex *heading;
    bool has_lines, has_events;
    bool in_wanted_event;
    int64_t next_question; /* when the pool may be asked again */
} LogReader;

static int64_t number_in(const GMatchInfo *match, int group)
{
    g_autofree char *digits = g_match_info_fetch(match, group);
    return g_ascii_strtoll(digits, NULL, 10);
}

static void take_heading(LogReader *reader, const GMatchInfo *match)
{
    int64_t event = number_in(match, 1), cluster = number_in(match, 2), proc = number_in(match, 3);
    reader->has_events = true;
    reader->in_wanted_event = (reader->wanted.cluster < 0 || cluster == reader->wanted.cluster) &&
                              (reader->wanted.proc < 0 || proc == reader->wanted.proc);
    if (!reader->in_wanted_event)
        return;
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT ".%" G_GINT64_FORMAT, cluster, proc);
    if (event == EVENT_SUBMIT) {
        g_hash_table_add(reader->unended, g_steal_pointer(&id));
    } else if (event == EVENT_TERMINATED || event == EVENT_ABORTED) {
        reader->ended += g_hash_table_remove(reader->unended, id);
    }
}

static void take_line(LogReader *reader)
{
    reader->has_lines = true;
    g_autoptr(GMatchInfo) match = NULL;
    if (g_regex_match(reader->heading, reader->line->str, 0, &match))
        take_heading(reader, match);
    if (echoes && reader->in_wanted_event)
        output_safe_printf("%s", reader->line->str);
}

static void read_to_end(LogReader *reader, FILE *log)
{
    clearerr(log);
    for (int byte; (byte = getc(log)) != EOF;) {
        g_string_append_c(reader->line, (char)byte);
        if (byte == '\n') {
            take_line(reader);
            g_string_truncate(reader->line, 0);
        }
    }
}

static bool writes_to(const Ad *job, const Name *attribute, const struct stat *log)
{
    g_autofree char *path = job_log_path(job, attribute);
    struct stat named;
    return path != NULL && stat(path, &named) == 0 && named.st_dev == log->st_dev &&
           named.st_ino == log->st_ino;
}

typedef enum {
    POOL_SILENT,
    POOL_HAS_JOBS,
    POOL_HAS_NONE
} PoolAnswer;

/* Workers write the events, so the log may not yet show a job that is queued. */
static PoolAnswer ask_pool(FILE *log, JobId wanted)
{
    static char *names[] = {"Iwd", "UserLog", "DAGManNodesLog"};
    Haggle__Selection__Id id = HAGGLE__SELECTION__ID__INIT, *ids[] = {&id};
    id.cluster = wanted.cluster;
    id.proc = wanted.proc;
    Haggle__Selection selection = HAGGLE__SELECTION__INIT;
    selection.ids = ids;
    selection.n_ids = wanted.cluster >= 0;
    selection.constraint = "JobStatus != 3 && JobStatus != 4 && (UserLog ?: DAGManNodesLog) =!= undefined";
    Haggle__Query query = HAGGLE__QUERY__INIT;
    query.source = HAGGLE__QUERY__SOURCE__JOBS;
    query.selection = &selection;
    query.projection = names;
    query.n_projection = G_N_ELEMENTS(names);
    g_autoptr(Client) client = client_connect(live_home(), NULL);
    g_autoptr(GPtrArray) jobs = ad_array_new();
    struct stat file;
    if (client == NULL || !client_query(client, &query, jobs, NULL, NULL) || fstat(fileno(log), &file) != 0)
        return POOL_SILENT;
    for (guint i = 0; i < jobs->len; i++)
        if (writes_to(jobs->pdata[i], NAME("UserLog"), &file) ||
            writes_to(jobs->pdata[i], NAME("DAGManNodesLog"), &file))
            return POOL_HAS_JOBS;
    return POOL_HAS_NONE;
}

static bool is_done(LogReader *reader, FILE *log)
{
    if (enough > 0)
        return reader->ended >= enough;
    if (g_hash_table_size(reader->unended) > 0 || g_get_monotonic_time() < reader->next_question)
        return false;
    reader->next_question = g_get_monotonic_time() + G_USEC_PER_SEC;
    PoolAnswer answer = ask_pool(log, reader->wanted);
    if (answer == POOL_SILENT)
        return reader->ended > 0; /* a log with no job may be about to get its first */
    return answer == POOL_HAS_NONE;
}

static bool follow(FILE *log, const char *path, JobId wanted, GError **error)
{
    g_autoptr(GHashTable) unended = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GRegex) heading = g_regex_new("^(\\d{3}) \\((\\d+)\\.(\\d+)\\.\\d+\\) ", G_REGEX_RAW, 0, NULL);
    LogReader reader = {.wanted = wanted, .unended = unended, .line = line, .heading = heading};
    for (g_autoptr(GTimer) timer = g_timer_new();; g_usleep(POLL_MICROSECONDS)) {
        read_to_end(&reader, log);
        if (ferror(log))
            return REFUSE(error, INVALID, "%s: %s", path, g_strerror(errno));
        if (!reader.has_events && (reader.has_lines || line->len > LONGEST_HEADING))
            return REFUSE(error, INVALID, "%s:1: this is not an event log in HTCondor's text format", path);
        output_flush();
        if (is_done(&reader, log)) {
            output_text("All jobs done.\n");
            return true;
        }
        if (timeout >= 0 && g_timer_elapsed(timer, NULL) >= timeout) {
            output_text("Time expired.\n");
            return false;
        }
    }
}

static bool run(int argc, char **argv, GError **error)
{
    if (!command_parse(&condor_wait, (const GOptionEntry *[]){options, NULL}, &argc, &argv, error))
        return false;
    JobId wanted = {-1, -1};
    if (argc < 2 || argc > 3 || (argc == 3 && !job_id_parse(argv[2], &wanted)))
        return usage_error(error, "name an event log, and at most one job or cluster");
    if (enough < 1 && enough != NO_NUMBER)
        return usage_error(error, "-num must be at least 1");
    g_autoptr(FILE) log = fopen(argv[1], "re");
    return log != NULL ? follow(log, argv[1], wanted, error)
                       : REFUSE(error, NOT_FOUND, "%s: %s", argv[1], g_strerror(errno));
}

const Command condor_wait = {
    .name = "wait",
    .arguments = "[OPTION...] LOG [JOB | CLUSTER]",
    .summary = "Wait until the jobs of an event log have ended",
    .example = "condor_wait -wait 600 sweep.log",
    .run = run,
};
