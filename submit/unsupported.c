#include "submit/unsupported.h"

#include "classad/job-status.h"
#include "classad/literal.h"

#include <string.h>

enum {
    USUAL_LEASE_SECONDS = 2400,
};

typedef enum {
    LACKS_NONE,
    /* A job that asks for one of these is refused. */
    LACKS_UNIVERSE,
    LACKS_CONTAINERS,
    LACKS_URLS,
    LACKS_DESTINATION,
    LACKS_SHARED_INPUT,
    LACKS_CHECKPOINTS,
    LACKS_CRON,
    LACKS_SCRIPTS,
    LACKS_ENCRYPTION,
    LACKS_OTHER_FOLDER,
    LACKS_SKIPPING,
    /* These leave the job's result as it should be. */
    FIRST_HARMLESS_LACK,
    LACKS_SANDBOX = FIRST_HARMLESS_LACK,
    LACKS_TRANSFER,
    LACKS_SPOOL,
    LACKS_LOG,
    LACKS_MAIL,
    LACKS_CREDENTIALS,
    LACKS_POLICY,
    LACKS_TIMING,
    LACKS_SIGNALS,
    LACKS_SETUP,
    LACKS_LEASE,
    LACK_COUNT,
} Lack;

static const char *const REASONS[LACK_COUNT] = {
    [LACKS_UNIVERSE] = "a Haggle pool runs no grid, java or vm jobs",
    [LACKS_CONTAINERS] = "haggle worker runs no containers; start the container from the job's own script",
    [LACKS_URLS] = "haggle worker copies no file to or from a URL; do that in the job's own script",
    [LACKS_DESTINATION] =
        "takes a URL, and haggle worker copies no file to one; for a folder, use output_directory",
    [LACKS_SHARED_INPUT] = "haggle worker copies only the files of transfer_input_files; list these there",
    [LACKS_CHECKPOINTS] =
        "haggle worker takes no checkpoints, and would take the job for finished at its first",
    [LACKS_CRON] = "Haggle runs no job on a schedule; submit it from cron",
    [LACKS_SCRIPTS] = "haggle worker runs the job's own command, and nothing before, beside or after it",
    [LACKS_ENCRYPTION] = "haggle worker encrypts no folder",
    [LACKS_OTHER_FOLDER] =
        "haggle worker runs a job in its initialdir or its scratch folder, and in no other",
    [LACKS_SKIPPING] = "Haggle would run the job all the same; leave it out of the queue statement",
    [LACKS_SANDBOX] =
        "has no effect unless should_transfer_files = YES, since the job runs in its own folder",
    [LACKS_TRANSFER] = "haggle worker copies files within the machine, and does not act on this",
    [LACKS_SPOOL] = "haggle worker keeps no files of a job that is stopped, so it starts afresh",
    [LACKS_LOG] = "Haggle writes only the plain event log, with no further attributes",
    [LACKS_MAIL] = "Haggle sends no mail",
    [LACKS_CREDENTIALS] = "Haggle passes on no credentials; name their files in the job's environment",
    [LACKS_POLICY] =
        "Haggle does not act on this; see max_retries, retry_request_memory and the periodic expressions",
    [LACKS_TIMING] = "Haggle starts every job as soon as it matches",
    [LACKS_SIGNALS] = "haggle worker does not act on this; see job_max_vacate_time",
    [LACKS_SETUP] = "haggle worker does not act on this; the job starts as any other does",
    [LACKS_LEASE] =
        "Haggle does not act on this; a slot is the job's for one run, while its worker keeps in touch",
};

typedef struct {
    const char *command, *attribute;
    Lack lack;
} Feature;

static const Feature FEATURES[] = {
#define COMMAND(name, attribute, reading, lack) {name, attribute, LACKS_##lack},
#include "submit/commands.def"
#undef COMMAND
};

enum {
    FEATURE_COUNT = G_N_ELEMENTS(FEATURES)
};

static bool is_word(const char *text, const char *word)
{
    return text != NULL && g_ascii_strcasecmp(text, word) == 0;
}

static bool text_asks(const Ad *job, Lack lack, const Name *name, const char *text)
{
    if (lack == LACKS_URLS)
        return strstr(text, "://") != NULL;
    if (lack == LACKS_SANDBOX && is_word(literal_text(job, NAME("ShouldTransferFiles")), "YES"))
        return false;
    return name_equal(name, NAME("WhenToTransferOutput")) ? is_word(text, "ON_EXIT_OR_EVICT") : *text != '\0';
}

