/* haggle eval: one expression, or a line at a time. */
#include "classad/eval.h"
#include "classad/formats/arguments.h"
#include "classad/limits.h"
#include "config/config.h"
#include "tools/command/command.h"
#include "tools/command/config-options.h"
#include "tools/output/output.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

typedef enum {
    FORMAT_OLD,
    FORMAT_NEW,
    FORMAT_RAW,
} ValueFormat;

typedef struct {
    Evaluator *evaluator;
    const Ad *my;
    const Ad *target; /* NULL if there is none */
    ValueFormat format;
} EvalContext;

static void session_clear(EvalContext *context)
{
    evaluator_free(context->evaluator);
    ad_unref(context->my);
    ad_unref(context->target);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EvalContext, session_clear)

static bool read_ad(const char *option, const char *argument, const Ad **ad, GError **error)
{
    if (argument == NULL)
        return true;
    bool is_text = strpbrk(argument, "[{=") != NULL && !g_file_test(argument, G_FILE_TEST_EXISTS);
    *ad = ad_read_one(is_text ? option : argument, is_text ? argument : NULL, error);
    return *ad != NULL;
}

static void print_value_of(const EvalContext *context, const Expr *expr)
{
    const Scope *target = context->target != NULL ? &(Scope){.ad = context->target} : NULL;
    Value value = evaluate(context->evaluator, expr, &(Scope){.ad = context->my}, target);
    g_autoptr(GString) text = g_string_new(NULL);
    if (context->format == FORMAT_RAW && value.type == VALUE_STRING)
        g_string_append(text, value.string);
    else
        value_print(text, value, context->format == FORMAT_NEW ? SYNTAX_NEW : SYNTAX_OLD);
    output_safe_printf("%s\n", text->str);
    if (evaluator_aborted(context->evaluator))
        output_warning("the evaluation was given up: %s", evaluator_abort_cause(context->evaluator));
    evaluator_reset(context->evaluator);
}

static bool evaluate_text(const EvalContext *context, const char *source, size_t line, const char *text,
                          GError **error)
{
    g_autoptr(ConstExpr) expr = expr_parse_located(source, line, text, 0, error);
    if (expr != NULL)
        print_value_of(context, expr);
    return expr != NULL;
}

static void set_attribute(const Ad **ad, const char *name, const Expr *expr)
{
    const Name *interned = name_intern(name, strlen(name));
    AdBuilder *builder = ad_builder_new(*ad);
    ad_builder_take(builder, interned, expr);
    name_unref(interned);
    ad_unref(*ad);
    *ad = ad_builder_end(builder);
}

static bool run_line(EvalContext *context, const GRegex *assignment, size_t line, const char *text,
                     GError **error)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(assignment, text, 0, &match))
        return evaluate_text(context, "standard input", line, text, error);
    g_autofree char *left_side = g_match_info_fetch(match, 0);
    g_autofree char *target = g_match_info_fetch(match, 1);
    g_autofree char *name = g_match_info_fetch(match, 2);
    const Expr *expr = expr_parse_located("standard input", line, text, strlen(left_side), error);
    if (expr != NULL)
        set_attribute(*target != '\0' ? &context->target : &context->my, name, expr);
    return expr != NULL;
}

/* Unlike getline(), it stops once the line is too long for an expression. */
static bool prompt(bool interactive, GString *line)
{
    if (interactive)
        output_text("> ");
    output_flush();
    g_string_truncate(line, 0);
    int byte = 0;
    while (line->len <= LIMIT_EXPRESSION_BYTES && (byte = getchar_unlocked()) != EOF && byte != '\n')
        g_string_append_c(line, (char)byte);
    bool ended = byte == EOF && line->len == 0;
    if (ended && interactive)
        output_text("\n");
    return !ended;
}

