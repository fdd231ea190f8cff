/* The commands that change jobs in the queue. */
#include "server/queue.h"
#include "tools/command/command.h"
#include "tools/command/connect.h"
#include "tools/output/output.h"
#include "tools/source/ad-file.h"
#include "tools/source/job-outcomes.h"
#include "tools/source/job-selection.h"

#define JOBS "[OPTION...] [JOB | CLUSTER | OWNER]..."
#define NO_VALUE INT64_MIN

static char *reason;
static gboolean forces;
static gint64 exit_code, new_priority = NO_VALUE;

static const GOptionEntry reason_options[] = {
    {"reason", 0, 0, G_OPTION_ARG_STRING, &reason, "Why, for the jobs' ads", "TEXT"},
    G_OPTION_ENTRY_NULL,
};
static const GOptionEntry force_options[] = {
    {"forcex", 0, 0, G_OPTION_ARG_NONE, &forces, "Drop removed jobs now, without waiting for their machines",
     NULL},
    G_OPTION_ENTRY_NULL,
};
static const GOptionEntry finish_options[] = {
    {"exit-code", 0, 0, G_OPTION_ARG_INT64, &exit_code, "The exit status to record (default: 0)", "CODE"},
    G_OPTION_ENTRY_NULL,
};
static const GOptionEntry prio_options[] = {
    {"to", 'p', 0, G_OPTION_ARG_INT64, &new_priority, "Set JobPrio to this; higher goes first", "NUMBER"},
    G_OPTION_ENTRY_NULL,
};

static bool parse(const Command *command, const GOptionEntry *own, int *argc, char ***argv, GError **error)
{
    const GOptionEntry *tables[] = {job_selection_options, live_options, own,
                                    command == &command_rm ? force_options : NULL, NULL};
    return command_parse(command, tables, argc, argv, error);
}

/* Scripts run `rm` and then `rm -forcex`, and go by the second. Here the first has often left it nothing to
 * do. */
static void excuse_jobs_that_left(Haggle__Reply *reply)
{
    size_t kept = 0;
    for (size_t i = 0; i < reply->n_misses; i++) {
        Haggle__Miss *miss = reply->misses[i];
        JobId id;
        if (job_id_parse(miss->operand, &id) && job_has_left_queue(id)) {
            message_free(miss);
            reply->count++;
        } else {
            reply->misses[kept++] = miss;
        }
    }
    reply->n_misses = kept;
}

/* Changes the jobs that it can, and tells of the others. NULL if it changed none, with an error unless it has
 * told why. */
static Haggle__Reply *send_act(Haggle__Act request, JobSelection *named, const char *done, GError **error)
{
    if (job_selection_is_empty(named)) {
        usage_error(error, "name a job, a cluster or an owner, or give -constraint or -all");
        return NULL;
    }
    request.selection = &named->selection;
    request.partial = true;
    g_autoptr(Haggle__Reply) reply = live_call(&request.base, error);
    if (reply == NULL)
        return NULL;
    if (forces)
        excuse_jobs_that_left(reply);
    for (size_t i = 0; i < reply->n_misses; i++)
        output_note("%s", reply->misses[i]->error);
    if (reply->count == 0 && reply->n_misses == 0)
        (void)REFUSE(error, NOT_FOUND, "there is no such job that can be %s", done);
    return reply->count > 0 ? g_steal_pointer(&reply) : NULL;
}

/* In the words of HTCondor's tools. */
static void report(const Haggle__Selection *selection, const Haggle__Reply *reply, const char *done)
{
    if (*selection->constraint != '\0') {
        output_safe_printf("All jobs matching constraint %s have been %s\n", selection->constraint, done);
        return;
    }
    g_autoptr(GHashTable) missed = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < reply->n_misses; i++)
        g_hash_table_add(missed, reply->misses[i]->operand);
    for (size_t i = 0; i < selection->n_ids; i++) {
        JobId id = {selection->ids[i]->cluster, selection->ids[i]->proc};
        if (!g_hash_table_contains(missed, job_key(id).text))
            output_printf(id.proc < 0 ? "All jobs in cluster %s have been %s\n" : "Job %s %s\n",
                          job_key(id).text, done);
    }
    for (size_t i = 0; i < selection->n_owners; i++)
        if (!g_hash_table_contains(missed, selection->owners[i]))
            output_safe_printf("All jobs of user \"%s\" have been %s\n", selection->owners[i], done);
    if (selection->n_ids == 0 && selection->n_owners == 0)
        output_printf("All jobs have been %s\n", done);
}

