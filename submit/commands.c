/* The plain commands, which set one attribute. */
#include "classad/signals.h"
#include "config/suggest.h"
#include "submit/job-maker.h"
#include "submit/remaps.h"

#include <string.h>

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
    READ_REMAPS,
    READ_PLACEMENT,
    READ_NOTIFICATION,
} CommandSyntax;

typedef struct {
    const char *name, *attribute;
    CommandSyntax reading;
} SubmitCommand;

static const SubmitCommand COMMANDS[] = {
#define COMMAND(name, attribute, reading, lack) {name, attribute, READ_##reading},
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

static const Expr *read_remaps(JobMaker *maker, const char *text)
{
    g_autoptr(GHashTable) remaps = remaps_parse(text);
    if (remaps == NULL)
        maker_fail(maker, "expected \"name = path; name = path\", not \"%.200s\"", text);
    return expr_from_string(text);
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
    case READ_REMAPS:
        return read_remaps(maker, maker_unquoted(maker, text));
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

static const Macro *definition(const JobMaker *maker, const char *name)
{
    const Macro *macro = macros_lookup(maker->macros, name);
    return macro != NULL && *macro->value != '\0' ? macro : NULL;
}

const Macro *maker_command_for(const JobMaker *maker, const char *attribute)
{
    g_autofree char *forced = g_strconcat("MY.", attribute, NULL);
    const Macro *found = definition(maker, forced);
    for (size_t i = 0; found == NULL && i < G_N_ELEMENTS(COMMANDS); i++)
        if (g_str_equal(COMMANDS[i].attribute, attribute))
            found = definition(maker, COMMANDS[i].name);
    return found ?: definition(maker, attribute);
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