/* A bad line is reported, and the next is read. Unless someone is typing, it also fails the command. */
static bool run_lines(EvalContext *context, bool follow_clock)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    g_autoptr(GRegex) assignment =
        g_regex_new("^\\s*(?:my\\.|(target\\.))?([a-z_][a-z0-9_]*)\\s*=(?!=|[?!]=)",
                    G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    bool interactive = isatty(STDIN_FILENO);
    bool all_good = true;
    g_autoptr(GString) typed = g_string_new(NULL);
    if (interactive)
        output_note("Type an expression, NAME = EXPR or TARGET.NAME = EXPR. Ctrl-D ends.");
    for (size_t line = 1; prompt(interactive, typed); line++) {
        char *buffer = typed->str;
        if (strlen(buffer) < typed->len) {
            output_warning("standard input:%zu: there is a NUL byte; is the text in UTF-16?", line);
            return false;
        }
        if (typed->len > LIMIT_EXPRESSION_BYTES) {
            output_warning("standard input:%zu: the line is longer than %d MiB", line,
                           LIMIT_EXPRESSION_BYTES >> 20);
            return false;
        }
        char *text =
            g_strchomp(buffer + (g_str_has_prefix(buffer, byte_order_mark) ? strlen(byte_order_mark) : 0));
        const char *first = text + strspn(text, " \t");
        if (*first == '\0' || *first == '#' || g_str_has_prefix(first, "//"))
            continue;
        if (follow_clock)
            evaluator_set_now(context->evaluator, time(NULL));
        g_autoptr(GError) error = NULL;
        if (!run_line(context, assignment, line, text, &error)) {
            output_warning("%s", error->message);
            all_good = false;
        }
    }
    if (ferror(stdin))
        output_warning("standard input: %s", g_strerror(errno));
    return !ferror(stdin) && (all_good || interactive);
}

static bool load_user_maps(Evaluator *evaluator, GError **error)
{
    ConfigSources sources = config_options_given();
    if (sources.path == NULL && sources.settings == NULL)
        return true;
    g_autoptr(Config) config = config_load_and_warn(&sources, error);
    if (config != NULL)
        evaluator_set_user_maps(evaluator, config_user_maps(config));
    return config != NULL;
}

static bool run(int argc, char **argv, GError **error)
{
    g_autofree char *my = NULL;
    g_autofree char *target = NULL;
    g_autofree char *format = NULL;
    gint64 now = G_MININT64;
    const GOptionEntry options[] = {
        {"my", 0, 0, G_OPTION_ARG_FILENAME, &my, "The expression's own ad: [ bracketed text ] or a file",
         "AD"},
        {"target", 0, 0, G_OPTION_ARG_FILENAME, &target, "The other ad of a match", "AD"},
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format,
         "old (the default), new, or raw for unquoted strings", "FORMAT"},
        {"now", 0, 0, G_OPTION_ARG_INT64, &now, "The time, in seconds since 1970; it also seeds random()",
         "EPOCH"},
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&command_eval, (const GOptionEntry *[]){options, config_options, NULL}, &argc, &argv,
                       error))
        return false;
    if (argc > 2)
        return usage_error(error, "expected one expression; put quotes around it");
    int choice = command_choice("--format", format, (const char *[]){"old", "new", "raw", NULL}, error);
    bool follow_clock = now == G_MININT64;
    g_auto(EvalContext) context = {.evaluator = evaluator_new(follow_clock ? time(NULL) : now),
                                   .format = (ValueFormat)choice};
    evaluator_seed(context.evaluator, follow_clock ? g_random_int() : (uint64_t)now);
    if (choice < 0 || !load_user_maps(context.evaluator, error) || !read_ad("--my", my, &context.my, error) ||
        !read_ad("--target", target, &context.target, error))
        return false;
    if (argc < 2 || strcmp(argv[1], "-") == 0)
        return run_lines(&context, follow_clock);
    return evaluate_text(&context, "expression", 1, argv[1], error);
}

const Command command_eval = {
    .name = "eval",
    .arguments = "[OPTION...] [--] [EXPR]",
    .summary = "Evaluate a ClassAd expression, or each line typed",
    .example =
        "haggle eval --my '[ RequestMemory = 2048 ]' --target slot.ad 'TARGET.Memory >= RequestMemory'",
    .run = run,
};
