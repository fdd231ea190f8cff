/* The table of commands: the plain ones, which set one attribute, and what a Haggle pool does not provide. */
#include "classad/literal.h"
#include "classad/signals.h"
#include "config/suggest.h"
#include "submit/job-maker.h"

#include <string.h>

enum {
    USUAL_LEASE_SECONDS = 2400,
};

typedef enum {
    READ_SPECIAL,
    READ_NEVER,
    READ_UNUSED,
    READ_STRING,
    READ_PATH,
    READ_EXPR,
    READ_BOOLEAN,
    READ_INTEGER,
    READ_COUNT,
    READ_SIGNAL,
    READ_PLACEMENT,
    READ_NOTIFICATION,
} CommandSyntax;

typedef enum {
    LACKS_NONE,
    LACKS_TRANSFER,
    LACKS_CHECKPOINTS,
    LACKS_CONTAINERS,
    LACKS_LOG,
    LACKS_MAIL,
    LACKS_CREDENTIALS,
    LACKS_POLICY,
    LACKS_TIMING,
    LACKS_CRON,
    LACKS_SCRIPTS,
    LACKS_ENCRYPTION,
    LACKS_SIGNALS,
    LACKS_SETUP,
    LACKS_LEASE,
    LACK_COUNT,
} Lack;

static const char *const CONSEQUENCES[LACK_COUNT] = {
    [LACKS_TRANSFER] = "haggle worker does no file transfer; the job uses its files where they are",
    [LACKS_CHECKPOINTS] = "haggle worker takes no checkpoints",
    [LACKS_CONTAINERS] = "haggle worker runs no containers, and will not run these jobs",
    [LACKS_LOG] = "Haggle writes no event log; see haggle wait and haggle history",
    [LACKS_MAIL] = "Haggle sends no mail",
    [LACKS_CREDENTIALS] = "Haggle passes on no credentials",
    [LACKS_POLICY] = "Haggle does not act on this; a job runs until it first exits",
    [LACKS_TIMING] = "Haggle queues every job now, and starts it as soon as it matches",
    [LACKS_CRON] = "Haggle runs no job on a schedule, and will not run these jobs",
    [LACKS_SCRIPTS] = "haggle worker runs the job's own command, and nothing before, beside or after it",
    [LACKS_ENCRYPTION] = "haggle worker encrypts no folder, and will not run these jobs",
    [LACKS_SIGNALS] = "haggle worker stops a job in one way; see kill_sig and job_max_vacate_time",
    [LACKS_SETUP] = "haggle worker does not act on this; the job starts as any other does",
    [LACKS_LEASE] =
        "Haggle does not act on this; a slot is the job's for one run, while its worker keeps in touch",
};

typedef struct {
    const char *name, *attribute;
    CommandSyntax reading;
    Lack lack;
} SubmitCommand;

static const SubmitCommand COMMANDS[] = {
#define COMMAND(name, attribute, reading, lack) {name, attribute, READ_##reading, LACKS_##lack},
#include "submit/commands.def"
#undef COMMAND
};

static const Name *attribute_of(size_t index)
{
    static const Name *names[G_N_ELEMENTS(COMMANDS)];
    if (g_once_init_enter(&names[index]))
        g_once_init_leave(&names[index], name_permanent(COMMANDS[index].attribute));
    return names[index];
}

size_t plain_command_count(void)
{
    return G_N_ELEMENTS(COMMANDS);
}

static const Expr *read_signal(JobMaker *maker, const char *text)
{
    const char *name = sigabbrev_np(signal_number(text));
    if (signal_number(text) != 0 && name != NULL)
        return expr_from_string(maker_keep(maker, g_strconcat("SIG", name, NULL)));
    maker_fail(maker, "\"%.200s\" is not a signal", text);
    return NULL;
}

static const Expr *read_value(JobMaker *maker, CommandSyntax reading, const char *text)
{
    static const char *const placements[] = {"any", "pack", "scatter", "exclusive", NULL};
    static const char *const notifications[] = {"never", "always", "complete", "error", "start", NULL};
    switch (reading) {
    case READ_PATH:
        return expr_from_string(maker_path(maker, text));
    case READ_EXPR:
        return maker_parse(maker, text);
    case READ_BOOLEAN:
        return expr_from_value(value_boolean(maker_boolean(maker, text, false)));
    case READ_COUNT:
    case READ_INTEGER: {
        int64_t integer = maker_integer(maker, text, 1);
        if (reading == READ_COUNT && integer < 1)
            maker_fail(maker, "must be at least 1");
        return expr_from_integer(integer);
    }
    case READ_SIGNAL:
        return read_signal(maker, text);
    case READ_PLACEMENT: {
        int choice = maker_choice(maker, text, placements);
        return choice >= 0 ? expr_from_string(placements[choice]) : NULL;
    }
    case READ_NOTIFICATION:
        return expr_from_integer(maker_choice(maker, text, notifications));
    default:
        return expr_from_string(maker_unquoted(maker, text));
    }
}

