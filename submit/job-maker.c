#include "submit/job-maker.h"

#include <math.h>
#include <string.h>

/* What differs from job to job, besides the queue statement's own variables. */
static const char *const COUNTERS[] = {"Process", "ProcId", "Step", "Row", "ItemIndex", "Node", NULL};

static bool is_among(const char *name, const char *const *names)
{
    while (names != NULL && *names != NULL && !macro_name_equal(name, *names))
        names++;
    return names != NULL && *names != NULL;
}

const char *draft_alias(const Draft *draft, const char *name)
{
    static const struct {
        const char *name, *text, *needs;
    } aliases[] = {
        {"JobId", "$(ClusterId).$(ProcId)", NULL},
        {"JobListId", "$(ClusterId)", NULL},
        {"request_cpus", "$(RequestCpus)", "RequestCpus"},
        {"request_memory", "$(RequestMemory)", "RequestMemory"},
        {"vm_vcpus", "$(request_cpus)", NULL},
        {"vm_memory", "$(request_memory)", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
        if (macro_name_equal(name, aliases[i].name) &&
            (aliases[i].needs == NULL || macros_lookup(draft->macros, aliases[i].needs) != NULL))
            return aliases[i].text;
    return NULL;
}

static bool scan_text(Draft *draft, const char *text, unsigned depth);

static bool scan_macro(Draft *draft, const Macro *macro, unsigned depth)
{
    g_hash_table_add(draft->used, (char *)macro->name);
    if (is_among(macro->name, draft->variables) || depth > MACRO_MAX_NESTING)
        return true;
    void *known = NULL;
    if (g_hash_table_lookup_extended(draft->variation, macro, NULL, &known))
        return known != NULL;
    /* A macro that refers to itself fails when it is expanded. */
    g_hash_table_insert(draft->variation, (void *)macro, NULL);
    bool varies = scan_text(draft, macro->value, depth + 1);
    g_hash_table_insert(draft->variation, (void *)macro, GINT_TO_POINTER(varies));
    return varies;
}

/* Any word within a reference may name a macro, since functions take names. */
static bool scan_text(Draft *draft, const char *text, unsigned depth)
{
    bool varies = false;
    for (MacroReference reference; macro_reference_next(text, &reference); text = reference.close + 1) {
        g_autofree char *body = g_strndup(reference.body, reference.close - reference.body);
        varies |= strchr(body, '$') != NULL || g_ascii_strncasecmp(reference.start, "$RANDOM", 7) == 0;
        g_auto(GStrv) words = g_strsplit_set(body, " \t,:()$+*%?<>=!&|\"", -1);
        for (GStrv word = words; *word != NULL; word++) {
            const Macro *macro = macros_lookup(draft->macros, *word);
            const char *alias = macro == NULL ? draft_alias(draft, *word) : NULL;
            if (alias != NULL)
                varies |= scan_text(draft, alias, depth + 1);
            /* Only a function reads a name as arithmetic, such as Process-1. */
            varies |= macro != NULL ? scan_macro(draft, macro, depth)
                                    : is_among(*word, COUNTERS) || strpbrk(*word, "-/") != NULL;
        }
    }
    return varies;
}

bool draft_scan(Draft *draft, const char *text)
{
    return scan_text(draft, text, 0);
}

const char *draft_keep(Draft *draft, char *text)
{
    g_ptr_array_add(draft->scratch, text);
    return text;
}

const char *draft_text(Draft *draft, const char *const *names)
{
    for (; *names != NULL; names++) {
        const Macro *macro = macros_lookup(draft->macros, *names);
        if (macro == NULL)
            continue;
        draft->command = macro;
        if (draft->serial <= 1)
            draft->varies |= scan_macro(draft, macro, 0);
        g_autoptr(GError) failure = NULL;
        char *text = macros_expand(draft->macros, macro->value, &failure);
        if (text == NULL)
            draft_fail(draft, "%s", failure->message);
        else if (*draft_keep(draft, g_strstrip(text)) != '\0')
            return text;
    }
    return NULL;
}

static char *with_command(const Draft *draft, const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    if (draft->command == NULL)
        return g_steal_pointer(&message);
    g_autofree char *place = macro_origin_text(draft->command->origin);
    return g_strdup_printf("%s: %s: %s", place, draft->command->name, message);
}

void draft_fail(Draft *draft, const char *format, ...)
{
    if (draft->failure != NULL)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = with_command(draft, format, arguments);
    va_end(arguments);
    g_set_error_literal(&draft->failure, CONFIG_ERROR, CONFIG_ERROR_INVALID, message);
    draft->failure_has_line = draft->command != NULL;
}

void draft_warn(Draft *draft, const char *format, ...)
{
    if (!g_hash_table_add(draft->warned, (void *)draft->command))
        return;
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(draft->warnings, with_command(draft, format, arguments));
    va_end(arguments);
}

bool draft_boolean(Draft *draft, const char *text, bool otherwise)
{
    if (text != NULL && !macro_text_to_boolean(text, NULL, &otherwise))
        draft_fail(draft, "expected true or false, not \"%.200s\"", text);
    return otherwise;
}

int64_t draft_integer(Draft *draft, const char *text, int64_t otherwise)
{
    double number = 0;
    if (text == NULL)
        return otherwise;
    if (macro_text_to_number(text, NULL, &number) && number == floor(number) && fabs(number) < 0x1p62)
        return (int64_t)number;
    draft_fail(draft, "expected a whole number, not \"%.200s\"", text);
    return otherwise;
}

const char *draft_unquoted(Draft *draft, const char *text)
{
    size_t length = text != NULL ? strlen(text) : 0;
    bool quoted = length >= 2 && text[0] == '"' && text[length - 1] == '"';
    return quoted ? draft_keep(draft, g_strndup(text + 1, length - 2)) : text;
}

int draft_choice(Draft *draft, const char *text, const char *const *choices)
{
    if (text == NULL)
        return -1;
    text = draft_unquoted(draft, text);
    for (int i = 0; choices[i] != NULL; i++)
        if (macro_name_equal(text, choices[i]))
            return i;
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    draft_fail(draft, "expected one of %s, not \"%.200s\"", list, text);
    return -1;
}

const Expr *draft_parse(Draft *draft, const char *text)
{
    g_autoptr(GError) failure = NULL;
    const Expr *expr = expr_parse(text, strlen(text), SYNTAX_OLD, NULL, &failure);
    if (expr == NULL)
        draft_fail(draft, "%s, in %.200s", failure->message, text);
    return expr;
}

const Expr *draft_attribute(Draft *draft, const Name *name)
{
    size_t set_for = GPOINTER_TO_SIZE(g_hash_table_lookup(draft->changeable, name->key));
    draft->varies |= set_for != 0;
    return set_for == 0 || set_for == draft->serial ? ad_builder_lookup(draft->builder, name) : NULL;
}

Value draft_literal(Draft *draft, const Name *name)
{
    const Expr *expr = draft_attribute(draft, name);
    return expr != NULL && expr_kind(expr) == EXPR_LITERAL ? expr_literal(expr) : VALUE_OF_UNDEFINED;
}

void draft_force(Draft *draft, const Name *name, const Expr *expr)
{
    if (expr == NULL)
        return;
    if (draft->serial == 1)
        g_ptr_array_add(draft->written, (void *)name->key);
    else if (g_hash_table_contains(draft->changeable, name->key))
        g_hash_table_insert(draft->changeable, (void *)name->key, GSIZE_TO_POINTER(draft->serial));
    const Expr *present = ad_builder_lookup(draft->builder, name);
    if (present != NULL && expr_equal(present, expr))
        expr_unref(expr);
    else
        ad_builder_take(draft->builder, name, expr);
}

void draft_take(Draft *draft, const Name *name, const Expr *expr)
{
    if (g_hash_table_contains(draft->forced, name->key))
        expr_unref(expr);
    else
        draft_force(draft, name, expr);
}

void draft_leave_unset(Draft *draft, const Name *name)
{
    if (draft->serial == 1 && ad_builder_lookup(draft->builder, name) == NULL)
        g_ptr_array_add(draft->written, (void *)name->key);
}

void draft_set_string(Draft *draft, const Name *name, const char *text)
{
    if (text != NULL)
        draft_take(draft, name, expr_from_string(text));
}

void draft_set_expr(Draft *draft, const Name *name, const char *text)
{
    if (text != NULL)
        draft_take(draft, name, draft_parse(draft, text));
}

void draft_set_integer(Draft *draft, const Name *name, int64_t integer)
{
    draft_take(draft, name, expr_from_integer(integer));
}

int compare_texts(const void *a, const void *b)
{
    return g_ascii_strcasecmp(*(const char *const *)a, *(const char *const *)b);
}
