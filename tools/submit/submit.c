#include "classad/formats/writer.h"
#include "config/macros.h"
#include "tools/command/command.h"
#include "tools/command/connect.h"
#include "tools/output/output.h"
#include "tools/submit/unmatchable-warning.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    DRAIN_BYTES = 1 << 16
};

static gboolean dry_run, terse, unchecked, is_default;
static GStrv appended;
static char *batch_name, *batch_id, *queue_words, *named_file;

static const GOptionEntry options[] = {
    {"dry-run", 0, 0, G_OPTION_ARG_NONE, &dry_run, "Print the jobs' ads, and submit nothing", NULL},
    {"append", 'a', 0, G_OPTION_ARG_STRING_ARRAY, &appended, "Read this command before each queue statement",
     "COMMAND"},
    {"queue", 0, 0, G_OPTION_ARG_STRING, &queue_words, "Stand in for a queue statement that FILE lacks",
     "WORDS"},
    {"batch-name", 0, 0, G_OPTION_ARG_STRING, &batch_name, "Show the jobs under this name in haggle q",
     "NAME"},
    {"disable", 0, 0, G_OPTION_ARG_NONE, &unchecked, "Only warn of files that are missing", NULL},
    {"terse", 0, 0, G_OPTION_ARG_NONE, &terse, "Print only the first and last job's ids", NULL},
    {"file", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_STRING, &named_file, NULL, "FILE"},
    {"batch-id", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_STRING, &batch_id, NULL, "ID"},
    {"single-cluster", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &is_default, NULL, NULL},
    {"debug", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &is_default, NULL, NULL},
    G_OPTION_ENTRY_NULL,
};

typedef struct {
    const char *path;
    const char *output; /* of a dry run; or NULL */
    GPtrArray *first_lines, *last_lines;
} SubmitOperands;

static void operands_clear(SubmitOperands *operands)
{
    g_ptr_array_unref(operands->first_lines);
    g_ptr_array_unref(operands->last_lines);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SubmitOperands, operands_clear)

/* condor_submit's -dry-run is followed by a file to write. Here that may be left out. */
static char *word_after_dry_run(char **argv)
{
    for (; *argv != NULL; argv++)
        if (g_str_has_prefix(*argv, "-dr") || g_str_has_prefix(*argv, "--dr"))
            return g_strdup(argv[1]);
    return NULL;
}

static bool sort_operands(SubmitOperands *operands, char **words, const char *after_dry_run, GError **error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    for (; *words != NULL; words++) {
        if (strchr(*words, '=') != NULL && !g_file_test(*words, G_FILE_TEST_EXISTS))
            g_ptr_array_add(operands->first_lines, g_strdup(*words));
        else
            g_ptr_array_add(files, *words);
    }
    if (named_file != NULL)
        g_ptr_array_add(files, named_file);
    guint output = 0;
    if (dry_run && (files->len == 2 || command_condor_name != NULL) && after_dry_run != NULL &&
        g_ptr_array_find_with_equal_func(files, after_dry_run, g_str_equal, &output))
        operands->output = g_ptr_array_steal_index(files, output);
    if (files->len == 0 && command_condor_name != NULL)
        g_ptr_array_add(files, "-");
    if (files->len != 1)
        return usage_error(error, "name one file of ads or one submit description, or - for standard input");
    operands->path = files->pdata[0];
    for (GStrv line = appended; line != NULL && *line != NULL; line++)
        g_ptr_array_add(operands->last_lines, g_strdup(*line));
    if (batch_name != NULL)
        g_ptr_array_add(operands->last_lines, g_strconcat("batch_name = ", batch_name, NULL));
    if (batch_id != NULL)
        g_ptr_array_add(operands->last_lines, g_strconcat("batch_id = ", batch_id, NULL));
    return true;
}

static bool redirect_output(const char *path, GError **error)
{
    if (path == NULL || strcmp(path, "-") == 0)
        return true;
    g_autofree char *old = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? macro_load_file(path, NULL) : NULL;
    if (old != NULL && description_recognise(old))
        return usage_error(error, "%s is a submit description, and -dry-run would write over it", path);
    if (freopen(path, "we", stdout) != NULL)
        return true;
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno), "%s: %s", path, g_strerror(errno));
    return false;
}

static bool print_jobs(const SubmitSession *session, Submission *submission, GError **error)
{
    submission->first_cluster = 1;
    g_autoptr(GString) text = g_string_new(NULL);
    AdWriter *writer = ad_writer_new(AD_FORMAT_LONG, text);
    bool whole = true;
    for (SubmissionIter iter = {.submission = submission}; whole && submission_next(&iter);) {
        g_autoptr(ConstAd) job = submit_session_preview(session, iter.job, iter.cluster, iter.proc, error);
        whole = job != NULL;
        if (whole)
            ad_writer_add(writer, job);
        if (text->len >= DRAIN_BYTES)
            output_drain(text);
    }
    ad_writer_end(writer);
    output_drain(text);
    return whole;
}

