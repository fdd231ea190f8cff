/* condor_wait, which follows an event log and needs no server. */
#include "tools/condor/names.h"
#include "tools/source/job-selection.h"

#include <errno.h>
#include <stdio.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

enum {
    EVENT_SUBMIT = 0,
    EVENT_TERMINATED = 5,
    EVENT_ABORTED = 9,
    POLL_MICROSECONDS = 100000, /* polling also sees what another machine writes */
};

static double timeout = -1;
static gint64 enough;

static const GOptionEntry options[] = {
    {"wait", 0, 0, G_OPTION_ARG_DOUBLE, &timeout, "Give up after this long", "SECONDS"},
    {"num", 0, 0, G_OPTION_ARG_INT64, &enough, "Return once this many jobs have ended", "N"},
    G_OPTION_ENTRY_NULL,
};

typedef struct {
    JobId wanted;        /* -1 for any cluster, or any of its jobs */
    GHashTable *unended; /* a set of ids */
    int64_t ended;
    GString *line; /* as much as has been written of it */
    GRegex *heading;
} LogReader;

static int64_t number_in(const GMatchInfo *match, int group)
{
    g_autofree char *digits = g_match_info_fetch(match, group);
    return g_ascii_strtoll(digits, NULL, 10);
}

static void take_line(LogReader *reader)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(reader->heading, reader->line->str, 0, &match))
        return;
    int64_t event = number_in(match, 1), cluster = number_in(match, 2), proc = number_in(match, 3);
    if ((reader->wanted.cluster >= 0 && cluster != reader->wanted.cluster) ||
        (reader->wanted.proc >= 0 && proc != reader->wanted.proc))
        return;
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT ".%" G_GINT64_FORMAT, cluster, proc);
    if (event == EVENT_SUBMIT) {
        g_hash_table_add(reader->unended, g_steal_pointer(&id));
    } else if (event == EVENT_TERMINATED || event == EVENT_ABORTED) {
        reader->ended += g_hash_table_remove(reader->unended, id);
    }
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

static bool follow(FILE *log, const char *path, JobId wanted, GError **error)
{
    g_autoptr(GHashTable) unended = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GRegex) heading = g_regex_new("^(\\d{3}) \\((\\d+)\\.(\\d+)\\.\\d+\\) ", G_REGEX_RAW, 0, NULL);
    LogReader reader = {wanted, unended, 0, line, heading};
    for (g_autoptr(GTimer) timer = g_timer_new();; g_usleep(POLL_MICROSECONDS)) {
        read_to_end(&reader, log);
        if (ferror(log))
            return REFUSE(error, INVALID, "%s: %s", path, g_strerror(errno));
        /* A log with no job may be about to get its first. */
        if (enough > 0 ? reader.ended >= enough : reader.ended > 0 && g_hash_table_size(unended) == 0) {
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
