#include "worker/launch.h"

#include "classad/arg-list.h"
#include "classad/literal.h"
#include "config/macros.h"
#include "submit/remaps.h"
#include "worker/dagman.h"
#include "worker/scratch.h"
#include "worker/users.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

G_DEFINE_QUARK(haggle_hold_error, hold_error)

#define CANNOT_START(error, ...) (g_set_error(error, HOLD_ERROR, HOLD_CANNOT_START, __VA_ARGS__), false)

typedef struct {
    Evaluator *evaluator;
    Scope job, slot;
    const char *scratch;
    GError *failure; /* the first */
} JobOnSlot;

/* Libraries that otherwise start a thread for every CPU of the machine. */
static const char *const THREAD_VARIABLES[] = {
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS", "JULIA_NUM_THREADS",
    "GOMAXPROCS",      "PYTHON_CPU_COUNT",     "TF_NUM_THREADS",  "ROOT_MAX_THREADS",
};

bool slot_is_for_local_job(const Ad *slot)
{
    return value_is_true(ad_literal(slot, NAME("IsLocalClaim")));
}

/* Appends the expression's value, unless it has none. */
static bool append_value(Evaluator *evaluator, const char *text, const Scope *my, const Scope *target,
                         GString *out)
{
    g_autoptr(ConstExpr) expr = expr_parse(text, strlen(text), SYNTAX_OLD, NULL, NULL);
    Value value = expr != NULL ? evaluate(evaluator, expr, my, target) : VALUE_OF_ERROR;
    if (value.type == VALUE_UNDEFINED || value.type == VALUE_ERROR)
        return false;
    if (value.type == VALUE_STRING)
        g_string_append(out, value.string);
    else
        value_print(out, value, SYNTAX_OLD);
    return true;
}

static gboolean fill_placeholder(const GMatchInfo *found, GString *out, void *data)
{
    JobOnSlot *match = data;
    g_autofree char *whole = g_match_info_fetch(found, 0);
    g_autofree char *formula = g_match_info_fetch(found, 1);
    g_autofree char *name = g_match_info_fetch(found, 2);
    g_autofree char *fallback = g_match_info_fetch(found, 3);
    if (*formula == '\0' &&
        (macro_name_equal(name, "CondorScratchDir") || macro_name_equal(name, "DOLLARDOLLAR"))) {
        g_string_append(out, macro_name_equal(name, "DOLLARDOLLAR") ? "$$" : match->scratch);
        return FALSE;
    }
    if (*formula != '\0' ? append_value(match->evaluator, formula, &match->job, &match->slot, out)
                         : append_value(match->evaluator, name, &match->slot, &match->job, out))
        return FALSE;
    if (fallback != NULL && *fallback == ':')
        g_string_append(out, fallback + 1);
    else if (match->failure == NULL)
        g_set_error(&match->failure, HOLD_ERROR, HOLD_CANNOT_START, "%s has no value on this slot", whole);
    return FALSE;
}

/* A string attribute, with $$(Name), $$(Name:default) and $$([expression]) filled in from the slot. */
static char *job_text(JobOnSlot *match, const Name *name, const char *fallback)
{
    Value value = evaluate_attribute(match->evaluator, name, &match->job, &match->slot);
    if (value.type != VALUE_STRING && value.type != VALUE_UNDEFINED && match->failure == NULL)
        g_set_error(&match->failure, HOLD_ERROR, HOLD_CANNOT_START, "%s is not a string", name->text);
    if (value.type != VALUE_STRING || value.length == 0)
        return g_strdup(fallback);
    if (strstr(value.string, "$$(") == NULL)
        return g_strdup(value.string);
    g_autoptr(GRegex) placeholder =
        g_regex_new("\\$\\$\\((?:\\[(.+?)\\]|(\\w+)(:[^)]*)?)\\)", G_REGEX_RAW, 0, NULL);
    return g_regex_replace_eval(placeholder, value.string, -1, 0, 0, fill_placeholder, match, NULL);
}

/* The words of an attribute in HTCondor's quoted notation; NULL if it is absent or empty. */
static GStrv job_words(JobOnSlot *match, const Name *name)
{
    g_autofree char *text = job_text(match, name, NULL);
    GStrv words = text != NULL ? arg_list_split(text, true) : NULL;
    if (text != NULL && words == NULL && match->failure == NULL)
        g_set_error(&match->failure, HOLD_ERROR, HOLD_CANNOT_START, "%s has an open quote", name->text);
    return words;
}

