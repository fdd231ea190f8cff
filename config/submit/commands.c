/* The table of commands: the plain ones, which set one attribute, and what a Haggle pool does not provide. */
#include "classad/literal.h"
#include "config/submit/draft.h"
#include "config/submit/signals.h"
#include "config/suggest.h"

#include <string.h>

typedef enum {
    READ_SPECIAL,
    READ_STRING,
    READ_PATH,
    READ_EXPR,
    READ_BOOLEAN,
    READ_INTEGER,
    READ_COUNT,
    READ_SIGNAL,
    READ_PLACEMENT,
    READ_NOTIFICATION,
} Reading;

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
};

typedef struct {
    const char *name, *attribute;
    Reading reading;
    Lack lack;
} SubmitCommand;

static const SubmitCommand COMMANDS[] = {
#define COMMAND(name, attribute, reading, lack) {name, attribute, READ_##reading, LACKS_##lack},
#include "config/submit/commands.def"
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

static const Expr *read_signal(Draft *draft, const char *text)
{
    const char *name = sigabbrev_np(signal_number(text));
    if (signal_number(text) != 0 && name != NULL)
        return expr_from_string(draft_keep(draft, g_strconcat("SIG", name, NULL)));
    draft_fail(draft, "\"%.200s\" is not a signal", text);
    return NULL;
}

static const Expr *read_value(Draft *draft, Reading reading, const char *text)
{
    static const char *const placements[] = {"any", "pack", "scatter", "exclusive", NULL};
    static const char *const notifications[] = {"never", "always", "complete", "error", "start", NULL};
    switch (reading) {
    case READ_PATH:
        return expr_from_string(draft_path(draft, text));
    case READ_EXPR:
        return draft_parse(draft, text);
    case READ_BOOLEAN:
        return expr_from_value(value_boolean(draft_boolean(draft, text, false)));
    case READ_COUNT:
    case READ_INTEGER: {
        int64_t integer = draft_integer(draft, text, 1);
        if (reading == READ_COUNT && integer < 1)
            draft_fail(draft, "must be at least 1");
        return expr_from_integer(integer);
    }
    case READ_SIGNAL:
        return read_signal(draft, text);
    case READ_PLACEMENT: {
        int choice = draft_choice(draft, text, placements);
        return choice >= 0 ? expr_from_string(placements[choice]) : NULL;
    }
    case READ_NOTIFICATION:
        return expr_from_integer(draft_choice(draft, text, notifications));
    default:
        return expr_from_string(draft_unquoted(draft, text));
    }
}

void step_plain_command(Draft *draft, size_t index)
{
    const SubmitCommand *command = &COMMANDS[index];
    const char *text =
        command->reading != READ_SPECIAL ? DRAFT_TEXT(draft, command->name, command->attribute) : NULL;
    if (text != NULL)
        draft_take(draft, attribute_of(index), read_value(draft, command->reading, text));
}

const char *command_like(const char *typed)
{
    Suggestion suggestion = {.typed = typed};
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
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
    return value_is_true(value) != name_equal(name, NAME("OnExitRemove"));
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
}

void jobs_name_unhonoured(const GPtrArray *jobs, bool by_command, GPtrArray *warnings)
{
    bool asked[G_N_ELEMENTS(COMMANDS)] = {false}, universe_named = false;
    const Ad *previous = NULL;
    for (guint j = 0; j < jobs->len; j++) {
        const Ad *job = jobs->pdata[j];
        if (previous != NULL && job->base != NULL && job->base == previous->base &&
            job->layout == previous->layout)
            continue;
        previous = job;
        name_unmatched_universe(job, warnings, &universe_named);
        for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
            if (COMMANDS[i].lack != LACKS_NONE && !asked[i])
                asked[i] = asks_for_something(attribute_of(i), ad_lookup(job, attribute_of(i)));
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