static const struct {
    const Command *command;
    Haggle__Act__Action action;
    const GOptionEntry *options;
    const char *done;
} plain_acts[] = {
    {&command_rm, HAGGLE__ACT__ACTION__REMOVE, reason_options, "marked for removal"},
    {&command_hold, HAGGLE__ACT__ACTION__HOLD, reason_options, "held"},
    {&command_release, HAGGLE__ACT__ACTION__RELEASE, reason_options, "released"},
    {&command_suspend, HAGGLE__ACT__ACTION__SUSPEND, NULL, "suspended"},
    {&command_continue, HAGGLE__ACT__ACTION__CONTINUE, NULL, "continued"},
    {&command_vacate, HAGGLE__ACT__ACTION__EVICT, NULL, "vacated"},
    {&command_finish, HAGGLE__ACT__ACTION__COMPLETE, finish_options, "finished"},
};

static bool run_plain(int argc, char **argv, GError **error)
{
    size_t i = 0;
    while (!g_str_equal(plain_acts[i].command->name, argv[0]))
        i++;
    if (!parse(plain_acts[i].command, plain_acts[i].options, &argc, &argv, error))
        return false;
    g_autoptr(JobSelection) named = job_selection_new(argv + 1, argc - 1, error);
    Haggle__Act request = HAGGLE__ACT__INIT;
    request.action = forces ? HAGGLE__ACT__ACTION__FORCE_REMOVE : plain_acts[i].action;
    const char *done = forces ? "removed locally" : plain_acts[i].done;
    request.reason = reason ?: "";
    request.amount = exit_code;
    g_autoptr(Haggle__Reply) reply = named != NULL ? send_act(request, named, done, error) : NULL;
    if (reply != NULL)
        report(&named->selection, reply, done);
    return reply != NULL;
}

static Haggle__Reply *send_edits(const Ad *edits, JobSelection *named, GError **error)
{
    g_autoptr(Haggle__AdList) list = ad_list_pack(&edits, 1);
    Haggle__Act request = HAGGLE__ACT__INIT;
    request.action = HAGGLE__ACT__ACTION__EDIT;
    request.edits = list;
    return send_act(request, named, "edited", error);
}

static bool run_prio(int argc, char **argv, GError **error)
{
    if (!parse(&command_prio, prio_options, &argc, &argv, error))
        return false;
    Haggle__Act request = HAGGLE__ACT__INIT;
    request.action = HAGGLE__ACT__ACTION__ADD_PRIORITY;
    bool adds = argc > 1 && (argv[1][0] == '+' || argv[1][0] == '-') &&
                g_ascii_string_to_signed(argv[1], 10, G_MININT64, G_MAXINT64, &request.amount, NULL);
    if (adds == (new_priority != NO_VALUE))
        return usage_error(error, "give either -p NUMBER, or +NUMBER or -NUMBER before the jobs");
    g_autoptr(JobSelection) named = job_selection_new(argv + 1 + adds, argc - 1 - adds, error);
    if (named == NULL)
        return false;
    AdBuilder *builder = ad_builder_new(NULL);
    ad_builder_set(builder, NAME("JobPrio"), value_integer(new_priority));
    g_autoptr(ConstAd) edits = ad_builder_end(builder);
    g_autoptr(Haggle__Reply) reply =
        adds ? send_act(request, named, "edited", error) : send_edits(edits, named, error);
    return reply != NULL;
}