static void set_variable(Launch *launch, const char *name, const char *value)
{
    launch->environment = g_environ_setenv(launch->environment, name, value, TRUE);
}

static void set_number(Launch *launch, const char *name, int64_t number)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, number);
    set_variable(launch, name, text);
}

static void add_default_variables(Launch *launch, JobOnSlot *match, const JobUser *account)
{
    Evaluator *evaluator = match->evaluator;
    set_variable(launch, "PATH", "/usr/local/bin:/usr/bin:/bin");
    set_variable(launch, "HOME", account->home);
    set_variable(launch, "USER", launch->user);
    set_variable(launch, "LOGNAME", launch->user);
    double cpus = ad_number(evaluator, match->slot.ad, NAME("Cpus"), 1);
    for (size_t i = 0; i < G_N_ELEMENTS(THREAD_VARIABLES); i++)
        set_number(launch, THREAD_VARIABLES[i], (int64_t)fmax(1, cpus));
    if (ad_lookup(match->job.ad, NAME("GangName")) != NULL) {
        set_number(launch, "_CONDOR_PROCNO", ad_integer(evaluator, match->job.ad, NAME("ProcId"), 0));
        set_number(launch, "_CONDOR_NPROCS", ad_integer(evaluator, match->job.ad, NAME("GangSize"), 1));
    }
}

static void add_job_variables(Launch *launch, JobOnSlot *match)
{
    g_auto(GStrv) settings = job_words(match, NAME("Environment"));
    if (settings == NULL) {
        g_autofree char *plain = job_text(match, NAME("Env"), "");
        settings = g_strsplit(plain, ";", -1);
    }
    for (GStrv setting = settings; *setting != NULL; setting++) {
        char *equals = strchr(g_strchug(*setting), '=');
        if (equals != NULL && equals != *setting) {
            *equals = '\0';
            set_variable(launch, *setting, equals + 1);
        } else if (**setting != '\0' && match->failure == NULL) {
            g_set_error(&match->failure, HOLD_ERROR, HOLD_CANNOT_START,
                        "the environment has an entry that is not NAME=value");
        }
    }
}