/* Ads from HTCondor spell out many attributes with a value that asks for nothing. */
static bool asks(const Ad *job, Lack lack, const Name *name)
{
    const Expr *expr = ad_lookup(job, name);
    if (lack == LACKS_UNIVERSE) {
        double number = literal_number(job, name);
        return number == UNIVERSE_GRID || number == UNIVERSE_JAVA || number == UNIVERSE_VM;
    }
    if (expr == NULL || expr_kind(expr) != EXPR_LITERAL)
        return expr != NULL && lack != LACKS_URLS;
    Value value = expr_literal(expr);
    if (value.type == VALUE_STRING)
        return text_asks(job, lack, name, value.string);
    if (name_equal(name, NAME("JobLeaseDuration")))
        return value.type != VALUE_INTEGER || value.integer != USUAL_LEASE_SECONDS;
    /* For these, 0 is an exit status or a time like any other. */
    if (name_equal(name, NAME("SuccessCheckpointExitCode")) || name_equal(name, NAME("CronMinute")) ||
        name_equal(name, NAME("CronHour")) || name_equal(name, NAME("CronDayOfWeek")))
        return value.type != VALUE_UNDEFINED;
    if (value.type == VALUE_UNDEFINED)
        return false;
    return value_is_true(value) != (name_equal(name, NAME("WantJobNetworking")) ||
                                    name_equal(name, NAME("EraseOutputAndErrorOnRestart")));
}

static bool have_same_names(const Ad *a, const Ad *b)
{
    return a->layout == b->layout &&
           (a->base == b->base || (a->base != NULL && b->base != NULL && a->base->layout == b->base->layout));
}

static void add_warnings(const bool *asked, bool by_command, GPtrArray *warnings)
{
    for (Lack lack = LACKS_NONE + 1; lack < LACK_COUNT; lack++) {
        g_autoptr(GString) names = g_string_new(NULL);
        for (size_t i = 0; i < FEATURE_COUNT; i++)
            if (asked[i] && FEATURES[i].lack == lack)
                g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "",
                                       by_command ? FEATURES[i].command : FEATURES[i].attribute);
        if (names->len > 0)
            g_ptr_array_add(warnings, g_strdup_printf("%s: %s", names->str, REASONS[lack]));
    }
}

/* Marks what the jobs from `first` on ask for. With `refused`, it ends at the first job that is refused. */
static bool find_asked(const GPtrArray *jobs, guint first, bool *asked, Unsupported *refused)
{
    const Name *names[FEATURE_COUNT];
    for (size_t i = 0; i < FEATURE_COUNT; i++)
        names[i] = name_permanent(FEATURES[i].attribute);
    size_t present[FEATURE_COUNT], count = 0; /* what jobs with these names may yet ask for */
    for (guint j = first; j < jobs->len; j++) {
        const Ad *job = jobs->pdata[j];
        if (j == first || !have_same_names(job, jobs->pdata[j - 1])) {
            count = 0;
            for (size_t i = 0; i < FEATURE_COUNT; i++)
                if (FEATURES[i].lack != LACKS_NONE && !asked[i] && ad_lookup(job, names[i]) != NULL)
                    present[count++] = i;
        }
        /* The earliest lack is the cause: a container's image may be a URL among the input too. */
        const Feature *cause = NULL;
        for (const size_t *i = present; i < present + count; i++) {
            const Feature *feature = &FEATURES[*i];
            asked[*i] = asked[*i] || asks(job, feature->lack, names[*i]);
            if (asked[*i] && feature->lack < (cause != NULL ? cause->lack : FIRST_HARMLESS_LACK))
                cause = feature;
        }
        if (cause != NULL && refused != NULL) {
            *refused = (Unsupported){j, cause->command, cause->attribute, REASONS[cause->lack]};
            return false;
        }
    }
    return true;
}

bool jobs_check_support(const GPtrArray *jobs, guint first, Unsupported *refused)
{
    bool asked[FEATURE_COUNT] = {false};
    return find_asked(jobs, first, asked, refused);
}

void jobs_warn_of_lacks(const GPtrArray *jobs, bool by_command, GPtrArray *warnings)
{
    bool asked[FEATURE_COUNT] = {false};
    find_asked(jobs, 0, asked, NULL);
    add_warnings(asked, by_command, warnings);
}