void step_plain_command(JobMaker *maker, size_t index)
{
    const SubmitCommand *command = &COMMANDS[index];
    if (command->reading == READ_SPECIAL || command->reading == READ_NEVER)
        return;
    const char *text = MAKER_TEXT(maker, command->name, command->attribute);
    if (command->reading == READ_UNUSED)
        return;
    if (text != NULL)
        maker_take(maker, attribute_of(index), read_value(maker, command->reading, text));
    else
        maker_leave_unset(maker, attribute_of(index));
}

const char *command_like(const char *typed)
{
    if (macro_name_equal(typed, "request_gpu_memory") || macro_name_equal(typed, "request_gpus_memory"))
        return "gpus_minimum_memory";
    Suggestion suggestion = {.typed = typed};
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        if (COMMANDS[i].reading != READ_NEVER)
            suggestion_offer(&suggestion, COMMANDS[i].name);
    return suggestion.nearest;
}

/* Ads from HTCondor spell out many attributes with a value that asks for nothing. */
static bool asks_for_something(const Name *name, const Expr *expr)
{
    if (expr == NULL || expr_kind(expr) != EXPR_LITERAL)
        return expr != NULL;
    Value value = expr_literal(expr);
    if (value.type == VALUE_STRING)
        return name_equal(name, NAME("ShouldTransferFiles")) ? g_ascii_strcasecmp(value.string, "YES") == 0
                                                             : value.length > 0;
    if (name_equal(name, NAME("JobLeaseDuration")))
        return value.type != VALUE_INTEGER || value.integer != USUAL_LEASE_SECONDS;
    /* For these, 0 is an exit status or a time like any other. */
    if (name_equal(name, NAME("SuccessCheckpointExitCode")) || name_equal(name, NAME("CronMinute")) ||
        name_equal(name, NAME("CronHour")) || name_equal(name, NAME("CronDayOfWeek")))
        return value.type != VALUE_UNDEFINED;
    if (value.type == VALUE_UNDEFINED)
        return false;
    return value_is_true(value) !=
           (name_equal(name, NAME("OnExitRemove")) || name_equal(name, NAME("WantJobNetworking")) ||
            name_equal(name, NAME("EraseOutputAndErrorOnRestart")));
}

static void name_unmatched_universe(const Ad *job, GPtrArray *warnings, bool *named)
{
    if (*named)
        return;
    double number = literal_number(job, NAME("JobUniverse"));
    *named = number == UNIVERSE_SCHEDULER || number == UNIVERSE_LOCAL || number == UNIVERSE_GRID;
    if (*named)
        g_ptr_array_add(warnings, g_strdup("universe: Haggle does not run scheduler, local or grid jobs; "
                                           "they will stay idle"));
    if (number != UNIVERSE_JAVA && number != UNIVERSE_VM)
        return;
    *named = true;
    g_ptr_array_add(warnings, g_strdup("universe: haggle worker starts no Java or other virtual machine"));
}

static bool have_same_names(const Ad *a, const Ad *b)
{
    return a->layout == b->layout &&
           (a->base == b->base || (a->base != NULL && b->base != NULL && a->base->layout == b->base->layout));
}

void jobs_name_unhonoured(const GPtrArray *jobs, bool by_command, GPtrArray *warnings)
{
    bool asked[G_N_ELEMENTS(COMMANDS)] = {false}, universe_named = false;
    size_t present[G_N_ELEMENTS(COMMANDS)], count = 0; /* what jobs with these names may yet ask for */
    for (guint j = 0; j < jobs->len; j++) {
        const Ad *job = jobs->pdata[j];
        if (j == 0 || !have_same_names(job, jobs->pdata[j - 1])) {
            count = 0;
            for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
                if (COMMANDS[i].lack != LACKS_NONE && !asked[i] && ad_lookup(job, attribute_of(i)) != NULL)
                    present[count++] = i;
        }
        name_unmatched_universe(job, warnings, &universe_named);
        for (const size_t *i = present; i < present + count; i++)
            asked[*i] = asked[*i] || asks_for_something(attribute_of(*i), ad_lookup(job, attribute_of(*i)));
    }
    for (Lack lack = LACKS_NONE + 1; lack < LACK_COUNT; lack++) {
        g_autoptr(GString) names = g_string_new(NULL);
        for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
            if (asked[i] && COMMANDS[i].lack == lack)
                g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "",
                                       by_command ? COMMANDS[i].name : COMMANDS[i].attribute);
        if (names->len > 0)
            g_ptr_array_add(warnings, g_strdup_printf("%s: %s", names->str, CONSEQUENCES[lack]));
    }
}