/* These come last, so that a copy of the submitter's environment cannot point at another job's GPUs. */
static void add_assigned_resources(Launch *launch, JobOnSlot *match)
{
    const Name *name = NULL;
    const Expr *expr = NULL;
    for (AdIter iter = {.ad = match->slot.ad}; ad_iter_next(&iter, &name, &expr);) {
        if (g_ascii_strncasecmp(name->text, "Assigned", strlen("Assigned")) != 0)
            continue;
        g_autofree char *variable = g_strconcat("_CONDOR_", name->text, NULL);
        set_variable(launch, variable, ad_string(match->evaluator, match->slot.ad, name, ""));
    }
    if (ad_number(match->evaluator, match->slot.ad, NAME("TotalGPUs"), 0) <= 0) {
        /* GPUs that are kept from the worker are kept from its jobs. */
        const char *allowed = g_getenv("CUDA_VISIBLE_DEVICES");
        if (allowed != NULL)
            set_variable(launch, "CUDA_VISIBLE_DEVICES", allowed);
        return;
    }
    g_autoptr(GString) ids =
        g_string_new(ad_string(match->evaluator, match->slot.ad, NAME("AssignedGPUs"), ""));
    g_string_replace(ids, "CUDA", "", 0);
    g_string_replace(ids, " ", "", 0);
    /* Otherwise CUDA numbers the fastest GPU first, and not as nvidia-smi does. */
    set_variable(launch, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    set_variable(launch, "CUDA_VISIBLE_DEVICES", ids->str);
    set_variable(launch, "GPU_DEVICE_ORDINAL", ids->str);
}

/* These too, since a job may have been submitted by another, with its environment. */
static void add_scratch_variables(Launch *launch)
{
    g_autofree char *job = g_build_filename(launch->scratch, SCRATCH_JOB_AD, NULL);
    g_autofree char *machine = g_build_filename(launch->scratch, SCRATCH_MACHINE_AD, NULL);
    /* The job's own place for temporary files stands, unless it is that other job's scratch folder. */
    static const char *const temporary[] = {"TMPDIR", "TMP", "TEMP"};
    for (size_t i = 0; i < G_N_ELEMENTS(temporary); i++) {
        const char *own = g_environ_getenv(launch->environment, temporary[i]);
        if (own == NULL || g_strcmp0(own, g_environ_getenv(launch->environment, "_CONDOR_SCRATCH_DIR")) == 0)
            set_variable(launch, temporary[i], launch->scratch);
    }
    set_variable(launch, "_CONDOR_SCRATCH_DIR", launch->scratch);
    set_variable(launch, "_CONDOR_JOB_AD", job);
    set_variable(launch, "_CONDOR_MACHINE_AD", machine);
    set_variable(launch, "_CONDOR_JOB_IWD", launch->transfer != NULL ? launch->scratch : launch->folder);
}

/* A local job is there to submit others. */
static void add_local_variables(Launch *launch, JobOnSlot *match)
{
    set_variable(launch, "CONDOR_ID", literal_text(match->slot.ad, NAME("JobId")));
    launch->environment = g_environ_setenv(launch->environment, "HAGGLE_HOME",
                                           literal_text(match->slot.ad, NAME("PoolHome")), FALSE);
    dagman_prepare(launch);
}

static bool job_says(JobOnSlot *match, const Name *name, const char *word)
{
    return g_ascii_strcasecmp(ad_string(match->evaluator, match->job.ad, name, ""), word) == 0;
}

static bool job_boolean(JobOnSlot *match, const Name *name, bool fallback)
{
    return ad_boolean(match->evaluator, match->job.ad, name, fallback);
}

static void add_paths(GPtrArray *paths, JobOnSlot *match, const Name *name)
{
    g_autofree char *list = job_text(match, name, "");
    transfer_add_paths(paths, list);
}

/* The machine shares the job's files, so IF_NEEDED never needs it. */
static void read_transfer(Launch *launch, JobOnSlot *match)
{
    if (!job_says(match, NAME("ShouldTransferFiles"), "YES") || slot_is_for_local_job(match->slot.ad))
        return;
    g_autofree char *text = job_text(match, NAME("TransferOutputRemaps"), "");
    GHashTable *remaps = remaps_parse(text);
    if (remaps == NULL) {
        if (match->failure == NULL)
            g_set_error(&match->failure, HOLD_ERROR, HOLD_CANNOT_START,
                        "TransferOutputRemaps is not of the form \"name = path; name = path\"");
        return;
    }
    Transfer *transfer = launch->transfer = transfer_new(launch->folder, launch->scratch, remaps);
    if (job_boolean(match, NAME("TransferExecutable"), true))
        transfer->executable = g_strdup(launch->command);
    add_paths(transfer->inputs, match, NAME("TransferInput"));
    if (job_boolean(match, NAME("TransferIn"), true) && !job_boolean(match, NAME("StreamIn"), false))
        g_ptr_array_add(transfer->inputs, g_strdup(launch->input));
    if (evaluate_attribute(match->evaluator, NAME("TransferOutput"), &match->job, &match->slot).type !=
        VALUE_UNDEFINED)
        add_paths(transfer->outputs = g_ptr_array_new_with_free_func(g_free), match, NAME("TransferOutput"));
    transfer->output_folder = job_text(match, NAME("OutputDirectory"), launch->folder);
    transfer->preserves_paths = job_boolean(match, NAME("PreserveRelativePaths"), false);
    transfer->only_on_success = job_says(match, NAME("WhenToTransferOutput"), "ON_SUCCESS");
    transfer->success_code = (int)ad_integer(match->evaluator, match->job.ad, NAME("JobSuccessExitCode"), 0);
    transfer_set_standard_files(transfer, launch->output, launch->error_output);
}

static void read_command(Launch *launch, JobOnSlot *match)
{
    bool is_copied = launch->transfer != NULL && launch->transfer->executable != NULL;
    g_autofree char *command =
        is_copied ? transfer_executable_path(launch->transfer) : g_strdup(launch->command);
    g_auto(GStrv) arguments = job_words(match, NAME("Arguments"));
    if (arguments == NULL) {
        g_autofree char *plain = job_text(match, NAME("Args"), "");
        arguments = arg_list_split(plain, false);
    }
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, command);
    g_strv_builder_addv(words, (const char **)arguments);
    launch->arguments = g_strv_builder_end(words);
}