/* Reads NAME VALUE or NAME=VALUE, and moves past it. */
static bool read_edit(AdBuilder *edits, char ***words, GError **error)
{
    const char *word = *(*words)++;
    size_t length = strcspn(word, "=");
    g_autofree char *attribute = g_strstrip(g_strndup(word, length));
    if (*attribute == '\0' || g_ascii_isdigit(*attribute) ||
        attribute[strspn(attribute, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")] != '\0')
        return usage_error(error, "'%s' is not the name of an attribute", attribute);
    if (word[length] == '\0' && **words == NULL)
        return usage_error(error, "%s needs a value", attribute);
    const char *source = word[length] == '=' ? word + length + 1 : *(*words)++;
    g_autoptr(GError) cause = NULL;
    const Expr *value = expr_parse(source, strlen(source), SYNTAX_OLD, NULL, &cause);
    if (value == NULL)
        return usage_error(error, "%s = %s: %s (a string needs its double quotes)", attribute, source,
                           cause->message);
    const Name *name = name_intern(attribute, strlen(attribute));
    ad_builder_take(edits, name, value);
    name_unref(name);
    return true;
}

static bool run_qedit(int argc, char **argv, GError **error)
{
    if (!parse(&command_qedit, NULL, &argc, &argv, error))
        return false;
    int job_words = 0;
    for (JobId id; 1 + job_words < argc && job_id_parse(argv[1 + job_words], &id);)
        job_words++;
    if (job_words == 0 && argc > 1 && !job_selection_by_option())
        job_words = 1;
    if (1 + job_words == argc)
        return usage_error(error, "name the jobs, then an attribute and its value");
    g_autoptr(JobSelection) named = job_selection_new(argv + 1, job_words, error);
    g_autoptr(AdBuilder) builder = ad_builder_new(NULL);
    for (char **words = argv + 1 + job_words; *words != NULL;)
        if (named == NULL || !read_edit(builder, &words, error))
            return false;
    g_autoptr(ConstAd) edits = ad_builder_end(g_steal_pointer(&builder));
    g_autoptr(AdChecker) checker = ad_checker_new();
    ad_checker_add_edits(checker, edits, "qedit");
    warn_of_wrong_types(checker);
    g_autoptr(Haggle__Reply) reply = send_edits(edits, named, error);
    for (size_t i = 0; reply != NULL && i < edits->count; i++)
        output_printf("Set attribute \"%s\" for %" G_GUINT64_FORMAT " matching jobs.\n",
                      ad_layout_name(edits->layout, i)->text, reply->count);
    /* Unlike HTCondor's other tools, condor_qedit fails if it misses any job. */
    return reply != NULL && reply->n_misses == 0;
}

const Command command_rm = {"rm", JOBS, "Remove jobs from the queue, stopping those that run",
                            "haggle rm 12.0 13", run_plain};
const Command command_hold = {"hold", JOBS, "Stop jobs, and keep them from starting until released",
                              "haggle hold 12 -reason 'wrong input'", run_plain};
const Command command_release = {"release", JOBS, "Let held jobs start again", "haggle release 12",
                                 run_plain};
const Command command_suspend = {"suspend", JOBS, "Pause running jobs, which keep their slots",
                                 "haggle suspend 12.0", run_plain};
const Command command_continue = {"continue", JOBS, "Resume suspended jobs", "haggle continue 12.0",
                                  run_plain};
const Command command_vacate = {"vacate", JOBS, "Stop running jobs as preemption does, to be matched again",
                                "haggle vacate 12.0", run_plain};
const Command command_finish = {"finish", JOBS,
                                "Record that running jobs have ended, for a site's own executor",
                                "haggle finish 12.0 --exit-code 1", run_plain};
const Command command_prio = {"prio", "[OPTION...] [+NUMBER | -NUMBER] [JOB | CLUSTER | OWNER]...",
                              "Change the order of your own jobs",
                              "haggle prio -p 10 12.3\nhaggle prio +1 12", run_prio};
const Command command_qedit = {"qedit", "[OPTION...] [JOB... | OWNER] (NAME VALUE | NAME=VALUE)...",
                               "Set attributes of jobs in the queue", "haggle qedit 12 RequestMemory 4096",
                               run_qedit};