static bool send_jobs(const SubmitSession *session, Submission *submission, GError **error)
{
    submission_note_origins(submission);
    g_autoptr(Haggle__AdList) jobs =
        ad_list_pack((const Ad *const *)submission->jobs->pdata, submission->jobs->len);
    Haggle__Submit request = HAGGLE__SUBMIT__INIT;
    request.jobs = jobs;
    request.cluster_sizes = &g_array_index(submission->cluster_sizes, uint32_t, 0);
    request.n_cluster_sizes = submission->cluster_sizes->len;
    g_autoptr(Haggle__Reply) reply = client_call(session->client, &request.base, error);
    if (reply == NULL)
        return false;
    g_auto(GStrv) warnings = g_strsplit(reply->text, "\n", -1);
    for (GStrv warning = warnings; *warning != NULL && **warning != '\0'; warning++)
        output_warning("warning: %s", *warning);
    if (command_condor_name != NULL && !terse) {
        g_autofree char *dots = g_strnfill(submission->jobs->len, '.');
        output_printf("Submitting job(s)%s\n", dots);
    }
    int64_t cluster = submission->first_cluster = reply->first_cluster;
    for (size_t i = 0; i < request.n_cluster_sizes; i++, cluster++) {
        uint32_t size = request.cluster_sizes[i];
        if (terse)
            output_printf("%" PRId64 ".0 - %" PRId64 ".%" PRIu32 "\n", cluster, cluster, size - 1);
        else
            output_printf("%" PRIu32 " job(s) submitted to cluster %" PRId64 ".\n", size, cluster);
    }
    return true;
}

static bool reserve_cluster(int64_t *cluster, void *data, GError **error)
{
    const SubmitSession *session = data;
    *cluster = 1;
    if (dry_run)
        return true;
    Haggle__Reserve request = HAGGLE__RESERVE__INIT;
    request.clusters = 1;
    g_autoptr(Haggle__Reply) reply = client_call(session->client, &request.base, error);
    if (reply != NULL)
        *cluster = reply->first_cluster;
    return reply != NULL;
}

static const char *const *lines_of(const GPtrArray *lines)
{
    return lines->len > 0 ? (const char *const *)lines->pdata : NULL;
}

static bool submit(const SubmitOperands *operands, GError **error)
{
    g_auto(SubmitSession) session = {0};
    bool allows_unsupported = false;
    if (!submit_session_open(&session, !dry_run, error) ||
        !config_get_boolean(session.config, "SUBMIT_UNSUPPORTED_JOBS", &allows_unsupported, error))
        return false;
    g_autofree char *folder = g_get_current_dir();
    SubmitOptions reading = {
        .config = session.config,
        .user = session.user,
        .folder = folder,
        .now = session.now,
        .first_lines = lines_of(operands->first_lines),
        .last_lines = lines_of(operands->last_lines),
        .queue = queue_words,
        .files_may_be_missing = dry_run || unchecked,
        .allows_unsupported = dry_run || allows_unsupported,
        .reserve_cluster = reserve_cluster,
        .data = &session,
    };
    g_auto(Submission) submission = {0};
    if (!submission_read(&submission, operands->path, &reading, error) ||
        !redirect_output(operands->output, error) ||
        !(dry_run ? print_jobs : send_jobs)(&session, &submission, error))
        return false;
    output_flush();
    if (session.client != NULL)
        warn_of_unmatchable_jobs(&session, &submission);
    return true;
}

/* condor_submit's -queue takes all the words after it. Joins them, and gives the new word, or NULL. */
static char *join_queue_words(int *argc, char **argv)
{
    for (int i = 1; i + 2 < *argc; i++) {
        if (strlen(argv[i]) < 2 || !g_str_has_prefix("-queue", argv[i]))
            continue;
        /* A plain count may also come before the file. */
        if (argv[i + 1][strspn(argv[i + 1], G_CSET_DIGITS)] == '\0' &&
            (argv[i + 2][0] == '-' || i + 3 == *argc))
            return NULL;
        argv[i + 1] = g_strjoinv(" ", argv + i + 1);
        *argc = i + 2;
        argv[*argc] = NULL;
        return argv[i + 1];
    }
    return NULL;
}

static bool run(int argc, char **argv, GError **error)
{
    g_autofree char *joined G_GNUC_UNUSED =
        command_condor_name != NULL ? join_queue_words(&argc, argv) : NULL;
    g_autofree char *after_dry_run = word_after_dry_run(argv);
    g_auto(SubmitOperands) operands = {.first_lines = g_ptr_array_new_null_terminated(0, g_free, TRUE),
                                       .last_lines = g_ptr_array_new_null_terminated(0, g_free, TRUE)};
    const GOptionEntry *tables[] = {options, live_options, NULL};
    return command_parse(&command_submit, tables, &argc, &argv, error) &&
           sort_operands(&operands, argv + 1, after_dry_run, error) && submit(&operands, error);
}

const Command command_submit = {
    .name = "submit",
    .arguments = "[OPTION...] [NAME=VALUE...] FILE",
    .summary = "Queue the jobs of a submit description or a file of ads",
    .example = "haggle submit job.sub request_memory=2GB",
    .run = run,
};