static void read_cpus(Launch *launch, JobOnSlot *match)
{
    g_auto(GStrv) ids =
        macro_split_list(ad_string(match->evaluator, match->slot.ad, NAME("AssignedCpus"), ""));
    for (GStrv id = ids; *id != NULL; id++) {
        int cpu = (int)strtol(*id, NULL, 10);
        g_array_append_val(launch->cpus, cpu);
    }
}

static bool check_runnable(const Launch *launch, JobOnSlot *match, GError **error)
{
    if (match->failure != NULL) {
        g_propagate_error(error, match->failure);
        return false;
    }
    if (ad_lookup(match->job.ad, NAME("DockerImage")) || ad_lookup(match->job.ad, NAME("ContainerImage")))
        return CANNOT_START(error, "the job asks for a container, and haggle worker runs none");
    return *launch->command != '\0' || CANNOT_START(error, "the job has no Cmd");
}

Launch *launch_new(Evaluator *evaluator, const Ad *job, const Ad *slot, const char *scratch, GError **error)
{
    const char *owner = ad_string(evaluator, job, NAME("Owner"), "");
    JobUser *account = user_find(owner);
    if (account == NULL) {
        g_set_error(error, HOLD_ERROR, HOLD_CANNOT_START, "cannot become the user %s", owner);
        return NULL;
    }
    JobOnSlot match = {.evaluator = evaluator, .job = {.ad = job}, .slot = {.ad = slot}, .scratch = scratch};
    g_autoptr(Launch) launch = g_new0(Launch, 1);
    launch->user = g_strdup(owner);
    launch->uid = account->uid;
    launch->gid = account->gid;
    launch->groups = geteuid() == 0 ? g_array_ref(user_groups(account)) : NULL;
    launch->folder = job_text(&match, NAME("Iwd"), "/");
    if (ad_lookup(slot, NAME("ChecksIwdOrigin")) != NULL)
        launch->folder_origin =
            folder_origin_read(ad_string(evaluator, job, NAME("IwdOrigin"), ""), launch->folder);
    launch->scratch = g_strdup(scratch);
    launch->command_was_seen = ad_number(evaluator, job, NAME("ExecutableSize"), 0) > 0;
    launch->deferral_time = ad_integer(evaluator, job, NAME("DeferralTime"), 0);
    launch->input = job_text(&match, NAME("In"), "/dev/null");
    launch->output = job_text(&match, NAME("Out"), "/dev/null");
    launch->error_output = job_text(&match, NAME("Err"), "/dev/null");
    launch->cpus = g_array_new(FALSE, FALSE, sizeof(int));
    launch->command = job_text(&match, NAME("Cmd"), "");
    read_transfer(launch, &match);
    read_command(launch, &match);
    read_cpus(launch, &match);
    add_default_variables(launch, &match, account);
    add_job_variables(launch, &match);
    add_assigned_resources(launch, &match);
    add_scratch_variables(launch);
    if (slot_is_for_local_job(slot))
        add_local_variables(launch, &match);
    return check_runnable(launch, &match, error) ? g_steal_pointer(&launch) : NULL;
}

void launch_note_received(Launch *launch, int scratch)
{
    transfer_note_received(launch->transfer, scratch);
    g_free(launch->output);
    g_free(launch->error_output);
    launch->output = transfer_standard_file(launch->transfer, 0);
    launch->error_output = transfer_standard_file(launch->transfer, 1);
}

void launch_free(Launch *launch)
{
    g_free(launch->user);
    g_free(launch->folder);
    g_clear_pointer(&launch->groups, g_array_unref);
    g_free(launch->scratch);
    g_free(launch->input);
    g_free(launch->output);
    g_free(launch->error_output);
    g_clear_pointer(&launch->transfer, transfer_free);
    g_free(launch->command);
    g_strfreev(launch->arguments);
    g_strfreev(launch->environment);
    g_array_unref(launch->cpus);
    g_free(launch);
}
